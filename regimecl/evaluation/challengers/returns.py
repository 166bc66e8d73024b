"""One asset as a challenger sees it, and when a challenger refits on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from regimecl.data.filters import Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.har_series import AssetSeries

DECIMALS = 8
"""Returns are rounded far below any tick, so that rescaled prices give the very same fits."""

VARIANCE_FLOOR = 1e-10
"""Keeps a daily variance positive while the price has not moved."""

DOUBLINGS = (120, 240, 480, 960)
"""A young asset is also refitted on reaching each of these numbers of returns."""


@dataclass(frozen=True)
class AssetReturns:
    """An asset's rows of a screened panel. `returns` are the guarded ones."""

    asset: str
    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    live: np.ndarray
    filters: Filters = field(default_factory=Filters)
    series: AssetSeries | None = None

    @classmethod
    def of(cls, panel: ScreenedPanel, asset: int, filters: Filters | None = None) -> "AssetReturns":
        rows = panel.rows(asset)
        returns, high, low = (np.round(part[rows], DECIMALS) + 0.0 for part in (panel.guarded, panel.high, panel.low))
        return cls(panel.assets[asset], panel.days[rows], returns, high, low, panel.live[rows], filters or Filters())

    def refits(self, warmup_end: np.datetime64, monthly: bool = False) -> list[int]:
        """How many of these returns each fit learns from. Later prices only append to this list.

        The first fit is made at the end of the warm-up, or on the first MIN_RETURNS of a later listing.
        """
        first = max(int(np.searchsorted(self.days, warmup_end)), MIN_RETURNS)
        periods = self.days.astype("datetime64[M]" if monthly else "datetime64[Y]")
        openings = (np.flatnonzero(periods[1:] != periods[:-1]) + 1).tolist()
        sizes = {*openings, *DOUBLINGS}
        return [first, *sorted(size for size in sizes if first < size < len(self.days))]

    def served(self, sizes: list[int]) -> Iterator[slice]:
        """The rows that each fit forecasts from. The first also covers its own sample, which seeds the tails."""
        return map(slice, [0, *sizes[1:]], [*sizes[1:], len(self.days)])


def trailing_sum(values: np.ndarray, window: int) -> np.ndarray:
    """Per row, the sum of the last `window` values, or of all so far."""
    total = np.cumsum(values)
    total[window:] = total[window:] - total[:-window]
    return total


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Per row, the mean of the last `window` values, or of all so far."""
    return trailing_sum(values, window) / np.minimum(np.arange(1, len(values) + 1), window)
