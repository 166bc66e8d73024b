"""Plain historical simulation: tomorrow is one of the last few hundred days."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import rank_filter

from regimecl.data.filters import trailing_mean, trailing_sum
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, Forecasts
from regimecl.settings.forecast import UP, RiskSettings, level_column

WINDOW = 500
"""Scenarios: the returns over the horizon that ended on each of this many sessions, overlapping."""

LEAST_LOSS = 0.25
"""In units of vol. Keeps VaR positive after a window without losses."""


def forecasts(risk: RiskSettings, returns: np.ndarray, realised: np.ndarray) -> Forecasts:
    """The figures at each day's close, and in hindsight the `pit` of what was `realised`."""
    by_horizon: list[Forecasts] = []
    for days in risk.horizons:
        # The returns over the horizon, behind a window's worth of NaN, and how many of them each day's window holds.
        scenarios = np.append(np.zeros(WINDOW - 1), trailing_sum(returns, days))
        scenarios[: WINDOW + days - 2] = np.nan
        counts = np.clip(np.arange(len(returns)) + 2 - days, 1, WINDOW)
        vol = np.sqrt(days * np.maximum(trailing_mean(returns**2, WINDOW), VARIANCE_FLOOR))
        figures = {"mean": days * trailing_mean(returns, WINDOW), "vol": vol}
        for side, sign in (("", 1), (UP, -1)):
            figures |= {name + side: values for name, values in _tail(sign * scenarios, counts, vol, risk)}
        # Until two whole horizons have passed, the few scenarios are all but one and the same.
        for name in risk.both_tails if by_horizon else ():
            figures[name][: 2 * days - 1] = by_horizon[0][name][: 2 * days - 1] * np.sqrt(days)
        windows = sliding_window_view(scenarios, len(returns))[:, :-days]
        outcomes = trailing_sum(realised, days)[days:]
        doubled_rank = 1 + sum(
            under.sum(axis=0, dtype=np.uint16) for under in (windows < outcomes, windows <= outcomes)
        )
        figures["pit"] = np.full(len(returns), np.nan)
        figures["pit"][:-days] = doubled_rank / 2 / (counts[:-days] + 1)
        by_horizon.append(figures)
    return {name: np.column_stack([figures[name] for figures in by_horizon]) for name in by_horizon[0]}


def _tail(
    scenarios: np.ndarray, counts: np.ndarray, vol: np.ndarray, risk: RiskSettings
) -> Iterator[tuple[str, np.ndarray]]:
    """Each VaR and ES of the falls, by column."""
    ranks = range(int((1 - min(*risk.var_levels, *risk.es_levels)) * (WINDOW + 1)) + 2)
    scenarios = np.fmin(scenarios, np.inf)
    days = np.arange(len(counts))
    worst = np.array([rank_filter(scenarios, rank, WINDOW, origin=(WINDOW - 1) // 2) for rank in ranks])
    losses = np.maximum(-worst[:, WINDOW - 1 :], LEAST_LOSS * vol)

    def value_at_risk(level: float) -> np.ndarray:
        # A new outcome passes the k-th worst of n with probability k / (n + 1), so this has the right coverage.
        rank = np.maximum((1 - level) * (counts + 1) - 1, 0)
        below = rank.astype(int)
        return losses[below, days] + (rank - below) * (losses[below + 1, days] - losses[below, days])

    for level in risk.var_levels:
        yield level_column("var", level), value_at_risk(level)
    for level in risk.es_levels:
        number = counts * (1 - level)
        shortfall = sum(loss * np.clip(number - rank, 0, 1) for rank, loss in enumerate(losses)) / number
        yield level_column("es", level), np.maximum(shortfall, value_at_risk(level))  # whatever the rounding
