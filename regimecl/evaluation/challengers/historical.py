"""Plain historical simulation: tomorrow is one of the last few hundred days."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import rank_filter

from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, trailing_mean, trailing_sum
from regimecl.settings.forecast import RiskSettings, level_column

WINDOW = 500
"""Scenarios: the returns over the horizon that ended on each of this many sessions, overlapping."""

LEAST_LOSS = 0.25
"""In units of vol. Keeps VaR positive after a window without losses."""


def simulate(returns: np.ndarray, risk: RiskSettings) -> dict[str, np.ndarray]:
    """The figures forecast at each day's close, shaped [days, horizons]."""
    horizons = [_simulate_horizon(returns, days, risk) for days in risk.horizons]
    for days, figures in zip(risk.horizons[1:], horizons[1:], strict=True):
        # Until two whole horizons have passed, the few scenarios are all but one and the same.
        early = slice(2 * days - 1)
        for name in risk.columns:
            figures[name][early] = horizons[0][name][early] * np.sqrt(days)
    return {name: np.column_stack([figures[name] for figures in horizons]) for name in horizons[0]}


def pit(returns: np.ndarray, realised: np.ndarray, days: int) -> np.ndarray:
    """In hindsight, the share of each day's scenarios that lie under its `realised` outcome."""
    scenarios, counts = _scenarios(returns, days)
    windows, outcomes = sliding_window_view(scenarios, WINDOW)[:-days], trailing_sum(realised, days)[days:, None]
    doubled_rank = np.add(windows < outcomes, windows <= outcomes, dtype=np.uint8).sum(axis=1, dtype=np.uint16) + 1
    return np.append(doubled_rank / 2 / (counts[:-days] + 1), np.full(min(days, len(returns)), np.nan))


def _scenarios(returns: np.ndarray, days: int) -> tuple[np.ndarray, np.ndarray]:
    """The returns over `days`, behind a window's worth of inf, and how many of them each day's window holds."""
    scenarios = np.append(np.zeros(WINDOW - 1), trailing_sum(returns, days))
    scenarios[: WINDOW + days - 2] = np.inf
    return scenarios, np.clip(np.arange(len(returns)) + 2 - days, 1, WINDOW)


def _simulate_horizon(returns: np.ndarray, days: int, risk: RiskSettings) -> dict[str, np.ndarray]:
    scenarios, counts = _scenarios(returns, days)
    vol = np.sqrt(days * np.maximum(trailing_mean(returns**2, WINDOW), VARIANCE_FLOOR))

    depth = math.ceil((1 - min(*risk.var_levels, *risk.es_levels)) * (WINDOW + 1)) + 1
    losses = np.maximum(-_smallest(scenarios, depth), LEAST_LOSS * vol)
    figures = {"mean": days * trailing_mean(returns, WINDOW), "vol": vol}
    for level in risk.var_levels:
        figures[level_column("var", level)] = _value_at_risk(losses, counts, level)
    for level in risk.es_levels:
        shortfall = _mean_of_worst(losses, counts * (1 - level))
        figures[level_column("es", level)] = np.maximum(shortfall, _value_at_risk(losses, counts, level))  # rounding
    return figures


def _smallest(scenarios: np.ndarray, depth: int) -> np.ndarray:
    """The `depth` smallest scenarios of each day's window, in order, shaped [depth, days]; inf where it runs out."""
    trailing = (WINDOW - 1) // 2
    return np.array([rank_filter(scenarios, rank, WINDOW, origin=trailing)[WINDOW - 1 :] for rank in range(depth)])


def _value_at_risk(losses: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    # A new outcome passes the k-th worst of n with probability k / (n + 1), so this quantile has the right coverage.
    rank = np.maximum((1 - level) * (counts + 1) - 1, 0)
    below, day = rank.astype(int), np.arange(len(counts))
    return losses[below, day] + (rank - below) * (losses[below + 1, day] - losses[below, day])


def _mean_of_worst(losses: np.ndarray, number: np.ndarray) -> np.ndarray:
    """Per day, the mean of a fractional `number` of the largest losses."""
    return sum(loss * np.clip(number - rank, 0, 1) for rank, loss in enumerate(losses)) / number
