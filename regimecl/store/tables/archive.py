"""The prices that were walked, as they stood on any night."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regimecl.data.panel import NEVER, places_in
from regimecl.data.series import COLUMNS, FIELDS, frame_of, with_currencies, with_levels
from regimecl.io.dtypes import TEXT
from regimecl.store.database.connection import Database
from regimecl.store.database.mirror import Mirror, note_changes
from regimecl.store.tables.reconcile import Comparison

LATEST = 2**62
Day = np.datetime64 | str


def stored_prices(
    db: Database, night: int = LATEST, since: Day | Mapping[str, Day] = "", until: Day = NEVER
) -> pd.DataFrame:
    """In the shape that `read_prices` gives, from `since` to `until`. A mapping of days also picks the assets."""
    db.check_whole("bars")
    markets = dict(db.run("SELECT asset, market FROM assets ORDER BY rowid"))
    firsts = since if isinstance(since, Mapping) else dict.fromkeys(markets, since)
    wanted = {asset: str(firsts[asset]) for asset in markets if asset in firsts}
    log = _log(db, wanted, str(until), night, whole=not any(wanted.values()) and len(wanted) > len(markets) / 20)
    bars = log[(log["date"] != log["date"].shift(-1)) | (log["asset"] != log["asset"].shift(-1))].dropna(subset="close")
    query = "SELECT * FROM rescalings WHERE end >= ? AND night <= ? ORDER BY rowid"
    bars = _rescaled(bars, db.frame(query, min(wanted.values(), default=""), night))
    prices = bars.assign(market=bars["asset"].map(markets).astype(TEXT))[list(COLUMNS)].reset_index(drop=True)
    prices = with_levels(prices, wanted.keys() & set(db.get_metadata("levels", [])))
    currencies = db.run("SELECT asset, currency FROM assets WHERE currency NOTNULL")
    return with_currencies(prices, dict(currencies))


def quoted_prices(db: Database) -> pd.DataFrame:
    """All prices in the unit of each source's last close, which a split or a dividend moves away from the store's."""
    prices, units = stored_prices(db), dict(db.run("SELECT asset, coalesce(unit, 1.0) FROM assets"))
    factors = prices["asset"].map(units).astype(float)
    return prices.assign(**{name: prices[name] * factors for name in FIELDS})


def add_prices(db: Database, changes: Sequence[Comparison]) -> None:
    """Log what a night adds or changes, and nothing else."""
    night, patches = db.next_night, [change.patch for change in changes if change.patch]
    if levels := [patch.asset for patch in patches if patch.is_level]:
        db.set_metadata("levels", sorted({*db.get_metadata("levels", []), *levels}))
    db.append("bars", frame_of(patches)[list(COLUMNS[:-1])].assign(night=night))
    note_changes(db, {change.patch.asset: str(change.first_day) for change in changes if change.patch})
    for change in changes:
        if change.patch and (len(change.withdrawn) or change.rescaled):
            about = {"night": night, "asset": change.patch.asset}
            db.append("bars", pd.DataFrame({"date": change.withdrawn}).assign(**about))
            db.append("rescalings", pd.DataFrame(change.rescaled, columns=["start", "end", "factor"]).assign(**about))


def _log(db: Database, since: Mapping[str, str], until: str, night: int, whole: bool) -> pd.DataFrame:
    """In the order of `since`, and then by date and night. The mirror pays only for much of the store."""
    if whole and until == str(NEVER):
        log = Mirror.of(db, "bars").rows(db, since)
        places = places_in(list(since), log["asset"]).astype(np.int64)
        order = np.argsort((places << 32) + log["date"].to_numpy().astype("datetime64[D]").astype(int), kind="stable")
        return log.take(order[log["night"].to_numpy()[order] <= night])
    query = """
        SELECT bars.* FROM json_each(?) AS wanted
        CROSS JOIN bars ON asset = wanted.key AND date BETWEEN wanted.value AND ? AND night <= ?
    """
    return db.frame(query, json.dumps(since), until, night)


def _rescaled(bars: pd.DataFrame, rescalings: pd.DataFrame) -> pd.DataFrame:
    if rescalings.empty:
        return bars
    rows_of, factors = bars.groupby("asset").indices, np.ones(len(bars))
    days, nights = bars["date"].to_numpy(), bars["night"].to_numpy()
    for night, asset, start, end, factor in rescalings.itertuples(index=False):
        rows = rows_of.get(asset, np.empty(0, int))
        factors[rows[(days[rows] >= start) & (days[rows] <= end) & (nights[rows] < night)]] *= factor
    return bars.assign(**{name: bars[name] * factors for name in FIELDS})
