"""Today's correlation of the assets' shocks, which are their moves over the volatility that was forecast for them.

It is the correlation under weights that fall with a day's age a,

    w(a) = s · 2^(-a / fast) / Σ + (1 - s) · 2^(-a / slow) / Σ,

where each Σ makes its part sum to one. By default s is 0.45, and the half-lives are 60 and 750 sessions. `Correlation`
keeps the weighted sums, and a book's scenarios draw past days by the same weights.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from regimecl.settings.portfolio import SimulationSettings

LARGEST_SHOCK = 8.0
"""A larger one counts as this, so that one lost split or bad print does not own the correlation."""
_SMALLEST_EIGENVALUE = 1e-3


def day_weights(count: int, horizon: int, rules: SimulationSettings) -> np.ndarray:
    """The weights of the last `count` days, oldest first. They sum to one."""
    shares, decays = _mixture(horizon, rules)
    powers = _powers(decays, count)
    return shares / powers.sum(axis=1) @ powers


@dataclass
class Correlation:
    """The running correlation of shocks over `horizon` sessions. Learning in pieces equals learning at once.

    Example:
        >>> model = Correlation()
        >>> model.learn(pd.DataFrame({"A": [1.0, -1.0, 1.0], "B": [1.0, -1.0, -1.0]}))
        >>> print(model.matrix().loc["A", "B"].round(2))
        0.33
    """

    rules: SimulationSettings = field(default_factory=SimulationSettings)
    horizon: int = 1
    assets: list[str] = field(default_factory=list)
    products: np.ndarray = field(default_factory=lambda: np.zeros((2, 0, 0)))
    """[half-lives, assets, assets]: the fading sum of the products of two assets' shocks."""
    overlap: np.ndarray = field(default_factory=lambda: np.zeros((2, 0, 0)))
    """Likewise, the fading count of the days on which both had one."""
    days: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Per half-life, the fading count of all days."""

    def learn(self, shocks: pd.DataFrame) -> None:
        """Take new days in order, with a column per asset. NaN is a gap, and a new column is a new asset."""
        joining = list(shocks.columns.difference(self.assets, sort=False))
        self.assets, room = self.assets + joining, [(0, 0), (0, len(joining)), (0, len(joining))]
        self.products, self.overlap = np.pad(self.products, room), np.pad(self.overlap, room)
        values = shocks.reindex(columns=self.assets).to_numpy(float).clip(-LARGEST_SHOCK, LARGEST_SHOCK)
        decays = _mixture(self.horizon, self.rules)[1]
        weights, fading = _powers(decays, len(values)), decays ** len(values)
        for sums, rows in ((self.products, np.nan_to_num(values)), (self.overlap, np.isfinite(values) * 1.0)):
            sums *= fading[:, None, None]
            sums += rows.T * weights[:, None] @ rows
        self.days = self.days * fading + weights.sum(axis=1)

    def matrix(self) -> pd.DataFrame:
        """A positive definite matrix. Each pair is judged on the days that it shares, and is 0 if there are none."""
        shares = _mixture(self.horizon, self.rules)[0] / self.days
        products, overlap = np.tensordot(shares, self.products, 1), np.tensordot(shares, self.overlap, 1)
        pairwise = _unit_diagonal(np.divide(products, overlap, out=np.zeros_like(products), where=overlap > 0))
        # Pairs that share different days can contradict each other, and many assets outnumber the days.
        values, vectors = np.linalg.eigh(pairwise)
        repaired = vectors * np.maximum(values, _SMALLEST_EIGENVALUE) @ vectors.T
        return pd.DataFrame(_unit_diagonal((repaired + repaired.T) / 2), self.assets, self.assets)


def _mixture(horizon: int, rules: SimulationSettings) -> tuple[np.ndarray, np.ndarray]:
    """The two shares, and the daily decay of each.

    Over several days the last weeks count for less, as correlation reverts. The slow half-life is then counted in
    whole horizons, as moves that overlap hold fewer observations.
    """
    share = rules.correlation_share / np.sqrt(horizon)
    half_lives = np.array([rules.correlation_half_life, rules.slow_half_life * horizon])
    return np.array([share, 1 - share]), 0.5 ** (1 / half_lives)


def _powers(decays: np.ndarray, count: int) -> np.ndarray:
    return np.exp(np.log(decays)[:, None] * np.arange(count - 1, -1, -1))


def _unit_diagonal(moments: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.maximum(np.diag(moments), 1e-300))
    scaled = moments / np.outer(sizes, sizes)
    np.fill_diagonal(scaled, 1)
    return scaled
