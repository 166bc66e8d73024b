"""Exact p-values of Kupiec's and Christoffersen's statistics; NaN when there are too few days.

Their chi-squared law is a limit that a 99% VaR reaches slowly: at 5% and 250 days, Kupiec's test rejects a right model
9.5% of the time and the independence test under 2%. Here every outcome is weighed by its probability instead.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from regimecl.evaluation.statistics.likelihood_ratios import (
    Count,
    conditional_coverage_ratio,
    coverage_ratio,
    independence_ratio,
    log_chance,
    pattern,
)

_TIE = 1e-7
"""Statistics that differ by rounding alone count as equal."""


def kupiec(breaches: int, days: int, level: float) -> float:
    """Too many or too few breaches."""
    if not days:
        return np.nan
    statistics = coverage_ratio(np.arange(days + 1), days, level)
    return min(1.0, float(count_chances(days, level)[statistics >= statistics[breaches] - _TIE].sum()))


def independence(breached: np.ndarray) -> float:
    """Whether a breach changes the chance of one the next day. Given their number, every order is equally likely."""
    if len(breached) < 2:
        return np.nan
    days, (breaches, *shape) = len(breached), pattern(breached)
    if breaches in (0, days):
        return 1.0
    _, log_orders, statistics = _patterns(days, np.array([breaches]), breaches)
    chances = np.exp(log_orders - _log_choose(days, breaches))
    return min(1.0, float(chances[statistics >= independence_ratio(days, breaches, *shape) - _TIE].sum()))


def christoffersen(breached: np.ndarray, level: float) -> float:
    """Conditional coverage: the right number of breaches and their independence, together."""
    if len(breached) < 2:
        return np.nan
    statistics, chances = _conditional_coverage_law(len(breached), level)
    return min(1.0, float(chances[statistics >= conditional_coverage_ratio(breached, level) - _TIE].sum()))


@lru_cache(maxsize=16)  # the models of an asset, and assets on one calendar, all ask for the same
def count_chances(days: int, level: float) -> np.ndarray:
    """The probability of each number of breaches."""
    counts = np.arange(days + 1)
    return np.exp(_log_choose(days, counts) + log_chance(counts, days, level))


@lru_cache(maxsize=16)
def _conditional_coverage_law(days: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Each value of the statistic and its probability, leaving out only what has next to none."""

    def most(expected: float) -> int:
        return min(days, int(expected + 8 * np.sqrt(expected)) + 12)

    possible = np.arange(1, most(days * (1 - level)) + 1)
    breaches, log_orders, statistics = _patterns(days, possible, most(days * (1 - level) ** 2))
    # The two series that never change have no runs to count.
    breaches, log_orders = np.append(breaches, [0, days]), np.append(log_orders, [0, 0])
    statistics = np.append(statistics, [0, 0]) + coverage_ratio(breaches, days, level)
    return statistics, np.exp(log_orders + log_chance(breaches, days, level))


def _patterns(days: int, counts: np.ndarray, most_repeats: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per pattern with one of `counts` breaches: that count, the log of the series that have it, and its statistic."""
    grid = np.array(np.meshgrid(counts, np.arange(most_repeats + 1), [0, 1], [0, 1])).reshape(4, -1)
    runs = grid[0] - grid[1]
    lulls = runs + 1 - grid[2] - grid[3]
    possible = (runs >= 1) & (lulls >= 1) & (lulls <= days - grid[0])
    (breaches, *shape), runs, lulls = grid[:, possible], runs[possible], lulls[possible]
    log_orders = _log_choose(breaches - 1, runs - 1) + _log_choose(days - breaches - 1, lulls - 1)
    return breaches, log_orders, independence_ratio(days, breaches, *shape)


def _log_choose(total: Count, chosen: Count) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
