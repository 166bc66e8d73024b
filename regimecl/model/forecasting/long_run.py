"""The baseline variance at the horizons that are too long for a net to learn."""

from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel

HALF_LIFE = 2500
SHARES = {60: 0.2, 250: 0.3}
"""By horizon, the weight of the long-run variance."""

QUARTER = 60
YEAR = 250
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
            variances[rows, place] /= 1 + pull * (horizon / QUARTER) ** 0.85


def _reversion(returns: np.ndarray, filters: Filters) -> np.ndarray:
    """1 / ratio - 1 by a quarter's variance ratio, for a series that clearly reverts, and otherwise 0.

    VIX's ratio is 0.3 over a quarter and 0.14 over a year. An oil stock's can stay under 0.5 over a quarter for
    decades, but not under 0.27 over a year. The quarter's must also lie four to six standard errors under 1.
    """
    quarter, year = (_variance_ratio(returns, days, filters) for days in (QUARTER, YEAR))
    quarter = quarter.clip(LEAST_RATIO, 1)
    errors = -np.log(quarter) * np.sqrt(np.minimum(filters.ages(len(returns)), 2 * HALF_LIFE) / QUARTER)
    return (1 / quarter - 1) * np.interp(year, [0.2, 0.27], [1, 0]) * np.interp(errors, [4, 6], [0, 1])


def _variance_ratio(returns: np.ndarray, days: int, filters: Filters) -> np.ndarray:
    """The variance of a return over `days`, over the sum of those days' variances."""
    decay = 1 - 1 / (0.7 * days)  # a fading sum then reverts about as much as a plain one
    moved = filters.ewma(f"moved {days}", filters.fading_sum(f"return {days}", returns, decay) ** 2, HALF_LIFE)
    summed = filters.ewma(f"summed {days}", filters.fading_sum(f"its squares {days}", returns**2, decay**2), HALF_LIFE)
    return np.divide(moved, summed, out=np.ones(len(returns)), where=summed > 0)
