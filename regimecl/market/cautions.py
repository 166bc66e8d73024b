"""What is suspect but may be real. Closes stay as they are; a bad open, high or low is blanked."""

import calendar
import re
from dataclasses import replace

import numpy as np

from regimecl.market.checks import as_level, runs
from regimecl.market.inspection import Inspection
from regimecl.market.look_ahead import looks_ahead
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS
from regimecl.market.series import PriceSeries

_UNCHANGED_CLOSES, _UNCHANGED_LEVELS = 5, 20
"""A yield quoted to the basis point does stand still for a week or two."""
_JUMP = 1.8
_ROUNDING = 1e-4
_LONGEST_WICK = 1.5
_STALE_WINDOW = 40
_HIGHEST_RATE = 15
_RATE_NAME = re.compile(
    r"(?i)yield|yld|spread|oas$|ibor|sofr|sonia|estr|fed.?funds|^dgs\d|^\^(tnx|irx|fvx|tyx)|\d\s?yr?$"
)


def with_sound_ranges(history: PriceSeries, inspection: Inspection, earlier: PriceSeries | None = None) -> PriceSeries:
    """Without the opens, highs and lows that cannot be right, judged by the closes up to their own."""
    if np.isnan(history.bars[:3]).all():
        return history
    first, high, low, close = history.bars
    before = np.append(close[0], close[:-1])
    ceiling, floor = np.maximum(close, before) * _LONGEST_WICK, np.minimum(close, before) / _LONGEST_WICK
    faults = {
        "the high is under the low": high < low,
        "the high or low is zero, negative or not a number": (low <= 0) | np.isinf(high) | np.isinf(low),
        "the close is outside the high and low": (close > high * (1 + _ROUNDING)) | (close < low * (1 - _ROUNDING)),
        "the high or low is far from this close and the last": (high > ceiling) | (low < floor),
        "the high equals the low": high == low,
    }
    bad = np.zeros(len(close), bool)
    for fault, found in faults.items():
        if (new := found & ~bad).any():
            inspection.note("range", history.stamps[new], fault, "both were dropped")
        bad |= found
    bad |= np.isnan(high) | np.isnan(low)
    if (odd := (first > ceiling) | (first < floor)).any():
        fault = f"the open is {'zero' if first[odd][0] == 0 else 'far from the close'}"
        inspection.note("open", history.stamps[odd], fault, "it was dropped")
    high, low = np.where(bad, np.nan, np.maximum(high, close)), np.where(bad, np.nan, np.minimum(low, close))
    bars = np.array([np.where(odd, np.nan, first), high, low, close])
    if (ahead := looks_ahead(replace(history, bars=bars), earlier)).any():
        fault = "the highs and lows foretell the next return, as when a close is taken at the start of its bar"
        end = "on" if ahead[high > low][-1] else f"to {history.days[ahead][-1]}"
        effect = f"they were dropped from that day {end}, to prevent look-ahead"
        if earlier is None or not np.isnan(earlier.bars[1, -1]):  # or it was said before
            inspection.note("look_ahead", history.stamps[ahead][:1], fault, effect, "repaired")
        bars[:3, ahead] = np.nan
    return replace(history, bars=bars)


def note_oddities(history: PriceSeries, inspection: Inspection) -> None:
    """Warn of rates taken for prices, jumps, unchanged closes, gaps, a displaced week and stale opens."""
    for note in (*(() if history.is_level else (_rate, _jumps)), _unchanged, _gaps, _displaced_week, _stale_opens):
        note(history, inspection)


def _rate(history: PriceSeries, inspection: Inspection) -> None:
    """A price's moves grow in step with it. A rate's are about as large at 1% as at 5%."""
    close, sizes = history.close[:-1], np.abs(np.diff(history.close))
    if len(close) < 2 or np.median(close) > _HIGHEST_RATE:
        return
    lower, upper = np.quantile(close, [0.25, 0.75])
    low, high = close <= lower, close >= upper
    times = close[high].mean() / close[low].mean()
    behaves = len(close) > 250 and times > 2.5 and 0 < sizes[high].mean() < sizes[low].mean() * times**0.6
    # An adjusted price has many decimals, and a penny stock is stuck on its tick.
    quoted_like_one = upper < _HIGHEST_RATE and (close == close.round(3)).all() and np.mean(sizes == 0) < 0.3
    if _RATE_NAME.search(history.asset) or (behaves and quoted_like_one):
        fault = "it looks like a rate or a spread, and is taken for a price"
        inspection.note("rate", history.stamps[:1], fault, f"if it is one, give {as_level(history.asset)}")


def _jumps(history: PriceSeries, inspection: Inspection) -> None:
    ratios = history.close[1:] / history.close[:-1]
    if 0.7 < ratios.min(initial=1) <= ratios.max(initial=1) < 1.4:
        return
    times = np.maximum(ratios, 1 / ratios)
    split = ((times >= _JUMP) & (np.abs(times / times.round() - 1) < 0.08)) | (np.abs(times / 1.5 - 1) < 0.02)
    causes = {
        "split": (split, "if that is an unadjusted split, as it seems, use adjusted prices"),
        "jump": (~split & (times >= _JUMP), "that may be a bad price or an unadjusted split"),
    }
    for kind, (found, cause) in causes.items():
        if found.any():
            inspection.note(kind, history.stamps[1:][found], f"the close moves by {ratios[found][0] - 1:+.0%}", cause)


def _unchanged(history: PriceSeries, inspection: Inspection) -> None:
    starts, lengths = runs(history.close[1:] == history.close[:-1])
    long = lengths + 1 >= (_UNCHANGED_LEVELS if history.is_level else _UNCHANGED_CLOSES)
    starts, lengths = starts[long], lengths[long] + 1
    if len(starts) and starts[-1] + lengths[-1] == len(history.close):
        fault = f"the last {lengths[-1]} closes are unchanged, up to {history.day(-1)}"
        inspection.note("frozen", history.stamps[starts[-1:]], fault, "the feed may be frozen")
        starts, lengths = starts[:-1], lengths[:-1]
    if len(starts):
        longest = lengths.argmax()
        message = f"{lengths[0]} closes in a row are unchanged"
        message += f", and {lengths[longest]} from {history.day(starts[longest])}" if longest else ""
        inspection.note("unchanged", history.stamps[starts], message)


def _gaps(history: PriceSeries, inspection: Inspection) -> None:
    gaps = history.gaps()
    rows = np.flatnonzero(gaps > LONGEST_HOLIDAY_DAYS)
    if len(rows):
        fault = f"a gap of {gaps[rows[0]]} days follows, until {history.day(rows[0] + 1)}"
        inspection.note("gap", history.stamps[rows], fault, "one return spans it")


def _displaced_week(history: PriceSeries, inspection: Inspection) -> None:
    counts = np.bincount(history.weekdays, minlength=7)
    if counts[5] > 2 and not counts[:3].all():
        fault = f"there are prices on Saturdays, but none on a {calendar.day_name[int(counts[:3].argmin())]}"
        inspection.note("date", history.stamps[:1], fault, "the dates may be a day late, or in another era")


def _stale_opens(history: PriceSeries, inspection: Inspection) -> None:
    first, close = history.bars[0, 1:], history.close
    if np.isnan(first).all():
        return
    stale = (np.abs(first / close[:-1] - 1) < 1e-7) & (close[1:] != close[:-1])
    window = min(_STALE_WINDOW, len(stale))
    counts = np.append(0, stale.cumsum())
    crowded = counts[window:] - counts[: len(counts) - window] > max(window / 2, 9)
    if crowded.any():
        row = int(crowded.argmax() + stale[crowded.argmax() :].argmax())
        message = f"opens are stale: {counts[-1]} of them equal the previous close (no forecast uses opens)"
        inspection.note("open", history.stamps[[row + 1]], message)
