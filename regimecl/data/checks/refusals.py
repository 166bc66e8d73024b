"""The faults for which an asset is refused, and the repairs that a user may choose instead.

Every threshold is a ratio, so the unit of the prices changes nothing. Every repair here looks only backward: a day's
return does not depend on a later day.
"""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.adjustments import adjusted, without_rolls
from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.intraday import daily_bars
from regimecl.data.checks.returns import compounded
from regimecl.data.series import PriceSeries
from regimecl.io.shell import command_line
from regimecl.settings.data import Repair, option

SAME_PRICE = 5e-5
"""The relative difference up to which two closes agree. Yahoo's differ by 1e-5 between identical calls."""

UNIT_SWITCH = 60.0
"""A move by this many times is taken for another unit, such as pence for pounds."""

_SPARSE_DAYS = 5
_SPARSE_RUN = 8
_FEWEST_FLAT = 5
_FEWEST_OVERLAP = 3
_FAR_FUTURE = np.datetime64("2300")


def checked(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """One close per day, in order, from all that the sources hold of an asset. Raises RefusedError."""
    named = inspection.asset.casefold() in map(str.casefold, inspection.settings.levels)
    history = replace(_joined(pieces, inspection), is_level=named or any(piece.is_level for piece in pieces))
    of_its_kind = (_closes_only,) if history.is_level else (_priced, adjusted)
    for check in (_plausible, _usable, _one_per_day, _daily, *of_its_kind, without_rolls, _one_unit, _moving):
        history = check(history, inspection)
    return history


def as_level(asset: str) -> str:
    return option("levels", command_line(asset))


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true flags starts, and how long it is."""
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2] - edges[::2]


def _joined(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """Pieces in order of date. One that restates an earlier one by a constant factor is scaled to it."""
    if len(pieces) == 1:
        return pieces[0].in_order()
    pieces = [piece.in_order() for piece in pieces]
    by_start = sorted(range(len(pieces)), key=lambda place: pieces[place].stamps[0])
    reaching = pieces[by_start[0]]
    for place in by_start[1:]:
        piece = pieces[place]
        days, old, new = np.intersect1d(reaching.days, piece.days, return_indices=True)
        ratios = reaching.close[old] / piece.close[new]
        restated = len(days) >= _FEWEST_OVERLAP and ratios[0] > 0 and abs(ratios[0] - 1) > SAME_PRICE
        if restated and np.abs(ratios / ratios[0] - 1).max() <= SAME_PRICE:
            pieces[place] = piece = replace(piece, bars=piece.bars * ratios[0])
            fault = f"two sources overlap but differ by a factor of {ratios[0]:.6g}"
            inspection.note("restated", days[:1], fault, "they were joined on returns")
        reaching = max(reaching, piece, key=lambda history: history.stamps[-1])

    def stacked(parts: list[np.ndarray | None]) -> np.ndarray:
        pairs = zip(pieces, parts, strict=True)
        return np.concatenate([np.full(len(piece.stamps), np.nan) if part is None else part for piece, part in pairs])

    columns = dict.fromkeys(column for piece in pieces for column in piece.beside)
    return PriceSeries(
        pieces[0].asset,
        np.concatenate([piece.stamps for piece in pieces]),
        np.hstack([piece.bars for piece in pieces]),
        None,
        stacked([piece.returns for piece in pieces]) if any(piece.returns is not None for piece in pieces) else None,
        next((pieces[place].unreadable for place in by_start if pieces[place].unreadable), ""),
        {column: stacked([piece.beside.get(column) for piece in pieces]) for column in columns},
        next((piece.selector for piece in pieces if piece.selector), ""),
        currency=next((pieces[place].currency for place in reversed(by_start) if pieces[place].currency), None),
        in_percent=any(piece.in_percent for piece in pieces),
    ).in_order()


def _given(history: PriceSeries) -> np.ndarray:
    """Per row the close, or where there is none the growth of one unit."""
    if history.returns is None:
        return history.close
    return np.where(np.isnan(history.close), 1 + history.returns, history.close)


def _plausible(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Returns taken for prices, prices for returns, or percent for fractions. No repair may cover that up."""
    close, day = history.close, history.stamps[:1]
    if history.stamps[-1] >= _FAR_FUTURE:
        far = history.stamps[history.stamps >= _FAR_FUTURE]
        raise inspection.refuse("date", far, "that day is centuries ahead", "correct the year")
    if history.is_level:
        if history.returns is not None:
            fault = "it is read as returns, which no level can be rebuilt from"
            raise inspection.refuse("values", day, fault, f"give its values, or take it out of {option('levels')}")
    elif history.returns is None:
        negative = close < 0
        if negative.mean() > 0.15 and np.count_nonzero(np.diff(negative)) > max(1, 0.15 * len(close)):
            size = np.median(np.abs(close))
            guess = "returns" if size < 0.05 else "percent" if size < 5 else "pnl"
            looks = {"returns": "returns", "percent": "returns in percent", "pnl": "P&L"}[guess]
            fault = f"the values change sign, so they look like {looks} and not prices"
            capital = f" and {option('capital')}" if guess == "pnl" else ""
            raise inspection.refuse("values", day, fault, f"if so, give {option('values', guess)}{capital}")
    elif np.isnan(close).all() and len(close) >= _FEWEST_FLAT:
        size = np.median(np.abs(history.returns))
        if size > 0.12 or (len(close) >= 30 and size > 0.005 and (history.returns > 0).all()):
            fault = f"a typical day's return would be {size:.0%}, so the values look like prices or another unit"
            guess = "prices" if (history.returns > 0).all() else "percent"
            fix = option("capital") if inspection.settings.values == "pnl" else option("values")
            fix = f"check {fix}" if inspection.settings.values in (guess, "pnl") else f"give {option('values', guess)}"
            raise inspection.refuse("values", day, fault, fix)
        if 0 < size < 2e-4 and inspection.settings.values == "percent":
            fault = f"a typical day's return is only {size:.4%}"
            inspection.note("values", day, fault, f"if these are fractions, give {option('values', 'returns')}")
    return history


def _usable(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    for kind in ("unreadable",) if history.is_level else ("unreadable", "nonpositive"):
        given = _given(history)
        bad = ~np.isfinite(given) if kind == "unreadable" else given <= 0
        if bad.any():
            row, may_be_real = int(bad.argmax()), ""
            if kind == "unreadable":
                fault = f"{history.unreadable or given[row]} is not a number"
            elif np.isnan(history.close[row]):
                fault = (
                    f"a return of {given[row] - 1:.0%} leaves a price at or under zero, where log returns are undefined"
                )
            else:
                fault = f"the price is {given[row]:g}, and log returns are undefined at or under zero"
                may_be_real = f"; if it is a yield or can be negative, give {as_level(history.asset)}"
            if bad.all():
                fix = f"no other day is better, so check the source{may_be_real}"
                raise inspection.refuse(kind, history.stamps[:1], fault, fix)
            fix = f"correct the source, or give {option('repair', 'drop')}, which drops those days{may_be_real}"
            inspection.repair(kind, history.stamps[bad], fault, {"drop": "drops those days"}, fix)
            history = history.take(~bad)
    return history


def _one_per_day(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    midnights = history.midnights
    new_day = np.append(True, midnights[1:] != midnights[:-1])
    if new_day.all():
        return replace(history, stamps=midnights)
    starts = np.flatnonzero(new_day)
    ends = np.append(starts[1:], len(midnights)) - 1
    given = _given(history)
    apart = np.abs(given / given[starts][new_day.cumsum() - 1] - 1)
    differs = apart > SAME_PRICE
    timed = (history.stamps[ends] > history.stamps[starts]) & np.logical_or.reduceat(differs, starts)
    is_intraday = timed.mean() > 0.5 or np.count_nonzero(timed & (ends - starts > 1)) > 2
    if is_intraday and not history.selector:
        return daily_bars(history, inspection)
    keep = starts
    if differs.any():
        row = int(differs.argmax())
        shown = np.where(np.isnan(history.close), given - 1, given)
        fault = f"conflicting rows for one date give {shown[starts[starts <= row][-1]]:.8g} and {shown[row]:.8g}"
        repairs: dict[Repair, str] = {"keep-last": "keeps the last of them", "keep-first": "keeps the first"}
        days = np.unique(midnights[differs])
        fix = _to_part_instruments(history.selector, len(days), np.median(apart[differs]))
        if inspection.repair("conflict", days, fault, repairs, fix) == "keep-last":
            keep = np.where(np.logical_or.reduceat(differs, starts), ends, starts)
    return replace(history, stamps=midnights).take(keep)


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
    if np.count_nonzero(sparse) < 3:
        return history
    starts, lengths = runs(sparse)
    if sparse.mean() > 0.5 or lengths.max() >= _SPARSE_RUN:
        start, length = int(starts[lengths.argmax()]), int(lengths.max())
        step = np.median(gaps[start : start + length])
        spacing = "weekly" if step < 11 else "monthly" if 25 < step < 35 else f"{step:.0f} days apart"
        after = history.day(start + length)
        fix = "export daily prices"
        if sparse.mean() <= 0.5:
            later = start + length < len(gaps)
            fix = f"start later with {option('since', str(after))}" if later else f"give --until {history.day(start)}"
        fault = f"the prices are {spacing} from here to {after}, and daily ones are needed"
        raise inspection.refuse("frequency", history.stamps[[start]], fault, fix)
    return history


def _closes_only(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """A level's range is not used, as all that reads ranges takes them as ratios."""
    return replace(history, bars=np.vstack([np.full((3, len(history.close)), np.nan), history.close]))


def _priced(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    if history.returns is None:
        return history
    history = compounded(history)
    broken = ~(np.isfinite(history.close) & (history.close > 0))
    if broken.any():
        fix = f"check {option('values')}, and give an asset one kind only"
        raise inspection.refuse("values", history.stamps[broken][:1], "the returns do not compound into prices", fix)
    return history


def _one_unit(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    ratios = close[1:] / close[:-1]
    switches = (ratios >= UNIT_SWITCH) | (ratios <= 1 / UNIT_SWITCH)
    if history.is_level or not switches.any():
        return history
    row = int(switches.argmax()) + 1
    times = max(ratios[row - 1], 1 / ratios[row - 1])
    fault = (
        f"the price goes from {close[row - 1]:.6g} to {close[row]:.6g}, by {times:.0f} times, like a switch of units"
    )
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
