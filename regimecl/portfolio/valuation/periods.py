"""A book's calendar. Its periods run from one session to the next, so each P&L falls in exactly one.

No exchange's calendar is known in advance. A forecast expects each asset's usual weekdays, and a holiday is a surprise.
"""

from functools import cache

import numpy as np

from regimecl.data.series import weekday
from regimecl.data.sessions import WEEKDAYS, usual_week
from regimecl.portfolio.valuation.book import MOST, NEARLY_ALL, Book

_WEEKEND = WEEKDAYS >= 5
_FLAGS = np.arange(128)[:, None] >> WEEKDAYS & 1
"""[week, weekday], where a week has a bit for each weekday that it trades on, from Monday up."""
_SESSIONS = np.pad(_FLAGS[:, (WEEKDAYS[:, None] + WEEKDAYS + 1) % 7].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
"""[week, weekday, days ahead]: a week's sessions in the days that follow a weekday."""


class Periods:
    """A weekday is a session if any asset of the prices traded, so that positions do not choose the scenarios.

    A day of the weekend is one if nearly all of the book traded.

    Attributes:
        days: The book's sessions, and then the last day of the prices if that is none.
        sessions: How many of `days` are sessions.
    """

    def __init__(self, book: Book) -> None:
        quotes = book.quotes
        layout = book.layout
        eldest = min(quotes.days.values(), key=np.min)
        days = np.arange(eldest[0], book.last_day + 1)
        gross = np.abs([held.weight for held in book.history(days)])
        invested = gross.sum(axis=1) > 0  # a book that holds nothing keeps the calendar that it last had
        gross = gross[latest_where(invested)]
        total = np.zeros(len(days))
        traded = np.zeros(len(days))
        usual = np.zeros((len(days), 7))
        # Cash has no market, so it goes by its exchange rate, if any.
        follows = layout.factors[(layout.own + layout.depends).argmax(axis=1)]
        before_listing = _habits(eldest, days)
        for asset, size in zip(follows, (gross * (layout.depends.sum(axis=1) > 0)).T.copy(), strict=True):
            own = quotes.days[asset]
            trades, week = np.where(days >= own[0], _habits(own, days), before_listing)
            total += size
            traded += size * trades
            usual += size[:, None] * _FLAGS[week]
        priced = np.isin(days, quotes.prices["date"].unique().to_numpy("datetime64[D]"))
        session = np.where(_WEEKEND[weekday(days)], traded > total * NEARLY_ALL, priced)
        kept = session | (days == book.last_day)
        self.days = days[kept]
        self.sessions = int(session.sum())
        self._weeks = (usual > total[:, None] * np.where(_WEEKEND, NEARLY_ALL, MOST))[kept] @ (1 << WEEKDAYS)
        self._weekdays = weekday(self.days)
        self.days_ahead = cache(self._days_ahead)

    def expected_sessions(self, own_days: np.ndarray, horizon: int) -> np.ndarray:
        """Per day, how many sessions an asset that traded on `own_days` is to have in the next `horizon` periods."""
        week = _habits(own_days, self.days)[1]
        whole, rest = np.divmod(self.days_ahead(horizon), 7)
        return whole * _SESSIONS[week, self._weekdays, 7] + _SESSIONS[week, self._weekdays, rest]

    def _days_ahead(self, horizon: int) -> np.ndarray:
        """Per day, how many calendar days the next `horizon` periods are to take."""
        sessions = _SESSIONS[self._weeks, self._weekdays]
        whole, rest = np.divmod(horizon - 1, np.maximum(sessions[:, 7], 1))
        return 7 * whole + np.maximum((rest[:, None] < sessions).argmax(axis=1), 1)


def latest_where(true: np.ndarray) -> np.ndarray:
    """For each place, the latest one up to it that is true, or before that the first."""
    return np.maximum.accumulate(np.where(true, np.arange(len(true)), true.argmax()))


def _habits(own_days: np.ndarray, days: np.ndarray) -> np.ndarray:
    """[2, days]: whether an asset traded, and its usual week."""
    latest = np.maximum(np.searchsorted(own_days, days, side="right") - 1, 0)
    return np.array([own_days[latest] == days, usual_week(own_days)[latest]])
