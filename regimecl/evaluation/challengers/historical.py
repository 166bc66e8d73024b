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


def simulate(returns: np.ndarray, risk: RiskSettings, realised: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The figures forecast at each day's close, shaped [days, horizons], and in hindsight the outcome's `pit`.

    Outcomes come from `realised`, where the `returns` that make the scenarios were capped.
    """
    realised = returns if realised is None else realised
    horizons = [_simulate_horizon(returns, realised, days, risk) for days in risk.horizons]
    for days, figures in zip(risk.horizons[1:], horizons[1:], strict=True):
        # Until two whole horizons have passed, the few scenarios are all but one and the same.
        early = slice(2 * days - 1)
        for name in risk.columns:
            figures[name][early] = horizons[0][name][early] * np.sqrt(days)
    return {name: np.column_stack([figures[name] for figures in horizons]) for name in horizons[0]}


def _simulate_horizon(
    returns: np.ndarray, realised: np.ndarray, days: int, risk: RiskSettings
) -> dict[str, np.ndarray]:
    scenarios = trailing_sum(returns, days)
    scenarios[: days - 1] = np.inf  # not yet a whole horizon
    counts = np.clip(np.arange(len(returns)) + 2 - days, 1, WINDOW)
    vol = np.sqrt(days * np.maximum(trailing_mean(returns**2, WINDOW), VARIANCE_FLOOR))

    depth = math.ceil((1 - min(*risk.var_levels, *risk.es_levels)) * (WINDOW + 1)) + 1
    losses = np.maximum(-_smallest(scenarios, depth), LEAST_LOSS * vol)
    figures = {"mean": days * trailing_mean(returns, WINDOW), "vol": vol}
    for level in risk.var_levels:
        figures[level_column("var", level)] = _value_at_risk(losses, counts, level)
    for level in risk.es_levels:
        shortfall = _mean_of_worst(losses, counts * (1 - level))
        figures[level_column("es", level)] = np.maximum(shortfall, _value_at_risk(losses, counts, level))  # rounding
    return figures | {"pit": _pit(scenarios, trailing_sum(realised, days), counts, days)}


def _smallest(scenarios: np.ndarray, depth: int) -> np.ndarray:
    """The `depth` smallest scenarios of each day's window, in order, shaped [depth, days]; inf where it runs out."""
    padded = np.append(np.full(WINDOW - 1, np.inf), scenarios)
    trailing = (WINDOW - 1) // 2
    return np.array([rank_filter(padded, rank, WINDOW, origin=trailing)[WINDOW - 1 :] for rank in range(depth)])


def _value_at_risk(losses: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    # A new outcome passes the k-th worst of n with probability k / (n + 1), so this quantile has the right coverage.
    rank = np.maximum((1 - level) * (counts + 1) - 1, 0)
    below, day = rank.astype(int), np.arange(len(counts))
    return losses[below, day] + (rank - below) * (losses[below + 1, day] - losses[below, day])


def _mean_of_worst(losses: np.ndarray, number: np.ndarray) -> np.ndarray:
    """Per day, the mean of a fractional `number` of the largest losses."""
    return sum(loss * np.clip(number - rank, 0, 1) for rank, loss in enumerate(losses)) / number


def _pit(scenarios: np.ndarray, totals: np.ndarray, counts: np.ndarray, days: int) -> np.ndarray:
    windows = sliding_window_view(np.append(np.full(WINDOW - 1, np.inf), scenarios), WINDOW)[:-days]
    outcomes = totals[days:, None]
    rank = (np.count_nonzero(windows < outcomes, axis=1) + np.count_nonzero(windows <= outcomes, axis=1) + 1) / 2
    return np.append(rank / (counts[:-days] + 1), np.full(min(days, len(scenarios)), np.nan))
