"""A statistical jump model, decoded online so that no decision is ever revised.

A jump model pays each day's squared distance to its state's centre, plus a penalty for each change of state. Here the
model leaves its state on the first day when some jump, at any time since the last one, would have paid for itself.

The usual fit finds the best path over the whole series, which uses later prices, and fits the centres too. These are
fixed, as three centres fitted on a quiet warm-up would call its liveliest weeks a crisis.
"""

import math

import numpy as np

from regimecl.data.filters import Filters
from regimecl.data.panel import MIN_RETURNS
from regimecl.settings.regimes import RegimeSettings

CALM, NORMAL, CRISIS = range(3)

QUIET_CENTRES = (-0.3, 0.3)
"""Of calm and normal, in log volatility over its usual level, which is the boundary between the two."""

USUAL_HALF_LIFE = 2520
"""Sessions. Long enough that a crisis does not become the usual level while it lasts."""


def relative_volatility(returns: np.ndarray, half_life: float, filters: Filters) -> np.ndarray:
    """Per day, log volatility less its own long trailing mean. NaN until the price first moves."""
    squares = returns**2
    ewma = filters.ewma
    # The floor keeps a run of unchanged prices from dragging the usual level towards minus infinity.
    floor = 0.01 * filters.cumsum("regime squares", squares) / (filters.ages(len(squares)) + 1)
    variance = ewma("regime variance", squares, half_life) + floor
    moved = variance > 0
    level = 0.5 * np.log(np.where(moved, variance, 1))
    share = np.where(moved, ewma("regime moved", moved, USUAL_HALF_LIFE), np.nan)
    return level - ewma("regime level", level, USUAL_HALF_LIFE) / share


def jumps(returns: np.ndarray, settings: RegimeSettings, filters: Filters) -> list[tuple[int, int]]:
    """The (row, state) of each regime that opens. Each is decided from the returns up to and including its row."""
    # A day is nearer to crisis than to normal from `crisis_ratio` up.
    centres = np.array([*QUIET_CENTRES, 2 * math.log(settings.crisis_ratio) - QUIET_CENTRES[NORMAL]])
    level = relative_volatility(returns, settings.half_life, filters)
    losses = np.nan_to_num((level[:, None] - centres) ** 2).tolist()

    found = [] if filters.age else [(0, NORMAL)]
    state = int(filters.states.get("regime", NORMAL))
    # Per state, what the best-timed jump to it would have saved so far.
    savings = list(filters.states.get("regime savings", [0.0, 0.0, 0.0]))
    for row, loss in enumerate(losses):
        if filters.age + row >= MIN_RETURNS:
            savings = [max(0.0, saved + loss[state] - other) for saved, other in zip(savings, loss, strict=True)]
        if savings[CRISIS] > settings.crisis_penalty or max(savings) > settings.jump_penalty:
            state = CRISIS if savings[CRISIS] > settings.crisis_penalty else savings.index(max(savings))
            found.append((row, state))
            savings = [0.0, 0.0, 0.0]
    filters.states |= {"regime": float(state), "regime savings": np.array(savings)}
    return found
