"""One night of a store, for several reads that must agree, with the further tables that the views show."""

import json
from collections.abc import Collection

import pandas as pd

from regimecl.data.series import with_levels
from regimecl.io.atomic import PathLike
from regimecl.store.database.connection import Database
from regimecl.store.reading import StoreReader
from regimecl.store.tables import forgetting

_CLOSED = "horizon = 1 AND version NOTNULL AND realised_return NOTNULL"
"""The champion's one-day forecasts that have their outcome."""


class Snapshot(StoreReader):
    """The last night that was committed, or the one that `db` is writing. It holds a transaction, so do not keep it."""

    def __init__(self, path: PathLike, db: Database | None = None) -> None:
        super().__init__(path)
        self.db = db or super()._database()

    def served_losses(self) -> pd.DataFrame:
        """One loss for each crisis and version, without the versions that were undone."""
        losses = forgetting.crisis_losses(self.db, forgetting.ONE_SOURCE)
        return losses[losses["version"].isin(self.db.lineage)]

    def undone_forecasts(self) -> dict[str, int]:
        """By asset, the version that made its last forecast, if a rollback has undone that."""
        query = """
            SELECT assets.asset, version FROM assets CROSS JOIN ledger ON ledger.asset = assets.asset
            WHERE date = last_forecast AND horizon = 1 AND version NOT IN (SELECT value FROM json_each(?))
        """
        return dict(self.db.run(query, json.dumps(self.db.lineage)))

    def last_outcomes(self, sessions: int) -> tuple[pd.DataFrame, pd.Timestamp | None]:
        """What followed the champion's one-day forecasts: since the night before, and so many `sessions` before that.

        Returns:
            Rows of the ledger, with the day that each was `realised_on` and whether that is `new`. Also the last day
            that had been walked before the last night that published, or None if that night was the first.
        """
        # A second run for a late market is part of the same day's work.
        by_day = "SELECT min(night), as_of FROM nights WHERE forecasts GROUP BY as_of ORDER BY 1 DESC LIMIT 2"
        db = self.db
        (night, as_of), *earlier = db.run(by_day)
        previous = earlier[0]["as_of"] if earlier else None
        first = f"SELECT date FROM ledger WHERE asset = assets.asset AND {_CLOSED} AND date <= ? ORDER BY date DESC"
        starts = f"(SELECT asset AS name, coalesce(({first} LIMIT 1 OFFSET ?), '') AS start FROM assets LIMIT -1)"
        since = "ON asset = name AND date >= start"
        values = (previous or as_of, sessions)
        rows = db.frame(f"SELECT ledger.* FROM {starts} CROSS JOIN ledger {since} WHERE {_CLOSED}", *values)
        arrivals = f"SELECT asset, date, min(night) AS night FROM {starts} CROSS JOIN bars {since} WHERE close NOTNULL"
        bars = db.frame(f"{arrivals} GROUP BY asset, date ORDER BY asset, date DESC", *values)
        bars = bars[bars["night"] == bars.groupby("asset")["night"].cummin()]  # one that filled a hole settled nothing
        closes = bars.groupby("asset").shift()
        new = closes["night"] >= night if previous else closes["date"] == as_of
        rows = rows.merge(bars[["asset", "date"]].assign(realised_on=closes["date"], new=new))
        return with_levels(rows, db.get_metadata("levels", [])), previous and pd.Timestamp(previous)

    def _stale_assets(self, db: Database) -> Collection[str]:
        """The last run that has ended says nothing of a night that is under way."""
        return db.column("SELECT asset FROM assets WHERE state != 'active'")

    def _database(self) -> Database:
        return self.db
