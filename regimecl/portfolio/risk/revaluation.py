"""One book in one day's scenarios: its figures, and where they come from."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.measures import risk_figures, tail_shares
from regimecl.portfolio.risk.simulation import FEWEST_SCENARIOS, Simulator
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.quotes import FEWEST_RETURNS
from regimecl.wording import listed


class Revaluation:
    """Without `past_days` it draws its own, and raises if a holding has no forecast or there are too few scenarios.

    Attributes:
        gains: As `Scenarios.gains` gives them.
        figures: The whole book's `vol`, and each VaR and ES.
        desks: The same for each desk, as a book of its own.
    """

    def __init__(
        self, simulator: Simulator, exposures: Exposures, day: int, past_days: np.ndarray | None = None
    ) -> None:
        self.factors = simulator.factors
        self.horizon = simulator.horizon
        self.exposures = exposures
        self.day = day
        self.layout = exposures.layout
        self.risk = self.factors.settings.risk
        if not simulator.names.equals(self.layout.factors):
            simulator = Simulator(self.factors, self.layout.factors, self.horizon)
        self._simulator = simulator
        self.past_days = self._drawn() if past_days is None else past_days
        self.scenarios = simulator.scenarios(day, self.past_days)
        self.gains = self.scenarios.gains(exposures)
        table = pd.DataFrame(risk_figures(self.gains, self.risk))
        self.figures: dict[str, float] = table.iloc[0].to_dict()
        self.desks = table[1:].set_axis(pd.Index(self.layout.desks, TEXT, name="desk"))

    def holding(self, exposures: Exposures) -> Self:
        """Other positions, on the same past days."""
        return type(self)(self._simulator, exposures, self.day, self.past_days)

    def require_forecasts(self) -> None:
        if len(lacking := self.layout.factors[self.exposures.needs & np.isnan(self._simulator.vol[:, self.day])]):
            raise DataError(
                f"there is no forecast of {listed(lacking, 12)} for {self.factors.days[self.day]}; an asset needs "
                f"{FEWEST_RETURNS} returns or a stand-in in a column proxy, and from {MIN_RETURNS} on a run must "
                "reach that day"
            )

    def scenario_pnl(self) -> pd.DataFrame:
        """A column per asset held and then per foreign currency. A row's sum is the book's gain in that scenario."""
        exchange = np.broadcast_to(self.exposures.exchange_gains(self.scenarios.moves()), self._by_line.shape)
        gains = self._by_component(self._by_line - exchange, exchange).T.iloc[self.scenarios.picks]
        return gains.set_axis(pd.DatetimeIndex(self.factors.days[self.past_days], dtype="datetime64[us]", name="date"))

    def components(self) -> pd.DataFrame:
        """By asset and foreign currency: the `weight`, and the parts of ES and VaR, which sum to the whole."""
        weight = self.exposures.weight[:, None]
        es, var = self._parts(self.scenario_pnl().to_numpy().T)
        table = self._by_component(weight, weight).set_axis(["weight"], axis=1)
        return table.assign(es_975=es, share=es / (es.sum() or np.nan), var_99=var)

    def positions(self) -> pd.DataFrame:
        """A row per line, with its currency's risk. `incremental_var_99` is what closing it would take off the VaR."""
        exposures = self.exposures
        gains = self._by_line[:, self.scenarios.picks]
        es, var = self._parts(gains)
        others = gains.sum(axis=0) - gains
        incremental = self.figures["var_99"] - risk_figures(others[None], self.risk)["var_99"]
        table = self.layout.lines.assign(weight=exposures.weight, sensitivity=exposures.sensitivity)
        table = table.assign(es_975=es, var_99=var, incremental_var_99=incremental)
        return table[exposures.held].reset_index(drop=True)

    def _drawn(self) -> np.ndarray:
        self.require_forecasts()
        simulator = self._simulator
        needs = self.exposures.needs
        if (past_days := simulator.past_days(self.day, needs)) is None:
            raise DataError(
                f"the assets share fewer than {FEWEST_SCENARIOS} usable sessions, and the youngest is "
                f"{simulator.names[np.argmax(simulator.first_shocks * needs)]}; give more history, or the prices of "
                "an older asset that a proxy can be fitted on"
            )
        return past_days

    def _by_component(self, own: np.ndarray, exchange: np.ndarray) -> pd.DataFrame:
        """The sums of a table by line over each asset, and of another over each foreign currency."""
        lines = self.layout.lines
        held = self.exposures.held
        assets = lines["asset"].where(held & lines["factor"].ne(""))
        rates = lines["currency"].map(self.layout.rates).where(held & self.layout.funded)
        names = pd.Index([*assets, *rates], name="asset")
        return pd.DataFrame(np.vstack([own, exchange])).groupby(names, sort=False).sum()

    def _parts(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean loss in the book's tail, and its part of the VaR (Euler's allocation).

        VaR is one scenario, so its parts are read from those between the levels of 98.5% and 99.5%.
        """
        count = len(self.past_days)
        worst = np.argsort(self.gains[0, 0], kind="stable")
        shares = tail_shares(count, 0.975)
        around = gains[:, worst[count // 200 : len(tail_shares(count, 0.985))]].sum(axis=1)
        return -gains[:, worst[: len(shares)]] @ shares, around / (around.sum() or 1) * self.figures["var_99"]

    @cached_property
    def _by_line(self) -> np.ndarray:
        return self.exposures.gains(self.scenarios.moves(), self.scenarios.vol_moves, self.scenarios.elapsed)
