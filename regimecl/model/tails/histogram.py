"""Distributions of standardised errors, held as counts on a fixed grid so that their size never grows."""

import numpy as np

BINS = 256
_REACH = np.arcsinh(40.0)
_WIDTH = 2 * _REACH / BINS
EDGES = np.sinh(np.linspace(-_REACH, _REACH, BINS + 1))
"""Fine near zero and coarse far out, to 40 scales either side."""
_CENTRES = (EDGES[1:] + EDGES[:-1]) / 2

_ANGLES = np.arctan(EDGES / np.sqrt(3))
PRIOR = 50 * np.diff(_ANGLES + np.sin(2 * _ANGLES) * 2 / 3 + np.sin(4 * _ANGLES) / 12) / np.pi
"""Fifty errors' worth of a unit-variance Student-t with 5 degrees of freedom, so that a short history has tails too."""


def bin_of(errors: np.ndarray) -> np.ndarray:
    return np.clip((np.arcsinh(errors) + _REACH) // _WIDTH, 0, BINS - 1).astype(np.intp)


class Distributions:
    """One distribution per row of `counts`, uniform inside each bin."""

    def __init__(self, counts: np.ndarray) -> None:
        self._mass = counts / counts.sum(axis=1, keepdims=True)
        self._through = self._mass.cumsum(axis=1)
        self._moment_through = (self._mass * _CENTRES).cumsum(axis=1)

    def tail(self, probability: float) -> tuple[np.ndarray, np.ndarray]:
        """Per distribution, the quantile and the mean of the smaller part that it cuts off."""
        cut = (self._through >= probability).argmax(axis=1)
        at = np.arange(len(cut)), cut
        taken = probability - (self._through[at] - self._mass[at])
        quantile = EDGES[cut] + taken / self._mass[at] * (EDGES[cut + 1] - EDGES[cut])
        below = self._moment_through[at] - self._mass[at] * _CENTRES[cut] + taken * (EDGES[cut] + quantile) / 2
        above = self._moment_through[:, -1] - below
        return quantile, below / probability if probability < 0.5 else above / (1 - probability)

    def cdf(self, which: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The probability under each error, in the distribution that `which` names. NaN stays NaN."""
        cut = bin_of(np.nan_to_num(errors))
        above = np.clip((EDGES[cut + 1] - errors) / (EDGES[cut + 1] - EDGES[cut]), 0, 1)
        return np.clip(self._through[which, cut] - above * self._mass[which, cut], 0, 1)
