"""Returns so large that a model would never forget them: a bad print, an unadjusted split, or a peg that breaks.

On its day nobody can tell these apart. So a jump is capped in what a model learns and remembers, and the rest of it
raises the forecast for a few days only. If the jump was real, the days after it take over.
"""

from typing import NamedTuple

import numpy as np

from regimecl.market.panel import MIN_RETURNS
from regimecl.market.past import Past, fading_sum

CAP = 10.0
"""In units of the usual move."""
DECAYS = (0.94, 0.996)
"""The usual move is the larger of a month's and a year's root mean square, over days on which the price moved."""

UNDONE, PATIENCE = 0.25, 3
"""A jump was a bad print if one of the next few moves leaves less than this share of it."""

REACTION, FADING = 0.02, 0.5
"""The share of a jump's squared excess that enters tomorrow's variance, and what is left of that a session later."""


class Screened(NamedTuple):
    """A value per day. Only `mended` depends on later days, and only while `doubtful`."""

    capped: np.ndarray
    limits: np.ndarray
    jump_variance: np.ndarray
    """What the parts that were cut off add to the next day's variance."""
    mended: np.ndarray
    """The returns without bad prints, and with other jumps whole."""
    doubtful: np.ndarray
    """Whether there is a jump that a later move may still undo."""


def screen(returns: np.ndarray, past: Past | None = None) -> Screened:
    """It can resume at a cut that has MIN_RETURNS before it, and no `doubtful` day just before it."""
    moved, past = np.flatnonzero(returns), past or Past()
    # Known by the first forecast, and a median, so that a jump among the first days is capped too.
    first = returns[moved[: max(np.count_nonzero(returns[:MIN_RETURNS]), 1)]]
    start = past.recall([(1.5 * np.median(np.abs(first))) ** 2 if len(first) else 0.0] * len(DECAYS))
    capped, mended, excess = returns.copy(), returns.copy(), np.zeros(len(returns))
    doubtful, done = np.zeros(len(returns), bool), 0
    while True:
        # A jump widens later limits as half its cap would, or the way back from a bad print could weigh far more.
        squares = _usual_squares(np.where(excess > 0, capped / 2, capped)[moved], start)
        limits = CAP * np.sqrt(np.maximum(*squares))
        over = done + np.flatnonzero(np.abs(capped[moved[done:]]) > limits[done:-1])
        if not len(over):
            break
        day, limit, done = moved[over[0]], limits[over[0]], over[0] + 1
        jump, later = capped[day], moved[done : done + PATIENCE]
        capped[day], excess[day] = np.copysign(limit, jump), jump**2 - limit**2
        undoing = later[np.abs(jump + capped[later]) < UNDONE * abs(jump)]
        if len(undoing) and not doubtful[day]:  # in the storm after a real jump, moves undo each other by chance
            settled = undoing[0]
            mended[day], mended[settled] = 0, mended[settled] + mended[day]
            capped[settled] = np.clip(jump + capped[settled], -limit, limit)
            excess[settled] = -excess[day] * FADING ** (settled - day)
        else:
            settled = later[-1] if len(later) == PATIENCE else len(returns)
        doubtful[day:settled] = True
    past.keep([own[moved.searchsorted(past.stop)] for own in squares])
    jump_variance = np.maximum(past.fading_sum(REACTION * excess, FADING), 0)
    return Screened(capped, limits[np.searchsorted(moved, np.arange(len(returns)))], jump_variance, mended, doubtful)


def _usual_squares(moves: np.ndarray, starts: list[float]) -> list[np.ndarray]:
    """Per decay, the usual square of each move given those before it, and then of the one to come."""
    pairs = zip(DECAYS, starts, strict=True)
    return [np.append(start, fading_sum((1 - decay) * moves**2, decay, start)) for decay, start in pairs]
