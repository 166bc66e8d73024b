"""The prices and outside series that were walked, as they stood on any night."""

import numpy as np
import pandas as pd

from regimecl.market.series import COLUMNS, levels_in, with_levels
from regimecl.store.database import Database, packed, unpacked
from regimecl.store.folder import FIRST_PRICES, StoreFolder

LATEST = 2**62


def stored_prices(folder: StoreFolder, db: Database, night: int = LATEST) -> pd.DataFrame:
    """In the shape that `read_prices` gives."""
    first = unpacked(folder.contents(db, FIRST_PRICES)).assign(night=0)
    later = db.frame("SELECT * FROM bars WHERE night <= ?", night)
    bars = _standing(pd.concat([first, later], ignore_index=True), "asset")
    assets = db.frame("SELECT asset, market FROM assets ORDER BY rowid")
    places = pd.Index(assets["asset"]).get_indexer(bars["asset"])
    bars = bars.assign(market=assets["market"].array.take(places)).take(np.argsort(places, kind="stable"))
    prices = bars[list(COLUMNS)].reset_index(drop=True)
    return with_levels(prices, set(db.get_metadata("levels", [])) & set(assets["asset"]))


def add_prices(folder: StoreFolder, db: Database, bars: pd.DataFrame) -> None:
    """Log a night's bars. The first night's are most of the store, so they lie beside the database."""
    if levels := levels_in(bars):
        db.set_metadata("levels", sorted({*db.get_metadata("levels", []), *levels}))
    bars = bars[list(COLUMNS[:-1])]
    if db.as_of is None:
        folder.add(db, FIRST_PRICES, packed(bars))
    else:
        db.append("bars", bars.assign(night=db.next_night))


def stored_outside(db: Database, night: int = LATEST) -> dict[str, pd.Series]:
    rows = _standing(db.frame("SELECT * FROM outside WHERE night <= ?", night), "series")
    return {str(name): own.set_index("date")["value"] for name, own in rows.groupby("series")}


def add_outside(db: Database, name: str, values: pd.Series) -> None:
    rows = {"night": db.next_night, "series": name, "date": values.index, "value": values.to_numpy()}
    db.append("outside", pd.DataFrame(rows))


def _standing(log: pd.DataFrame, key: str) -> pd.DataFrame:
    """The rows of a log, in the order of its nights, that no later night replaced."""
    patches = log.groupby([key, "night"], sort=False)
    starts = patches["date"].min()
    from_later = starts[::-1].groupby(level=key).cummin().groupby(level=key).shift()[::-1]
    return log[~(log["date"].to_numpy() >= from_later.to_numpy()[patches.ngroup()])]
