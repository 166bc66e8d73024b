"""Today's correlation of the assets' shocks, which are their moves over the volatility that was forecast for them.

It is the correlation under weights that fall with a day's age a,

    w(a) = s · 2^(-a / fast) / Σ + (1 - s) · 2^(-a / slow) / Σ,

where each Σ makes its part sum to one. By default s is 0.45, and the half-lives are 60 and 750 sessions. A forecaster's
covariance takes these weighted sums, and a book's scenarios draw past days by the same weights. Both first give each
past day today's loadings on the lead asset, as `LeadBeta` describes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from regimecl.data.filters import ewma
from regimecl.data.jumps import MONTH_DECAY, ScreenedPanel
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, places_in
from regimecl.settings.portfolio import SimulationSettings

LARGEST_SHOCK = 8.0
"""A larger one counts as this, so that one day does not own the correlation."""
TRUSTED_PERIODS = 40
"""With fewer separate periods, an asset's figures are blended with a plainer estimate."""
FAT_TAILS = 3.0
"""A correlation of shocks is taken to have this many times the sampling variance that normal ones would give it."""
_SMALLEST_EIGENVALUE = 1e-4
_SETTLING_DAYS = 20
_LARGEST_RISE = 1.5
_LEAST_OWN_SHARE = 0.5
"""However large its loading, so much of a shock's variance is scaled as the asset's own."""


def day_weights(count: int, horizon: int, rules: SimulationSettings) -> np.ndarray:
    """The weights of the last `count` days, oldest first. They sum to one.

    Over several days the last weeks count for less, as correlation reverts. The slow half-life is then counted in
    whole horizons, as moves that overlap hold fewer observations.
    """
    share = rules.correlation_share / np.sqrt(horizon)
    half_lives = np.array([[rules.correlation_half_life], [rules.slow_half_life * horizon]])
    powers = np.exp2(np.arange(1 - count, 1) / half_lives)
    return np.array([share, 1 - share]) / powers.sum(axis=1) @ powers


def window_of(rules: SimulationSettings) -> np.timedelta64:
    return np.timedelta64(round(365.25 * rules.window_years), "D")


def earlier(values: np.ndarray, span: int) -> np.ndarray:
    """Along the last axis, the value `span` places back, or the first."""
    return values[..., np.maximum(np.arange(values.shape[-1]) - span, 0)]


class Shocks(NamedTuple):
    """Days run along the last axis."""

    values: np.ndarray
    """Moves over the volatility that was forecast for them, or NaN."""
    scale: np.ndarray
    """The volatility that was forecast at each close."""


class LeadBeta:
    """Each day's loading of an asset's shock z on the lead asset's shock m, from the daily shocks up to that day.

        z = r·m + √(1 - r²)·e,    r = λ·β·q + (1 - λ)·c

    A share keeps its beta β to its index, so their correlation follows the ratio q of the index's volatility to its
    own. With a steady correlation c, every change in that ratio would count as basis risk of a hedge. Both are fitted
    under the days' weights. The lead may be no index, so λ is twice the weight that β·q has earned against c in
    predicting this asset, between 0 and 1. So the beta is taken in full once it predicts as well as c does.

    β·q is at most 1.5 times c, as a storm of the lead's own would otherwise tie all other assets together. λ is 0
    while the lead has stopped, as its volatility then says nothing of today.
    """

    def __init__(self, own: Shocks, lead: Shocks, rules: SimulationSettings) -> None:
        z = np.nan_to_num(own.values)
        m = np.nan_to_num(lead.values) * np.isfinite(own.values)
        share = rules.correlation_share
        ratio = earlier(np.nan_to_num(lead.scale / own.scale), 1)
        half_lives = rules.correlation_half_life, rules.slow_half_life

        causes = np.array([m, m * ratio])
        fast, slow = (ewma(np.array([z * causes, causes * causes]), life) for life in half_lives)
        products, squares = share * fast + (1 - share) * slow
        steady, beta = products / (squares + 1e-300) * (share > 0)
        expected = earlier(steady, 1).clip(-1, 1) * m
        gap = (earlier(beta, 1) * ratio).clip(-1, 1) * m - expected
        earned = (2 * np.cumsum((z - expected) * gap, -1) / (np.cumsum(gap * gap, -1) + 1)).clip(0, 1)
        moved = np.cumsum(m != 0, -1)
        earned *= moved > earlier(moved, LONGEST_HOLIDAY_DAYS)
        self._steady = (1 - earned) * steady
        self._beta = earned * beta
        self._most = earned * _LARGEST_RISE * abs(steady)

    def split(self, own: Shocks, lead: Shocks, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Of shocks over `horizon` days: each e, and each close's r / √(1 - r²).

        A past day as it would be at some close is then, but for its scale, its e plus that close's figure times its m.
        """
        by_beta = np.nan_to_num(self._beta * lead.scale / own.scale).clip(-self._most, self._most)
        now = (self._steady + by_beta).clip(-2, 2)
        # An e keeps the error of the r that was known at its start, as tomorrow's will, once that r is not wild.
        settled = np.cumsum(np.isfinite(own.values + lead.values), -1) > _SETTLING_DAYS + horizon
        then = np.where(settled, earlier(now, horizon), now)
        rest_then, rest_now = np.sqrt(np.maximum(1 - np.square([then, now]), _LEAST_OWN_SHARE))
        return (own.values - then * np.nan_to_num(lead.values)) / rest_then, now / rest_now


@dataclass(frozen=True)
class RecentMoves:
    """The last `window_years` of a model's assets. Tables are [days, assets], and NaN where an asset has no session."""

    days: np.ndarray
    assets: list[str]
    moves: np.ndarray
    """Returns as labels take them, so that a lost split is capped."""
    vol: np.ndarray
    """The one-day volatility that was forecast at each close."""

    @classmethod
    def of(cls, panel: ScreenedPanel, forecasts: pd.DataFrame, rules: SimulationSettings, before: Self | None) -> Self:
        """The days `before`, and those of a walk. Its panel may overlap them, and its forecasts are the new ones."""
        days = np.union1d(panel.days, before.days) if before else np.unique(panel.days)
        assets = list(dict.fromkeys([*(before.assets if before else ()), *panel.assets]))
        tables = np.full((2, len(days), len(assets)), np.nan, np.float32)
        if before:
            tables[:, np.searchsorted(days, before.days), : len(before.assets)] = before.moves, before.vol
        columns = pd.Index(assets).get_indexer(panel.assets)
        daily = forecasts[forecasts["horizon"] == 1]
        tables[0, np.searchsorted(days, panel.days), columns[panel.asset_of]] = np.where(panel.frozen, 0, panel.capped)
        dates = daily["date"].to_numpy().astype(days.dtype)
        tables[1, np.searchsorted(days, dates), places_in(assets, daily["asset"])] = daily["vol"]
        kept = days > days[-1] - window_of(rules)
        return cls(days[kept], assets, *tables[:, kept])

    def moved_since(self, day: np.datetime64) -> pd.Index:
        """The assets that have had a session from that day on."""
        return pd.Index(self.assets, name="asset")[np.isfinite(self.moves[self.days >= day]).any(axis=0)]

    def covariance(
        self, assets: pd.Index, vol: pd.Series, horizon: int, rules: SimulationSettings, lead: str | None = None
    ) -> pd.DataFrame:
        """Over `horizon` sessions, from the `vol` that is forecast for it, by asset. It is positive definite.

        An asset without a forecast has the volatility of its last moves, and of the median asset where they are few.
        """
        moves, daily = (
            pd.DataFrame(table, columns=self.assets, dtype=float)[assets] for table in (self.moves, self.vol)
        )
        if (unforecast := np.isnan(daily.to_numpy()) & np.isfinite(moves.to_numpy())).any():
            daily = daily.mask(unforecast, np.sqrt((moves**2).ewm(alpha=1 - MONTH_DECAY).mean()))
        scale = pd.DataFrame(np.where(daily > 0, daily, np.nan)).ffill().to_numpy().T
        counts = moves.count().to_numpy()

        def before(span: int) -> np.ndarray:
            """The volatility that many days earlier, or the day's own for an asset that had none then."""
            return np.where(np.isnan(then := earlier(scale, span)), scale, then)

        capped = moves.to_numpy().T.clip(-(cap := LARGEST_SHOCK * before(1)), cap)
        own = Shocks(capped / before(1), scale)

        def of_lead(shocks: Shocks) -> Shocks:
            return Shocks._make(table[assets.get_loc(lead)] if lead in assets else np.nan for table in shocks)

        beta = LeadBeta(own, of_lead(own), rules)

        def correlation(shocks: Shocks, span: int) -> np.ndarray:
            residuals, loadings = beta.split(shocks, of_lead(shocks), span)
            todays = residuals + loadings[:, -1:] * np.nan_to_num(of_lead(shocks).values)
            return _pairwise(todays.T, day_weights(len(moves), span, rules))

        matrix = correlation(own, 1)
        trust = _trust(counts)
        weights = day_weights(len(moves), horizon, rules)
        matrix = trust * matrix + (1 - trust) * _over_pairs(trust * matrix) / (_over_pairs(trust) or 1)
        if horizon > 1:
            sums = pd.DataFrame(capped.T).rolling(horizon, 1).sum().to_numpy().T
            matrix += _trust(counts / horizon) * (correlation(Shocks(sums / before(horizon), scale), horizon) - matrix)
        sizes = vol.reindex(assets).to_numpy(copy=True)
        for place in np.flatnonzero(np.isnan(sizes)):
            squares = horizon * moves.iloc[:, place].dropna()[-MIN_RETURNS:] ** 2
            lacking = max(TRUSTED_PERIODS / 2 - np.count_nonzero(squares), 0)
            sizes[place] = np.sqrt((squares.sum() + lacking * vol.median() ** 2) / (len(squares) + lacking))
        matrix = _cleaned(_shrunk(matrix, weights), len(assets) * horizon * (weights @ weights))
        return pd.DataFrame(matrix * np.outer(sizes, sizes), assets, assets)


def _pairwise(shocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each pair's weighted correlation on the days that it shares, or 0 if there are none."""
    known = np.isfinite(shocks) * 1.0
    values = np.nan_to_num(shocks)
    values -= known * (weights @ values / np.maximum(weights @ known, 1e-300))
    squares = (values**2).T * weights @ known
    matrix = values.T * weights @ values / np.sqrt(squares * squares.T + 1e-300)
    np.fill_diagonal(matrix, 1)
    return matrix


def _trust(periods: np.ndarray) -> np.ndarray:
    """Per pair, the weight of its own figure beside a plainer one, from the `periods` of its younger asset."""
    trust = np.minimum(np.minimum.outer(periods, periods) / TRUSTED_PERIODS, 1)
    np.fill_diagonal(trust, 1)
    return trust


def _over_pairs(matrix: np.ndarray) -> float:
    """The mean off the diagonal."""
    return float(matrix.sum() - matrix.trace()) / max(matrix.size - len(matrix), 1)


def _shrunk(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each correlation drawn towards their mean, by its sampling variance over their spread (empirical Bayes).

    That variance vanishes as a correlation nears one, so a close hedge stays close.
    """
    gaps = matrix - _over_pairs(matrix)
    noise = FAT_TAILS * (weights @ weights) * (1 - matrix**2) ** 2
    return matrix - gaps * noise / (noise + _over_pairs(gaps**2) + 1e-300)


def _cleaned(matrix: np.ndarray, ratio: float) -> np.ndarray:
    """A positive definite correlation matrix. `ratio` is the number of assets over that of effective observations.

    Eigenvalues under Marchenko and Pastur's edge are mostly noise once the ratio nears one, and an optimiser would
    seek out the smallest. So they are drawn towards their mean, which leaves a few assets' matrix as it is.
    """
    values, vectors = np.linalg.eigh(matrix)
    noise = values <= (1 + np.sqrt(ratio)) ** 2
    mean = max(values[noise].mean(), 0)
    positive = np.maximum(values[noise], 0)
    values[noise] = mean * (positive / (positive.mean() or 1) + ratio**2) / (1 + ratio**2)
    loadings = vectors * np.sqrt(np.maximum(values, _SMALLEST_EIGENVALUE))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings @ loadings.T
