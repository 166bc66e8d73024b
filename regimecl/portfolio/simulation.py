"""Joint filtered historical simulation: each past period, whole, rescaled to the volatilities that are forecast now.

A scenario keeps the standardised moves of all assets together, and so their correlation and joint tails. Over several
days it is several real days in a row, so news that reaches Tokyo a day after New York still falls inside it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.signal import lfilter

from regimecl.portfolio.exposures import Exposures, Layout
from regimecl.portfolio.factors import Factors
from regimecl.settings import Settings
from regimecl.settings.forecast import RiskSettings
from regimecl.settings.portfolio import SimulationSettings

FEWEST_SCENARIOS = 100


def tail_weights(returns: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The worst `1 - level` of equally likely returns: their places, worst first, and weights that sum to 1.

    The last is the VaR scenario, and counts in part.
    """
    shares = _tail_shares(len(returns), level)
    worst = np.argpartition(returns, len(shares) - 1)[: len(shares)]
    return worst[np.argsort(returns[worst], kind="stable")], shares


def shortfall(returns: np.ndarray, level: float) -> float:
    """Expected Shortfall of equally likely returns, as a positive loss."""
    worst, shares = tail_weights(returns, level)
    return float(-returns[worst] @ shares)


def measures(returns: np.ndarray, risk: RiskSettings) -> np.ndarray:
    """Of equally likely returns [..., scenarios]: the volatility, then each of `risk.columns`, along the last axis."""
    count, losses = returns.shape[-1], -np.sort(returns)
    var = [losses[..., len(_tail_shares(count, level)) - 1] for level in risk.var_levels]
    es = [losses[..., : len(shares := _tail_shares(count, level))] @ shares for level in risk.es_levels]
    return np.stack([returns.std(axis=-1), *var, *es], axis=-1) + 0.0


def var_99_place(risk: RiskSettings) -> int:
    """Along the last axis of `measures`."""
    return 1 + risk.columns.index("var_99")


def _tail_shares(count: int, level: float) -> np.ndarray:
    size = round(count * (1 - level), 9)
    return np.minimum(size - np.arange(np.ceil(size)), 1) / size


@dataclass(frozen=True)
class HistoricalScenarios:
    """Equally likely outcomes of the next `horizon` periods, for the factors of one layout."""

    window: slice
    """The days of the calendar whose moves they are made of."""
    shocks: np.ndarray
    """[factors, scenarios]."""
    daily: np.ndarray
    """[factors, days of the window]: the shocks of single periods."""
    scale: np.ndarray
    """Per factor, the volatility that is forecast."""
    rules: SimulationSettings

    @classmethod
    def of(cls, factors: Factors, layout: Layout, window: slice, day: int, horizon: int, settings: Settings) -> Self:
        """As they stood on `day`. A factor without a forecast does not move."""

        def shocks(span: int) -> np.ndarray:
            return np.array([factors.shocks(name, span, day)[window][span - 1 :] for name in layout.factors], float)

        daily, scale = np.nan_to_num(shocks(1)), [factors.scale(name, horizon)[day] for name in layout.factors]
        whole = daily if horizon == 1 else np.nan_to_num(shocks(horizon))
        return cls(window, whole, daily, np.nan_to_num(scale), settings.portfolio.simulation)

    def at(self, scale: np.ndarray) -> Self:
        return replace(self, scale=scale)

    @property
    def horizon(self) -> int:
        return self.daily.shape[1] - self.shocks.shape[1] + 1

    def moves(self) -> np.ndarray:
        """Over several days the past drift is taken out. It is large enough to hide losses, and no forecast."""
        moves = self.shocks * self.scale[:, None]
        if self.horizon > 1:
            moves -= moves.mean(axis=1, keepdims=True)
        return moves

    def trace(self, deltas: np.ndarray) -> np.ndarray:
        """What books with the `deltas` [books, factors] would have gained in each single period."""
        return (deltas * self.scale[None]).astype(self.daily.dtype) @ self.daily

    def stretch(self, trace: np.ndarray) -> np.ndarray:
        """Per book and scenario, the factor for today's correlation against that at the scenario's start.

        Volatilities are alike all through a `trace`, so what still clusters in its squares is mostly correlation.
        """
        squares, decay = trace.astype(float) ** 2, 0.5 ** (1 / self.rules.correlation_half_life)
        usual = squares.mean(axis=-1, keepdims=True) + 1e-300
        recent = np.concatenate([usual, lfilter([1 - decay], [1, -decay], squares, zi=decay * usual)[0]], axis=-1)
        level = usual + self.rules.correlation_share * (recent - usual)
        return np.sqrt(level[..., -1:] / level[..., : self.shocks.shape[1]])

    def outcome(self, exposures: Exposures) -> tuple[np.ndarray, np.ndarray]:
        """A whole book's gains before the stretch, and its trace. Both add up over books."""
        gains = sum(part.sum(axis=0) for part in exposures.gains(self.moves()))
        return np.asarray(gains), self.trace(exposures.desk_deltas).sum(axis=0)


def window_of(factors: Factors, day: int, since: int, horizon: int, settings: Settings) -> slice | None:
    """The days from which the scenarios of `day` are taken, if there are enough from the day `since` on."""
    days, last = factors.periods.days, min(day, factors.periods.sessions - 1)
    reach = np.timedelta64(round(365.25 * settings.portfolio.simulation.window_years), "D")
    first = max(int(np.searchsorted(days, days[last] - reach, side="right")), since)
    return slice(first, last + 1) if last + 2 - first - horizon >= FEWEST_SCENARIOS else None


def first_shock(shocks: np.ndarray) -> int:
    known = ~np.isnan(shocks)
    return int(known.argmax()) if known.any() else len(shocks)
