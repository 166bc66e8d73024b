"""One asset as a challenger sees it, and when a challenger refits on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from regimecl.challengers import jumps
from regimecl.market.panel import MIN_RETURNS, Panel
from regimecl.market.past import Past

DECIMALS = 8
"""Returns are rounded far below any tick, so that rescaled prices give the very same fits."""

VARIANCE_FLOOR = 1e-10
"""Keeps a daily variance positive while the price has not moved."""

DOUBLINGS = (120, 240, 480, 960)
"""A young asset is also refitted on reaching each of these numbers of returns."""


@dataclass(frozen=True)
class AssetReturns:
    """An asset's rows of a `Panel`."""

    asset: str
    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    screened: jumps.Screened | None = None
    """What was found on capping `returns`; None where they are as given."""
    live: np.ndarray | None = None
    """Per day, whether the price is moving. None where a fit is to take no notice."""
    past: Past = field(default_factory=Past)

    @classmethod
    def of(cls, panel: Panel, asset: int) -> "AssetReturns":
        rows = panel.rows(asset)
        returns, high, low = (np.round(part[rows], DECIMALS) + 0.0 for part in (panel.returns, panel.high, panel.low))
        return cls(panel.assets[asset], panel.days[rows], returns, high, low, past=panel.past("challenger", asset))

    def robust(self, live: np.ndarray) -> "AssetReturns":
        """With jumps capped, in the ranges too, and stale days marked. A day depends on no later one."""
        screened = jumps.screen(self.returns, self.past)
        high, low = np.minimum(self.high, screened.limits), np.maximum(self.low, -screened.limits)
        return replace(self, returns=screened.capped, high=high, low=low, screened=screened, live=live)

    def refits(self, warmup_end: np.datetime64, monthly: bool = False) -> list[int]:
        """How many of these returns each fit learns from. Later prices only append to this list.

        The first fit is made at the end of the warm-up, or on the first MIN_RETURNS of a later listing.
        """
        age = self.past.age
        first = max(int(np.searchsorted(self.days, warmup_end)), MIN_RETURNS - age)
        periods = self.days.astype("datetime64[M]" if monthly else "datetime64[Y]")
        openings = (np.flatnonzero(periods[1:] != periods[:-1]) + 1).tolist()
        sizes = {*openings, *(size - age for size in DOUBLINGS)}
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
