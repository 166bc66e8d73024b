"""A statistical jump model, decoded online so that no decision is ever revised.

A jump model pays each day's squared distance to its state's centre, plus a penalty for each change of state. Here the
model leaves its state on the first day when some jump, at any time since the last one, would have paid for itself.
"""

import math

import numpy as np
import pandas as pd

from regimecl.market.panel import MIN_RETURNS
from regimecl.settings.regimes import RegimeSettings

CALM, NORMAL, CRISIS = range(3)

QUIET_CENTRES = (-0.3, 0.3)
"""Of calm and normal, in log volatility over its usual level, which is the boundary between the two."""

USUAL_HALF_LIFE = 2520
"""Sessions. Long enough that a crisis does not become the usual level while it lasts."""


def relative_volatility(returns: np.ndarray, half_life: float) -> np.ndarray:
    """Per day, log volatility less its own long trailing mean. NaN until the price first moves."""
    squares = pd.Series(returns**2)
    # The floor keeps a run of unchanged prices from dragging the usual level towards minus infinity.
    variance = squares.ewm(halflife=half_life).mean() + 0.01 * squares.expanding().mean()
    level = 0.5 * np.log(variance.where(variance > 0))
    return (level - level.ewm(halflife=USUAL_HALF_LIFE).mean()).to_numpy()


def jumps(returns: np.ndarray, settings: RegimeSettings) -> list[tuple[int, int]]:
    """The (row, state) of each regime. Each is decided from the returns up to and including its row."""
    # A day is nearer to crisis than to normal from `crisis_ratio` up.
    centres = np.array([*QUIET_CENTRES, 2 * math.log(settings.crisis_ratio) - QUIET_CENTRES[NORMAL]])
    level = relative_volatility(returns, settings.half_life)
    losses = np.nan_to_num((level[:, None] - centres) ** 2).tolist()

    state, found = NORMAL, [(0, NORMAL)]
    savings = [0.0, 0.0, 0.0]  # per state, what the best-timed jump to it would have saved so far
    for row in range(MIN_RETURNS, len(losses)):
        loss = losses[row]
        savings = [max(0.0, saved + loss[state] - other) for saved, other in zip(savings, loss, strict=True)]
        if savings[CRISIS] > settings.crisis_penalty:
            state = CRISIS
        elif max(savings) > settings.jump_penalty:
            state = savings.index(max(savings))
        else:
            continue
        found.append((row, state))
        savings = [0.0, 0.0, 0.0]
    return found
