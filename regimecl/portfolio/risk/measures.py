"""Volatility, VaR and ES of equally likely returns."""

from functools import lru_cache

import numpy as np

from regimecl.settings.forecast import RiskSettings


@lru_cache(maxsize=64)
def tail_shares(count: int, level: float) -> np.ndarray:
    """The weights of the worst `1 - level` of `count` returns, which sum to 1. The last, the VaR's, is partial."""
    size = round(count * (1 - level), 9)
    return np.minimum(size - np.arange(np.ceil(size)), 1) / size


def shortfall(returns: np.ndarray, level: float) -> float:
    """Expected Shortfall, as a positive loss."""
    shares = tail_shares(len(returns), level)
    return float(-np.sort(returns)[: len(shares)] @ shares)


def risk_figures(both: np.ndarray, risk: RiskSettings) -> dict[str, np.ndarray]:
    """Each VaR and ES of the first of two tables of gains, and `vol` of the last. Scenarios lie along the last axis."""
    count = both.shape[-1]
    losses = 0.0 - np.sort(both[0])
    var = [losses[..., len(tail_shares(count, level)) - 1] for level in risk.var_levels]
    es = [losses[..., : len(shares := tail_shares(count, level))] @ shares for level in risk.es_levels]
    return {"vol": both[-1].std(axis=-1)} | dict(zip(risk.columns, var + es, strict=True))
