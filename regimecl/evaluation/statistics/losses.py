"""Scoring rules, element by element; lower is better. VaR and ES are positive losses."""

import numpy as np

VARIANCE_FLOOR = 1e-10
"""An unchanged price has a realised variance of zero, where QLIKE is infinite for every model."""


def qlike(realised_variance: np.ndarray, forecast_variance: np.ndarray) -> np.ndarray:
    """Zero for an exact forecast. It ranks forecasts rightly even though realised variance is noisy (Patton 2011)."""
    ratio = np.maximum(realised_variance, VARIANCE_FLOOR) / forecast_variance
    return ratio - np.log(ratio) - 1


def pinball(returns: np.ndarray, var: np.ndarray, level: float) -> np.ndarray:
    """The quantile loss of a VaR at a confidence `level` such as 0.99, in units of return."""
    return (returns + var) * (1 - level - (returns < -var))


def fz0(returns: np.ndarray, var: np.ndarray, es: np.ndarray, level: float) -> np.ndarray:
    """The joint loss of VaR and ES (Patton, Ziegel and Chen 2019). Compare it by differences: it can be negative."""
    return np.maximum(-returns - var, 0) / ((1 - level) * es) + var / es + np.log(es) - 1
