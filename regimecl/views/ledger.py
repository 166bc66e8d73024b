"""A store's ledger as a run, so that the same tests and charts apply to it."""

from functools import lru_cache
from typing import Any

import pandas as pd

from regimecl.data.panel import Panel
from regimecl.data.series import levels_in, with_levels
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.tables import memory_tables
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.model.regimes.crises import named_crises
from regimecl.model.tails.table import KEYS
from regimecl.store.reading import exemplars
from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.store.tables.archive import stored_prices
from regimecl.store.tables.ledger import latest, stored_rows
from regimecl.store.tables.series import stored_series
from regimecl.views.today.breaches import Checks
from regimecl.views.today.last_day import LastDay
from regimecl.wording import day


def ledger_run(live: Store) -> Run:
    """The store as its last night left it. Prices and forecasts are read when needed, by asset where that will do."""
    store = Snapshot(live.path)
    settings = store.settings
    status = store.status()
    nights = store.nights().query("forecasts > 0")
    champion = settings.champion
    night = status["night"]
    losses = store.served_losses()
    named = [crisis.name for crisis in named_crises(settings)]
    columns = [*KEYS, "vol", *settings.risk.columns, "var_99_up", "suspect", "pit", "night"]

    @lru_cache(4)
    def prices(asset: str | None = None) -> pd.DataFrame:
        return stored_prices(Snapshot(live.path).db, night, {asset: ""}) if asset else live.prices(night)

    @lru_cache(1)  # the forecasts and their PIT are asked for in turn
    def forecasts(**equal_to: Any) -> pd.DataFrame:
        rows = live.ledger(**equal_to)[columns] if equal_to else stored_rows(Snapshot(live.path).db, columns)
        priced = prices(asset=equal_to["asset"]) if equal_to else prices()
        rows = with_levels(rows[rows["night"] <= night], levels_in(priced))
        return rows[Panel.of(priced).rows_of(rows) >= 0].reset_index(
            drop=True
        )  # a revision can remove a forecast's day

    return Run(
        settings=settings,
        champion=champion,
        lead=settings.lead,
        roles={champion: "method"} | dict.fromkeys(settings.challengers, "challenger"),
        assets=[each["asset"] for each in status["assets"] if each["last_forecast"]],
        horizons=sorted(settings.risk.horizons),
        prices=prices,
        forecasts=forecasts,
        pit=forecasts,
        regimes=store.regimes(),
        crises=store.crises(),
        retention=store.retention().drop(columns="version").assign(model=champion, trained=True),
        crisis_losses=losses[losses["crisis"].isin(named)].assign(model=champion, trained=True),
        updates=store.updates().loc[lambda rows: rows["version"].isin(store.db.lineage)],
        covariates=stored_series(store.db, since=pd.Timestamp(status["as_of"]) - pd.DateOffset(years=1)),
        attribution=store.db.frame("SELECT * FROM attribution"),
        **memory_tables(exemplars(store.db)),
        notices=[f"forecasts before {day(nights['as_of'].iloc[0])} were backfilled, and not published live"],
    )


def last_day_of(live: Store, run: Run) -> LastDay:
    """Of a store and its `ledger_run`. It takes a small part of the ledger, and no tests."""
    store = Snapshot(live.path)
    rows = latest(store.db, sessions=2)
    closed, previous = store.last_outcomes(WINDOW)
    return LastDay(run, rows, Checks(closed, rows["date"].max(), previous), live.ledger)
