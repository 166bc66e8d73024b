"""The series that the sources bring tonight, reduced to what the store does not hold yet."""

import logging
from collections.abc import Hashable

import numpy as np
import pandas as pd

from regimecl.data.checks.series import lag_notices, stop_notices, without_bad_prints
from regimecl.data.covariates import EVENT, IMPLIED, KEYS, LONG_AGO, LOOKBACK, SERIES, covariate_table, last_rows
from regimecl.data.readers.covariates import SeriesSources
from regimecl.settings import Settings
from regimecl.store.database.connection import Database
from regimecl.store.tables.events import REMARK, Event, event_of_days, log_events
from regimecl.store.tables.series import NAMES, SOURCES, add_series, stored_series
from regimecl.wording import listed

log = logging.getLogger(__name__)

REWALKED = "series rewalked"
"""The nights that brought a new series, or changed what earlier days had read. They walk all history again."""

_LAST_ROWS = "series ends"
_SEEN = "series seen"
_SAME_VALUE = 1e-6
_DAY = np.timedelta64(1, "D")


def take_in_series(db: Database, settings: Settings, fresh: pd.DataFrame, walking: bool) -> None:
    """Read the series for tonight's `fresh` prices, and log what they change.

    A source that has been read before may fail. A night that is not `walking` only tries the new ones. A value that
    first comes after its day was walked is no revision: the next session reads it, unless a newer one has come too.
    """
    proven = set(db.get_metadata(SOURCES, []))
    if not walking and proven.issuperset(settings.series_sources):
        return
    walked = db.frame("SELECT asset, market, last_price AS date FROM assets WHERE last_price NOTNULL")
    prices = pd.concat([walked[~walked["asset"].isin(fresh["asset"].unique())], fresh], ignore_index=True)
    sources = SeriesSources(settings, prices, proven)
    today = prices["date"].max()
    as_of = pd.Timestamp(db.as_of or "")
    if not walking or not (len(sources.rows) or sources.notices or db.get_metadata(NAMES)):
        return
    since = _first_day_to_compare(db, sources.rows, today)
    held = _held(db, sources.rows[sources.rows["date"] >= since], today)
    gone = _withdrawn(held, sources, settings, today)
    table, bad_prints = without_bad_prints(sources.rows, held[~gone])

    rows = table[table["date"] >= since]
    before = rows[KEYS].merge(held, how="left")["value"].to_numpy()
    differs = ~np.isclose(rows["value"], before, rtol=_SAME_VALUE, atol=0)
    rows = rows[differs]
    revised = ~np.isnan(before[differs])
    joins = ~_among(rows, held, SERIES)
    is_event = rows["name"].str.startswith(EVENT)
    announced = is_event & ~revised & ~joins & (rows["date"] > as_of) & (rows["known"] <= as_of)
    rows = rows.assign(known=rows["known"].mask(announced, as_of + _DAY))  # no walked day knew of that event
    add_series(db, pd.concat([rows, held[gone].assign(value=np.nan)]).assign(night=db.next_night))
    corrections = pd.concat([rows[revised | is_event], held[gone]])
    if joins.any() or (corrections[["date", "known"]] <= as_of).all(axis=1).any():
        db.set_metadata(REWALKED, [*db.get_metadata(REWALKED, []), db.next_night])
    db.set_metadata(SOURCES, settings.series_sources)
    db.set_metadata(_LAST_ROWS, last_rows(table).astype({"date": str, "known": str}).to_dict("list"))

    events = [_revision(name, own) for name, own in rows[revised].groupby("name")]
    if db.as_of:
        events += [Event("joined", name, "joins, and is learnt from now on") for name in rows["name"][joins].unique()]
    log_events(db, events + [Event(REMARK, "", line) for line in (*bad_prints, *lag_notices(table, prices))])
    for notice in (*sources.notices, *stop_notices(table, prices)):
        log.warning(notice)


def _first_day_to_compare(db: Database, fresh: pd.DataFrame, today: pd.Timestamp) -> np.datetime64:
    """The sources' older rows need no comparison if they are, to the bit, those of the last night."""
    hashes = pd.util.hash_pandas_object(fresh, index=False)
    day, seen = db.get_metadata(_SEEN, (str(LONG_AGO), None))
    db.set_metadata(_SEEN, [str(today), str(hashes[fresh["date"] < today].sum())])
    return np.datetime64(day) if str(hashes[fresh["date"] < day].sum()) == seen else LONG_AGO


def _held(db: Database, fresh: pd.DataFrame, today: pd.Timestamp) -> pd.DataFrame:
    """The stored rows as far back as the sources reach, and the last of every series."""
    firsts = fresh.groupby("name")["date"].min()
    since = {name: min(firsts.get(name, today), today) - LOOKBACK for name in db.get_metadata(NAMES, [])}
    last = covariate_table([pd.DataFrame(db.get_metadata(_LAST_ROWS))])
    return covariate_table([stored_series(db, since=since), last]).drop_duplicates(KEYS, ignore_index=True)


def _withdrawn(held: pd.DataFrame, sources: SeriesSources, settings: Settings, today: pd.Timestamp) -> pd.Series:
    """Events that the calendar no longer has on the days that it covers, and a market's series that has moved.

    A source may hold its last days alone, so no other value is withdrawn by its absence.
    """
    events = sources.rows[sources.rows["name"].str.startswith(EVENT)]
    covered = held["name"].str.startswith(EVENT) & (held["date"] >= min(today + _DAY, events["date"].min()))
    cancelled = covered & ~_among(held, events, KEYS) & (settings.data.events not in sources.failed)
    markets = sources.rows["market"][_is_markets(sources.rows)]
    all_read = len(markets) > 0 and set(sources.failed).isdisjoint(settings.data.implied)
    return cancelled | (_is_markets(held) & ~held["market"].isin(markets) & all_read)


def _is_markets(rows: pd.DataFrame) -> pd.Series:
    return (rows["name"] == IMPLIED) & (rows["asset"] == "")


def _among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> np.ndarray:
    return rows.set_index(keys).index.isin(others.set_index(keys).index)


def _revision(name: Hashable, rows: pd.DataFrame) -> Event:
    whose = listed(rows["asset"].unique())
    wording = f"the source revised {{}}{whose and ' for '}{whose}; the new values count from now on"
    return event_of_days("revision", name, wording, rows["date"])
