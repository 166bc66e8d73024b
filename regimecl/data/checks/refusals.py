"""The faults for which an asset is refused, and the repairs that a user may choose instead.

Every threshold is a ratio, so the unit of the prices changes nothing. Every repair here looks only backward: a day's
return does not depend on a later day.
"""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.adjustments import adjusted, without_rolls
from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.intraday import daily_bars
from regimecl.data.checks.joining import SAME_PRICE, joined
from regimecl.data.checks.returns import compounded, plausible
from regimecl.data.series import PriceSeries
from regimecl.io.shell import command_line
from regimecl.settings.data import Repair, option

UNIT_SWITCH = 60.0
"""A move by this many times is taken for another unit, such as pence for pounds."""

_SPARSE_DAYS = 5
_SPARSE_RUN = 8
_FEWEST_FLAT = 5
_FAR_FUTURE = np.datetime64("2300")


def checked(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """One close per day, in order, from all that the sources hold of an asset. Raises RefusedError."""
    history = joined(pieces, inspection)
    if inspection.asset.casefold() in map(str.casefold, inspection.settings.levels):
        history = replace(history, is_level=True)
    of_its_kind = (_closes_only,) if history.is_level else (compounded, adjusted)
    for check in (plausible, _usable, _one_per_day, _daily, *of_its_kind, without_rolls, _one_unit, _moving):
        history = check(history, inspection)
    return history


def as_level(asset: str) -> str:
    return option("levels", command_line(asset))


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true flags starts, and how long it is."""
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2] - edges[::2]


def _given(history: PriceSeries) -> np.ndarray:
    """Per row the close, or where there is none the growth of one unit."""
    if history.returns is None:
        return history.close
    return np.where(np.isnan(history.close), 1 + history.returns, history.close)


def _usable(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without the closes that are no numbers, or of a price not positive, if the user chose to drop them."""
    if history.stamps[-1] >= _FAR_FUTURE:
        far = history.stamps[history.stamps >= _FAR_FUTURE]
        raise inspection.refuse("date", far, "that day is centuries ahead", "correct the year")
    if (bad := ~np.isfinite(given := _given(history))).any():
        history = _without(
            history, bad, inspection, "unreadable", f"{history.unreadable or given[bad][0]} is not a number"
        )
    if history.is_level or not (bad := (given := _given(history)) <= 0).any():
        return history
    if np.isnan(history.close[bad][0]):
        fault = f"a return of {given[bad][0] - 1:.0%} leaves a price at or under zero, where log returns are undefined"
        return _without(history, bad, inspection, "nonpositive", fault)
    fault = f"the price is {given[bad][0]:g}, and log returns are undefined at or under zero"
    may_be_real = f"; if it is a yield or can be negative, give {as_level(history.asset)}"
    return _without(history, bad, inspection, "nonpositive", fault, may_be_real)


def _without(
    history: PriceSeries, bad: np.ndarray, inspection: Inspection, kind: str, fault: str, advice: str = ""
) -> PriceSeries:
    if bad.all():
        raise inspection.refuse(kind, history.stamps[:1], fault, f"no other day is better, so check the source{advice}")
    inspection.repair(kind, history.stamps[bad], fault, {"drop": "drops those days"}, more=advice)
    return history.take(~bad)


def _one_per_day(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    daily = replace(history, stamps=history.midnights)
    new_day = np.append(True, daily.stamps[1:] != daily.stamps[:-1])
    if new_day.all():
        return daily
    starts, ends = np.flatnonzero(new_day), np.flatnonzero(np.roll(new_day, -1))
    given = _given(history)
    firsts = given[starts][new_day.cumsum() - 1]
    apart = abs(given / firsts - 1)
    differs = apart > SAME_PRICE
    conflicts = np.logical_or.reduceat(differs, starts)
    timed = conflicts & (history.stamps[ends] > history.stamps[starts])
    if not history.selector and (timed.mean() > 0.5 or np.sum(timed & (ends - starts > 1)) > 2):
        return daily_bars(history, inspection)
    if conflicts.any():
        one, other = np.array([firsts, given])[:, differs.argmax()] - np.isnan(history.close[differs.argmax()])
        fault = f"conflicting rows for one date give {one:.8g} and {other:.8g}"
        repairs: dict[Repair, str] = {"keep-last": "keeps the last of them", "keep-first": "keeps the first"}
        fix = _to_part_instruments(history.selector, conflicts.sum(), np.median(apart[differs]))
        if inspection.repair("conflict", daily.stamps[starts[conflicts]], fault, repairs, fix) == "keep-last":
            starts = np.where(conflicts, ends, starts)
    return daily.take(starts)


def _to_part_instruments(selector: str, days: int, apart: float) -> str:
    """Advice for rows that are no corrections of each other, where keeping either would splice two histories."""
    if selector and (days > 2 or apart > 0.1):
        column = selector.partition("=")[0]
        return f"the column {column!r} tells them apart, so choose one with {option('where', command_line(selector))}"
    if days > 2 and apart > 0.02:
        return "they look like two instruments or two adjustments, so give each its own name, or leave one out"
    return ""


def _daily(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    gaps = history.gaps()
    sparse = gaps >= _SPARSE_DAYS
    if sparse.sum() < 3:
        return history
    starts, lengths = runs(sparse)
    start, length, mostly = starts[lengths.argmax()], lengths.max(), sparse.mean() > 0.5
    if not mostly and length < _SPARSE_RUN:
        return history
    step, after = np.median(gaps[start : start + length]), history.day(start + length)
    spacing = "weekly" if step < 11 else "monthly" if 25 < step < 35 else f"{step:.0f} days apart"
    fault = f"the prices are {spacing} from here to {after}, and daily ones are needed"
    cut = (
        f"start later with {option('since', str(after))}"
        if after < history.day(-1)
        else f"give --until {history.day(start)}"
    )
    raise inspection.refuse("frequency", history.stamps[[start]], fault, "export daily prices" if mostly else cut)


def _closes_only(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """A level's range is not used, as all that reads ranges takes them as ratios."""
    return replace(history, bars=history.bars * [[np.nan], [np.nan], [np.nan], [1]])


def _one_unit(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    ratios = close[1:] / close[:-1]
    switches = (ratios >= UNIT_SWITCH) | (ratios <= 1 / UNIT_SWITCH)
    if history.is_level or not switches.any():
        return history
    before, after = close[switches.argmax() :][:2]
    times = max(before / after, after / before)
    fault = f"the price goes from {before:.6g} to {after:.6g}, by {times:.0f} times, like a switch of units"
    repairs: dict[Repair, str] = {"rescale": "keeps all prices in the first unit", "keep-jumps": "takes it as real"}
    if inspection.repair("unit_switch", history.stamps[1:][switches], fault, repairs) == "keep-jumps":
        return history
    powers = np.append(0, np.where(switches, np.round(np.diff(np.log10(close))), 0)).cumsum()
    return replace(history, bars=history.bars / 10.0**powers)


def _moving(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    if len(close) >= _FEWEST_FLAT and close.min() == close.max():
        fault = f"the price is flat at {close[0]:g} on all {len(close)} days, so it has no volatility"
        raise inspection.refuse("flat", history.stamps[:1], fault, "leave it out")
    return history
