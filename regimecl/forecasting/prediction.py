"""From a stack of weights to location and scale in the units of returns."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.network import Network
from regimecl.forecasting.likelihood import LARGEST_CORRECTION, moments

BLOCK = 192
"""Rows are predicted in whole blocks, so that a row's rounding does not depend on how many come with it."""
MOST_ROWS = 64 * BLOCK


def predict(network: Network, weights: Tensor, inputs: Tensor, with_uncertainty: bool = False) -> np.ndarray:
    """Mean, variance and Student-t variance over the anchor, and if asked the uncertainty: [3 or 4, rows, horizons]."""
    blocks = []
    for chunk in inputs.split(MOST_ROWS):
        outputs = network.predict(weights, torch.nn.functional.pad(chunk, (0, 0, 0, -len(chunk) % BLOCK)))
        figures = [*moments(outputs)]
        if with_uncertainty:
            vols = (outputs.chunk(3, dim=1)[0].clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION) / 2).exp()
            figures.append((vols - vols.mean(dim=0)).square().mean(dim=0).sqrt())
        blocks.append(torch.stack(figures)[:, :, : len(chunk)])
    return torch.cat(blocks, dim=2).mT.numpy()


@dataclass(frozen=True)
class Moments:
    """Each [rows, horizons]."""

    mean: np.ndarray
    vol: np.ndarray
    scale: np.ndarray
    """What errors are standardised by, for the tails."""
    uncertainty: np.ndarray | None
    """The standard deviation of `vol` over the weight samples."""

    @classmethod
    def of(cls, predicted: np.ndarray, anchor: np.ndarray) -> "Moments":
        mean, variance, spread, *uncertainty = predicted.astype(float)
        unit = np.sqrt(anchor)
        scale = (variance * spread) ** 0.25
        return cls(mean * unit, np.sqrt(variance) * unit, scale * unit, uncertainty[0] * unit if uncertainty else None)

    def figures(self, risk: dict[str, np.ndarray], shown: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """The columns of a forecast table."""
        extra = {} if self.uncertainty is None else {"uncertainty": self.uncertainty[shown]}
        return {"mean": self.mean[shown], "vol": self.vol[shown], **risk, **extra}
