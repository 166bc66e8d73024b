"""From a stack of weights to location and scale in the units of returns."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.network import Network
from regimecl.forecasting.likelihood import moments

BLOCK = 192
"""Rows are predicted in whole blocks, so that a row's rounding does not depend on how many come with it."""
MOST_ROWS = 64 * BLOCK


def predict(network: Network, weights: Tensor, inputs: Tensor, with_uncertainty: bool = False) -> np.ndarray:
    """The ensemble's mean and variance in units of the anchor, and if asked its spread: [2 or 3, rows, horizons]."""
    blocks = []
    for chunk in inputs.split(MOST_ROWS):
        padded = torch.nn.functional.pad(chunk, (0, 0, 0, -len(chunk) % BLOCK))
        means, variances = moments(network.predict(weights, padded))
        figures = [means.mean(dim=0), variances.mean(dim=0)]
        if with_uncertainty:
            vols = variances.sqrt()
            figures.append((vols - vols.mean(dim=0)).square().mean(dim=0).sqrt())
        blocks.append(torch.stack(figures)[:, :, : len(chunk)])
    return torch.cat(blocks, dim=2).mT.numpy()


@dataclass(frozen=True)
class Moments:
    """Each [rows, horizons]."""

    mean: np.ndarray
    vol: np.ndarray
    uncertainty: np.ndarray | None
    """The standard deviation of `vol` over the weight samples."""

    @classmethod
    def of(cls, predicted: np.ndarray, anchor: np.ndarray) -> "Moments":
        mean, variance, *spread = predicted.astype(float)
        unit = np.sqrt(anchor)
        return cls(mean * unit, np.sqrt(variance) * unit, spread[0] * unit if spread else None)

    def figures(self, risk: dict[str, np.ndarray], shown: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """The columns of a forecast table."""
        extra = {} if self.uncertainty is None else {"uncertainty": self.uncertainty[shown]}
        return {"mean": self.mean[shown], "vol": self.vol[shown], **risk, **extra}
