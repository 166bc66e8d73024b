"""One book in one day's scenarios: its figures, where they come from, and what trades would make of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.measures import tail_losses, tail_weights
from regimecl.portfolio.risk.simulation import FEWEST_SCENARIOS, Scenarios, Simulator
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.quotes import FEWEST_RETURNS
from regimecl.settings import Settings
from regimecl.settings.forecast import RiskSettings
from regimecl.wording import listed

_AROUND_VAR = 0.985
"""VaR is one scenario, so its parts are read from those between this level and as far on the other side."""


def risk_figures(both: np.ndarray, risk: RiskSettings) -> np.ndarray:
    """`vol` and then each of `risk.columns`, along the last axis. VaR and ES are of the full revaluation, and the
    volatility is √(δ'Σδ) for the book's deltas δ, so that one asset's is that asset's own. Options count in full."""
    gains, linear_gains = both
    return np.concatenate([linear_gains.std(axis=-1, keepdims=True), tail_losses(gains, risk)], axis=-1)


@dataclass(frozen=True)
class Revaluation:
    factors: Factors
    exposures: Exposures
    scenarios: Scenarios
    day: int
    horizon: int
    settings: Settings

    @classmethod
    def of(cls, simulator: Simulator, exposures: Exposures, day: int, settings: Settings) -> Self:
        """Raises if a holding has no forecast, or there are too few scenarios."""
        _require_forecasts(simulator.factors, exposures, day, simulator.horizon)
        if (past_days := simulator.past_days(day, exposures.needs)) is None:
            youngest = simulator.names[int(np.argmax(simulator.first_shocks * exposures.needs))]
            raise DataError(
                f"the assets share fewer than {FEWEST_SCENARIOS} usable sessions, and the youngest is "
                f"{youngest}; give more history, or the "
                "prices of an older asset that a proxy can be fitted on"
            )
        return cls(simulator.factors, exposures, simulator.scenarios(day, past_days), day, simulator.horizon, settings)

    def holding(self, exposures: Exposures) -> Self:
        """Other positions, on the same past days."""
        scenarios = self.scenarios
        if exposures.layout.factors != self.exposures.layout.factors:
            rules = self.settings.portfolio.simulation
            simulator = Simulator(self.factors, exposures.layout.factors, self.horizon, rules)
            scenarios = simulator.scenarios(self.day, scenarios.days)
        return type(self)(self.factors, exposures, scenarios, self.day, self.horizon, self.settings)

    def figures(self, trades: Exposures | None = None) -> dict[str, float]:
        """`vol` and each VaR and ES, of the book or of the book after some trades."""
        gains = self.by_desk.sum(axis=1)
        if trades:
            _require_forecasts(self.factors, trades, self.day, self.horizon)
            gains = gains + self.holding(trades).by_desk.sum(axis=1)
        return dict(zip(self._columns, risk_figures(gains, self.settings.risk).tolist(), strict=True))

    def desk_figures(self) -> pd.DataFrame:
        """Each desk as a book of its own."""
        desks = pd.Index(self.exposures.layout.desks, TEXT, name="desk")
        return pd.DataFrame(risk_figures(self.by_desk, self.settings.risk)[: len(desks)], desks, self._columns)

    def scenario_pnl(self) -> pd.DataFrame:
        """A column per asset held and then per foreign currency. A row's sum is the book's gain in that scenario."""
        own, exchange = self._by_line
        layout, held = self.exposures.layout, self.exposures.held
        priced, foreign = held & (layout.factor_of >= 0), held & layout.funded & (layout.currency_of >= 0)
        names = [*layout.lines["asset"][priced], *layout.lines["currency"][foreign].map(layout.rates)]
        dates = pd.DatetimeIndex(self.factors.periods.days[self.scenarios.days].astype("datetime64[us]"), name="date")
        gains = pd.DataFrame(np.vstack([own[priced], exchange[foreign]]), pd.Index(names, name="asset"), dates)
        return gains.groupby(level=0, sort=False).sum().T

    def components(self) -> pd.DataFrame:
        """By asset and foreign currency: the `weight`, and the parts of ES and VaR, which sum to the whole."""
        gains, lines, weight = self.scenario_pnl(), self.exposures.layout.lines, self.exposures.weight
        currencies = pd.Series(weight * lines["funded"]).groupby(lines["currency"].map(self.exposures.layout.rates))
        weights = pd.Series(weight).groupby(lines["asset"]).sum().combine_first(currencies.sum())
        es, var = self._parts(gains.to_numpy().T)
        parts = {"es_975": es, "share": es / (es.sum() or np.nan), "var_99": var}
        return pd.DataFrame({"weight": weights.reindex(gains.columns), **parts})

    def positions(self) -> pd.DataFrame:
        """A row per line, with its currency's risk. `incremental_var_99` is what closing it would take off the VaR."""
        exposures, gains, risk = self.exposures, np.add(*self._by_line), self.settings.risk
        es, var = self._parts(gains)
        closed = tail_losses(gains.sum(axis=0) - gains, risk)[:, risk.columns.index("var_99")]
        columns = {"weight": exposures.weight, "sensitivity": exposures.sensitivity, "es_975": es, "var_99": var}
        table = exposures.layout.lines.assign(**columns, incremental_var_99=self.figures()["var_99"] - closed)
        return table[exposures.held].reset_index(drop=True)

    def covariance(self) -> pd.DataFrame:
        names, needs = pd.Index(self.exposures.needed, name="asset"), self.exposures.needs
        return pd.DataFrame(self.scenarios.covariance()[np.ix_(needs, needs)], names, names)

    def _parts(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean loss in the book's tail, and around its VaR (Euler's allocation)."""
        returns = self.by_desk[0].sum(axis=0)
        worst, shares = tail_weights(returns, 0.975)
        near = tail_weights(returns, _AROUND_VAR)[0][int(len(returns) * (_AROUND_VAR - 0.98)) :]
        around = gains[:, near].sum(axis=1)
        return -gains[:, worst] @ shares, around / (around.sum() or 1) * self.figures()["var_99"]

    @cached_property
    def _by_line(self) -> tuple[np.ndarray, np.ndarray]:
        exposures, scenarios = self.exposures, self.scenarios
        own, exchange = exposures.layout.gains(
            exposures.weight[:, None], exposures.sensitivity[:, None], scenarios.moves
        )
        own += scenarios.option_gains(exposures, np.arange(len(own)))
        return own, exchange

    @cached_property
    def by_desk(self) -> np.ndarray:
        return self.scenarios.desk_gains(self.exposures)

    @property
    def _columns(self) -> list[str]:
        return ["vol", *self.settings.risk.columns]


def _require_forecasts(factors: Factors, exposures: Exposures, day: int, horizon: int) -> None:
    if lacking := [name for name in exposures.needed if np.isnan(factors.volatility(name, horizon)[day])]:
        raise DataError(
            f"there is no forecast of {listed(lacking, 12)} for {factors.periods.days[day]}; an asset needs "
            f"{FEWEST_RETURNS} returns or a stand-in in a column proxy, and from {MIN_RETURNS} on a run must "
            "reach that day"
        )
