"""Whether one model's daily losses are lower than another's by more than chance."""

import numpy as np
from scipy.special import stdtr


def diebold_mariano(gaps: np.ndarray, horizon: int) -> tuple[float, float]:
    """The statistic and its two-sided p-value, from each day's loss less a rival's. NaN with too few known days."""
    # Gaps are taken to stay correlated for a month of clustering, or until well past the overlap.
    gaps = gaps[~np.isnan(gaps)]
    lags = max(25, 5 * horizon // 2)
    if len(gaps) < 2 * lags:
        return np.nan, np.nan
    if not gaps.any():
        return 0.0, 1.0
    # Bartlett's weights on the autocovariances are what the squares of moving sums come to.
    variance = np.sum(np.convolve(gaps - gaps.mean(), np.ones(lags + 1)) ** 2) / (lags + 1)
    with np.errstate(divide="ignore"):  # a gap that never varies is certain
        statistic = gaps.sum() / np.sqrt(variance)
    # The Newey-West variance rests on about days / lags independent blocks. Over one crisis that is a handful, and
    # the normal would reject far too often; this Student-t is close to Kiefer and Vogelsang's (2005) fixed-b law.
    return statistic, 2 * stdtr(len(gaps) / (lags + 1), -abs(statistic))


def confidence_set_pvalues(losses: np.ndarray, horizon: int, draws: int, seed: int) -> np.ndarray:
    """Per column of `losses` [days, models]: a model is in the set of size s when its p-value is at least s.

    This is Hansen, Lunde and Nason's (2011) model confidence set, by the range statistic and a circular bootstrap.
    NaN with under 250 days or 50 horizons, where the bootstrap would throw out equal models far too often.
    """
    if len(losses) < max(250, 50 * horizon):
        return np.full(losses.shape[1], np.nan)
    means = losses.mean(axis=0)
    errors = _resampled_means(losses - means, max(3 * horizon, int(np.sqrt(len(losses)))), draws, seed)
    drawn = errors[:, :, None] - errors[:, None, :]
    scale = np.maximum(np.sqrt(np.mean(drawn**2, axis=0)), 1e-100)  # identical models never differ
    observed = np.subtract.outer(means, means) / scale
    drawn = drawn / scale
    p = np.ones(len(means))
    left = np.ones(len(means), bool)
    highest = 0.0
    while (excess := observed[:, left].max(axis=1) * left).max() > 0:
        highest = max(highest, np.mean(drawn[:, left][:, :, left].max(axis=(1, 2)) > excess.max()))
        worst = excess == excess.max()
        p[worst] = highest
        left[worst] = False
    return p


def _resampled_means(values: np.ndarray, block: int, draws: int, seed: int) -> np.ndarray:
    """[draws, columns]: the means of `values` [days, columns], redrawn in blocks that wrap around the end."""
    days = len(values)
    totals = np.vstack([0 * values[:1], values, values[:block]]).cumsum(axis=0)
    lengths = np.diff([*range(0, days, block), days])
    starts = np.random.default_rng(seed).integers(days, size=(draws, len(lengths)))
    return (totals[starts + lengths] - totals[starts]).sum(axis=1) / days
