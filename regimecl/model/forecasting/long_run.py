"""The baseline variance at the horizons that are too long for a net to learn."""

from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel

HALF_LIFE = 2500
SHARES = {60: 0.2, 250: 0.3}
"""By horizon, the weight of the long-run variance."""

REVERSION_DAYS = 60
_DECAY = 1 - 1 / (0.7 * REVERSION_DAYS)
"""A fading sum of returns then reverts about as much as their plain sum over REVERSION_DAYS."""
LEAST_RATIO = 0.2


def toward_long_run(variances: np.ndarray, horizons: Sequence[int], panel: ScreenedPanel, bank: FilterBank) -> None:
    """Blend `variances` [rows, horizons] with the asset's long-run variance, and allow for reversion, in place.

    Even a century holds few separate years, too few for a net to learn how far calm is from lasting.
    """
    for _, rows, filters in panel.filtered(bank) if horizons else ():
        long_run = filters.ewma("long run", panel.guarded[rows] ** 2, HALF_LIFE)
        pull = _reversion(panel.guarded[rows], filters)
        for place, horizon in enumerate(horizons):
            variances[rows, place] += SHARES[horizon] * (horizon * long_run - variances[rows, place])
            variances[rows, place] /= 1 + pull * (horizon / REVERSION_DAYS) ** 0.85


def _reversion(returns: np.ndarray, filters: Filters) -> np.ndarray:
    """1 / ratio - 1, where the ratio is the variance of a long return over the sum of its days' variances.

    VIX's ratio is 0.3. A stock's wanders between 0.6 and 1.5 by chance, so a ratio counts only as it falls from 0.6
    to 0.45, and as it moves from four to six standard errors under 1.
    """
    moved = filters.ewma("moved", filters.fading_sum("long return", returns, _DECAY) ** 2, HALF_LIFE)
    summed = filters.ewma("summed", filters.fading_sum("its squares", returns**2, _DECAY**2), HALF_LIFE)
    ratio = np.divide(moved, summed, out=np.ones(len(returns)), where=summed > 0).clip(LEAST_RATIO, 1)
    errors = -np.log(ratio) * np.sqrt(np.minimum(filters.ages(len(returns)), 2 * HALF_LIFE) / REVERSION_DAYS)
    return (1 / ratio - 1) * np.interp(ratio, [0.45, 0.6], [1, 0]) * np.interp(errors, [4, 6], [0, 1])
