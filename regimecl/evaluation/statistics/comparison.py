"""Whether one model's daily losses are lower than another's by more than chance."""

import numpy as np
from scipy.special import stdtr
from statsmodels.stats.sandwich_covariance import S_hac_simple


def _memory_days(horizon: int) -> int:
    """How long loss differences are taken to stay correlated: a month of clustering, or well past the overlap."""
    return max(25, 5 * horizon // 2)


def diebold_mariano(losses: np.ndarray, rival: np.ndarray, horizon: int) -> tuple[float, float]:
    """The statistic, negative when `losses` are lower, and its two-sided p-value. NaN with few days or a gap."""
    lags = _memory_days(horizon)
    if len(losses) < 2 * lags or np.isnan(losses - rival).any():
        return np.nan, np.nan
    if np.array_equal(losses, rival):
        return 0.0, 1.0
    gaps = losses - rival
    with np.errstate(divide="ignore"):  # a gap that never varies is certain
        statistic = float(gaps.sum() / np.sqrt(S_hac_simple(gaps - gaps.mean(), lags).item()))
    # The Newey-West variance rests on about days / lags independent blocks. Over one crisis that is a handful, and
    # the normal would reject far too often; this Student-t is close to Kiefer and Vogelsang's (2005) fixed-b law.
    return statistic, float(2 * stdtr(len(losses) / (lags + 1), -abs(statistic)))


def confidence_set_pvalues(losses: np.ndarray, horizon: int, draws: int, seed: int) -> np.ndarray:
    """Per column of `losses` [days, models]: a model is in the set of size s when its p-value is at least s.

    NaN with under 250 days or 50 horizons, where the bootstrap would throw out equal models far too often.
    """
    if len(losses) < max(250, 50 * horizon):
        return np.full(losses.shape[1], np.nan)
    # Identical models have a difference with no variance, so they enter once and share the result.
    seen: dict[bytes, int] = {}
    twin = [seen.setdefault(column.tobytes(), place) for place, column in enumerate(losses.T)]
    distinct, place_of = np.unique(twin, return_inverse=True)
    if len(distinct) == 1:
        return np.ones(losses.shape[1])
    from arch.bootstrap import MCS  # slow to import, and one model needs none

    block = max(3 * horizon, int(np.sqrt(len(losses))))
    test = MCS(losses[:, distinct], size=0.1, reps=draws, block_size=block, bootstrap="circular", seed=seed)
    test.compute()
    return test.pvalues["Pvalue"].sort_index().to_numpy()[place_of]
