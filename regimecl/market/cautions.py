"""What is suspect but may be real. Closes stay as they are; a bad open, high or low is blanked."""

from dataclasses import replace

import numpy as np

from regimecl.market.checks import Inspection, runs
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS
from regimecl.market.series import PriceSeries

_UNCHANGED_CLOSES = 5
_JUMP = 1.8
_ROUNDING = 1e-4
_LONGEST_WICK = 1.5
_STALE_WINDOW = 40


def with_sound_ranges(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without the opens, highs and lows that cannot be right, judged by their own close and the one before."""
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
            inspection.note("range", history.day(int(new.argmax())), f"{fault}; both were dropped", int(new.sum()))
        bad |= found
    bad |= np.isnan(high) | np.isnan(low)
    if (odd := (first > ceiling) | (first < floor)).any():
        row = int(odd.argmax())
        message = f"the open is {'zero' if first[row] == 0 else 'far from the close'}, and was dropped"
        inspection.note("open", history.day(row), message, int(odd.sum()))
    high, low = np.where(bad, np.nan, np.maximum(high, close)), np.where(bad, np.nan, np.minimum(low, close))
    return replace(history, bars=np.array([np.where(odd, np.nan, first), high, low, close]))


def note_oddities(history: PriceSeries, inspection: Inspection) -> None:
    """Warn of jumps, unchanged closes, gaps and stale opens."""
    for note in (_jumps, _unchanged, _gaps, _stale_opens):
        note(history, inspection)


def _jumps(history: PriceSeries, inspection: Inspection) -> None:
    ratios = history.close[1:] / history.close[:-1]
    if 0.7 < ratios.min(initial=1) <= ratios.max(initial=1) < 1.4:
        return
    times = np.maximum(ratios, 1 / ratios)
    split = ((times >= _JUMP) & (np.abs(times / times.round() - 1) < 0.08)) | (np.abs(times / 1.5 - 1) < 0.02)
    causes = {
        "split": (split, "which looks like an unadjusted split; if it is one, use adjusted prices"),
        "jump": (~split & (times >= _JUMP), "which may be a bad price or an unadjusted split"),
    }
    for kind, (found, cause) in causes.items():
        if found.any():
            rows = np.flatnonzero(found)
            others = "".join(f", also {history.day(row + 1)}" for row in rows[1:6].tolist())
            message = f"the close moves by {ratios[rows[0]] - 1:+.0%}, {cause}{others}"
            inspection.note(kind, history.day(rows[0] + 1), message, len(rows))


def _unchanged(history: PriceSeries, inspection: Inspection) -> None:
    starts, lengths = runs(history.close[1:] == history.close[:-1])
    long = lengths + 1 >= _UNCHANGED_CLOSES
    starts, lengths = starts[long], lengths[long] + 1
    if len(starts) and starts[-1] + lengths[-1] == len(history.close):
        message = f"the last {lengths[-1]} closes are unchanged, up to {history.day(-1)}; the feed may be frozen"
        inspection.note("frozen", history.day(starts[-1]), message)
        starts, lengths = starts[:-1], lengths[:-1]
    if len(starts):
        longest = lengths.argmax()
        message = f"{lengths[0]} closes in a row are unchanged"
        message += f", and {lengths[longest]} from {history.day(starts[longest])}" if longest else ""
        inspection.note("unchanged", history.day(starts[0]), message, len(starts))


def _gaps(history: PriceSeries, inspection: Inspection) -> None:
    gaps = history.gaps()
    rows = np.flatnonzero(gaps > LONGEST_HOLIDAY_DAYS)
    if len(rows):
        message = f"a gap of {gaps[rows[0]]} days follows, until {history.day(rows[0] + 1)}; one return spans it"
        inspection.note("gap", history.day(rows[0]), message, len(rows))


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
        inspection.note("open", history.day(row + 1), message)
