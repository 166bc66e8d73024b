"""The Basel traffic light of 99% VaR, day by day. arch gives it for the last window only."""

import numpy as np
from scipy.special import bdtr

from regimecl.data.filters import trailing_sum

WINDOW = 250
ZONES = ("green", "yellow", "red")

_ALWAYS_RED = 10
_AT_MOST = bdtr(np.arange(_ALWAYS_RED + 1), np.arange(WINDOW + 1)[:, None], 0.01)
"""By days and breaches, the probability of no more than so many."""
_ZONE = np.digitize(_AT_MOST, (0.95, 0.9999))  # the limits of the Basel framework of 1996
_ZONE[:, 0] = 0


def rolling_zones(breached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day: the sessions in its window, the breaches among them, and its index into ZONES.

    The first windows are shorter than WINDOW, and get the limits that the binomial gives for their length.
    """
    counts = trailing_sum(breached, WINDOW)
    days = np.minimum(np.arange(len(counts)) + 1, WINDOW)
    return days, counts, _ZONE[days, np.minimum(counts, _ALWAYS_RED)]


def red_chance(days: int) -> float:
    """How often a right VaR is red after so many sessions. Breaches are whole, so it is over the nominal 0.01%."""
    days = min(days, WINDOW)
    return 1 - _AT_MOST[days, _ZONE[days] < 2].max()
