"""The prices that were walked, as they stood on any night."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.data.panel import places_in
from regimecl.data.series import COLUMNS, FIELDS, frame_of, with_currencies, with_levels
from regimecl.io.dtypes import TEXT
from regimecl.store.database import mirror
from regimecl.store.database.connection import Database
from regimecl.store.tables.reconcile import Comparison

LATEST = 2**62
"""A night after all others."""


def stored_prices(db: Database, night: int = LATEST, since: Mapping[str, object] | None = None) -> pd.DataFrame:
    """In the shape that `read_prices` gives. `since` picks the assets, each from a day or from its start ("")."""
    markets = dict(db.run("SELECT asset, market FROM assets ORDER BY rowid"))
    firsts = (
        dict.fromkeys(markets, "") if since is None else {name: str(since[name]) for name in markets if name in since}
    )
    log = mirror.rows(db, "bars", firsts)[::-1]
    log = log[log["night"] <= night]
    keys = (places_in(list(firsts), log["asset"]) << 32) + log["date"].to_numpy("datetime64[D]").astype(int)
    bars = log.take(np.unique(keys, return_index=True)[1]).dropna(subset="close", ignore_index=True)
    query = "SELECT * FROM rescalings WHERE end >= ? AND night <= ? ORDER BY rowid"
    if len(rescalings := db.frame(query, min(firsts.values(), default=""), night)):
        bars = _scaled(bars, _factors(bars, rescalings))
    prices = bars.assign(market=pd.array(list(markets.values()), TEXT)[places_in(list(markets), bars["asset"])])[
        list(COLUMNS)
    ]
    prices = with_levels(prices, firsts.keys() & db.get_metadata("levels", []))
    return with_currencies(prices, dict(db.run("SELECT asset, currency FROM assets WHERE currency NOTNULL")))


def quoted_prices(db: Database) -> pd.DataFrame:
    """All prices in the unit of each source's last close, which a split or a dividend moves away from the store's."""
    prices = stored_prices(db)
    units = dict(db.run("SELECT asset, unit FROM assets WHERE unit != 1"))
    return _scaled(prices, np.array([*units.values(), 1])[places_in(list(units), prices["asset"])]) if units else prices


def add_prices(db: Database, changes: Mapping[str, Comparison]) -> None:
    """Log what a night adds, changes or withdraws, and nothing else."""
    night = db.next_night
    patches = [change.patch for change in changes.values()]
    if levels := [patch.asset for patch in patches if patch.is_level]:
        db.set_metadata("levels", sorted({*db.get_metadata("levels", []), *levels}))
    db.append("bars", frame_of(patches)[["date", "asset", *FIELDS]].assign(night=night))
    for asset, change in changes.items():
        for day in change.withdrawn:
            db.insert("bars", night=night, asset=asset, date=str(day))
        for start, end, factor in change.rescaled:
            db.insert("rescalings", night=night, asset=asset, start=str(start), end=str(end), factor=factor)
    mirror.note_changes(db, {asset: str(change.first_day) for asset, change in changes.items()})


def _factors(bars: pd.DataFrame, rescalings: pd.DataFrame) -> np.ndarray:
    rows_of = bars.groupby("asset").indices
    factors = np.ones(len(bars))
    days = bars["date"].to_numpy()
    nights = bars["night"].to_numpy()
    for night, asset, start, end, factor in rescalings[rescalings["asset"].isin(rows_of)].itertuples(index=False):
        rows = rows_of[asset]
        factors[rows[(days[rows] >= start) & (days[rows] <= end) & (nights[rows] < night)]] *= factor
    return factors


def _scaled(bars: pd.DataFrame, factors: np.ndarray) -> pd.DataFrame:
    return bars.assign(**{name: bars[name] * factors for name in FIELDS})
