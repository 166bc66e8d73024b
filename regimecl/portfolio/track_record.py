"""What a store published of its own book on earlier nights, and what came of it.

The book is a file that is replaced each night, so only the store knows what it held before.
"""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.evaluation.traffic_light import WINDOW
from regimecl.portfolio.basel import OUTCOMES
from regimecl.portfolio.book import Book, layout_of
from regimecl.portfolio.exposures import Exposures
from regimecl.portfolio.factors import Factors
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.published import PublishedBook, PublishedForecasts
from regimecl.portfolio.source import ForecastSource


class TrackRecord:
    """It is empty for any other book. Days are numbered on the book's calendar."""

    def __init__(self, source: ForecastSource, weights: Weights | None, book: Book, factors: Factors) -> None:
        self._book, self._factors, self._days = book, factors, factors.periods.days
        self._source, self._is_own, self.notices = source, False, list[str]()
        if isinstance(source.saved, PublishedForecasts) and (own := source.saved.settings.portfolio.weights):
            self._is_own = _same(own, source.settings.portfolio.weights if weights is None else weights)
            if not self._is_own:
                self.notices.append(
                    "this is not the book that the store publishes, so its change and its exceptions are a backtest"
                )
        self.up_to = cache(self._up_to)

    def on(self, day: int) -> PublishedBook | None:
        book = self.up_to(day)
        return book if book and book.about["as_of"] == self._days[day] else None

    def exposures(self, book: PublishedBook) -> Exposures:
        layout = layout_of(book.positions, self._book.quotes, self._book.currency)
        return Exposures(layout, book.positions["weight"].to_numpy(), book.positions["sensitivity"].to_numpy())

    def gains(self, book: PublishedBook, day: int) -> pd.Series:
        """By desk, in the period that ends on `day`."""
        held = self.exposures(book)
        moves = np.nan_to_num([[self._factors.moves(name)[day]] for name in held.layout.factors])
        return pd.Series(np.ravel(sum(held.gains(moves))), held.layout.lines["desk"]).groupby(level=0).sum()

    def outcomes(self) -> pd.DataFrame:
        """The last book that was published carries the year's record, and its own outcome is added to that."""
        tables, days = [pd.DataFrame(columns=list(OUTCOMES)).astype(OUTCOMES)], self._days
        if book := self.up_to(len(days) - 2):
            tables += [] if book.outcomes is None else [book.outcomes]
            end = int(np.searchsorted(days, np.datetime64(book.about["as_of"], "D"), side="right"))
            if end < self._factors.periods.sessions and book.about["as_of"] == days[end - 1]:
                gains, desks = self.gains(book, end), [] if book.desks is None else book.desks.to_dict("records")
                rows = [{**book.about, "gain": gains.sum()}, *(row | {"gain": gains.get(row["desk"])} for row in desks)]
                tables.append(pd.DataFrame(rows, columns=list(OUTCOMES)).assign(date=days[end - 1]).astype(OUTCOMES))
        outcomes = pd.concat(tables, ignore_index=True)
        return outcomes[outcomes["date"].isin(outcomes["date"].unique()[-WINDOW:])]

    def _up_to(self, day: int) -> PublishedBook | None:
        """The last that was published by then, if today's prices can value it in today's currency."""
        book = self._source.published_book(self._days[day]) if self._is_own else None
        if book is None or book.about["currency"] != (self._book.currency or ""):
            return None
        return book if book.positions["factor"].isin(["", *self._book.quotes.assets]).all() else None


def _same(own: Weights, given: Weights | None) -> bool:
    if isinstance(given, str | os.PathLike) and isinstance(own, str | os.PathLike):
        return Path(given).resolve() == Path(own).resolve()
    return isinstance(given, Mapping) and given == own
