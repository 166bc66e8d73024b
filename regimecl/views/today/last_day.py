"""What a run or a store says of its last day. For a store, that takes a small part of the ledger and no tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.changes import explained
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.supplied import Supplied
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.settings import GARCH, Settings
from regimecl.store.store import Store
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit
from regimecl.views.today.breaches import Checks


@dataclass(frozen=True)
class LastDay:
    settings: Settings
    champion: str
    reference: str | None
    models: list[str]
    assets: list[str]
    lead: str
    supplied: Supplied
    forecasts: pd.DataFrame
    """Of each asset's last two sessions."""
    changes: pd.DataFrame
    checks: Checks
    regimes: pd.DataFrame
    updates: pd.DataFrame | None
    """The champion's, without those that a rollback undid. None if it is no net."""
    outcomes: Callable[[str, str, int], pd.DataFrame]
    """All forecasts of a model, an asset and a horizon, with their `realised_return`."""

    @classmethod
    def of_run(cls, run: Run) -> Self:
        latest, closed = run.latest(), run._last_outcomes(WINDOW)
        as_of = latest["date"].max()
        return cls(
            settings=run.settings,
            champion=run.champion,
            reference=run.reference,
            models=run.models,
            assets=run.assets,
            lead=run.lead,
            supplied=run.supplied,
            forecasts=latest,
            changes=run.changes(),
            checks=Checks(closed.assign(new=closed["realised_on"] >= as_of), as_of),
            regimes=run.regimes,
            updates=run.updates[run.updates["model"] == run.champion] if run.methods else None,
            outcomes=run.outcomes,
        )

    @classmethod
    def of_store(cls, live: Store) -> Self:
        store = live._snapshot()
        settings, latest, closed = store.settings, store._last_sessions(), store._last_outcomes(WINDOW)
        models = list(latest["model"].unique())
        return cls(
            settings=settings,
            champion=settings.methods[0],
            reference=GARCH if GARCH in models else None,
            models=models,
            assets=list(latest["asset"].unique()),
            lead=str(settings.lead),
            supplied=Supplied(sorted(map(int, latest["horizon"].unique())), {}),
            forecasts=latest,
            changes=explained(store._attribution(), latest),
            checks=Checks(closed.rows, latest["date"].max(), closed.previous),
            regimes=store.regimes(),
            updates=store._served_updates(),
            outcomes=lambda model, asset, horizon: live.ledger(model=model, asset=asset, horizon=horizon),
        )

    @property
    def as_of(self) -> pd.Timestamp:
        return self.checks.as_of

    @property
    def horizons(self) -> list[int]:
        return list(self.supplied.horizons)

    @property
    def shown_asset(self) -> str:
        return self.lead if self.lead in self.assets else self.assets[0]

    @cached_property
    def levels(self) -> set[str]:
        return levels_in(self.forecasts)

    def unit_of(self, asset: str) -> Unit:
        return OF_LEVELS if asset in self.levels else OF_PRICES
