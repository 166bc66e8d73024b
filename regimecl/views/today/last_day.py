"""The last day of a run or a store. For a store, it takes a small part of the ledger and no tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, BEFORE_OPEN, EVENT, IMPLIED
from regimecl.data.selection import where
from regimecl.data.series import levels_in
from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.changes import explained
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit
from regimecl.views.today.breaches import Checks

DAYS_AHEAD = 30
_QUOTE_LASTS = pd.Timedelta(days=7)


@dataclass(eq=False)
class LastDay:
    run: Run
    forecasts: pd.DataFrame
    """Of each asset's last two sessions."""
    checks: Checks
    outcomes: Callable[..., pd.DataFrame]
    """As `Run.outcomes`, by keyword. A store's are as they were published."""

    @classmethod
    def of_run(cls, run: Run) -> Self:
        latest = run.latest()
        closed = run._last_outcomes(WINDOW)
        as_of = latest["date"].max()
        return cls(run, latest, Checks(closed.assign(new=closed["realised_on"] >= as_of), as_of), run.outcomes)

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
        latest = where(self.forecasts, horizon=horizon).sort_values("date", kind="stable").set_index(["asset", "date"])
        own, rival = (
            where(latest, model=name).filter(regex="^(vol$|var_|es_)") for name in (model, self.run.reference)
        )
        table = own.join(own.groupby("asset").diff().add_prefix("change_")).join(rival.add_prefix("rival_"))
        return table.groupby("asset").tail(1).reset_index("date").filter(self.run.assets, axis=0)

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
        return where(self._known, name=IMPLIED).set_index("date")

    @cached_property
    def last_implied(self) -> pd.Series:
        """By asset, without quotes that are out of date."""
        return self.implied[self.implied.index > self.as_of - _QUOTE_LASTS].groupby("asset")["value"].last()

    def yearly(self, vol: pd.Series, asset: str | None = None) -> pd.Series:
        """Volatilities over the headline horizon at a yearly rate, as implied ones are: an asset's, or by asset."""
        sessions = sessions_per_year(self.checks.outcomes).reindex(self.run.assets, fill_value=252)
        return vol * np.sqrt((sessions[asset] if asset else sessions) / self.run.headline_horizon)

    def yearly_forecasts(self, model: str) -> pd.Series:
        return self.yearly(self.figures(model, self.run.headline_horizon)["vol"])

    @cached_property
    def _known(self) -> pd.DataFrame:
        return self.run.covariates[self.run.covariates["known"] <= self.as_of]
