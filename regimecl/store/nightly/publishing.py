"""Entering a night's walk in the store: its forecasts and their outcomes, its versions, and the marks of doubt."""

import copy
import hashlib
import logging
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from regimecl.continual.learner import Learner
from regimecl.data.checks.series import check_series
from regimecl.data.doubts import doubts
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import Panel
from regimecl.data.series import prices_hash
from regimecl.errors import DataError
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.past import LATEST_BAR
from regimecl.model.forecasting.schedule import Cursor
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.tails.table import KEYS
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.database.connection import Database, packed
from regimecl.store.monitoring.staleness import asset_rows, is_late
from regimecl.store.nightly import models
from regimecl.store.nightly.call import settings_hash
from regimecl.store.nightly.hindsight import record_losses
from regimecl.store.nightly.series_intake import REWALKED
from regimecl.store.nightly.walking import Days, NightWalk, Stretch
from regimecl.store.tables import ledger
from regimecl.store.tables.events import REMARK, Event, event_of_days, log_events
from regimecl.version import __version__
from regimecl.wording import listed

log = logging.getLogger(__name__)

_WITH_LAST_FORECASTS = """
    SELECT asset, market, source, state, last_price, week, unit, currency,
        (SELECT max(date) FROM ledger WHERE asset = assets.asset) AS last_forecast
    FROM assets ORDER BY rowid
"""


def publish(db: Database, settings: Settings, firsts: Days, progress: Progress) -> tuple[dict[str, Any], pd.DataFrame]:
    """Walk tonight's bars, which are in the database by now.

    Returns:
        The night's `as_of`, `version` and count of `forecasts`, and the champion's one-day forecasts that tonight's
        prices breached. A first night has none of those.
    """
    first = db.as_of is None
    published = 0
    breaches = []
    notices = []
    night = _begun(db, settings, firsts)
    origin = _origin(night)
    for stretch in night.stretches(progress=progress):
        walk = stretch.walk
        forecasts, faults = night.challenge(stretch, progress)
        breaches += _enter_forecasts(db, settings, stretch, forecasts)
        if len(forecasts):
            published += len(forecasts)
            notices += faults
            db.set_metadata("challenger notices", notices)
            db.append("attribution", walk.changes().merge(stretch.forecasts[KEYS]))
            _record_versions(db, stretch, origin)
            _record_regimes(db, walk)
        if walk.trainings or night.is_whole:
            record_losses(db, walk, [each for each in stretch.served if each.version])
        del stretch, forecasts  # the next stretch needs their memory
    # The first night keeps two versions, so that even it can be rolled back at once.
    for version in list(night.learners)[-2 if first else -1 :]:
        models.save_version(db, version, night.learners[version])
    models.save_models(db, walk.state, night.rival, night.fits)
    db.replace("assets", db.frame(_WITH_LAST_FORECASTS))
    _note_suspects(db, walk.panel)
    breached = pd.concat(breaches)[: 0 if first else None]
    db.set_metadata("new breaches", len(breached))
    return {"as_of": str(walk.state.cursor.as_of), "version": night.version, "forecasts": published}, breached


def _begun(db: Database, settings: Settings, firsts: Days) -> NightWalk:
    """Tonight's walk, once its series are checked and the bars that come too late for it are logged."""
    if db.as_of is None:
        models.save_model_spec(db, ModelSpec.new(settings))
    night = NightWalk(db, settings, db.next_night, firsts, models.load_models(db, settings, db.get_metadata("state")))
    if night.night in db.get_metadata(REWALKED, []):
        log_events(db, [Event(REMARK, "", notice) for notice in check_series(night.series, Panel.of(night.prices))])
    if night.state:
        log_events(db, _skipped_days(night.prices, night.state.cursor))
    return night


def _enter_forecasts(db: Database, settings: Settings, stretch: Stretch, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Add them to the ledger, and settle its open rows. Gives the breaches among both."""
    for row in rows[~np.isfinite(rows[["mean", "vol", *settings.risk.columns]]).all(axis=1)].itertuples():
        raise DataError(
            f"{row.model}'s forecast of {row.asset} on {row.date:%Y-%m-%d} is not finite, so nothing was published; "
            "check that asset's prices, set it aside, or roll back"
        )
    panel = stretch.walk.panel
    late = _are_late(db, rows, settings)
    rows = ledger.with_outcomes(rows, panel, stretch.pit)
    rows = rows.assign(night=db.next_night, late=late, backfill=late & (db.as_of is None))
    db.make_room("ledger", rows[:1])  # the first night adds the columns of the figures
    settled = ledger.settle(db, panel, stretch.pit)
    for some in np.array_split(pd.factorize(rows["asset"])[0].argsort(kind="stable"), len(rows) // 100_000 + 1):
        db.append("ledger", rows.take(some))  # by asset, so that each page is written once
    return [_breaches(settled, panel), _breaches(rows, panel)]


def _origin(night: NightWalk) -> dict[str, Any]:
    """What tonight's versions come from. After all history and no series, `data_hash` is a run's hash of the prices."""
    db = night.db
    settings = night.settings
    digest = prices_hash(night.prices)
    if len(night.series) or not night.is_whole:
        series = pd.util.hash_pandas_object(night.series).sum()
        before = db.get_metadata("data hash")
        digest = hashlib.sha256(f"{digest} {series} {night.is_whole or before}".encode()).hexdigest()
    db.set_metadata("data hash", digest)
    seed = settings.method_of(settings.champion)[1].seed
    return {
        "night": night.night,
        "data_hash": digest,
        "settings_hash": settings_hash(settings),
        "package_version": __version__,
        "seed": seed if seed < 2**63 else str(seed),
    }


def _record_versions(db: Database, stretch: Stretch, origin: dict[str, Any]) -> None:
    db.append("updates", stretch.updates.assign(night=origin["night"]))
    keys = {}  # most updates leave the exemplars as they are
    for parent, served in pairwise(stretch.served):
        if served.version != parent.version:
            learner = served.learner
            if (held := (id(learner.memory), id(learner.gate))) not in keys:
                keys[held] = _keep_exemplars(db, stretch.walk.state, learner)
            facts = {
                "date": str(served.day),
                "weights_hash": models.weights_hash(learner.to_plain()),
                "exemplars": keys[held],
            }
            db.insert("versions", version=served.version, parent=parent.version, **facts, **origin)


def _keep_exemplars(db: Database, state: ModelState, learner: Learner) -> str:
    """Gives their key."""
    then = copy.copy(state)
    then.learners = dict.fromkeys(state.learners, learner)
    table = packed(then.exemplars().sort_values(["role", "crisis", "asset", "date"]))
    db.insert("exemplars", key=(key := hashlib.sha256(table).hexdigest()[:16]), parquet=table)
    return key


def _record_regimes(db: Database, walk: Walk) -> None:
    """The walk does not know the ends and pinnings of long ago, so the stored ones stay."""
    db.replace("regimes", walk.regime_table().fillna({"end": db.frame("SELECT * FROM regimes")["end"]}))
    crises = walk.crisis_table()
    pinned = dict(db.run("SELECT name, pinned FROM crises"))
    earlier = pd.to_datetime(crises["name"].map(pinned))
    db.replace("crises", crises.assign(pinned=earlier.fillna(pd.to_datetime(crises["pinned"]))))


def _skipped_days(prices: pd.DataFrame, cursor: Cursor) -> list[Event]:
    """Bars that came only after a later training. The weights of their days are gone, so they get no forecast."""
    dates = prices["date"]
    assets = prices["asset"]
    skipped = (dates > assets.map(cursor.walked)) & dates.between(cursor.first_day, cursor.trained, "left")
    wording = f"no forecast is made for {{}}: the prices came after the training of {cursor.trained}"
    return [event_of_days("skipped", asset, wording, days) for asset, days in dates[skipped].groupby(assets)]


def _are_late(db: Database, forecasts: pd.DataFrame, settings: Settings) -> pd.Series:
    """Whether its market has had a later session since, or by the clock is about to end one."""
    assets = asset_rows(db)
    store = settings.store.model_dump()
    market_days = pd.Series({asset: row["market_day"] for asset, row in assets.items()}, dtype="datetime64[us]")
    overtaken = forecasts["date"] < forecasts["asset"].map(market_days)
    live = [] if clock.is_replay(settings.until) else forecasts["asset"][~overtaken].unique()
    if overdue := [asset for asset in live if is_late(assets[asset], store)]:
        log.warning(
            f"the forecast of {listed(overdue)} is late, as its session is over or nearly so; run the job soon "
            "after that market's close, or give the close in store.closes"
        )
    return forecasts["asset"].isin(overdue) | overtaken


def _breaches(rows: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Of the champion's one-day 99% VaR. A level can hurt either way, but a price's rise is no breach to alert on."""
    change = rows["realised_return"]
    hurt = (-change > rows["var_99"]) | ((change > rows["var_99_up"]) & rows["asset"].isin(panel.levels))
    return rows[hurt & (rows["horizon"] == 1) & rows["version"].notna()]


def _note_suspects(db: Database, panel: ScreenedPanel) -> None:
    """Remember the day of each asset's latest doubt for as long as its forecast is marked, and log the new ones."""
    is_latest = panel.last(1) & (panel.days >= panel.days.max() - LATEST_BAR)
    marked = np.flatnonzero(is_latest & panel.has_min_history & panel.suspect)
    days = db.get_metadata("suspects", {})
    new = [
        Event("suspect", asset, text, day, day)
        for asset, day, text in doubts(panel, marked)
        if str(day) > days.get(asset, "")
    ]
    log_events(db, new)
    days.update(sorted((event.asset, str(event.start)) for event in new))
    assets = {panel.assets[asset] for asset in panel.asset_of[marked]}
    db.set_metadata("suspects", {asset: day for asset, day in days.items() if asset in assets} or None)
