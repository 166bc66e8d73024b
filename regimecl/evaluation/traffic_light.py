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
