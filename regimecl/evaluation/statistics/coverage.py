"""P-values of the hypothesis that a VaR is breached as often as its level says; NaN when there are too few days.

VaR is a positive loss, and `level` is its confidence, such as 0.99.
"""

import numpy as np
from scipy import special

from regimecl.evaluation.statistics.exact import count_chances
from regimecl.evaluation.statistics.likelihood_ratios import (
    conditional_coverage_ratio,
    coverage_ratio,
    independence_ratio,
    pattern,
)
from regimecl.evaluation.statistics.multiple import two_sided


def kupiec(returns: np.ndarray, var: np.ndarray, level: float) -> float:
    """Too many or too few breaches, by likelihood ratio."""
    return _chi_squared(coverage_ratio(int(np.sum(returns < -var)), len(returns), level), 1) if len(returns) else np.nan


def binomial(returns: np.ndarray, var: np.ndarray, level: float) -> float:
    """Kupiec's question answered exactly, which matters when only a few breaches are expected."""
    chances = count_chances(len(returns), level)
    no_likelier = chances <= chances[np.sum(returns < -var)] * (1 + 1e-7)
    return min(1.0, float(chances[no_likelier].sum())) if len(returns) else np.nan


def independence(returns: np.ndarray, var: np.ndarray) -> float:
    """Christoffersen's test that a breach makes one on the next day no likelier."""
    return _chi_squared(independence_ratio(len(returns), *pattern(returns < -var)), 1) if len(returns) > 1 else np.nan


def christoffersen(returns: np.ndarray, var: np.ndarray, level: float) -> float:
    """Conditional coverage: the right number of breaches and their independence, together."""
    return _chi_squared(conditional_coverage_ratio(returns < -var, level), 2) if len(returns) > 1 else np.nan


def overlapping_coverage(returns: np.ndarray, var: np.ndarray, level: float, horizon: int) -> float:
    """Too many or too few breaches, for `horizon`-day returns that start on consecutive days.

    One bad day breaches many overlapping windows, so Kupiec's test would reject a right model about a third of the
    time at ten days. This is a two-sided binomial test with days and breaches both divided by the size of a cluster.
    """
    if len(returns) < horizon:
        return np.nan
    breached = returns < -var
    cluster = np.clip(_observed_cluster(breached, horizon), _gaussian_cluster(level, horizon), horizon)
    return two_sided(breached.sum(), len(breached), 1 - level, cluster)


def _chi_squared(statistic: np.ndarray, freedom: int) -> float:
    return float(special.chdtrc(freedom, np.maximum(statistic, 0)))  # rounding may leave it just under zero


def _observed_cluster(breached: np.ndarray, horizon: int) -> float:
    """The variance of the breach count over the binomial's, counting the covariance of overlapping windows only."""
    days = np.flatnonzero(breached)
    if not len(days):
        return 0.0
    neighbours = np.searchsorted(days, days + horizon) - np.searchsorted(days, days - horizon, side="right")
    return neighbours.mean() - (2 * horizon - 1) * breached.mean()


def _gaussian_cluster(level: float, horizon: int) -> float:
    """The same for independent normal returns. Fat tails only add to it, so it is the floor for a noisy estimate."""
    shared = np.arange(1, horizon) / horizon
    tail = 1 - level
    both = tail - 2 * special.owens_t(special.ndtri(level), np.sqrt((1 - shared) / (1 + shared)))
    return 1 + 2 * np.sum(both - tail**2) / (tail * level)
