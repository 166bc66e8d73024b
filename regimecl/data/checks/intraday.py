"""Intraday bars as one bar for each session.

A session need not be a calendar day. The weekend's break shows its hours: a week that opens on Sunday evening has
sessions that start the day before, and one that closes on Saturday morning has sessions that run past midnight.
"""

from calendar import FRIDAY, SATURDAY, SUNDAY
from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_MINUTE = np.timedelta64(60_000_000, "us")
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_NEW_YORK_OPEN = 9 * _HOUR + 30 * _MINUTE
_NEW_YORK_CLOSE = 16 * _HOUR
_RECENT_SESSIONS = 20


def daily_bars(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Each finished session's open, high, low and close. Bars that have only a close make a range of those."""
    history, hours = _regular_hours(history, inspection)
    days, clock = _session_days(history, inspection)
    # What trades before a day without a session, as on a Friday evening, belongs to the next session.
    sessions = np.unique(days[days == history.days])
    places = np.searchsorted(sessions, days)
    history = history.take(places < len(sessions))
    places = places[places < len(sessions)]
    if not len(places):
        fault = "the bars are intraday, and no session of theirs has ended"
        raise inspection.refuse("frequency", days[:1], fault, "give more days")
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    ends = np.flatnonzero(np.diff(places, append=-1))
    first, high, low, close = history.bars
    high = np.maximum.reduceat(np.fmax(high, close), starts)
    low = np.minimum.reduceat(np.fmin(low, close), starts)
    daily = replace(
        history,
        stamps=sessions.astype("datetime64[us]"),
        bars=np.array(
            [first[starts], high, low, np.multiply.reduceat(close, starts) if history.is_growth else close[ends]]
        ),
        beside={column: values[ends] for column, values in history.beside.items() if column.kind == "contract"},
    )
    fault = f"the bars are intraday, with up to {(ends - starts).max() + 1} a day"
    inspection.note("frequency", sessions[:1], fault, f"each session{hours or clock} became one bar", "repaired")
    lengths = history.stamps[ends] - history.stamps[starts]
    if _is_partial(lengths[::-1], sessions[::-1]):
        daily.bars[:3, 0] = np.nan
    if _is_partial(lengths, sessions):
        inspection.note("frequency", sessions[-1:], "the session is unfinished", "it was left out", "repaired")
        return daily.take(slice(-1))
    return daily


def _regular_hours(history: PriceSeries, inspection: Inspection) -> tuple[PriceSeries, str]:
    """Without New York's trading before the open and after the close, which no daily bar includes."""
    settings = inspection.settings
    times = history.stamps - history.midnights
    in_new_york = settings.timezone == "America/New_York" or history.market == "us"
    extended = 4 * _HOUR <= times.min() <= 10 * _HOUR and 17 * _HOUR < times.max() <= 20 * _HOUR
    if settings.session_end or not (extended and (in_new_york or times.min() == 4 * _HOUR)):
        return history, ""
    # A bar with a range is stamped with its start, and a lone price with its own moment.
    length = np.where(np.isnan(history.bars[1]), 0 * _MINUTE, np.median(np.diff(history.stamps)))
    regular = (times + length > _NEW_YORK_OPEN) & (times + np.minimum(length, _MINUTE) < _NEW_YORK_CLOSE + _MINUTE)
    return history.take(regular), " from 09:30 to 16:00"


def _session_days(history: PriceSeries, inspection: Inspection) -> tuple[np.ndarray, str]:
    """The day of each row's session, and how that was told."""
    stamps = history.stamps
    weekdays = history.weekdays
    times = stamps - history.midnights
    if end := inspection.settings.session_end:
        cut = int(end[:2]) * _HOUR + (int(end[3:]) + 1) * _MINUTE
        return (stamps - cut + _DAY).astype("datetime64[D]"), f", which ends at {end},"
    gaps = history.gaps()
    closing = times[:-1]
    opening = times[1:]
    evenings = (weekdays[:-1] == FRIDAY) & (gaps == 2) & (opening >= 12 * _HOUR)
    mornings = (weekdays[:-1] == SATURDAY) & (gaps >= 2) & (closing < 12 * _HOUR)
    pause = np.maximum(opening - closing, 0 * _MINUTE)
    for breaks, weekday, cuts, clock in (
        (evenings, SUNDAY, opening - np.minimum(pause / 2, 30 * _MINUTE) - _DAY, ", which opens the evening before,"),
        (mornings, SATURDAY, opening - pause / 2, ", which runs past midnight,"),
    ):
        if 2 * breaks.sum() >= len(np.unique(history.days[weekdays == weekday])) > 0:
            # Each week goes by its own opening, as summer time may move that.
            week = np.maximum(np.append(0, breaks.cumsum()) - 1, 0)
            return (stamps - cuts[breaks][week]).astype("datetime64[D]"), clock
    has_weekend = history.days[-1] > np.busday_offset(history.days[0] + 1, 0, "forward", "Sat")
    through_midnight = ((gaps == 1) & (np.diff(stamps) <= 6 * _HOUR)).any()
    if through_midnight and not has_weekend:
        fault = "the bars are intraday and run through midnight, and no weekend shows when their sessions end"
        fix = f"give {option('session_end')}, or {option('repair', 'daily')} for calendar days"
        inspection.repair("frequency", history.days[:1], fault, {"daily": "takes each calendar day for one"}, fix)
    return history.days, ""


def _is_partial(lengths: np.ndarray, days: np.ndarray) -> bool:
    """Whether the last of these sessions is shorter than nearly all before it, and than that of a week before."""
    if len(lengths) < 2:
        return False
    recent = lengths[-_RECENT_SESSIONS - 1 : -1]
    a_week_apart = np.abs(days - days[-1]) == 7
    usual = min([np.sort(recent)[len(recent) // 5], *lengths[a_week_apart]])
    return bool(lengths[-1] < usual - 20 * _MINUTE)
