"""A book as plain weights on prices in one currency, which is what a trading rule scales."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.portfolio.valuation.book import Book


@dataclass(frozen=True)
class Holdings:
    """The whole book on each date. It is held from that date's close until the next date's, rebalanced daily."""

    weights: pd.DataFrame
    """Fractions of capital, a row per date and a column per asset; negative is short, and the rest is cash."""
    book: Book

    @classmethod
    def of(cls, book: Book) -> Self:
        layout = book.layout
        if len(book.contracts):
            raise DataError(f"{book.name}: a position is an option, and strategies trade only prices; take it out")
        if layout.rates or layout.is_level.any():
            what = f"is in {min(layout.rates)}" if layout.rates else "is a level"
            raise DataError(
                f"{book.name}: a position {what}, and strategies trade only prices in the reporting currency; "
                "take it out, or give its price in that currency"
            )
        weights = [held.weight for held in book.history(book.dates)]
        lines = pd.DataFrame(weights, pd.DatetimeIndex(book.dates), layout.lines["factor"])
        return cls(lines.T.groupby(level=0, sort=False).sum().drop(index="", errors="ignore").T, book)

    @property
    def assets(self) -> list[str]:
        return list(self.weights.columns)

    def daily(self, days: np.ndarray) -> np.ndarray:
        """[days, assets]: the weights held from each day's close, and zeros before the first date."""
        rows = np.searchsorted(self.book.dates, days, side="right") - 1
        return np.where(rows[:, None] >= 0, self.weights.to_numpy()[rows], 0.0)
