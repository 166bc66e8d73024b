"""GJR-GARCH(1,1): the variance filter and its forecasts, from given parameters.

arch can forecast too, but its starting variance and variance bounds look at the whole series, later days included.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regimecl.data.filters import Filters
from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR

_BACKCAST_WEIGHTS = 0.94 ** np.arange(MIN_RETURNS)


class Gjr(NamedTuple):
    """After a shock e = return - mu, variance moves to omega + (alpha + gamma [e < 0]) e² + beta variance."""

    mu: float
    omega: float
    alpha: float
    gamma: float
    beta: float

    @property
    def persistence(self) -> float:
        return self.alpha + self.gamma / 2 + self.beta

    def scaled(self, factor: float) -> "Gjr":
        """The same model of returns that are `factor` times as large."""
        return self._replace(mu=self.mu * factor, omega=self.omega * factor**2)

    def variances(self, returns: np.ndarray) -> np.ndarray:
        """The variance of each return given those before it, and then of the one to come."""
        return np.append(self._first_variance(returns), self._next_variances(returns, Filters()))

    def _first_variance(self, returns: np.ndarray) -> float:
        return float(self.omega + self.persistence * backcast(returns))

    def _next_variances(self, returns: np.ndarray, filters: Filters) -> np.ndarray:
        shocks = returns - self.mu
        news = self.omega + (self.alpha + self.gamma * (shocks < 0)) * shocks**2
        return filters.fading_sum("gjr", news, self.beta, 0.0 if filters.age else self._first_variance(returns))

    def moments(
        self, returns: np.ndarray, rows: slice, horizons: Sequence[int], filters: Filters | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and vol, shaped [rows, horizons], as forecast at the close of each of `rows`."""
        tomorrow = np.maximum(self._next_variances(returns[: rows.stop], filters or Filters())[rows], VARIANCE_FLOOR)
        # The variance k + 1 days ahead is persistence^k of tomorrow's, plus omega for each step between.
        carried = np.cumsum(self.persistence ** np.arange(max(horizons)))
        added = self.omega * (np.cumsum(carried) - carried)
        days = np.asarray(horizons)
        squares = tomorrow[:, None] * carried[days - 1] + added[days - 1] + days * self.mu**2
        return np.broadcast_to(days * self.mu, squares.shape), np.sqrt(squares)


def backcast(returns: np.ndarray) -> float:
    """The variance before the first day, from returns that are all known by the first forecast."""
    return max(float(returns[:MIN_RETURNS] ** 2 @ _BACKCAST_WEIGHTS / _BACKCAST_WEIGHTS.sum()), VARIANCE_FLOOR)
