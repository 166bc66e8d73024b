"""GJR-GARCH(1,1): the variance filter and its forecasts, from given parameters.

arch can forecast too, but its starting variance and variance bounds look at the whole series, later days included.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regimecl.data.filters import Filters
from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, Forecasts

_BACKCAST_WEIGHTS = 0.94 ** np.arange(MIN_RETURNS)


class Gjr(NamedTuple):
    """After a shock e = return - mu, variance moves to omega + (alpha + gamma [e < 0]) e² + beta variance.

    The shocks are Student-t with nu degrees of freedom. The likelihood is nearly quadratic in the inverse of nu.
    """

    mu: float
    omega: float
    alpha: float
    gamma: float
    beta: float
    inverse_nu: float = 1 / 7

    @property
    def persistence(self) -> float:
        return self.alpha + self.gamma / 2 + self.beta

    def scaled(self, factor: float) -> "Gjr":
        """The same model of returns that are `factor` times as large."""
        return self._replace(mu=self.mu * factor, omega=self.omega * factor**2)

    def variances(self, returns: np.ndarray, filters: Filters) -> np.ndarray:
        """The variance of each return given those before it, and then of the one to come."""
        first = 0.0 if filters.age else self.omega + self.persistence * backcast(returns)
        shocks = returns - self.mu
        news = self.omega + (self.alpha + self.gamma * (shocks < 0)) * shocks**2
        return np.append(first, filters.fading_sum("gjr", news, self.beta, first))

    def forecasts(self, returns: np.ndarray, days: slice, horizons: Sequence[int], filters: Filters) -> Forecasts:
        """Mean and vol, as forecast at the close of each of `days`."""
        tomorrow = np.maximum(self.variances(returns[: days.stop], filters)[1:][days], VARIANCE_FLOOR)
        # The variance k + 1 days ahead is persistence^k of tomorrow's, plus omega for each step between.
        carried = np.cumsum(self.persistence ** np.arange(max(horizons)))
        ahead = np.array(horizons)
        added = self.omega * (np.cumsum(carried) - carried)
        squares = np.outer(tomorrow, carried[ahead - 1]) + added[ahead - 1] + ahead * self.mu**2
        return {"mean": np.full(squares.shape, ahead * self.mu), "vol": np.sqrt(squares)}


def backcast(returns: np.ndarray) -> float:
    """The variance before the first day, from returns that are all known by the first forecast."""
    return max(returns[:MIN_RETURNS] ** 2 @ _BACKCAST_WEIGHTS / _BACKCAST_WEIGHTS.sum(), VARIANCE_FLOOR)
