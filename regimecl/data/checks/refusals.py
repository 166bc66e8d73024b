"""The faults for which an asset is refused, and the repairs that a user may choose instead.

Every threshold is a ratio, so the unit of the prices changes nothing. Every repair here looks only backward: a day's
return does not depend on a later day.
"""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.intraday import daily_bars
from regimecl.data.checks.joining import SAME_PRICE
from regimecl.data.series import PriceSeries
from regimecl.io.shell import command_line
from regimecl.settings.data import Repair, option

UNIT_SWITCH = 60.0
"""A move by this many times is taken for another unit, such as pence for pounds."""

_SPARSE_DAYS = 5
_SPARSE_RUN = 8
_FEWEST_FLAT = 5
_FAR_FUTURE = np.datetime64("2300")


def as_level(asset: str) -> str:
    return option("levels", command_line(asset))


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true flags starts, and how long it is."""
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2] - edges[::2]


def usable(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without the closes that are no numbers, or of a price not positive, if the user chose to drop them."""
    if history.stamps[-1] >= _FAR_FUTURE:
        far = history.stamps[history.stamps >= _FAR_FUTURE]
        raise inspection.refuse("date", far, "that day is centuries ahead", "correct the year")
    if (bad := ~np.isfinite(history.close)).any():
        fault = f"{history.unreadable or history.close[bad][0]} is not a number"
        history = _without(history, bad, inspection, "unreadable", fault)
    if history.is_level or not (bad := history.close <= 0).any():
        return history
    first = history.close[bad][0]
    what = f"a return of {first - 1:.0%} leaves nothing" if history.is_growth else f"the price is {first:g}"
    fault = f"{what}, and log returns are undefined at or under zero"
    may_be_real = f"; if it is a yield or can be negative, give {as_level(history.asset)}"
    return _without(history, bad, inspection, "nonpositive", fault, may_be_real)


def _without(
    history: PriceSeries, bad: np.ndarray, inspection: Inspection, kind: str, fault: str, advice: str = ""
) -> PriceSeries:
    if bad.all():
        raise inspection.refuse(kind, history.stamps[:1], fault, f"no other day is better, so check the source{advice}")
    inspection.repair(kind, history.stamps[bad], fault, {"drop": "drops those days"}, more=advice)
    return history.take(~bad)


def one_per_day(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    dated = replace(history, stamps=history.midnights)
    new_day = np.append(True, dated.stamps[1:] != dated.stamps[:-1])
    if new_day.all():
        return dated
    starts = np.flatnonzero(new_day)
    ends = np.flatnonzero(np.roll(new_day, -1))
    firsts = history.close[starts][new_day.cumsum() - 1]
    apart = abs(history.close / firsts - 1)
    differs = apart > SAME_PRICE
    conflicts = np.logical_or.reduceat(differs, starts)
    timed = conflicts & (history.stamps[ends] > history.stamps[starts])
    if not history.selector and (timed.mean() > 0.5 or np.sum(timed & (ends - starts > 1)) > 2):
        return daily_bars(history, inspection)
    if conflicts.any():
        one, other = np.array([firsts, history.close])[:, differs.argmax()] - history.is_growth
        fault = f"conflicting rows for one date give {one:.8g} and {other:.8g}"
        repairs: dict[Repair, str] = {"keep-last": "keeps the last of them", "keep-first": "keeps the first"}
        fix = _to_part_instruments(history.selector, conflicts.sum(), np.median(apart[differs]))
        if inspection.repair("conflict", dated.stamps[starts[conflicts]], fault, repairs, fix) == "keep-last":
            starts = np.where(conflicts, ends, starts)
    return dated.take(starts)


def _to_part_instruments(selector: str, days: int, apart: float) -> str:
    """Advice for rows that are no corrections of each other, where keeping either would splice two histories."""
    if selector and (days > 2 or apart > 0.1):
        column = selector.partition("=")[0]
        return f"the column {column!r} tells them apart, so choose one with {option('where', command_line(selector))}"
    if days > 2 and apart > 0.02:
        return "they look like two instruments or two adjustments, so give each its own name, or leave one out"
    return ""


def daily(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    gaps = history.gaps()
    sparse = gaps >= _SPARSE_DAYS
    if sparse.sum() < 3:
        return history
    starts, lengths = runs(sparse)
    start = starts[lengths.argmax()]
    length = lengths.max()
    mostly = sparse.mean() > 0.5
    if not mostly and length < _SPARSE_RUN:
        return history
    step = np.median(gaps[start : start + length])
    after = history.day(start + length)
    fault = f"the prices are {step:.0f} days apart from here to {after}, and weekly or monthly ones will not do"
    cut = (
        f"start later with {option('since', str(after))}"
        if after < history.day(-1)
        else f"give --until {history.day(start)}"
    )
    raise inspection.refuse("frequency", history.stamps[[start]], fault, "export daily prices" if mostly else cut)


def one_unit(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    ratios = close[1:] / close[:-1]
    switches = (ratios >= UNIT_SWITCH) | (ratios <= 1 / UNIT_SWITCH)
    if not switches.any():
        return history
    before, after = close[switches.argmax() :][:2]
    times = max(before / after, after / before)
    fault = f"the price goes from {before:.6g} to {after:.6g}, by {times:.0f} times, like a switch of units"
    repairs: dict[Repair, str] = {"rescale": "keeps all prices in the first unit", "keep-jumps": "takes it as real"}
    if inspection.repair("unit_switch", history.stamps[1:][switches], fault, repairs) == "keep-jumps":
        return history
    powers = np.append(0, np.where(switches, np.round(np.diff(np.log10(close))), 0)).cumsum()
    return replace(history, bars=history.bars / 10.0**powers)


def moving(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    if len(close) >= _FEWEST_FLAT and close.min() == close.max():
        fault = f"the price is flat at {close[0]:g} on all {len(close)} days, so it has no volatility"
        how = (
            "" if "skip" in inspection.settings.repair else f" from among sound assets with {option('repair', 'skip')}"
        )
        raise inspection.refuse("flat", history.stamps[:1], fault, f"leave it out{how}")
    return history
