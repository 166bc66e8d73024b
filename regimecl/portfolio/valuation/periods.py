"""A book's calendar. Its periods run from one session to the next, so each P&L falls in exactly one.

No exchange's calendar is known in advance. A forecast expects each asset's usual weekdays, and a holiday is a surprise.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from regimecl.data.sessions import usual_week, weekday
from regimecl.portfolio.valuation.book import MOST, NEARLY_ALL, Book
from regimecl.portfolio.valuation.quotes import Quotes

_WEEKDAYS = np.arange(7)
_WEEKEND = _WEEKDAYS >= 5


@dataclass(frozen=True)
class Periods:
    days: np.ndarray
    """The book's sessions, and then the last day of the prices if that is none."""
    sessions: int
    """How many of `days` are sessions."""
    weeks: np.ndarray
    """Per day, the book's usual weekdays, as bits from Monday up."""

    @classmethod
    def of(cls, book: Book) -> "Periods":
        """A weekday is a session if any asset of the prices traded, so that positions do not choose the scenarios.

        A day of the weekend is one if nearly all of the book traded.
        """
        quotes, layout = book.quotes, book.layout
        eldest = min(quotes.assets, key=lambda asset: quotes.days(asset)[0])
        days = np.arange(quotes.days(eldest)[0], book.last_day + 1)
        gross = _gross(book.history(days).weight)
        # Cash has no market, so it goes by its exchange rate, if any.
        follows = np.where(layout.factor_of >= 0, layout.factor_of, layout.depends.argmax(axis=1))
        total, traded, usual = np.zeros(len(days)), np.zeros(len(days)), np.zeros((len(days), 7))
        before_listing = _habits(quotes, eldest, days)
        priced = layout.depends.sum(axis=1) > 0
        for factor in np.unique(follows[priced]):
            asset, size = layout.factors[factor], gross[:, priced & (follows == factor)].sum(axis=1)
            listed = days >= quotes.days(asset)[0]
            trades, week = np.where(listed, _habits(quotes, asset, days), before_listing)
            total += size
            traded += size * trades
            usual += size[:, None] * _FLAGS[week]
        quorum = np.where(_WEEKEND, NEARLY_ALL, MOST)
        priced = np.isin(days, quotes.prices["date"].unique().to_numpy().astype("datetime64[D]"))
        session = np.where(_WEEKEND[weekday(days)], traded > total * NEARLY_ALL, priced)
        kept = session | (days == book.last_day)
        return cls(days[kept], int(session.sum()), (usual > total[:, None] * quorum)[kept] @ (1 << _WEEKDAYS))

    def days_ahead(self, horizon: int) -> np.ndarray:
        """Per day, how many calendar days the next `horizon` periods are to take."""
        return _days_ahead(horizon)[self.weeks, weekday(self.days)]

    def expected_sessions(self, own_days: np.ndarray, horizon: int) -> np.ndarray:
        """Per day, how many sessions an asset that traded on `own_days` is to have in the next `horizon` periods."""
        week = usual_week(own_days)[np.maximum(np.searchsorted(own_days, self.days, side="right") - 1, 0)]
        today = weekday(self.days)
        whole, rest = np.divmod(self.days_ahead(horizon), 7)
        return whole * _SESSIONS[week, today, 7] + _SESSIONS[week, today, rest]


def _habits(quotes: Quotes, asset: str, days: np.ndarray) -> np.ndarray:
    """[2, days]: whether the asset traded, and its usual week."""
    own = quotes.days(asset)
    latest = np.maximum(np.searchsorted(own, days, side="right") - 1, 0)
    return np.array([own[latest] == days, usual_week(own)[latest]])


def _gross(weight: np.ndarray) -> np.ndarray:
    """A book that holds nothing keeps the calendar that it last had."""
    invested = weight.any(axis=1)
    return np.abs(weight[np.maximum.accumulate(np.where(invested, np.arange(len(weight)), invested.argmax()))])


@cache
def _days_ahead(horizon: int) -> np.ndarray:
    """[week, weekday]: the calendar days until that week has had `horizon` sessions."""
    whole, rest = np.divmod(horizon - 1, np.maximum(_SESSIONS[:, :, 7], 1))
    return 7 * whole + np.maximum((rest[:, :, None] < _SESSIONS).argmax(axis=2), 1)


_FLAGS = np.arange(128)[:, None] >> _WEEKDAYS & 1
"""[week, weekday]."""
_SESSIONS = np.pad(_FLAGS[:, (_WEEKDAYS[:, None] + _WEEKDAYS + 1) % 7].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
"""[week, weekday, days ahead]: a week's sessions in the days that follow a weekday."""
