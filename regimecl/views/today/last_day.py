"""The last day of a run or a store. For a store, it takes a small part of the ledger and no tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, BEFORE_OPEN, EVENT, IMPLIED
from regimecl.data.series import levels_in
from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.changes import explained
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.store.tables import ledger
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit
from regimecl.views.today.breaches import Checks

DAYS_AHEAD = 30
_QUOTE_LASTS = pd.Timedelta(days=7)


@dataclass(frozen=True)
class LastDay:
    run: Run
    forecasts: pd.DataFrame
    """Of each asset's last two sessions."""
    checks: Checks
    outcomes: Callable[..., pd.DataFrame]
    """As `Run.outcomes`, by keyword. A store's are as they were published."""

    @classmethod
    def of_run(cls, run: Run) -> Self:
        latest, closed = run.latest(), run._last_outcomes(WINDOW)
        as_of = latest["date"].max()
        return cls(run, latest, Checks(closed.assign(new=closed["realised_on"] >= as_of), as_of), run.outcomes)

    @classmethod
    def of_store(cls, live: Store, run: Run) -> Self:
        store = Snapshot(live.path)
        latest, (closed, previous) = ledger.latest(store.db, sessions=2), store.last_outcomes(WINDOW)
        return cls(run, latest, Checks(closed, latest["date"].max(), previous), live.ledger)

    @property
    def as_of(self) -> pd.Timestamp:
        return self.checks.as_of

    @cached_property
    def changes(self) -> pd.DataFrame:
        return explained(self.run.attribution, self.forecasts)

    @cached_property
    def levels(self) -> frozenset[str]:
        return levels_in(self.forecasts)

    def unit_of(self, asset: str) -> Unit:
        return OF_LEVELS if asset in self.levels else OF_PRICES

    def figures(self, model: str, horizon: int) -> pd.DataFrame:
        """By asset, a model's last figures, with `change_` from the session before and the reference's as `rival_`."""
        latest = self.forecasts[self.forecasts["horizon"] == horizon].sort_values("date", kind="stable")
        own, columns = latest[latest["model"] == model], list(latest.filter(regex="^(vol$|var_|es_)"))
        changes = own[columns] - own.groupby("asset")[columns].shift()
        own = own[["asset", "date", *columns]].join(changes.add_prefix("change_")).drop_duplicates("asset", keep="last")
        rival = latest[latest["model"] == self.run.reference].set_index(["asset", "date"])[columns].add_prefix("rival_")
        table = own.join(rival, on=["asset", "date"]).set_index("asset")
        return table.loc[pd.Index(self.run.assets).intersection(table.index, sort=False)]

    @cached_property
    def events(self) -> pd.DataFrame:
        """The announced events of the next DAYS_AHEAD days, and those after the last close. No asset means all."""
        rows = self._known[self._known["name"].str.startswith(EVENT)]
        first = self.as_of + pd.to_timedelta((rows["value"] != AFTER_CLOSE).astype(int), "D")
        rows = rows[rows["date"].between(first, self.as_of + pd.Timedelta(days=DAYS_AHEAD))]
        timing = rows["value"].map({BEFORE_OPEN: "before the open", AFTER_CLOSE: "after the close"})
        events = rows[["date", "asset"]].assign(event=rows["name"].str.removeprefix(EVENT), timing=timing)
        return events.sort_values("date", kind="stable")

    @cached_property
    def implied(self) -> pd.DataFrame:
        """The rows of implied volatility, by date. The market's has no asset."""
        return self._known[self._known["name"] == IMPLIED].set_index("date")

    @cached_property
    def last_implied(self) -> pd.Series:
        """By asset, without quotes that are out of date."""
        return self.implied[self.implied.index > self.as_of - _QUOTE_LASTS].groupby("asset")["value"].last()

    @cached_property
    def to_yearly(self) -> pd.Series:
        """By asset, what turns a volatility over the headline horizon into a yearly one."""
        sessions = sessions_per_year(self.checks.outcomes).reindex(self.run.assets, fill_value=252)
        return np.sqrt(sessions / self.run.headline_horizon)

    @cached_property
    def _known(self) -> pd.DataFrame:
        return self.run.covariates[self.run.covariates["known"] <= self.as_of]
