"""The probability integral transform: a right forecast's CDF at the outcome is uniform. NaN values are skipped."""

import numpy as np
from scipy.special import kolmogorov


def uniformity(pit: np.ndarray) -> float:
    """The Kolmogorov-Smirnov p-value. It assumes outcomes that do not overlap.

    It weighs the middle most, so over decades it can fail a model whose VaR and ES pass.
    """
    known = np.sort(pit[~np.isnan(pit)])
    if not (days := len(known)):
        return np.nan
    distance = np.abs(known - (np.arange(days) + 0.5) / days).max() + 0.5 / days
    # The exact law takes time in proportion to the days; with Vrbik's (2018) correction the limit is as good.
    root = np.sqrt(days)
    return kolmogorov(root * distance + 1 / (6 * root) + (root * distance - 1) / (4 * days))
