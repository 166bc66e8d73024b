"""Entering a night's forecasts in the ledger, with the outcomes that it brought and the marks of doubt."""

import logging
from typing import NamedTuple

import pandas as pd

from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.database.connection import Database
from regimecl.store.monitoring.staleness import is_late
from regimecl.store.nightly.walking import Walked
from regimecl.store.tables import ledger
from regimecl.store.tables.events import log_events
from regimecl.wording import listed

log = logging.getLogger(__name__)


class Published(NamedTuple):
    breaches: pd.DataFrame
    """The champion's one-day forecasts that tonight's prices breached. A first night has none."""
    suspect: list[str]
    """The assets that a new doubt has fallen on."""


def publish(db: Database, walked: Walked, settings: Settings) -> Published:
    first = db.as_of is None
    closed = [ledger.settle(db, walked.panel, walked.pit)] if db.rows_in("ledger") else []
    for forecasts in walked.forecasts:
        late = _are_late(db, forecasts, settings)
        new = ledger.with_outcomes(forecasts, walked.panel, walked.pit)
        new = new.assign(night=db.next_night, late=late, backfill=late & first)
        ledger.publish(db, new)
        closed += [] if first else [new]
    last = dict(db.run("SELECT asset, (SELECT max(date) FROM ledger WHERE asset = assets.asset) FROM assets"))
    assets = db.frame("SELECT * FROM assets ORDER BY rowid")
    db.replace("assets", assets.assign(last_forecast=assets["asset"].map(last)))
    breaches = (
        pd.concat(closed).query("horizon == 1").dropna(subset="version") if closed and not first else pd.DataFrame()
    )
    if len(breaches):
        change = breaches["realised_return"]
        # A level can hurt either way. A price's rise is in the ledger, and is no breach to alert on.
        rose = (change > breaches["var_99_up"]) & breaches["asset"].isin(walked.panel.levels)
        breaches = breaches[(-change > breaches["var_99"]) | rose]
    db.set_metadata("new breaches", len(breaches))
    return Published(breaches, _note_suspects(db, walked))


def _note_suspects(db: Database, walked: Walked) -> list[str]:
    """Remember the day of each asset's latest doubt for as long as its forecast is marked, and log the new ones."""
    days = db.get_metadata("suspects") or {}
    new = [event for event in walked.doubts if str(event.start) > days.get(event.asset, "")]
    log_events(db, new)
    days.update(sorted((event.asset, str(event.start)) for event in walked.doubts))
    db.set_metadata("suspects", {asset: day for asset, day in days.items() if asset in walked.suspects} or None)
    return list(dict.fromkeys(event.asset for event in new))


def _are_late(db: Database, forecasts: pd.DataFrame, settings: Settings) -> pd.Series:
    """Whether its market has had a later session since, or by the clock is about to end one."""
    query = "SELECT asset, market, week, max(last_price) OVER (PARTITION BY market) AS last_price FROM assets"
    newest = {row["asset"]: row for row in db.run(query)}
    live, store = [] if clock.is_replay(settings.until) else forecasts["asset"].unique(), settings.store.model_dump()
    if overdue := [asset for asset in live if is_late(newest[asset], store)]:
        log.warning(
            f"the forecast of {listed(overdue)} is late, as its session is over or nearly so; run the job soon "
            "after that market's close, or give the close in store.closes"
        )
    sessions = pd.Series({asset: row["last_price"] for asset, row in newest.items()}, dtype="datetime64[us]")
    return (forecasts["date"] < forecasts["asset"].map(sessions)) | forecasts["asset"].isin(overdue)
