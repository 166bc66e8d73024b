"""One book on one day's scenarios: its figures, where they come from, and what trades would make of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.market.panel import MIN_RETURNS
from regimecl.portfolio.exposures import Exposures
from regimecl.portfolio.factors import Factors
from regimecl.portfolio.quotes import FEWEST_RETURNS
from regimecl.portfolio.simulation import (
    FEWEST_SCENARIOS,
    HistoricalScenarios,
    first_shock,
    measures,
    tail_weights,
    var_99_place,
    window_of,
)
from regimecl.settings import Settings
from regimecl.wording import listed

_AROUND_VAR = 0.985
"""VaR is one scenario, so its parts are read from those between this level and as far on the other side."""


@dataclass(frozen=True)
class Outlook:
    factors: Factors
    exposures: Exposures
    scenarios: HistoricalScenarios
    day: int
    settings: Settings
    width: float = 1.0
    """The factor by which recent breaches have scaled VaR and ES."""

    @classmethod
    def of(cls, factors: Factors, exposures: Exposures, day: int, horizon: int, settings: Settings) -> Self:
        """Raises if a holding has no forecast, or there are too few scenarios."""
        _require_forecasts(factors, exposures, day, horizon)
        since = {name: first_shock(factors.shocks(name, 1, day)) for name in exposures.needed}
        window = window_of(factors, day, max(since.values(), default=0), horizon, settings)
        if window is None:
            raise DataError(
                f"the assets share fewer than {FEWEST_SCENARIOS} usable sessions, and the youngest is "
                f"{max(since, key=since.__getitem__, default='unknown')}; give more history, or the prices of an "
                "older asset that a proxy can be fitted on"
            )
        scenarios = HistoricalScenarios.of(factors, exposures.layout, window, day, horizon, settings)
        return cls(factors, exposures, scenarios, day, settings)

    def figures(self, trades: Exposures | None = None) -> dict[str, float]:
        """`vol` and each VaR and ES, of the book or of the book after some trades."""
        gains, trace = self._outcome
        if trades:
            horizon, window = self.scenarios.horizon, self.scenarios.window
            _require_forecasts(self.factors, trades, self.day, horizon)
            theirs = HistoricalScenarios.of(self.factors, trades.layout, window, self.day, horizon, self.settings)
            gains, trace = map(np.add, (gains, trace), theirs.outcome(trades))
        vol, *tail = measures(gains * self.scenarios.stretch(trace), self.settings.risk).tolist()
        return {"vol": vol} | {
            name: loss * self.width for name, loss in zip(self.settings.risk.columns, tail, strict=True)
        }

    def desk_figures(self, widths: np.ndarray) -> pd.DataFrame:
        """Each desk as a book of its own, with its own scaling for breaches."""
        layout, scenarios = self.exposures.layout, self.scenarios
        gains = layout.by_desk @ sum(self._gains)
        trace = scenarios.trace(self.exposures.desk_deltas[: len(layout.desks)])
        figures = measures(gains * scenarios.stretch(trace), self.settings.risk) if layout.desks else None
        table = pd.DataFrame(
            figures, pd.Index(layout.desks, TEXT, name="desk"), ["vol", *self.settings.risk.columns], float
        )
        table.iloc[:, 1:] *= widths[:, None]
        return table

    def scenario_pnl(self) -> pd.DataFrame:
        """A column per asset held and then per foreign currency. A row's sum is the book's gain in that scenario."""
        own, exchange = self._gains
        layout, held = self.exposures.layout, self.exposures.held
        priced, foreign = held & (layout.factor_of >= 0), held & layout.funded & (layout.currency_of >= 0)
        names = [*layout.lines["asset"][priced], *layout.lines["currency"][foreign].map(layout.rates)]
        gains = pd.DataFrame(np.vstack([own[priced], exchange[foreign]]) * self._scaling, pd.Index(names, name="asset"))
        return gains.groupby(level=0, sort=False).sum().set_axis(self._dates, axis=1).T

    def components(self) -> pd.DataFrame:
        """By asset and foreign currency: the `weight`, and the parts of ES and VaR, which sum to the whole."""
        gains, layout, weight = self.scenario_pnl(), self.exposures.layout, self.exposures.weight
        currencies = pd.Series(weight * layout.funded).groupby(layout.lines["currency"].map(layout.rates)).sum()
        weights = self.weights().combine_first(currencies).reindex(gains.columns)
        es, var = self._parts(gains.to_numpy().T)
        return pd.DataFrame({"weight": weights, "es_975": es, "share": es / (es.sum() or np.nan), "var_99": var})

    def weights(self) -> pd.Series:
        held = self.exposures.held
        assets = self.exposures.layout.lines["asset"][held]
        return pd.Series(self.exposures.weight[held], assets).groupby(level=0, sort=False).sum()

    def positions(self) -> pd.DataFrame:
        """A row per line, with its currency's risk. `incremental_var_99` is what closing it would take off the VaR."""
        exposures, gains, (total, trace) = self.exposures, sum(self._gains), self._outcome
        es, var = self._parts(gains * self._scaling)
        others = (total - gains) * self.scenarios.stretch(trace - self.scenarios.trace(exposures.line_deltas()))
        closed = measures(others, self.settings.risk)[:, var_99_place(self.settings.risk)] * self.width
        columns = {"weight": exposures.weight, "sensitivity": exposures.sensitivity, "es_975": es, "var_99": var}
        table = exposures.layout.lines.assign(**columns, incremental_var_99=self.figures()["var_99"] - closed)
        return table[exposures.held].reset_index(drop=True)

    def covariance(self) -> pd.DataFrame:
        simple = self.exposures.layout.simple(self.scenarios.moves())[self.exposures.needs] * self._scaling / self.width
        names = pd.Index(self.exposures.needed, name="asset")
        return pd.DataFrame(np.atleast_2d(np.cov(simple, bias=True)), names, names)

    def _parts(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean loss in the book's tail, and around its VaR (Euler's allocation)."""
        returns = self._outcome[0] * self._scaling
        worst, shares = tail_weights(returns, 0.975)
        near = tail_weights(returns, _AROUND_VAR)[0][int(len(returns) * (_AROUND_VAR - 0.98)) :]
        around = gains[:, near].sum(axis=1)
        return -gains[:, worst] @ shares, around / (around.sum() or 1) * self.figures()["var_99"]

    @cached_property
    def _gains(self) -> tuple[np.ndarray, np.ndarray]:
        return self.exposures.gains(self.scenarios.moves())

    @cached_property
    def _outcome(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scenarios.outcome(self.exposures)

    @cached_property
    def _scaling(self) -> np.ndarray:
        return self.scenarios.stretch(self._outcome[1]) * self.width

    @property
    def _dates(self) -> pd.DatetimeIndex:
        days = self.factors.periods.days[self.scenarios.window][self.scenarios.horizon - 1 :]
        return pd.DatetimeIndex(days.astype("datetime64[us]"), name="date")


def _require_forecasts(factors: Factors, exposures: Exposures, day: int, horizon: int) -> None:
    if lacking := [name for name in exposures.needed if np.isnan(factors.scale(name, horizon)[day])]:
        raise DataError(
            f"there is no forecast of {listed(lacking, 12)} for {factors.periods.days[day]}; an asset needs "
            f"{FEWEST_RETURNS} returns or a stand-in in a column proxy, and from {MIN_RETURNS} on a run must "
            "reach that day"
        )
