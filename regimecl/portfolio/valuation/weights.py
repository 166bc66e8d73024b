"""A book as plain weights on prices in one currency, which is what a trading rule scales."""

import pandas as pd

from regimecl.errors import DataError
from regimecl.portfolio.valuation.book import Book


def plain_weights(book: Book) -> pd.DataFrame:
    """Fractions of capital, a row per date and a column per asset; negative is short, and the rest is cash.

    A row is held from its date's close until the next date's.
    """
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
    lines = pd.DataFrame(weights, book.dates, layout.lines["factor"])
    return lines.T.groupby(level=0, sort=False).sum().drop(index="", errors="ignore").T
