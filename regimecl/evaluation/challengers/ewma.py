"""RiskMetrics' exponentially weighted variance, scaled to longer horizons by the square root of time."""

from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import Filters, trailing_mean
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, History

HALF_LIFE = np.log(0.5) / np.log(0.94)
"""In sessions, of a decay of 0.94."""

LEAST_SHARE = 0.02
"""Of the long-run variance. Keeps a run of unchanged prices from decaying the forecast to nothing."""

TYPICAL_PERSISTENCE = 0.98


def volatilities(returns: np.ndarray, horizons: Sequence[int], filters: Filters | None = None) -> np.ndarray:
    """Vol, shaped [days, horizons], as forecast at each day's close."""
    floor = np.maximum(LEAST_SHARE * trailing_mean(returns**2, len(returns)), VARIANCE_FLOOR)
    variances = (filters or Filters()).ewma("riskmetrics", returns**2, HALF_LIFE)
    return np.sqrt(np.outer(np.maximum(variances, floor), horizons))


def caught_up(vol: np.ndarray, history: History, horizons: Sequence[int]) -> np.ndarray:
    """A fitted model's `vol` [days, horizons], raised where RiskMetrics' variance is over twice the model's.

    Fitted on calm years, such as a peg's, a model learns to ignore shocks, and would until its next refit.
    """
    behind = np.maximum(history.filters.ewma("riskmetrics", history.returns**2, HALF_LIFE) - 2 * vol[:, 0] ** 2, 0)
    lasting = (1 - np.power(TYPICAL_PERSISTENCE, horizons)) / (1 - TYPICAL_PERSISTENCE)
    return np.sqrt(vol**2 + np.outer(behind, lasting))
