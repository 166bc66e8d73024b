"""What the sources of the series bring tonight, reduced to what the store does not hold yet."""

import logging

import numpy as np
import pandas as pd

from regimecl.data.checks.series import lag_notices, stop_notices, without_bad_prints
from regimecl.data.covariates import EVENT, IMPLIED, KEYS, LONG_AGO, LOOKBACK, SERIES, covariate_table, last_rows
from regimecl.data.readers.covariates import SeriesSources
from regimecl.settings import Settings
from regimecl.store.database.connection import Database
from regimecl.store.tables.events import Event, listed_days, log_events
from regimecl.store.tables.series import NAMES, SOURCES, add_series, stored_series
from regimecl.wording import listed

log = logging.getLogger(__name__)

_LAST_ROWS, _REWALKED, _SEEN = "series ends", "series rewalked", "series seen"
_SAME_VALUE = 1e-6
_DAY = np.timedelta64(1, "D")


def take_in_series(db: Database, settings: Settings, fresh: pd.DataFrame, walking: bool) -> None:
    """Read the series for tonight's `fresh` prices, which the store has yet to enter, and log what they change.

    A source that has been read before may fail. A night that is not `walking` only tries the new ones.
    """
    proven = set(db.get_metadata(SOURCES, []))
    if not walking and proven >= set(settings.series_sources):
        return
    walked = db.frame("SELECT asset, market, last_price AS date FROM assets WHERE last_price NOTNULL")
    prices = pd.concat([walked, fresh], ignore_index=True) if len(walked) else fresh
    sources = SeriesSources(settings, prices, dispensable=proven)
    if not walking or not (len(sources.rows) or sources.notices or db.get_metadata(NAMES)):
        return
    since = _first_day_to_compare(db, sources.rows, prices["date"].max())
    held = _held(db, sources.rows[sources.rows["date"] >= since])
    gone = _withdrawn(held, sources, settings, prices["date"].max())
    table, bad_prints = without_bad_prints(sources.rows, held[~gone])
    changes = _changes(table[table["date"] >= since].reset_index(drop=True), held, walked["date"].max())
    changes = pd.concat([changes, held[gone].assign(value=np.nan)], ignore_index=True)
    add_series(db, changes.drop(columns="revised").assign(night=db.next_night))
    new = ~_among(changes, held, SERIES)
    if new.any() or _were_due(changes, walked).any():
        db.set_metadata(_REWALKED, [*db.get_metadata(_REWALKED, []), db.next_night])
    db.set_metadata(SOURCES, settings.series_sources)
    db.set_metadata(_LAST_ROWS, last_rows(table).astype({"date": str, "known": str}).to_dict("list"))

    events = _revisions(changes[changes["revised"].eq(True)])
    if len(walked):
        events += [Event("joined", name, "joins, and is learnt from now on") for name in changes["name"][new].unique()]
    told = "SELECT 1 FROM events WHERE asset = '' AND message = ?"
    events += [
        Event("data", "", line) for line in (*bad_prints, *lag_notices(table, prices)) if not db.value(told, line)
    ]
    log_events(db, events)
    for notice in (*sources.notices, *stop_notices(table, prices)):
        log.warning(notice)


def changed_the_past(db: Database, night: int) -> bool:
    """Whether a night brought a new series, or values that the days before it would have read."""
    return night in db.get_metadata(_REWALKED, [])


def _first_day_to_compare(db: Database, fresh: pd.DataFrame, today: pd.Timestamp) -> np.datetime64:
    """The sources' older rows need no comparison if they are, to the bit, those of the last night."""
    hashes = pd.util.hash_pandas_object(fresh, index=False)
    day, seen = db.get_metadata(_SEEN, (str(LONG_AGO), None))
    db.set_metadata(_SEEN, [str(today.date()), str(hashes[fresh["date"] < today].sum())])
    return np.datetime64(day) if str(hashes[fresh["date"] < day].sum()) == seen else LONG_AGO


def _held(db: Database, fresh: pd.DataFrame) -> pd.DataFrame:
    """The stored rows as far back as the sources reach, and the last of every series."""
    since = dict.fromkeys(db.get_metadata(NAMES, []), np.datetime64(db.as_of or "1970-01-01"))
    for name, first in fresh.groupby("name")["date"].min().items():
        since[name] = min(first.to_datetime64(), since.get(name, first.to_datetime64()))
    parts = [stored_series(db, since={name: day - LOOKBACK for name, day in since.items()})]
    parts += [covariate_table([pd.DataFrame(last)])] if (last := db.get_metadata(_LAST_ROWS)) else []
    return covariate_table(parts).drop_duplicates(KEYS, ignore_index=True)


def _withdrawn(held: pd.DataFrame, sources: SeriesSources, settings: Settings, today: pd.Timestamp) -> pd.Series:
    """Events that the calendar no longer has on the days that it covers, and a market's series that has moved.

    A source may hold its last days alone, so no other value is withdrawn by its absence.
    """
    fresh = sources.rows
    events = fresh[fresh["name"].str.startswith(EVENT)]
    covered = held["date"] >= min(today + _DAY, events["date"].min())
    cancelled = held["name"].str.startswith(EVENT) & covered & ~_among(held, events, KEYS)
    markets = fresh.loc[(fresh["name"] == IMPLIED) & (fresh["asset"] == ""), "market"]
    moved = (held["name"] == IMPLIED) & (held["asset"] == "") & ~held["market"].isin(markets)
    all_read = len(markets) > 0 and set(sources.failed).isdisjoint(settings.data.implied)
    return (cancelled & (settings.data.events not in sources.failed)) | (moved & all_read)


def _among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> np.ndarray:
    return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(others[keys]))


def _changes(table: pd.DataFrame, held: pd.DataFrame, as_of: pd.Timestamp) -> pd.DataFrame:
    """The rows that are new or `revised`. A coming event that no walked day knew of is known from tonight."""
    before = table[KEYS].merge(held, how="left")["value"]
    rows = table.assign(revised=before.notna())[~np.isclose(table["value"], before, rtol=_SAME_VALUE, atol=0)]
    news = rows["name"].str.startswith(EVENT) & (rows["date"] > as_of) & (rows["known"] <= as_of) & ~rows["revised"]
    news &= _among(rows, held, SERIES)
    return rows.assign(known=rows["known"].mask(news, as_of + _DAY))


def _were_due(changes: pd.DataFrame, walked: pd.DataFrame) -> pd.Series:
    """Per row, whether a day that has been walked would have read it."""
    last = changes["asset"].map(walked.set_index("asset")["date"].to_dict() | {"": walked["date"].max()})
    for market in changes["market"].unique():
        shared = (changes["name"] == IMPLIED) & (changes["asset"] == "") & (changes["market"] == market)
        last[shared] = walked["date"].where(walked["market"] == market, walked["date"] - _DAY).max()
    return changes[["date", "known"]].max(axis=1) <= pd.to_datetime(last)


def _revisions(revised: pd.DataFrame) -> list[Event]:
    events = []
    for name, rows in revised.groupby("name"):
        days, whose = np.unique(rows["date"].to_numpy().astype("datetime64[D]")), listed(rows["asset"].unique())
        message = f"the source revised {listed_days(days)}{whose and ' for '}{whose}; the new values count from now on"
        events.append(Event("revision", str(name), message, days[0], days[-1]))
    return events
