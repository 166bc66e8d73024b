"""One asset's prices tonight against those that were walked. They are compared and joined on returns."""

from dataclasses import dataclass, field, replace

import numpy as np

from regimecl.market.series import PriceSeries

SAME_RETURN = 1e-4
"""Two log returns agree up to this, plus what the rounding of their prices explains."""

_NO_DAYS = np.empty(0, "datetime64[D]")


@dataclass(frozen=True)
class Comparison:
    patch: PriceSeries | None = None
    """Bars in the store's unit, which replace all that it holds from their first day on."""
    revised: np.ndarray = field(default_factory=_NO_DAYS.copy)
    """Walked days whose return or range differs, or that are gone."""
    filled: np.ndarray = field(default_factory=_NO_DAYS.copy)
    """Days that arrived after a later one was walked."""
    compared: int = 0
    disputed: int = 0
    """How many of the revised days differ in more than their range."""


def compare(held: PriceSeries, fresh: PriceSeries) -> Comparison | None:
    """None if the two share no day, so that nothing ties their units together.

    A source that ends before the store does, or the part of one that starts before it, is ignored.
    """
    if fresh.stamps[-1] < held.stamps[-1]:
        return Comparison()
    shared, old, new = np.intersect1d(held.days, fresh.days, assume_unique=True, return_indices=True)
    if not len(shared):
        return None
    moved, reshaped = (_changed_levels if held.is_level else _changed_prices)(held, old, fresh, new)
    gone = np.setdiff1d(held.days[old[0] :], shared)
    revised = np.union1d(shared[moved | reshaped], gone)
    filled = np.setdiff1d(fresh.days[new[0] : new[-1]], shared)

    disputed = int(moved.sum()) + len(gone)
    changed = np.union1d(revised, filled)
    anchor = max(np.searchsorted(shared, changed[0]) - 1, 0) if len(changed) else len(shared) - 1
    patch = fresh.take(slice(new[anchor] + (not len(changed)), None))
    unit = 1 if held.is_level else held.close[old[anchor]] / fresh.close[new[anchor]]
    patch = replace(patch, bars=patch.bars * unit, market=held.market)
    return Comparison(patch if len(patch.stamps) else None, revised, filled, len(held.stamps) - old[0], disputed)


def _changed_prices(
    held: PriceSeries, old: np.ndarray, fresh: PriceSeries, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per shared day, whether its return differs, and whether its range does."""
    before, after = np.log(held.bars[1:, old]), np.log(fresh.bars[1:, new])
    # Twice the source's rounding, as the store may hold an earlier edition's in another unit.
    rounding = _rounding(held.close)[old] + 2 * _rounding(fresh.close)[new]
    moved = np.abs(np.diff(after[2] - before[2])) > SAME_RETURN + rounding[1:] + rounding[:-1]
    ranges = before[:2] - before[2], after[:2] - after[2]
    reshaped = ~np.isclose(*ranges, rtol=0, atol=SAME_RETURN + 2 * rounding, equal_nan=True).all(axis=0)
    return np.append(False, moved), reshaped


def _changed_levels(
    held: PriceSeries, old: np.ndarray, fresh: PriceSeries, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A level is never restated in another unit, so its values themselves are compared."""
    return ~np.isclose(held.close[old], fresh.close[new], rtol=1e-9, atol=0), np.zeros(len(old), bool)


def _rounding(close: np.ndarray) -> np.ndarray:
    """The relative error of each close, if the oldest ones show that they were rounded to a few decimals."""
    oldest = close[:200]
    for decimals in range(9):
        if np.allclose(oldest, oldest.round(decimals), rtol=1e-12, atol=0):
            return np.minimum(0.5 * 10.0**-decimals / close, 0.02)
    return np.zeros(len(close))
