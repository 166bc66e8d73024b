"""One asset's bars, and the plain filter of its variance that all inputs and forecasts are relative to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from regimecl.market.panel import Panel
from regimecl.market.past import Past

Columns = dict[str, np.ndarray]

SMALLEST_VARIANCE = 1e-10
PERSISTENCE = 0.985
"""The share of the anchor's gap to its slow level that is left after a session."""
RATIO_FLOOR = 0.2
"""Added to variance ratios under a log, so that a crash does not throw them far outside all that was seen."""


@dataclass(frozen=True)
class Bars:
    """An asset's rows of a `Panel`."""

    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    live: np.ndarray
    past: Past = field(default_factory=Past)
    """Every filter of these rows runs on it."""
    _shares: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, panel: Panel, rows: slice, past: Past | None = None) -> Self:
        columns = panel.days[rows], panel.returns[rows], panel.high[rows], panel.low[rows], panel.live[rows]
        return cls(*columns, past or Past())

    @cached_property
    def origin(self) -> np.datetime64:
        """The calendar day after the last session before these, or else the asset's first."""
        origin = self.past.recall(float(self.days[0].astype(int)))
        self.past.keep(self.days[self.past.stop - 1].astype(int) + 1)
        return np.datetime64(int(origin), "D")

    @cached_property
    def to_next_weekday(self) -> np.ndarray:
        """In calendar days."""
        return (np.busday_offset(self.days, 1, roll="backward") - self.days).astype(int)

    @cached_property
    def squares(self) -> np.ndarray:
        return self.returns**2

    @cached_property
    def slow(self) -> np.ndarray:
        return self.past.ewma(self.squares, 250) + SMALLEST_VARIANCE

    @cached_property
    def variance(self) -> np.ndarray:
        """Of the next session. It is asymmetric, so an untrained net is already a fair forecaster."""
        falls_count_more = self.squares * (1 - 0.5 * np.sign(self.returns))
        return 0.48 * self.past.ewma(falls_count_more, 4) + 0.32 * self.past.ewma(self.squares, 25) + 0.2 * self.slow

    @cached_property
    def volatility(self) -> np.ndarray:
        return np.sqrt(self.variance)

    @cached_property
    def expected(self) -> np.ndarray:
        """The volatility that was expected of each day."""
        return np.maximum(self.past.delayed(self.volatility), 0.1 * self.volatility)

    @cached_property
    def shocks(self) -> np.ndarray:
        return np.clip(self.returns / self.expected, -8, 8)

    def anchor(self, horizons: Sequence[int]) -> np.ndarray:
        """The plain forecast of each horizon's variance, [days, horizons]."""
        left = np.array([np.mean(PERSISTENCE ** np.arange(horizon)) for horizon in horizons])
        return (self.variance[:, None] * left + self.slow[:, None] * (1 - left)) * horizons

    def log_ratio(self, variance: np.ndarray) -> np.ndarray:
        """Another estimate of the variance, as an input."""
        return np.log(variance / self.variance + RATIO_FLOOR)

    def range_share(self, half_life: float) -> np.ndarray:
        """The share of recent days that have a high and a low."""
        if half_life not in self._shares:
            self._shares[half_life] = self.past.ewma((self.high > self.low).astype(float), half_life)
        return self._shares[half_life]

    def in_variance(self, log_range: np.ndarray) -> np.ndarray:
        """Squared ranges, rescaled to the variance of the closes. A day without a range lends its square."""
        known, ewma = log_range > 0, self.past.ewma
        spans = np.where(known, log_range**2, 0)
        scale = (ewma(self.squares * known, 250) + SMALLEST_VARIANCE) / (ewma(spans, 250) + SMALLEST_VARIANCE)
        return np.where(known, scale * spans, self.squares)

    @cached_property
    def true_range(self) -> np.ndarray:
        """From high to low, stretched to reach the previous close; NaN where there is none."""
        return np.maximum(self.high, -self.returns) - np.minimum(self.low, -self.returns)

    @cached_property
    def true_variance(self) -> np.ndarray:
        return self.in_variance(self.true_range)

    @cached_property
    def calm(self) -> np.ndarray:
        """Each day's variance, capped so that a jump counts as an ordinary large day."""
        return np.minimum(self.true_variance, 3 * self.expected**2)
