"""From a net's outputs to location and scale in the units of returns, at any horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Moments:
    """Each array is [rows, horizons]."""

    horizons: Sequence[int]
    mean: np.ndarray
    vol: np.ndarray
    uncertainty: np.ndarray | None
    """The standard deviation of `vol` over the weight samples."""

    @classmethod
    def of(cls, predicted: np.ndarray, anchor: np.ndarray, horizons: Sequence[int]) -> Self:
        """`predicted` covers the first of the anchor's `horizons`. Its last correction fades over the rest."""
        learnt = predicted.shape[2]
        mean, variance, *spread = np.pad(predicted.astype(float), [(0, 0), (0, 0), (0, len(horizons) - learnt)], "edge")
        variance[:, learnt:] **= fading(horizons[learnt:], horizons[learnt - 1])
        unit = np.sqrt(anchor)
        return cls(horizons, mean * unit, np.sqrt(variance) * unit, spread[0] * unit if spread else None)

    def with_vol(self, vol: np.ndarray) -> Self:
        spread = None if self.uncertainty is None else self.uncertainty * (vol / self.vol)
        return replace(self, vol=vol, uncertainty=spread)

    def at(self, horizons: Sequence[int]) -> Self:
        """Other horizons, each of which is read from these alone."""
        means, vols, spreads = zip(*map(self._at, horizons), strict=True)
        spread = None if self.uncertainty is None else np.column_stack(spreads)
        return type(self)(horizons, np.column_stack(means), np.column_stack(vols), spread)

    def _at(self, horizon: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Between two horizons, volatility is a power of time. Past the last it grows with the root of time."""
        above = min(int(np.searchsorted(self.horizons, horizon)), len(self.horizons) - 1)
        longer, mean, vol = self.horizons[above], self.mean[:, above], self.vol[:, above]
        if horizon < longer:
            shorter = self.horizons[above - 1]
            scale = np.minimum(self.vol[:, above - 1] / vol, 1) ** (np.log(longer / horizon) / np.log(longer / shorter))
            mean = mean + (self.mean[:, above - 1] - mean) * (longer - horizon) / (longer - shorter)
        else:
            scale = np.sqrt(horizon / longer)
        return mean, vol * scale, (vol if self.uncertainty is None else self.uncertainty[:, above]) * scale

    def figures(self, risk: dict[str, np.ndarray], shown: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """The columns of a forecast table."""
        extra = {} if self.uncertainty is None else {"uncertainty": self.uncertainty[shown]}
        return {"mean": self.mean[shown], "vol": self.vol[shown], **risk, **extra}


def fading(horizons: Sequence[int], known: int) -> np.ndarray:
    """The share of a log correction at the horizon `known` that is left at each of `horizons`."""
    return np.sqrt(np.minimum(known / np.array(horizons, float), 1))
