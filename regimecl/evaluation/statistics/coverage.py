"""Tests that a VaR is breached as often as its level says, and at random. A p-value is NaN with too few days.

`breached` marks each day on which the loss passed the VaR, and `level` is the VaR's confidence, such as 0.99.

Kupiec's and Christoffersen's statistics are likelihood ratios. Their chi-squared law is a limit that a 99% VaR reaches
slowly: at 5% and 250 days, Kupiec's test rejects a right model 9.5% of the time and the independence test under 2%.
So each also has an exact p-value, for which every outcome is weighed by its probability.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, ndtri, owens_t, xlogy

from regimecl.evaluation.statistics.multiple import two_sided

Count = int | np.ndarray

_TIE = 1e-7
"""Figures that differ by rounding alone count as equal."""


class PValues(NamedTuple):
    usual: float = np.nan
    exact: float = np.nan


class Law(NamedTuple):
    """The values that a statistic may take under a right model, and the probability of each."""

    statistics: np.ndarray
    chances: np.ndarray

    def p_values(self, observed: np.ndarray, freedom: int) -> PValues:
        exact = self.chances[self.statistics >= observed - _TIE].sum()
        return PValues(chdtrc(freedom, observed.clip(0)), min(exact, 1.0))


def kupiec(breached: np.ndarray, level: float) -> PValues:
    """Too many or too few breaches."""
    law = count_law(len(breached), level)
    return law.p_values(law.statistics[breached.sum()], 1) if len(breached) else PValues()


def binomial(breached: np.ndarray, level: float) -> float:
    """Kupiec's question, answered by the probability of a count that is no likelier than this one."""
    chances = count_law(len(breached), level).chances
    return min(chances[chances <= chances[breached.sum()] * (1 + _TIE)].sum(), 1.0) if len(breached) else np.nan


def independence(breached: np.ndarray) -> PValues:
    """Whether a breach changes the chance of one the next day. Given their number, every order is equally likely."""
    if len(breached) < 2:
        return PValues()
    count = breached.sum()
    _, law = _patterns(len(breached), range(count, count + 1), count)
    return law.p_values(_observed_dependence(breached), 1)


def christoffersen(breached: np.ndarray, level: float) -> PValues:
    """Conditional coverage: the right number of breaches and their independence, together."""
    if (days := len(breached)) < 2:
        return PValues()
    observed = count_law(days, level).statistics[breached.sum()] + _observed_dependence(breached)
    return conditional_coverage_law(days, level).p_values(observed, 2)


def overlapping_coverage(breached: np.ndarray, level: float, horizon: int) -> float:
    """Too many or too few breaches, for `horizon`-day returns that start on consecutive days.

    One bad day breaches many overlapping windows, so Kupiec's test would reject a right model about a third of the
    time at ten days. This is a two-sided binomial test with days and breaches both divided by the size of a cluster:
    the variance of the count over the binomial's. Fat tails only add to that, so its value for independent normal
    returns is the floor of its noisy estimate.
    """
    if len(breached) < horizon:
        return np.nan
    days = np.flatnonzero(breached)
    tail = 1 - level
    shared = np.arange(1, horizon) / horizon
    neighbours = days.searchsorted(days + horizon) - days.searchsorted(days - horizon, "right")
    observed = neighbours.sum() / max(len(days), 1) - (2 * horizon - 1) * breached.mean()
    both = tail - 2 * owens_t(ndtri(level), np.sqrt((1 - shared) / (1 + shared)))
    normal = 1 + 2 * np.sum(both - tail**2) / (tail * level)
    return two_sided(len(days), len(breached), tail, np.clip(observed, normal, horizon))


@lru_cache(maxsize=16)  # the models of an asset, and assets on one calendar, all ask for the same
def count_law(days: int, level: float) -> Law:
    """Kupiec's statistic for each number of breaches, from none up."""
    counts = np.arange(days + 1)
    log_chance = counts * np.log1p(-level) + (days - counts) * np.log(level)
    return Law(2 * (_best_fit(counts, days - counts) - log_chance), np.exp(_log_choose(days, counts) + log_chance))


@lru_cache(maxsize=16)
def conditional_coverage_law(days: int, level: float) -> Law:
    """Christoffersen's joint statistic, without the values that have next to no probability."""
    expected = days * (1 - level) ** np.array([1, 2])
    most_breaches, most_repeats = np.minimum(expected + 8 * np.sqrt(expected) + 12, days).astype(int)
    counts, given_count = _patterns(days, range(most_breaches + 1), most_repeats)
    statistics, chances = count_law(days, level)
    return Law(given_count.statistics + statistics[counts], given_count.chances * chances[counts])


@lru_cache(maxsize=64)
def _patterns(days: int, counts: range, most_repeats: int) -> tuple[np.ndarray, Law]:
    """Each pattern's number of breaches, which is one of `counts`, and the law of `_dependence` given that number."""
    grid = np.reshape(np.meshgrid(counts, np.arange(most_repeats + 1), [0, 1], [0, 1]), (4, -1))
    breaches, repeats, first, last = grid
    # The breaches fall into runs, and the other days into the lulls around those.
    totals = np.array([breaches, days - breaches])
    stretches = breaches - repeats + np.outer([0, 1], 1 - first - last)
    possible = (stretches == stretches.clip(totals > 0, totals)).all(axis=0)
    log_orders = _log_choose(*np.maximum([totals, stretches], 1)[..., possible] - 1).sum(axis=0)
    breaches = breaches[possible]
    return breaches, Law(_dependence(days, *grid[:, possible]), np.exp(log_orders - _log_choose(days, breaches)))


def _observed_dependence(breached: np.ndarray) -> np.ndarray:
    return _dependence(len(breached), breached.sum(), np.sum(breached[1:] & breached[:-1]), *breached[[0, -1]])


def _dependence(days: int, breaches: Count, repeats: Count, first: Count, last: Count) -> np.ndarray:
    """The statistic of independence, from the breaches, those that follow a breach, and the first and last day."""
    onsets = breaches - repeats - first
    ends = breaches - repeats - last
    calm = days - 1 - repeats - onsets - ends
    return 2 * (_best_fit(repeats, ends) + _best_fit(onsets, calm) - _best_fit(repeats + onsets, ends + calm))


def _best_fit(hits: Count, misses: Count) -> np.ndarray:
    """The log-likelihood at the observed rate."""
    return xlogy(hits, hits) + xlogy(misses, misses) - xlogy(hits + misses, hits + misses)


def _log_choose(total: Count, chosen: Count) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
