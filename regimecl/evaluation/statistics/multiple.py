"""Many tests at once, on assets that breach together."""

import numpy as np
from scipy.special import betainc

BAD_SHARE = 0.1
"""How much assets move together is read from this share of each one's worst days, as breaches are too few to tell."""


def at_least(hits: float, trials: float, chance: float, cluster: float = 1.0) -> float:
    """The probability of so many hits or more, when they come `cluster` at a time."""
    return betainc(hits / cluster, (trials - hits) / cluster + 1, chance) if hits else 1.0


def two_sided(hits: float, trials: float, chance: float, cluster: float) -> float:
    """The p-value of too many hits or too few."""
    return 2 * np.min(
        [0.5, at_least(hits, trials, chance, cluster), at_least(trials - hits, trials, 1 - chance, cluster)]
    )


def pooled_coverage(breaches: np.ndarray, errors: list[np.ndarray], days: np.ndarray) -> tuple[float, float]:
    """How many of all assets' 99% breaches come at a time, and the p-value of their total.

    `errors` are each asset's returns over their volatility, and `days` numbers the day of each, asset after asset.
    """
    if not len(days):
        return 1.0, np.nan
    bad = np.hstack([own < np.quantile(own, BAD_SHARE) for own in errors if len(own)])
    assets = np.bincount(days)
    cluster = 1.0
    for hits in (breaches, bad):
        if 0 < (rate := hits.mean()) < 1:  # the variance of the total, over that of independent assets
            ratio = np.sum((np.bincount(days, hits) - rate * assets) ** 2) / (len(days) * rate * (1 - rate))
            cluster = np.clip(ratio, cluster, assets.max())
    return cluster, two_sided(breaches.sum(), len(days), 0.01, cluster)


def over_assets(p: np.ndarray, significance: float, cluster: float, pooled: float = np.nan) -> float:
    """One test's p-value over all assets, from each asset's. A few may fail by far, or many narrowly.

    `pooled` asks the same of all assets' outcomes at once. Without a `cluster` size, failures cannot be counted.
    """
    if len(p) == 1:
        return p[0]
    # Simes's rule holds for tests that are independent or tend to fail together.
    simes = np.min(np.sort(p) * len(p) / np.arange(1, len(p) + 1))
    counted = at_least((p < significance).sum(), len(p), significance, cluster) if cluster >= 1 else np.nan
    ways = [each for each in (simes, counted, pooled) if not np.isnan(each)]
    return min(1.0, len(ways) * min(ways))


def rejected(p: dict[str, float], significance: float) -> list[str]:
    """The tests that fail by Holm's rule, under which a right model fails any with a chance of `significance`."""
    ordered = np.sort(list(p.values()))
    passing = ordered[ordered >= significance / np.arange(len(p), 0, -1)]
    return [name for name, value in p.items() if value < passing.min(initial=np.inf)]
