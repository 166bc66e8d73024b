"""A stand-in for the days that an asset lacks: a regression on older assets, plus moves of its own."""

from dataclasses import dataclass

import numpy as np

from regimecl.data.filters import ewma

MOST_PEERS = 3
_SIGNIFICANT = 5.0
"""The t-statistic that a second or third peer needs. It is high, as each is the best of many."""
_STORM_HALF_LIFE = 10
STORM_POWER = 0.7
"""When its peers' volatility doubles, an asset's own moves grow by two to this power. It was chosen on the assets that
`benchmarks/book.py proxies` measures, so that result is in sample."""
_LARGEST_SHOCK = 6.0


@dataclass(frozen=True)
class Proxy:
    peers: np.ndarray
    """Their places among the candidates."""
    betas: np.ndarray
    shocks: np.ndarray
    """The residuals over their volatility at the time, in rising order, with a variance of 1."""
    size: float
    """Of the residuals, when the peers are as volatile as `usual`."""
    usual: float
    explained: float
    """The share of the asset's variance that the peers account for."""

    @classmethod
    def fit(cls, own: np.ndarray, candidates: np.ndarray) -> "Proxy":
        """From an asset's moves, and those of the `candidates` [assets, days] on the same days."""
        peers: list[int] = []
        residuals = own
        betas = np.zeros(0)
        norms = np.sqrt(np.einsum("ij,ij->i", candidates, candidates)) + 1e-30
        while len(peers) < min(MOST_PEERS, len(candidates)):
            closeness = np.abs(candidates @ residuals.astype(candidates.dtype)) / norms
            best = int(closeness.argmax())
            if peers and (best in peers or closeness[best] <= _SIGNIFICANT * residuals.std()):
                break
            peers.append(best)
            betas = np.linalg.lstsq(candidates[peers].T.astype(float), own)[0]
            residuals = own - betas @ candidates[peers]
        common = own - residuals
        usual = float(np.mean(common**2)) + 1e-30
        variance = float(np.mean(own**2)) + 1e-30
        shocks = np.sort(residuals / np.sqrt(ewma(residuals**2, 4 * _STORM_HALF_LIFE) + 1e-30))
        shocks = np.clip(shocks - shocks.mean(), -_LARGEST_SHOCK, _LARGEST_SHOCK)
        size = np.sqrt(np.mean(residuals**2) / np.mean(_storm(common, usual) ** 2))
        return cls(np.array(peers), betas, shocks / (shocks.std() or 1), size, usual, usual / variance)

    def moves(self, peers: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """For consecutive days, from the moves of its `peers` [peers, days] and a uniform draw for each day."""
        common = self.betas @ peers
        return common + self.size * _storm(common, self.usual) * self.shocks[(draws * len(self.shocks)).astype(int)]


def _storm(common: np.ndarray, usual: float) -> np.ndarray:
    return (0.1 + 0.9 * ewma(common**2, _STORM_HALF_LIFE) / usual) ** (STORM_POWER / 2)
