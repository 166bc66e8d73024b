"""Kupiec's and Christoffersen's statistics, from counts of breaches. An array of counts gives one of statistics."""

import numpy as np
from scipy.special import xlogy

Count = int | np.ndarray


def pattern(breached: np.ndarray) -> tuple[int, int, int, int]:
    """All that the statistics depend on: the breaches, those that follow a breach, and the first and last day."""
    return int(breached.sum()), int((breached[1:] & breached[:-1]).sum()), int(breached[0]), int(breached[-1])


def coverage_ratio(breaches: Count, days: int, level: float) -> np.ndarray:
    return 2 * (_best_fit(breaches, days - breaches) - log_chance(breaches, days, level))


def independence_ratio(days: int, breaches: Count, repeats: Count, first: Count, last: Count) -> np.ndarray:
    onsets, ends = breaches - repeats - first, breaches - repeats - last
    calm = days - 1 - repeats - onsets - ends
    return 2 * (_best_fit(repeats, ends) + _best_fit(onsets, calm) - _best_fit(repeats + onsets, ends + calm))


def conditional_coverage_ratio(breached: np.ndarray, level: float) -> np.ndarray:
    days, counts = len(breached), pattern(breached)
    return coverage_ratio(counts[0], days, level) + independence_ratio(days, *counts)


def log_chance(breaches: Count, days: int, level: float) -> np.ndarray:
    """Of any one series with so many breaches."""
    return breaches * np.log1p(-level) + (days - breaches) * np.log(level)


def _best_fit(hits: Count, misses: Count) -> np.ndarray:
    """The log-likelihood at the observed rate."""
    return xlogy(hits, hits) + xlogy(misses, misses) - xlogy(hits + misses, hits + misses)
