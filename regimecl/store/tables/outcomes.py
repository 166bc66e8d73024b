"""What followed the champion's latest one-day forecasts, and which of that the last night brought."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.series import with_levels
from regimecl.store.database.connection import Database

_OWN = "horizon = 1 AND version NOTNULL AND realised_return NOTNULL"


class LastOutcomes(NamedTuple):
    rows: pd.DataFrame
    """Rows of the ledger by asset and date, with the day they were `realised_on`, and whether that is `new`."""
    previous: pd.Timestamp | None
    """The last day that had been walked before the last night that published. None if that night was the first."""


def last_outcomes(db: Database, sessions: int) -> LastOutcomes:
    """All since the night before, however many days were caught up, and so many `sessions` before those."""
    by_day = "SELECT min(night) AS night, as_of FROM nights WHERE forecasts GROUP BY as_of ORDER BY night DESC LIMIT 2"
    last, *earlier = db.run(by_day)  # a second run for a late market is part of the same day's work
    previous = earlier[0]["as_of"] if earlier else None
    first = f"SELECT date FROM ledger WHERE asset = assets.asset AND {_OWN} AND date <= ? ORDER BY date DESC"
    query = f"SELECT asset, coalesce(({first} LIMIT 1 OFFSET ?), '') FROM assets"
    starts = json.dumps(dict(db.run(query, previous or last["as_of"], sessions)))
    since = "FROM json_each(?) AS start CROSS JOIN {} ON asset = start.key AND date >= start.value WHERE {}"
    rows = db.frame(f"SELECT ledger.* {since.format('ledger', _OWN)}", starts)
    bars = db.frame(f"SELECT asset, date, night {since.format('bars', 'close NOTNULL')}", starts)
    rows = with_levels(rows, db.get_metadata("levels", [])).merge(_next_closes(bars), on=["asset", "date"])
    new = rows["closed_by"] >= last["night"] if previous else rows["realised_on"] == last["as_of"]
    return LastOutcomes(rows.drop(columns="closed_by").assign(new=new), previous and pd.Timestamp(previous))


def _next_closes(bars: pd.DataFrame) -> pd.DataFrame:
    """For each day, the later bar that came first, and the night that brought it.

    That bar settled the day's forecast, whatever a later night revised or filled in.
    """
    bars = bars.drop_duplicates(["asset", "date"], ignore_index=True)
    arrivals = np.lexsort((bars["date"], bars["night"]))
    places = pd.Series(np.argsort(arrivals))[::-1]
    following = places.groupby(bars["asset"]).cummin().groupby(bars["asset"]).shift().dropna().astype(int)
    closes = bars.take(arrivals[following])
    days = bars.loc[following.index, ["asset", "date"]]
    return days.assign(realised_on=closes["date"].array, closed_by=closes["night"].array)
