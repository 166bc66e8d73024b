"""The Basel traffic light of 99% VaR, day by day. arch gives it for the last window only."""

import numpy as np
from scipy.special import bdtr

from regimecl.data.filters import trailing_sum

WINDOW = 250
ZONES = ("green", "yellow", "red")

_ALWAYS_RED = 10
_ZONE = np.digitize(bdtr(np.arange(_ALWAYS_RED + 1), np.arange(WINDOW + 1)[:, None], 0.01), (0.95, 0.9999))
"""By days and breaches. The Basel framework of 1996 sets these limits on the probability of no more than so many."""
_ZONE[:, 0] = 0


def rolling_zones(breached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day: the sessions in its window, the breaches among them, and its index into ZONES.

    The first windows are shorter than WINDOW, and get the limits that the binomial gives for their length.
    """
    counts = trailing_sum(breached, WINDOW)
    days = np.minimum(np.arange(len(counts)) + 1, WINDOW)
    return days, counts, _ZONE[days, np.minimum(counts, _ALWAYS_RED)]
