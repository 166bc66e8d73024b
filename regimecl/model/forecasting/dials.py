"""The two dials on a finished forecast: caution in a crisis, and steadiness from day to day.

Neither reaches training, so a net cannot learn to undo them.
"""

from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS
from regimecl.model.forecasting.moments import fading

SURPRISE_HALF_LIFE = 5
LARGEST_SURPRISE = 30.0
"""A day counts for at most this many times the variance that was expected of it."""
DOUBLING_SURPRISE = 55.0
"""The run of surprises that doubles the variance at a caution of 1."""
CAUTIOUS_DAYS = 10
IMPLIED_CAUTION = 0.7
"""The share of caution that an asset's own implied volatility stands in for, as it rises on the same surprises."""


def surprises(panel: ScreenedPanel, variance: np.ndarray, bank: FilterBank) -> np.ndarray:
    """Per row, by how much its asset's recent days have outrun the one-day `variance` forecast before each of them."""
    runs = np.empty(len(variance))
    forecast = panel.age > MIN_RETURNS
    for _, rows, filters in panel.filtered(bank):
        ratios = np.minimum(
            panel.guarded[rows] ** 2 / filters.delayed("reference", variance[rows], 1.0), LARGEST_SURPRISE
        )
        runs[rows] = filters.fading_sum("surprises", (ratios - 1) * forecast[rows], 0.5 ** (1 / SURPRISE_HALF_LIFE))
    return np.maximum(runs, 0)


def cautious(vol: np.ndarray, horizons: Sequence[int], surprise: np.ndarray, caution: float) -> np.ndarray:
    """`vol`, [rows, horizons], lifted while the market keeps doing more than was expected."""
    lift = 1 + caution * surprise / DOUBLING_SURPRISE
    return vol * np.column_stack([lift ** (share / 2) for share in fading(horizons, CAUTIOUS_DAYS).tolist()])


def steadied(vol: np.ndarray, assets: np.ndarray, last: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Each forecast stays at the one before, as far as that is within its horizon's band, a fraction of `vol`.

    Rows run by date inside each of `assets`, and `last`, [assets, horizons], is what came before them or NaN.
    A clip of a clip is a clip, so the recursion is a prefix scan, which is exact and takes a few passes.
    """
    low = vol / (1 + bands)
    high = vol * (1 + bands)
    first = np.flatnonzero(np.diff(assets, prepend=-1))
    before = np.where(np.isnan(last[assets[first]]), vol[first], last[assets[first]])
    low[first] = high[first] = before.clip(low[first], high[first])
    span = 1
    while (low < high).any():
        low[span:], high[span:] = (bound[:-span].clip(low[span:], high[span:]) for bound in (low, high))
        span *= 2
    return low
