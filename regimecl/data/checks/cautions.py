"""What is suspect but may be real. It is warned of, and stays as it is."""

from calendar import MONDAY, SATURDAY, SUNDAY, day_name

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.refusals import runs
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_UNCHANGED_CLOSES = 5
_UNCHANGED_LEVELS = 20
"""A yield quoted to the basis point does stand still for a week or two."""
_JUMP = 1.8
_STALE_OPENS = 10


def note_oddities(history: PriceSeries, inspection: Inspection) -> None:
    """Warn of jumps, unchanged closes, gaps and stale opens, and refuse a week that is a day late."""
    for note in (_jumps, _unchanged, _gaps, _displaced_week, _stale_opens):
        note(history, inspection)


def _jumps(history: PriceSeries, inspection: Inspection) -> None:
    ratios = history.close[1:] / history.close[:-1]
    times = np.maximum(ratios, 1 / ratios)
    if (found := (times >= _JUMP) | (abs(times - 1.5) < 0.03)).any() and not history.is_level:
        advice = "if that is an unadjusted split and no bad price, use adjusted prices"
        inspection.note("split", history.stamps[1:][found], f"the close moves by {ratios[found][0] - 1:+.0%}", advice)


def _unchanged(history: PriceSeries, inspection: Inspection) -> None:
    starts, repeats = runs(np.diff(history.close) == 0)
    lengths = repeats + 1
    long = lengths >= (_UNCHANGED_LEVELS if history.is_level else _UNCHANGED_CLOSES)
    last = starts + lengths == len(history.close)
    for kind, found, then in (("frozen", long & last, "the feed may be frozen"), ("unchanged", long & ~last, "")):
        if found.any():
            inspection.note(
                kind, history.stamps[starts[found]], f"{lengths[found][0]} closes in a row are unchanged", then
            )


def _gaps(history: PriceSeries, inspection: Inspection) -> None:
    gaps = history.gaps()
    rows = np.flatnonzero(gaps > LONGEST_HOLIDAY_DAYS)
    if len(rows):
        fault = f"a gap of {gaps[rows[0]]} days follows, until {history.day(rows[0] + 1)}"
        inspection.note("gap", history.stamps[rows], fault, "one return spans it")


def _displaced_week(history: PriceSeries, inspection: Inspection) -> None:
    counts = np.bincount(history.weekdays, minlength=7)
    if counts[SATURDAY] > 2 and not counts[:3].all():
        fault = f"there are prices on Saturdays, but none on a {day_name[int(counts[:3].argmin())]}"
        if not counts[MONDAY] and not counts[SUNDAY] and inspection.settings.midnight is None:
            fix = f"if each is the close of the day before, give {option('midnight', 'ends')}, and otherwise `starts`"
            raise inspection.refuse("date", history.stamps[:1], fault, fix)
        inspection.note("date", history.stamps[:1], fault, "the dates may be a day late, or in another era")


def _stale_opens(history: PriceSeries, inspection: Inspection) -> None:
    if np.isnan(history.bars[0]).all():
        return
    stale = (abs(history.bars[0, 1:] / history.close[:-1] - 1) < 1e-7) & (np.diff(history.close) != 0)
    starts, lengths = runs(stale)
    if len(long := starts[lengths >= _STALE_OPENS]):
        message = f"opens are stale: {stale.sum()} of them equal the previous close (no forecast uses opens)"
        inspection.note("open", history.stamps[long[:1] + 1], message)
