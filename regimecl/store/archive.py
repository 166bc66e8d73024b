"""The prices and outside series that were walked, as they stood on any night."""

import numpy as np
import pandas as pd

from regimecl.market.history import COLUMNS
from regimecl.store.book import Book, packed, unpacked
from regimecl.store.folder import FIRST_PRICES, Folder

LATEST = 2**62


def read_prices(folder: Folder, book: Book, night: int = LATEST) -> pd.DataFrame:
    """In the shape that `market.sources.read_prices` gives."""
    first = unpacked(folder.contents(book, FIRST_PRICES)).assign(night=0)
    later = book.frame("SELECT * FROM bars WHERE night <= ?", night)
    bars = _standing(pd.concat([first, later], ignore_index=True), "asset")
    assets = book.frame("SELECT asset, market FROM assets ORDER BY rowid")
    places = pd.Index(assets["asset"]).get_indexer(bars["asset"])
    bars = bars.assign(market=assets["market"].array.take(places)).take(np.argsort(places, kind="stable"))
    return bars[list(COLUMNS)].reset_index(drop=True)


def add_prices(folder: Folder, book: Book, bars: pd.DataFrame) -> None:
    """Log a night's bars. The first night's are most of the store, so they lie beside the database."""
    bars = bars.drop(columns="market")
    if book.as_of is None:
        folder.add(book, FIRST_PRICES, packed(bars))
    else:
        book.append("bars", bars.assign(night=book.next_night))


def read_outside(book: Book, night: int = LATEST) -> dict[str, pd.Series]:
    rows = _standing(book.frame("SELECT * FROM outside WHERE night <= ?", night), "series")
    return {str(name): own.set_index("date")["value"] for name, own in rows.groupby("series")}


def add_outside(book: Book, name: str, values: pd.Series) -> None:
    rows = {"night": book.next_night, "series": name, "date": values.index, "value": values.to_numpy()}
    book.append("outside", pd.DataFrame(rows))


def _standing(log: pd.DataFrame, key: str) -> pd.DataFrame:
    """The rows of a log, in the order of its nights, that no later night replaced."""
    patches = log.groupby([key, "night"], sort=False)
    starts = patches["date"].min()
    from_later = starts[::-1].groupby(level=key).cummin().groupby(level=key).shift()[::-1]
    return log[~(log["date"].to_numpy() >= from_later.to_numpy()[patches.ngroup()])]
