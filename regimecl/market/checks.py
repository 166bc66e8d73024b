"""The faults for which an asset is refused, and the repairs that a user may choose instead.

Every threshold is a ratio, so the unit of the prices changes nothing. Every repair looks only backward: what a day's
bar becomes does not depend on a later day.
"""

import datetime as dt
from dataclasses import dataclass, field, replace

import numpy as np

from regimecl.market.findings import Finding, Severity
from regimecl.market.returns import compounded
from regimecl.market.series import PriceSeries
from regimecl.settings.data import DataSettings, Repair, option

SAME_PRICE = 5e-5
"""The relative difference up to which two closes agree. Yahoo's differ by 1e-5 between identical calls."""

_SWITCH = 60.0
_SPARSE_DAYS = 5
_SPARSE_RUN = 8
_FEWEST_FLAT = 5
_FEWEST_OVERLAP = 3


class RefusedError(Exception):
    """Ends the checks of one asset; the cause is its last finding."""


@dataclass
class Inspection:
    """The findings on one asset."""

    asset: str
    settings: DataSettings
    findings: list[Finding] = field(default_factory=list)

    def note(
        self, kind: str, day: dt.date | None, message: str, count: int = 1, severity: Severity = "warning"
    ) -> None:
        again = f" ({count} such cases in all)" if count > 1 else ""
        self.findings.append(Finding(self.asset, day, severity, kind, message + again))

    def refuse(self, kind: str, day: dt.date | None, message: str, count: int = 1) -> RefusedError:
        self.note(kind, day, message, count, "refused")
        return RefusedError()

    def repair(self, kind: str, day: dt.date, fault: str, count: int, repairs: dict[Repair, str]) -> Repair:
        """The repair that the user chose among `repairs`, each given with what it does. Raises if there is none."""
        fault += f" ({count} such cases in all)" if count > 1 else ""
        for name, effect in repairs.items():
            if name in self.settings.repair:
                self.note(kind, day, f"{fault}; the repair `{name}` {effect}", severity="repaired")
                return name
        first, *others = repairs
        offers = [f"{option('repair', first)}, which {repairs[first]}"]
        offers += [f"{name}, which {repairs[name]}" for name in others]
        raise self.refuse(kind, day, f"{fault}; correct the source, or give {', or '.join(offers)}")


def checked(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """One positive close per day, in order, from all that the sources hold of an asset. Raises RefusedError."""
    history = _joined(pieces, inspection)
    for check in (_plausible, _usable, _one_per_day, _daily, _priced, _one_unit, _moving):
        history = check(history, inspection)
    return history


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
            message = f"two sources overlap but differ by a factor of {ratios[0]:.6g}; they were joined on returns"
            inspection.note("restated", days[0].item(), message)
        reaching = max(reaching, piece, key=lambda history: history.stamps[-1])
    returns = [np.full(len(piece.stamps), np.nan) if piece.returns is None else piece.returns for piece in pieces]
    return PriceSeries(
        pieces[0].asset,
        np.concatenate([piece.stamps for piece in pieces]),
        np.hstack([piece.bars for piece in pieces]),
        next((pieces[place].market for place in by_start if pieces[place].market), None),
        np.concatenate(returns) if any(piece.returns is not None for piece in pieces) else None,
        next((pieces[place].unreadable for place in by_start if pieces[place].unreadable), ""),
    ).in_order()


def _given(history: PriceSeries) -> np.ndarray:
    """Per row the close, or where there is none the growth of one unit."""
    if history.returns is None:
        return history.close
    return np.where(np.isnan(history.close), 1 + history.returns, history.close)


def _plausible(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Returns taken for prices, prices for returns, or percent for fractions. No repair may cover that up."""
    close, day = history.close, history.day(0)
    if history.returns is None:
        negative = close < 0
        if negative.mean() > 0.15 and np.count_nonzero(np.diff(negative)) > max(1, 0.15 * len(close)):
            size = np.median(np.abs(close))
            guess = "returns" if size < 0.05 else "percent" if size < 5 else "pnl"
            looks = {"returns": "returns", "percent": "returns in percent", "pnl": "P&L"}[guess]
            message = f"the values change sign, so they look like {looks} and not prices; if so, give"
            raise inspection.refuse("values", day, f"{message} {option('values', guess)}")
    elif np.isnan(close).all() and len(close) >= _FEWEST_FLAT:
        size = np.median(np.abs(history.returns))
        if size > 0.12 or (len(close) >= 30 and size > 0.005 and (history.returns > 0).all()):
            message = f"a typical day's return would be {size:.0%}, so the values look like prices or another unit"
            raise inspection.refuse("values", day, f"{message}; check {option('values')}")
        if 0 < size < 2e-4 and inspection.settings.values == "percent":
            message = f"a typical day's return is only {size:.4%}; if these are fractions, give"
            inspection.note("values", day, f"{message} {option('values', 'returns')}")
    return history


def _usable(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    for kind in ("unreadable", "nonpositive"):
        given = _given(history)
        bad = ~np.isfinite(given) if kind == "unreadable" else given <= 0
        if bad.any():
            row = int(bad.argmax())
            if kind == "unreadable":
                fault = f"{history.unreadable or given[row]} is not a number"
            elif np.isnan(history.close[row]):
                fault = (
                    f"a return of {given[row] - 1:.0%} leaves a price at or under zero, where log returns are undefined"
                )
            else:
                fault = f"the price is {given[row]:g}, and log returns are undefined at or under zero"
            if bad.all():
                raise inspection.refuse(
                    kind, history.day(row), f"{fault}, and no other day is better; check the source"
                )
            inspection.repair(kind, history.day(row), fault, int(bad.sum()), {"drop": "drops those days"})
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
    differs = np.abs(given / given[starts][new_day.cumsum() - 1] - 1) > SAME_PRICE
    timed = (history.stamps[ends] > history.stamps[starts]) & np.logical_or.reduceat(differs, starts)
    if timed.mean() > 0.5 or np.count_nonzero(timed & (ends - starts > 1)) > 2:
        fault = f"the data are intraday, with up to {(ends - starts).max() + 1} rows a day, and daily closes are needed"
        repairs: dict[Repair, str] = {"daily": "takes each day's last price as its close"}
        inspection.repair("frequency", history.day(starts[timed.argmax()]), fault, 1, repairs)
        first, high, low, close = history.bars
        bars = [first[starts], np.maximum.reduceat(high, starts), np.minimum.reduceat(low, starts), close[ends]]
        returns = None if history.returns is None else np.multiply.reduceat(1 + history.returns, starts) - 1
        return replace(history, stamps=midnights[starts], bars=np.array(bars), returns=returns)
    keep = starts
    if differs.any():
        row = int(differs.argmax())
        shown = np.where(np.isnan(history.close), given - 1, given)
        fault = f"conflicting rows for one date give {shown[starts[starts <= row][-1]]:.8g} and {shown[row]:.8g}"
        repairs = {"keep-last": "keeps the last of them", "keep-first": "keeps the first"}
        if inspection.repair("conflict", history.day(row), fault, len(set(midnights[differs])), repairs) == "keep-last":
            keep = np.where(np.logical_or.reduceat(differs, starts), ends, starts)
    return replace(history, stamps=midnights).take(keep)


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
        fix = "export daily prices" if sparse.mean() > 0.5 else f"replace them, or start later with {option('since')}"
        message = f"the prices are {spacing} from here to {history.day(start + length)}, and daily ones are needed"
        raise inspection.refuse("frequency", history.day(start), f"{message}; {fix}")
    return history


def _priced(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    if history.returns is None:
        return history
    history = compounded(history)
    broken = ~(np.isfinite(history.close) & (history.close > 0))
    if broken.any():
        message = f"the returns do not compound into prices; check {option('values')}, and give an asset one kind only"
        raise inspection.refuse("values", history.day(int(broken.argmax())), message)
    return history


def _one_unit(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    ratios = close[1:] / close[:-1]
    switches = (ratios >= _SWITCH) | (ratios <= 1 / _SWITCH)
    if not switches.any():
        return history
    row = int(switches.argmax()) + 1
    times = max(ratios[row - 1], 1 / ratios[row - 1])
    fault = (
        f"the price goes from {close[row - 1]:.6g} to {close[row]:.6g}, by {times:.0f} times, like a switch of units"
    )
    repairs: dict[Repair, str] = {"rescale": "keeps all prices in the first unit", "keep-jumps": "takes it as real"}
    if inspection.repair("unit_switch", history.day(row), fault, int(switches.sum()), repairs) == "keep-jumps":
        return history
    powers = np.append(0, np.where(switches, np.round(np.diff(np.log10(close))), 0)).cumsum()
    return replace(history, bars=history.bars / 10.0**powers)


def _moving(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    close = history.close
    if len(close) >= _FEWEST_FLAT and close.min() == close.max():
        message = f"the price is flat at {close[0]:g} on all {len(close)} days, so it has no volatility; leave it out"
        raise inspection.refuse("flat", history.day(0), message)
    return history
