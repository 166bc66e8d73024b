"""What is suspect but may be real. It is warned of, and stays as it is."""

import calendar

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.refusals import runs
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_UNCHANGED_CLOSES, _UNCHANGED_LEVELS = 5, 20
"""A yield quoted to the basis point does stand still for a week or two."""
_JUMP = 1.8
_STALE_WINDOW, _FEWEST_STALE = 40, 10


def note_oddities(history: PriceSeries, inspection: Inspection) -> None:
    """Warn of jumps, unchanged closes, gaps and stale opens, and refuse a week that is a day late."""
    for note in (*(() if history.is_level else (_jumps,)), _unchanged, _gaps, _displaced_week, _stale_opens):
        note(history, inspection)


def _jumps(history: PriceSeries, inspection: Inspection) -> None:
    ratios = history.close[1:] / history.close[:-1]
    if 0.7 < ratios.min(initial=1) <= ratios.max(initial=1) < 1.4:
        return
    times = np.maximum(ratios, 1 / ratios)
    split = ((times >= _JUMP) & (np.abs(times / times.round() - 1) < 0.08)) | (np.abs(times / 1.5 - 1) < 0.02)
    for kind, found, cause in (
        ("split", split, "if that is an unadjusted split, as it seems, use adjusted prices"),
        ("jump", ~split & (times >= _JUMP), "that may be a bad price or an unadjusted split"),
    ):
        if found.any():
            inspection.note(kind, history.stamps[1:][found], f"the close moves by {ratios[found][0] - 1:+.0%}", cause)


def _unchanged(history: PriceSeries, inspection: Inspection) -> None:
    starts, lengths = runs(np.diff(history.close) == 0)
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
        if not counts[0] and not counts[6] and inspection.settings.midnight is None:
            fix = f"if each is the close of the day before, give {option('midnight', 'ends')}, and otherwise `starts`"
            raise inspection.refuse("date", history.stamps[:1], fault, fix)
        inspection.note("date", history.stamps[:1], fault, "the dates may be a day late, or in another era")


def _stale_opens(history: PriceSeries, inspection: Inspection) -> None:
    if np.isnan(history.bars[0]).all():
        return
    stale = (abs(history.bars[0, 1:] / history.close[:-1] - 1) < 1e-7) & (np.diff(history.close) != 0)
    if stale.sum() < _FEWEST_STALE:
        return
    window = min(_STALE_WINDOW, len(stale))
    crowded = stale & (np.convolve(stale, np.ones(window))[window - 1 :] > window / 2)
    if crowded.any():
        message = f"opens are stale: {stale.sum()} of them equal the previous close (no forecast uses opens)"
        inspection.note("open", history.stamps[1:][crowded][:1], message)
