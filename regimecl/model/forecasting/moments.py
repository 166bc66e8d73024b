"""From a net's outputs to location and scale in the units of returns, at any horizon."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Moments:
    """Each array is [rows, horizons]."""

    horizons: Sequence[int]
    mean: np.ndarray
    vol: np.ndarray
    spread: np.ndarray | None = None
    """The standard deviation of `vol` over the weight samples, as a share of `vol`."""

    @classmethod
    def of(cls, predicted: np.ndarray, reference: np.ndarray, horizons: Sequence[int]) -> Self:
        """`predicted` covers the first of the reference's `horizons`. Its last correction fades over the rest."""
        learnt = predicted.shape[2]
        mean, variance, *spread = np.pad(predicted.astype(float), [(0, 0), (0, 0), (0, len(horizons) - learnt)], "edge")
        variance[:, learnt:] **= fading(horizons[learnt:], horizons[learnt - 1])
        unit = np.sqrt(reference)
        vol = np.sqrt(variance)
        return cls(horizons, mean * unit, vol * unit, spread[0] / vol if spread else None)

    def at(self, horizons: Sequence[int]) -> Self:
        """Other horizons, each of which is read from these alone."""
        places = np.searchsorted(self.horizons[:-1], horizons)
        means, vols = map(np.column_stack, zip(*map(self._at, horizons, places), strict=True))
        return type(self)(horizons, means, vols, None if self.spread is None else self.spread[:, places])

    def _at(self, horizon: int, above: int) -> tuple[np.ndarray, np.ndarray]:
        """Between two horizons, volatility is a power of time. Past the last it grows with the root of time."""
        longer = self.horizons[above]
        mean = self.mean[:, above]
        vol = self.vol[:, above]
        if horizon >= longer:
            return mean, vol * np.sqrt(horizon / longer)
        shorter = self.horizons[above - 1]
        scale = np.minimum(self.vol[:, above - 1] / vol, 1) ** (np.log(longer / horizon) / np.log(longer / shorter))
        return mean + (self.mean[:, above - 1] - mean) * (longer - horizon) / (longer - shorter), vol * scale

    def figures(self, risk: dict[str, np.ndarray], shown: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a forecast table."""
        extra = {} if self.spread is None else {"uncertainty": (self.spread * self.vol)[shown]}
        return {"mean": self.mean[shown], "vol": self.vol[shown], **risk, **extra}


def fading(horizons: Sequence[int], known: int) -> np.ndarray:
    """The share of a log correction at the horizon `known` that is left at each of `horizons`."""
    return np.sqrt(np.minimum(known / np.array(horizons, float), 1))
