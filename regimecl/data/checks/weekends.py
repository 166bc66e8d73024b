"""Rows that are no sessions: weekends and holidays filled with the last close, and Sunday evenings' short bars.

Each row is judged by the rows up to its own. The first ones, from which nothing is forecast, are judged together.
"""

from calendar import FRIDAY, SATURDAY, SUNDAY

import numpy as np

from regimecl.data.calendars import Calendar
from regimecl.data.checks.inspection import Inspection
from regimecl.data.filters import trailing
from regimecl.data.panel import MIN_RETURNS
from regimecl.data.series import PriceSeries
from regimecl.settings.store import StoreSettings

_YEAR = 365
_MOST_HOLIDAYS = 5
"""Among `MIN_RETURNS` rows. An asset with more unchanged weekdays is thinly traded, and those are its sessions."""


def sessions_only(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without those rows. A few recent ones are judged with the asset's earlier history, if there is any."""
    if (history.weekdays < SATURDAY).all():
        return history
    earlier = inspection.earlier() if len(history.stamps) < MIN_RETURNS else None
    whole, start = inspection.behind_earlier(history)
    weekends = _filled_weekends(whole)
    holidays = _filled_holidays(whole, weekends, inspection.store)
    if earlier is not None:  # what was decided on an earlier day stands
        known = (whole.stamps <= earlier.stamps[-1]) & (whole.weekdays < SATURDAY)
        holidays = np.where(known, _repeats(whole) & ~np.isin(whole.stamps, earlier.stamps), holidays)
    filled = weekends | holidays
    stubs = np.zeros(len(weekends), bool)
    stubs[~filled] = _stubs(whole.take(~filled))
    faults = {
        "weekends and holidays repeat the last close": filled,
        "Sundays have rows and Saturdays none, so those are short evening bars": stubs,
    }
    for fault, found in faults.items():
        if found[start:].any():
            days = history.stamps[found[start:]]
            inspection.note("weekend", days, fault, "they are no sessions, and were left out", "repaired")
    kept = np.flatnonzero(~filled & ~stubs)
    # Where the first row only repeats a session, that session takes its place, to tie the rest to the store.
    first = np.searchsorted(kept, start) - int(filled[start])
    return whole.take(kept[min(first, len(kept) - 1) :])


def _filled_weekends(history: PriceSeries) -> np.ndarray:
    """Unchanged closes on a day of the weekend that has mostly been unchanged for a year."""
    weekdays = history.weekdays
    repeats = _repeats(history)
    fridays, saturdays, sundays = (
        day & repeats & (2 * _lately(day & repeats, _YEAR) >= _lately(day, _YEAR))
        for day in (weekdays == FRIDAY, weekdays == SATURDAY, weekdays == SUNDAY)
    )
    works_on_sundays = _lately((weekdays == SUNDAY) & ~repeats) > 0
    return saturdays | sundays | (fridays & works_on_sundays & (_lately(saturdays) > 0))


def _filled_holidays(history: PriceSeries, weekends: np.ndarray, store: StoreSettings) -> np.ndarray:
    """A source that fills its weekends fills holidays too.

    Without the exchange's calendar, a holiday is the first of a run of unchanged closes, so a frozen feed still shows.
    """
    unchanged = _repeats(history) & ~weekends & (_lately(weekends) > 0)
    holidays = np.zeros(len(unchanged), bool)
    if (
        unchanged.any()
        and (calendar := Calendar.of(history.asset, history.market, None, store.closes, store.calendar)).exchange
    ):
        holidays[unchanged] = [calendar.session_after(str(day - 1)).day != str(day) for day in history.days[unchanged]]
        return holidays
    holidays[~weekends] = np.diff(unchanged[~weekends].astype(int), prepend=0) > 0
    return holidays & (_lately(unchanged) <= _MOST_HOLIDAYS)


def _stubs(history: PriceSeries) -> np.ndarray:
    """Currencies and futures open on Sunday evening, and some vendors make a bar of those hours."""
    weekdays = history.weekdays
    sundays = weekdays == SUNDAY
    after_friday = sundays & np.append(False, history.gaps() == 2)
    usual = 2 * _lately(after_friday) > _lately(sundays)
    return (after_friday | (sundays & usual)) & (2 * _lately(weekdays == SATURDAY) < _lately(weekdays == FRIDAY))


def _repeats(history: PriceSeries) -> np.ndarray:
    return np.append(False, history.close[1:] == history.close[:-1])


def _lately(flags: np.ndarray, window: int = MIN_RETURNS) -> np.ndarray:
    """Per row, the count of flags in the window that ends with it, or with the first `MIN_RETURNS` rows."""
    counts = trailing(flags.cumsum(), window)
    counts[:MIN_RETURNS] = counts[:MIN_RETURNS][-1]
    return counts
