"""The probability integral transform: a right forecast's CDF at the outcome is uniform. NaN values are skipped."""

import numpy as np
from scipy.special import kolmogorov


def histogram(pit: np.ndarray, bins: int) -> np.ndarray:
    """Counts in `bins` equal steps from 0, the worst loss, to 1."""
    return np.histogram(np.clip(pit[~np.isnan(pit)], 0, 1), bins, range=(0, 1))[0]


def uniformity(pit: np.ndarray) -> float:
    """The Kolmogorov-Smirnov p-value. It assumes outcomes that do not overlap.

    It weighs the middle most, so over decades it can fail a model whose VaR and ES pass.
    """
    known = pit[~np.isnan(pit)]
    if not len(known):
        return np.nan
    ordered, steps = np.sort(known), np.arange(len(known) + 1) / len(known)
    distance = max((steps[1:] - ordered).max(), (ordered - steps[:-1]).max())
    if len(known) <= 100:
        from scipy.stats import kstwo  # slow to import

        return float(kstwo.sf(distance, len(known)))
    # The exact law takes time in proportion to the days; with Vrbik's (2018) correction the limit is as good.
    root = np.sqrt(len(known))
    return float(kolmogorov(root * distance + 1 / (6 * root) + (root * distance - 1) / (4 * len(known))))
