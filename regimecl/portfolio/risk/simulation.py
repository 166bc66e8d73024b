"""Joint scenarios of the risk factors, by age-weighted filtered historical simulation. No position enters them.

A scenario is one past period, whole, so it keeps the assets' joint tails. Over several days it is several real days
in a row, so news that reaches Tokyo a day after New York still falls inside it. Recent periods are taken more often
than old ones (Boudoukh, Richardson and Whitelaw, 1998), which gives the scenarios today's correlation. Each factor's
moves are then given the margin that was forecast for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from regimecl.model.forecasting.correlation import day_weights, window_of
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.margins import with_margins
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.settings.portfolio import SimulationSettings

FEWEST_SCENARIOS = 100
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Scenarios:
    """Equally likely outcomes of the next periods."""

    days: np.ndarray
    """Per scenario, the day of the calendar that ends the past period which it is made of. A day may recur."""
    shocks: np.ndarray
    """[factors, scenarios], with a mean of 0 and a variance of 1."""
    shapes: np.ndarray
    """[factors, `margins.SHAPE`]: the mean and tails that are forecast, in units of the volatility."""
    vol: np.ndarray
    """Per factor, the volatility that is forecast."""
    vol_moves: Callable[[str, np.ndarray], np.ndarray]
    """For an underlying and some of `days`, the log change of its implied volatility."""
    elapsed: int
    """The calendar days that the periods take."""

    @cached_property
    def moves(self) -> np.ndarray:
        """[factors, scenarios]: log returns, or a level's changes."""
        moves = with_margins(self.shocks, self.shapes)
        moves *= self.vol[:, None].astype(moves.dtype)
        return moves

    def desk_gains(self, exposures: Exposures) -> np.ndarray:
        """[2, desks, scenarios]: the gains in full, and with the linear positions' variance as in `covariance`."""
        linear = (exposures.desk_deltas * self.vol).astype(self.shocks.dtype) @ self.shocks
        gains = np.array([exposures.desk_gains(self.moves.copy()), linear])
        return gains + self.option_gains(exposures, exposures.layout.desk_of) if len(exposures.options) else gains

    def option_gains(self, exposures: Exposures, group_of: np.ndarray) -> np.ndarray:
        """As `Exposures.option_gains`. A day that recurs is priced once."""
        days, first, copies = np.unique(self.days, return_index=True, return_inverse=True)
        gains = exposures.option_gains(
            self.moves[:, first], lambda name: self.vol_moves(name, days), self.elapsed, group_of
        )
        return gains[:, copies]

    def covariance(self) -> np.ndarray:
        moves = self.shocks * self.vol[:, None]
        return moves @ moves.T / len(self.days)


class Simulator:
    """Makes any day's scenarios of some factors, from what was known on it. A factor with no forecast stays put."""

    def __init__(self, factors: Factors, names: Sequence[str], horizon: int, rules: SimulationSettings) -> None:
        self.factors, self.names, self.horizon, self.rules = factors, names, horizon, rules
        self.vol = np.array([factors.volatility(name, horizon) for name in names])
        """[factors, days]; NaN where there is no forecast."""
        self.first_shocks = np.zeros(len(names), int)
        self._rows = np.array([factors.latest_rows(name) for name in names], np.int32)
        self._fits = np.array([factors.fitted_on(name) for name in names])
        self._weights = lru_cache(maxsize=16)(lambda count: day_weights(count, horizon, rules))
        # Each date has its own point of rounding, so that its copies only dwindle and the figures do not flicker.
        self._rounding = factors.periods.days.astype(int) * _GOLDEN % 1
        self._elapsed = factors.periods.days_ahead(horizon)
        self._fitted, self._shocks = np.full(len(names), -2), np.zeros(self.vol.shape, np.float32)

    def past_days(self, day: int, needed: np.ndarray) -> np.ndarray | None:
        """The `Scenarios.days` of a day, from the first on which the `needed` factors all have shocks, if enough."""
        self._refit(day)
        dates, last = self.factors.periods.days, min(day, self.factors.periods.sessions - 1)
        first = np.searchsorted(dates, dates[last] - window_of(self.rules), side="right") + self.horizon - 1
        days = np.arange(self.first_shocks[needed].max(initial=first), last + 1)
        if len(days) < FEWEST_SCENARIOS:
            return None
        copies = len(days) * self._weights(len(days)) + self._rounding[days[0] : last + 1]
        return days.repeat(copies.astype(int))

    def scenarios(self, day: int, past_days: np.ndarray, precision: type = np.float64) -> Scenarios:
        self._refit(day)
        shocks: np.ndarray = self._shocks.take(past_days, axis=1).astype(precision, copy=False)
        shocks -= shocks @ np.full((len(past_days), 1), 1 / len(past_days), precision)
        shocks *= np.sqrt(len(past_days) / (np.vecdot(shocks, shocks) + 1e-20))[:, None]
        shapes = self.factors.shapes(self.horizon)[self._rows[:, day]]

        def vol_moves(name: str, days: np.ndarray) -> np.ndarray:
            return self.factors.vol_moves(name, self.horizon, day)[days]

        return Scenarios(past_days, shocks, shapes, np.nan_to_num(self.vol[:, day]), vol_moves, self._elapsed[day])

    def _refit(self, day: int) -> None:
        """A factor's shocks change only when its proxy is fitted again."""
        for row in np.flatnonzero(self._fits[:, day] != self._fitted).tolist():
            shocks = self.factors.shocks(self.names[row], self.horizon, day)
            self._shocks[row], self.first_shocks[row] = np.nan_to_num(shocks), np.append(np.isnan(shocks), 0).argmin()
        self._fitted = self._fits[:, day]
