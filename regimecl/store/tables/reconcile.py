"""One asset's prices tonight against those that were walked. They are compared and joined on returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regimecl.data.checks.refusals import runs
from regimecl.data.series import PriceSeries

SAME_RETURN = 1e-4
"""Two log returns agree up to this, plus what the rounding of restated prices explains."""
SMALLEST_SPLIT = np.log(1.2)
"""A little under a split of five for four."""
SMALLEST_BAD_PRINT = np.log(1.1)
"""Under this, a correction on the first shared day cannot be told from a dividend."""

Rescaling = tuple[np.datetime64, np.datetime64, float]
"""A span of days whose returns stay, and the factor by which a revision before it moves its bars."""

_NO_DAYS = np.empty(0, "datetime64[D]")
_NEARBY = 21


class Comparison(NamedTuple):
    patch: PriceSeries
    """The bars that are new or changed, in the store's unit."""
    rescaled: Sequence[Rescaling] = ()
    unit: float = 1.0
    """The source's last close over the store's."""
    withdrawn: np.ndarray = _NO_DAYS
    revised: np.ndarray = _NO_DAYS
    """Walked days whose return or range differs, or that are gone."""
    filled: np.ndarray = _NO_DAYS
    """Days that arrived after a later one was walked."""
    compared: int = 0
    disputed: int = 0
    """How many of the revised days differ in more than their range."""
    planted: tuple[np.datetime64, float] | None = None
    """A walked day that now has a jump the size of a split, which it did not have, and its simple return."""

    @property
    def first_day(self) -> np.datetime64:
        """The first that is added, changed or withdrawn."""
        return min([self.patch.days[0], *self.withdrawn[:1]])


def compare(held: PriceSeries, fresh: PriceSeries, last_unit: float | None = None) -> Comparison | None:
    """None if the two share no day, so that nothing ties their units together.

    `fresh` reaches at least as far as `held`, and its days before that are ignored. `last_unit` is the `unit` of the
    last comparison.
    """
    shared, old, new = np.intersect1d(held.days, fresh.days, assume_unique=True, return_indices=True)
    if not len(shared):
        return None
    fresh = fresh.take(np.s_[new[0] :])
    new = new - new[0]
    if not held.is_level and (unit := _unit_if_mended(held, old, fresh.close[new] / held.close[old], last_unit)):
        eve = old[0] - 1  # the source then goes on from the store's bar of the day before
        stamps = np.append(held.stamps[eve], fresh.stamps)
        bars = np.column_stack([held.bars[:, eve] * unit, fresh.bars])
        return compare(held, replace(fresh, stamps=stamps, bars=bars), unit)
    held = held.take(np.s_[old[0] :])
    old = old - old[0]
    walked = fresh.take(np.s_[: new[-1] + 1])
    changed = np.ones(len(fresh.stamps), bool)
    if held.is_level:  # it is never restated in another unit, so its values themselves are compared
        moved = revised = ~np.isclose(held.close[old], fresh.close[new], rtol=1e-9, atol=0)
    else:
        moved, revised = _differences(held, old, fresh, new)
    # The day after a hole is written again too, as its return now starts from another close.
    changed[new] = revised | np.append(False, np.diff(old + new) > 2)
    gone = np.setdiff1d(held.days, shared, True)
    return Comparison(
        *_joined(held, fresh, changed),
        withdrawn=gone,
        revised=np.union1d(shared[revised], gone),
        filled=np.setdiff1d(walked.days, shared, True),
        compared=len(held.stamps),
        disputed=moved.sum() + len(gone),
        planted=_planted(held, walked) if changed[new].any() and not held.is_level else None,
    )


def _unit_if_mended(held: PriceSeries, old: np.ndarray, units: np.ndarray, last_unit: float | None) -> float | None:
    """The source's unit, if its close of the first shared day takes away a jump that was walked.

    Any other new close on that day is itself another unit. `units` are the source's closes over the store's.
    """
    if not old[0] or np.isclose(units[0], last_unit or 1, rtol=SAME_RETURN):
        return None
    unit = np.median(units[1:]) if len(units) > 1 else last_unit
    jump = held.moves[old[0] - 1]
    return unit if unit and abs(jump) >= max(SMALLEST_BAD_PRINT, 2 * abs(jump + np.log(units[0] / unit))) else None


def _joined(held: PriceSeries, fresh: PriceSeries, changed: np.ndarray) -> tuple[PriceSeries, list[Rescaling], float]:
    """Each run of changed days goes on from the close before it, and the unchanged days after it from its last."""
    if held.is_level:
        return fresh.take(changed), [], 1.0
    days = fresh.days
    starts, lengths = runs(changed)
    closes = held.close.take(np.searchsorted(held.days, days), mode="clip")
    units = np.ones(len(days))
    factor = 1.0
    rescaled = []
    for start, stop, following in zip(starts, starts + lengths, [*starts[1:], len(days)], strict=False):
        before = max(start - 1, 0)
        units[start:stop] = unit = closes[before] * factor / fresh.close[before]
        if stop < following:
            factor = fresh.close[stop - 1] * unit / closes[stop - 1]
            if abs(factor - 1) < 1e-12:
                factor = 1.0
            else:
                rescaled.append((days[stop], days[following - 1], factor))
    last_unit = 1 / units[-1] if changed[-1] else fresh.close[-1] / (closes[-1] * factor)
    return replace(fresh, bars=fresh.bars * units).take(changed), rescaled, float(last_unit)


def _planted(held: PriceSeries, fresh: PriceSeries) -> tuple[np.datetime64, float] | None:
    days = fresh.days[1:]
    now = fresh.moves
    then = held.moves[np.searchsorted(held.days, days) - 1]
    excused = abs(then) * np.where(now * then < 0, 0.5, 1)  # a jump that is turned round is a new one
    jumps = (abs(now - then) > SMALLEST_SPLIT) & (abs(now) > excused + SMALLEST_SPLIT / 2)
    return next(zip(days[jumps], np.expm1(now[jumps]), strict=True), None)


def _differences(
    held: PriceSeries, old: np.ndarray, fresh: PriceSeries, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per shared day, whether its return differs, and whether that or its range does."""
    before = np.log(held.bars[1:, old])
    after = np.log(fresh.bars[1:, new])
    units = after[2] - before[2]
    ranges = (before[:2] - before[2], after[:2] - after[2])
    rounding = np.zeros(len(old))
    if (restated := _restated(units)).any():
        # Twice the source's rounding, as the store may hold an earlier edition's in another unit.
        rounding = _rounding(held.close)[old] + 2 * _rounding(fresh.close)[new]
        # A rescaling reaches back for good. So after days that mostly agree exactly, over a tick is a correction.
        corrected = (_count_within(np.where(units == 0, 1, -1), -_NEARBY // 2, -1) > 0) & (abs(units) > rounding)
        rounding *= restated & (_count_within(corrected, -_NEARBY, _NEARBY) == 0)
    moved = np.append(False, abs(np.diff(units)) > SAME_RETURN + rounding[1:] + rounding[:-1])
    same = (abs(ranges[0] - ranges[1]) <= SAME_RETURN + 2 * rounding) | np.isnan(ranges).all(axis=0)
    same[:, 0] |= np.isnan(ranges[1][:, 0])  # intraday bars may start in the middle of a session
    return moved, moved | ~same.all(axis=0)


def _restated(units: np.ndarray) -> np.ndarray:
    """Where the source was rescaled and rounded again. Among days that agree exactly, no difference is rounding."""
    differs = units != 0 if np.mean(units == 0) >= 0.5 else abs(np.diff(units, prepend=units[0])) > 1e-9
    found, days = (_count_within(each, -(_NEARBY // 2), _NEARBY // 2) for each in (differs, np.ones(len(units))))
    return found > np.maximum(2, days / 4)


def _count_within(marks: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each day, the sum of the marks from `first` to `last` days after it."""
    counts = np.append(0, marks.cumsum())
    days = np.arange(len(marks))
    return counts.take(days + last + 1, mode="clip") - counts.take(days + first, mode="clip")


def _rounding(close: np.ndarray) -> np.ndarray:
    """The relative error of each close, if the oldest ones show that they were rounded to a few decimals."""
    oldest = close[:200]
    rounded_to = (places for places in range(9) if np.allclose(oldest, oldest.round(places), rtol=1e-12, atol=0))
    return np.minimum(0.5 * 10.0 ** -next(rounded_to, np.inf) / close, 0.02)
