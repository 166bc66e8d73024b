"""VaR and ES of equally likely returns."""

from functools import lru_cache

import numpy as np

from regimecl.settings.forecast import RiskSettings


@lru_cache(maxsize=64)
def tail_shares(count: int, level: float) -> np.ndarray:
    """The weights of the worst `1 - level` of `count` returns, which sum to 1. The last, the VaR's, is partial."""
    size = round(count * (1 - level), 9)
    return np.minimum(size - np.arange(np.ceil(size)), 1) / size


def tail_weights(returns: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The places of the worst `1 - level` of the returns, worst first, and their weights."""
    shares = tail_shares(len(returns), level)
    worst = np.argpartition(returns, len(shares) - 1)[: len(shares)]
    return worst[np.argsort(returns[worst], kind="stable")], shares


def shortfall(returns: np.ndarray, level: float) -> float:
    """Expected Shortfall, as a positive loss."""
    worst, shares = tail_weights(returns, level)
    return float(-returns[worst] @ shares)


def tail_losses(returns: np.ndarray, risk: RiskSettings) -> np.ndarray:
    """Of returns [..., scenarios]: each of `risk.columns`, along the last axis."""
    count, losses = returns.shape[-1], -np.sort(returns)
    var = [losses[..., len(tail_shares(count, level)) - 1] for level in risk.var_levels]
    es = [losses[..., : len(shares := tail_shares(count, level))] @ shares for level in risk.es_levels]
    return np.stack([*var, *es], axis=-1) + 0.0
