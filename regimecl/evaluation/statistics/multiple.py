"""Many tests at once, on assets that breach together."""

import numpy as np
from scipy.special import betainc

BAD_SHARE = 0.1
"""How much assets move together is read from this share of each one's worst days, as breaches are too few to tell."""


def at_least(hits: float, trials: float, chance: float, cluster: float = 1.0) -> float:
    """The probability of so many hits or more, when they come `cluster` at a time."""
    return float(betainc(hits / cluster, (trials - hits) / cluster + 1, chance)) if hits else 1.0


def two_sided(hits: float, trials: float, chance: float, cluster: float) -> float:
    """The p-value of too many hits or too few."""
    return min(
        1.0, 2 * at_least(hits, trials, chance, cluster), 2 * at_least(trials - hits, trials, 1 - chance, cluster)
    )


def cluster_size(hits: np.ndarray, trials: np.ndarray) -> float:
    """From each day's hits among its assets: the variance of their total, over that of independent assets."""
    if not 0 < hits.sum() < trials.sum():
        return 1.0
    rate = hits.sum() / trials.sum()
    return float(np.clip(np.sum((hits - rate * trials) ** 2) / (trials.sum() * rate * (1 - rate)), 1, trials.max()))


def simes(p: np.ndarray) -> float:
    """The p-value that all are right. It holds for tests that are independent or tend to fail together."""
    return float(np.min(np.sort(p) * len(p) / np.arange(1, len(p) + 1)))


def over_assets(p: np.ndarray, significance: float, cluster: float, pooled: float = np.nan) -> float:
    """One test's p-value over all assets, from each asset's. A few may fail by far, or many narrowly.

    `pooled` asks the same of all assets' outcomes at once. Without a `cluster` size, failures cannot be counted.
    """
    if len(p) == 1:
        return float(p[0])
    counted = at_least(int((p < significance).sum()), len(p), significance, cluster) if cluster >= 1 else np.nan
    ways = [each for each in (simes(p), counted, pooled) if not np.isnan(each)]
    return min(1.0, len(ways) * min(ways))


def rejected(p: dict[str, float], significance: float) -> list[str]:
    """The tests that fail by Holm's rule, under which a right model fails any with a chance of `significance`."""
    ordered = np.sort(list(p.values()))
    passing = ordered[ordered >= significance / np.arange(len(p), 0, -1)]
    return [name for name, value in p.items() if value < passing.min(initial=np.inf)]
