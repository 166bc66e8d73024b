"""Joint filtered historical simulation: each past day, whole, rescaled to tomorrow's forecast volatilities.

A scenario keeps one day's standardised returns of all assets together, and so their correlation and joint tails.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from regimecl.challengers import ewma
from regimecl.portfolio.aligned import AlignedReturns
from regimecl.settings import Settings
from regimecl.settings.forecast import level_column
from regimecl.tails.filtered import STEERED_LEVEL

FEWEST_SCENARIOS = 100
SETTLING_RETURNS = 20
"""The stand-in filter standardises nothing before it has seen this many returns."""
QUORUM = 0.9
"""The share of gross exposure that must trade for a day to be a session of the portfolio."""


def tail_weights(returns: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The worst `1 - level` of equally likely returns: their places, worst first, and weights that sum to 1.

    The last is the VaR scenario, and counts in part.
    """
    size = round(len(returns) * (1 - level), 9)
    count = int(np.ceil(size))
    worst = np.argpartition(returns, count - 1)[:count]
    return worst[np.argsort(returns[worst], kind="stable")], np.minimum(size - np.arange(count), 1) / size


def shortfall(returns: np.ndarray, level: float) -> float:
    """Expected Shortfall of equally likely returns, as a positive loss."""
    worst, shares = tail_weights(returns, level)
    return float(-returns[worst] @ shares)


def sessions_of(aligned: AlignedReturns, weights: np.ndarray) -> np.ndarray:
    """Which days are a session for the weights held into them: all are priced, and nearly all trade.

    `weights` is [assets] or [days, assets].
    """
    exposure = np.abs(weights)
    unbroken = aligned.priced & np.roll(aligned.priced, 1, axis=0)
    unbroken[0] = False
    gross, trading = exposure.sum(axis=-1), (aligned.traded * exposure).sum(axis=1)
    return (gross > 0) & (trading >= QUORUM * gross) & (unbroken | (exposure == 0)).all(axis=1)


@dataclass(frozen=True)
class HistoricalScenarios:
    """Equally likely outcomes of the next session."""

    held: np.ndarray
    """The columns of the assets that have a weight."""
    gains: np.ndarray
    """[scenarios, held]: each position's gain as a fraction of capital, before `stretch`."""
    stretch: np.ndarray
    """Per scenario, the factor for today's correlation against that day's."""
    stand_in_share: float
    """The share of scenarios in which EWMA stood in for the forecast of some holding."""

    def returns(self) -> np.ndarray:
        return self.gains.sum(axis=1) * self.stretch

    def components(self, level: float) -> np.ndarray:
        """Each position's mean loss in the portfolio's tail. They sum to its ES (Euler allocation)."""
        worst, shares = tail_weights(self.returns(), level)
        return -(shares * self.stretch[worst]) @ self.gains[worst]


class Simulation:
    """One model's volatilities on the assets' common calendar."""

    def __init__(self, aligned: AlignedReturns, forecasts: pd.DataFrame, settings: Settings) -> None:
        self.aligned, self.settings = aligned, settings
        self.vol = aligned.forecast(forecasts, "vol")
        # The days before a model's first forecast are scenarios too, under a filter that needs no fitting.
        known = np.where(np.isnan(self.vol), _stand_in(aligned), self.vol)
        self._residuals = np.full(known.shape, np.nan)
        self._residuals[1:] = np.log1p(aligned.returns[1:]) / known[:-1]
        self._stood_in = np.roll(np.isnan(self.vol), 1, axis=0)
        self._window = np.timedelta64(round(365.25 * settings.portfolio.simulation.window_years), "D")
        self._book: np.ndarray | None = None

    def scenarios(self, day: int, weights: np.ndarray) -> HistoricalScenarios | None:
        """For the weights held from the close of a day; None without a forecast of each, or with too few past days."""
        held = np.flatnonzero(weights)
        if not len(held) or np.isnan(self.vol[day, held]).any():
            return None
        self._hold(weights)
        first, last = np.searchsorted(self._days, self.aligned.days[day] - [self._window, 0], side="right")
        if last - first < FEWEST_SCENARIOS:
            return None
        gains = self._joint[first:last] * self.vol[day, held]
        np.exp(gains, out=gains)  # several times faster than expm1, and as good to 1e-16 of capital
        gains -= 1
        gains *= weights[held]
        stand_in_share = float(self._unforecast[first:last].mean())
        return HistoricalScenarios(held, gains, self._stretch(gains.sum(axis=1)), stand_in_share)

    def walk(self, weights: np.ndarray) -> pd.DataFrame:
        """A row per day for `weights` [days, assets]: vol, VaR and ES, and what the next day brought.

        `width` is the factor by which past breaches have scaled VaR and ES, as they do each asset's own tails.
        `simple_return` is look-ahead, and missing unless the next day was a session of the portfolio.
        """
        risk, step, days = self.settings.risk, self.settings.tails.breach_step, len(self.aligned.days)
        columns = ["vol", *risk.columns, "width", "simple_return"]
        table = np.full((days, len(columns)), np.nan)
        steered, width = columns.index(level_column("var", STEERED_LEVEL)), 1.0
        sessions = sessions_of(self.aligned, np.roll(weights, 1, axis=0))
        for day in range(days):
            if not (scenarios := self.scenarios(day, weights[day])):
                continue
            returns = scenarios.returns()
            var = [-returns[tail_weights(returns, level)[0][-1]] for level in risk.var_levels]
            es = [shortfall(returns, level) for level in risk.es_levels]
            table[day, :-1] = returns.std(), *np.multiply([*var, *es], width), width
            if day + 1 < days and sessions[day + 1]:
                table[day, -1] = realised = self.aligned.returns[day + 1] @ weights[day]
                if table[day, steered] > 0:
                    width *= np.exp(step * ((-realised > table[day, steered]) - (1 - STEERED_LEVEL)))
        return pd.DataFrame(table, columns=columns)

    def _hold(self, weights: np.ndarray) -> None:
        """Pick the past days that can stand for these weights, unless they are the weights of the last call."""
        if self._book is None or not np.array_equal(weights, self._book):
            residuals = self._residuals[:, weights != 0]
            usable = sessions_of(self.aligned, weights) & ~np.isnan(residuals).any(axis=1)
            self._book, self._days = weights, self.aligned.days[usable]
            self._joint = np.asfortranarray(residuals[usable])
            self._unforecast = self._stood_in[:, weights != 0].any(axis=1)[usable]

    def _stretch(self, returns: np.ndarray) -> np.ndarray:
        """Volatilities are alike in all scenarios, so what still clusters in their squares is mostly correlation."""
        rules = self.settings.portfolio.simulation
        squares = returns**2
        usual, decay = squares.mean(), 0.5 ** (1 / rules.correlation_half_life)
        if not usual:
            return np.ones(len(returns))
        recent = np.append(usual, lfilter([1 - decay], [1, -decay], squares, zi=[decay * usual])[0])
        level = usual + rules.correlation_share * (recent - usual)
        return np.sqrt(level[-1] / level[:-1])


def _stand_in(aligned: AlignedReturns) -> np.ndarray:
    panel = aligned.panel
    vol = np.concatenate([ewma.volatilities(panel.returns[span], (1,))[:, 0] for span in panel.spans()])
    age = np.arange(len(vol)) - panel.offsets[panel.asset_of] + 1
    return aligned.latest(np.where(age >= SETTLING_RETURNS, vol, np.nan))
