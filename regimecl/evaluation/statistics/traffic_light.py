"""The Basel traffic light of 99% VaR, day by day. arch gives it for the last window only."""

import numpy as np
from scipy.special import bdtr

WINDOW = 250
ZONES = ("green", "yellow", "red")

_ZONE_STARTS = (0.95, 0.9999)  # cumulative binomial probabilities, from the Basel framework of 1996


def rolling_zones(breached: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day: the sessions in its window, the breaches among them, and its index into ZONES.

    The first windows are shorter than WINDOW, and get the limits that the binomial gives for their length.
    """
    total = np.cumsum(breached)
    counts = total - np.concatenate([np.zeros(WINDOW, int), total])[: len(total)]
    days = np.minimum(np.arange(1, len(total) + 1), WINDOW)
    zones = np.searchsorted(_ZONE_STARTS, bdtr(counts, days, 0.01), side="right")
    return days, counts, np.where(counts == 0, 0, zones)


def red_chance(days: int) -> float:
    """How often a right VaR is red after so many sessions. Breaches are whole, so it is over the nominal 0.01%."""
    below = bdtr(np.arange(min(days, WINDOW) + 1), min(days, WINDOW), 0.01)
    return float(1 - below[max(int(np.searchsorted(below, _ZONE_STARTS[1])), 1) - 1])
