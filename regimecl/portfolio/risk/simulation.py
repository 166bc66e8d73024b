"""Joint scenarios of the risk factors, by age-weighted filtered historical simulation. No position enters them.

A scenario is one past period, whole, so it keeps the assets' joint tails. Over several days it is several real days
in a row, so news that reaches Tokyo a day after New York still falls inside it. Recent periods are taken more often
than old ones (Boudoukh, Richardson and Whitelaw, 1998), and each factor has today's loading on the lead asset, which
together give today's correlation. Each factor's moves are then given the margin that was forecast for it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.model.forecasting.correlation import day_weights, window_of
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.margins import SHAPE, pieces, with_margins
from regimecl.portfolio.valuation.exposures import Exposures, VolMoves

FEWEST_SCENARIOS = 100
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Scenarios:
    """Equally likely outcomes of the next periods. Several may be of one past day, which is then worked out once."""

    picks: np.ndarray
    """Each scenario's place among the distinct past days."""
    shocks: np.ndarray
    """[factors, days], with a mean of 0 and a variance of 1 over the scenarios."""
    shapes: np.ndarray
    """[factors, `margins.SHAPE`]: the mean and tails that are forecast, in units of the volatility."""
    vol: np.ndarray
    """Per factor, the volatility that is forecast."""
    vol_moves: VolMoves
    elapsed: int
    """The calendar days that the periods take."""

    def moves(self) -> np.ndarray:
        """[factors, days]: log returns, or a level's changes."""
        # No cached_property: in Python 3.11 all its instances share one lock, and days are valued side by side.
        moves = with_margins(self.shocks, self.shapes, self.picks)
        moves *= self.vol.astype(moves.dtype)[:, None]
        return moves

    def gains(self, exposures: Exposures) -> np.ndarray:
        """[2, the book and each desk, scenarios]: the gains in full, and those whose variance is δ'Σδ for the book's
        deltas δ, so that one asset's volatility is that asset's own. Options count in full in both."""
        layout = exposures.layout
        moves = self.moves()
        deltas = exposures.deltas.astype(self.shocks.dtype)
        full = layout.groups @ exposures.linear_gains(moves) if layout.rates else deltas @ layout.simple(moves)
        linear = deltas * self.vol.astype(deltas.dtype) @ self.shocks
        options = layout.groups @ exposures.option_gains(moves, self.vol_moves, self.elapsed)
        return (options + np.array([full, linear])).take(self.picks, -1)


class Simulator:
    """Makes any day's scenarios of some factors, from what was known on it. A factor with no forecast stays put.

    Attributes:
        vol: [factors, days], NaN where there is no forecast.
        first_shocks: Per factor, the first day that has a shock.
    """

    def __init__(self, factors: Factors, names: pd.Index, horizon: int) -> None:
        self.factors = factors
        self.names = names
        self.horizon = horizon
        self._rules = factors.settings.portfolio.simulation
        own = [factors[name] for name in names]
        self.vol = np.array([factor.volatility(horizon) for factor in own])
        self._rows, self._fits = np.stack([(factor.latest_rows, factor.fitted_on) for factor in own], 1, dtype=np.int32)
        # Each date has its own point of rounding, so that its copies only dwindle and the figures do not flicker.
        self._rounding = factors.days.astype(int) * _GOLDEN % 1
        self.first_shocks, self._fitted = np.full((2, len(names)), -2)
        self._residuals, self._loadings = np.zeros((2, *self.vol.shape), np.float32)

    def past_days(self, day: int, needed: np.ndarray) -> np.ndarray | None:
        """Each scenario's day, from the first on which the `needed` factors all have shocks, if there are enough."""
        self._refit(day)
        dates = self.factors.days
        last = min(day, self.factors.sessions - 1)
        first = np.searchsorted(dates, dates[last] - window_of(self._rules), side="right") + self.horizon - 1
        days = np.arange(self.first_shocks[needed].max(initial=first), last + 1)
        if len(days) < FEWEST_SCENARIOS:
            return None
        copies = len(days) * day_weights(len(days), self.horizon, self._rules) + self._rounding[days]
        return days.repeat(copies.astype(int))

    def scenarios(self, day: int, past_days: np.ndarray, precision: type = np.float64) -> Scenarios:
        self._refit(day)
        factors = self.factors
        horizon = self.horizon
        days, picks, copies = np.unique(past_days, return_inverse=True, return_counts=True)
        weights = copies.astype(precision)[:, None] / len(picks)
        lead = np.nan_to_num(factors.lead(horizon).values[days]).astype(precision)
        shocks: np.ndarray = np.empty((len(self.names), len(days)), precision)
        for rows in pieces(len(shocks)):
            some = self._loadings[rows, day, None] * lead
            some += self._residuals[rows].take(days, 1, mode="wrap")
            some -= some @ weights
            np.multiply(some, (some * some @ weights + 1e-24) ** -0.5, out=shocks[rows])
        vol, *shapes = (factors.published(horizon, name, self._rows[:, day]) for name in ("vol", *SHAPE))
        return Scenarios(
            picks,
            shocks,
            (shapes / np.where(vol > 0, vol, np.nan)).T,
            np.nan_to_num(self.vol[:, day]),
            lambda name: factors[name].vol_moves(horizon, day)[days],
            factors.periods.days_ahead(horizon)[day],
        )

    def _refit(self, day: int) -> None:
        """A factor's shocks change only when its proxy is fitted again."""
        for row in np.flatnonzero(self._fits[:, day] != self._fitted):
            residuals, self._loadings[row] = self.factors[self.names[row]].beside_lead(self.horizon, day)
            self._residuals[row] = np.nan_to_num(residuals)
            self.first_shocks[row] = np.append(np.isnan(residuals), 0).argmin()
        self._fitted = self._fits[:, day]
