"""One asset's bars, and the baseline variance that all inputs and forecasts are relative to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from regimecl.data.filters import Filters
from regimecl.data.jumps import ScreenedPanel

Columns = dict[str, np.ndarray]

SMALLEST_VARIANCE = 1e-10
PERSISTENCE = 0.985
"""The share of the baseline's gap to its slow level that is left after a session."""
RATIO_FLOOR = 0.2
"""Added to variance ratios under a log, so that a crash does not throw them far outside all that was seen."""


@dataclass(frozen=True)
class Bars:
    """An asset's new rows of a screened panel, and the filters that have seen those before."""

    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    live: np.ndarray
    jumped: np.ndarray
    """A jump may be a split or a bad print, so it says nothing of the same day of the next quarter."""
    filters: Filters = field(default_factory=Filters)
    _shares: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, panel: ScreenedPanel, rows: slice, filters: Filters) -> Self:
        live = panel.live[rows]
        jumped = panel.since_jump[rows] == 0
        return cls(panel.days[rows], panel.guarded[rows], panel.high[rows], panel.low[rows], live, jumped, filters)

    @cached_property
    def origin(self) -> np.datetime64:
        """The calendar day after the last session before these, or else the asset's first."""
        return self.filters.first_day("day", self.days)

    @cached_property
    def to_next_weekday(self) -> np.ndarray:
        """In calendar days."""
        return (np.busday_offset(self.days, 1, roll="backward") - self.days).astype(int)

    @cached_property
    def squares(self) -> np.ndarray:
        return self.returns**2

    @cached_property
    def slow(self) -> np.ndarray:
        return self.filters.ewma("baseline", self.squares, 250) + SMALLEST_VARIANCE

    @cached_property
    def variance(self) -> np.ndarray:
        """The next session's baseline variance: a weighted sum of three exponential means of squared returns.

            v = 0.48 E₄[r² (1 - sign(r) / 2)] + 0.32 E₂₅[r²] + 0.2 E₂₅₀[r²]

        Eₕ has a half-life of h sessions. In the fastest, a fall counts three times as much as a rise.
        """
        ewma = self.filters.ewma
        falls_count_more = self.squares * (1 - 0.5 * np.sign(self.returns))
        return (
            0.48 * ewma("baseline", falls_count_more, 4) + 0.32 * ewma("baseline", self.squares, 25) + 0.2 * self.slow
        )

    @cached_property
    def volatility(self) -> np.ndarray:
        return np.sqrt(self.variance)

    @cached_property
    def expected(self) -> np.ndarray:
        """The volatility that was expected of each day."""
        return np.maximum(self.filters.delayed("volatility", self.volatility), 0.1 * self.volatility)

    @cached_property
    def shocks(self) -> np.ndarray:
        return np.clip(self.returns / self.expected, -8, 8)

    def baseline(self, horizons: Sequence[int]) -> np.ndarray:
        """Each horizon's variance, [days, horizons], if each day's reverts to the slowest mean at PERSISTENCE."""
        left = np.array([np.mean(PERSISTENCE ** np.arange(horizon)) for horizon in horizons])
        return (self.variance[:, None] * left + self.slow[:, None] * (1 - left)) * horizons

    def log_ratio(self, variance: np.ndarray) -> np.ndarray:
        """Another estimate of the variance, as an input."""
        return np.log(variance / self.variance + RATIO_FLOOR)

    def range_share(self, half_life: float) -> np.ndarray:
        """The share of recent days that have a high and a low."""
        if half_life not in self._shares:
            self._shares[half_life] = self.filters.ewma("has range", (self.high > self.low).astype(float), half_life)
        return self._shares[half_life]

    def in_variance(self, name: str, log_range: np.ndarray) -> np.ndarray:
        """Squared ranges, rescaled to the variance of the closes. A day without a range lends its square."""
        known = log_range > 0
        ewma = self.filters.ewma
        spans = np.where(known, log_range**2, 0)
        by_close = ewma(f"squares beside {name}", self.squares * known, 250) + SMALLEST_VARIANCE
        scale = by_close / (ewma(f"squared {name}", spans, 250) + SMALLEST_VARIANCE)
        return np.where(known, scale * spans, self.squares)

    @cached_property
    def true_range(self) -> np.ndarray:
        """From high to low, stretched to reach the previous close; NaN where there is none."""
        return np.maximum(self.high, -self.returns) - np.minimum(self.low, -self.returns)

    @cached_property
    def true_variance(self) -> np.ndarray:
        return self.in_variance("true range", self.true_range)

    @cached_property
    def calm(self) -> np.ndarray:
        """Each day's variance, capped so that a jump counts as an ordinary large day."""
        return np.minimum(self.true_variance, 3 * self.expected**2)


def last_variance(filters: Filters) -> float:
    """The baseline variance after the last row that an asset's filters have seen, or 0 before any."""
    return filters.states.get("last volatility", [0])[0] ** 2
