"""One asset's prices tonight against those that were walked. They are compared and joined on returns."""

from dataclasses import dataclass, field, replace

import numpy as np

from regimecl.data.checks.refusals import runs
from regimecl.data.panel import NEVER
from regimecl.data.series import PriceSeries

SAME_RETURN = 1e-4
"""Two log returns agree up to this, plus what the rounding of restated prices explains."""
SMALLEST_SPLIT = np.log(1.2)
"""A little under a split of five for four."""
SMALLEST_BAD_PRINT = np.log(1.1)
"""Under this, a correction on the first shared day cannot be told from a dividend."""

_NO_DAYS = np.empty(0, "datetime64[D]")
_NEARBY = 21


@dataclass(frozen=True)
class Comparison:
    patch: PriceSeries | None = None
    """The bars that are new or changed, in the store's unit."""
    withdrawn: np.ndarray = field(default_factory=_NO_DAYS.copy)
    rescaled: list[tuple[np.datetime64, np.datetime64, float]] = field(default_factory=list)
    """Spans of days whose returns stay, each with the factor by which a revision before it moves its bars."""
    revised: np.ndarray = field(default_factory=_NO_DAYS.copy)
    """Walked days whose return or range differs, or that are gone."""
    filled: np.ndarray = field(default_factory=_NO_DAYS.copy)
    """Days that arrived after a later one was walked."""
    compared: int = 0
    disputed: int = 0
    """How many of the revised days differ in more than their range."""
    planted: tuple[np.datetime64, float] | None = None
    """A walked day that now has a jump the size of a split, which it did not have, and its simple return."""
    unit: float = 1.0
    """The source's last close over the store's."""

    @property
    def first_day(self) -> np.datetime64:
        """The first that is added, changed or withdrawn."""
        return min([*(self.patch.days[:1] if self.patch else ()), *self.withdrawn[:1]], default=NEVER)


def compare(held: PriceSeries, fresh: PriceSeries, last_unit: float | None = None) -> Comparison | None:
    """None if the two share no day, so that nothing ties their units together.

    A source that ends before the store does, or the part of one that starts before it, is ignored. `last_unit` is the
    `unit` of the last comparison.
    """
    if fresh.stamps[-1] < held.stamps[-1]:
        return Comparison()
    shared, old, new = np.intersect1d(held.days, fresh.days, assume_unique=True, return_indices=True)
    if not len(shared):
        return None
    if tied := _tied_a_day_earlier(held, old, fresh, new, last_unit):
        return compare(held, tied, float(tied.close[0] / held.close[old[0] - 1]))
    held, fresh, old, new = held.take(slice(old[0], None)), fresh.take(slice(new[0], None)), old - old[0], new - new[0]
    moved, reshaped = (_changed_levels if held.is_level else _changed_prices)(held, old, fresh, new)
    gone, filled = np.setdiff1d(held.days, shared, True), np.setdiff1d(fresh.days[: new[-1]], shared, True)
    # The day after a hole is written again too, as its return now starts from another close.
    after_a_hole = np.append(False, (np.diff(old) > 1) | (np.diff(new) > 1))
    changed = np.ones(len(fresh.stamps), bool)
    changed[new] = moved | reshaped | after_a_hole
    patch, rescaled, unit = _joined(held, fresh, changed)
    return Comparison(
        patch=replace(patch, market=held.market) if changed.any() else None,
        withdrawn=gone,
        rescaled=rescaled,
        revised=np.union1d(shared[moved | reshaped], gone),
        filled=filled,
        compared=len(held.stamps),
        disputed=int(moved.sum()) + len(gone),
        planted=_planted(held, fresh.take(slice(new[-1] + 1))) if changed[: new[-1] + 1].any() else None,
        unit=unit,
    )


def _tied_a_day_earlier(
    held: PriceSeries, old: np.ndarray, fresh: PriceSeries, new: np.ndarray, last_unit: float | None
) -> PriceSeries | None:
    """Another close on the first shared day is another unit, unless it takes away a jump that was walked.

    Then this gives the source from that day on, after the store's bar of the day before.
    """
    units = fresh.close[new] / held.close[old]
    unit = float(np.median(units[1:])) if len(units) > 1 else last_unit
    if held.is_level or not old[0] or unit is None or np.isclose(units[0], last_unit or 1, rtol=SAME_RETURN):
        return None
    then = held.moves[old[0] - 1]
    if abs(then) < SMALLEST_BAD_PRINT or abs(then + np.log(units[0] / unit)) > abs(then) / 2:
        return None
    before, rest = held.take(slice(old[0] - 1, old[0])), fresh.take(slice(new[0], None))
    return replace(rest, stamps=np.append(before.stamps, rest.stamps), bars=np.hstack([before.bars * unit, rest.bars]))


def _joined(
    held: PriceSeries, fresh: PriceSeries, changed: np.ndarray
) -> tuple[PriceSeries, list[tuple[np.datetime64, np.datetime64, float]], float]:
    """Each run of changed days goes on from the close before it, and the unchanged days after it from its last."""
    if held.is_level:
        return fresh.take(changed), [], 1.0
    days, (starts, lengths) = fresh.days, runs(changed)
    closes = held.close[np.minimum(np.searchsorted(held.days, days), len(held.close) - 1)]
    units, factor, rescaled = np.ones(len(days)), 1.0, []
    for start, stop, following in zip(starts, starts + lengths, [*starts[1:], len(days)], strict=False):
        before = max(start - 1, 0)
        units[start:stop] = unit = closes[before] * factor / fresh.close[before]
        if stop < following:
            factor = fresh.close[stop - 1] * unit / closes[stop - 1]
            factor = 1.0 if abs(factor - 1) < 1e-12 else factor
            rescaled += [(days[stop], days[following - 1], factor)] if factor != 1 else []
    last_unit = 1 / units[-1] if changed[-1] else fresh.close[-1] / (closes[-1] * factor)
    return replace(fresh, bars=fresh.bars * units).take(changed), rescaled, float(last_unit)


def _planted(held: PriceSeries, fresh: PriceSeries) -> tuple[np.datetime64, float] | None:
    if held.is_level or len(held.stamps) < 2:
        return None
    now, then = fresh.moves, held.moves[np.searchsorted(held.days, fresh.days[1:]) - 1]
    excused = np.abs(then) * np.where(now * then < 0, 0.5, 1)  # a jump that is turned round is a new one
    if not (jumps := (np.abs(now - then) > SMALLEST_SPLIT) & (np.abs(now) > excused + SMALLEST_SPLIT / 2)).any():
        return None
    return fresh.days[1:][jumps][0], float(np.expm1(now[jumps][0]))


def _changed_prices(
    held: PriceSeries, old: np.ndarray, fresh: PriceSeries, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per shared day, whether its return differs, and whether its range does."""
    before, after = np.log(held.bars[1:, old]), np.log(fresh.bars[1:, new])
    units, ranges = after[2] - before[2], (before[:2] - before[2], after[:2] - after[2])
    rounding = np.zeros(len(old))
    if (restated := _restated(units)).any():
        # Twice the source's rounding, as the store may hold an earlier edition's in another unit.
        rounding = _rounding(held.close)[old] + 2 * _rounding(fresh.close)[new]
        # A rescaling reaches back for good. So after days that mostly agree exactly, over a tick is a correction.
        corrected = (_count_within(np.where(units == 0, 1, -1), -_NEARBY // 2, -1) > 0) & (np.abs(units) > rounding)
        rounding *= restated & (_count_within(corrected, -_NEARBY, _NEARBY) == 0)
    moved = np.abs(np.diff(units)) > SAME_RETURN + rounding[1:] + rounding[:-1]
    same = (np.abs(ranges[0] - ranges[1]) <= SAME_RETURN + 2 * rounding) | np.isnan(ranges).all(axis=0)
    same[:, 0] |= np.isnan(ranges[1][:, 0])  # intraday bars may start in the middle of a session
    return np.append(False, moved), ~same.all(axis=0)


def _restated(units: np.ndarray) -> np.ndarray:
    """Where the source was rescaled and rounded again. Among days that agree exactly, no difference is rounding."""
    same_unit = np.mean(units == 0) >= 0.5
    differs = units != 0 if same_unit else np.abs(np.diff(units, prepend=units[0])) > 1e-9
    found, days = (_count_within(each, -(_NEARBY // 2), _NEARBY // 2) for each in (differs, np.ones(len(units))))
    return found > np.maximum(2, days / 4)


def _count_within(marks: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each day, the sum of the marks from `first` to `last` days after it."""
    counts, days = np.append(0, marks.cumsum()), np.arange(len(marks))
    return counts[(days + last + 1).clip(0, len(marks))] - counts[(days + first).clip(0, len(marks))]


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
