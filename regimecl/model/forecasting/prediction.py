"""From a stack of weights to outputs, with the same rounding however the rows are split between calls."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.module_network import ModuleNetwork
from regimecl.continual.network import BLOCK, Network
from regimecl.model.forecasting.likelihood import moments

AnyNetwork = Network | ModuleNetwork

MOST_ROWS = 8 * BLOCK


def outputs_in_blocks(network: AnyNetwork, weights: Tensor, inputs: Tensor) -> Iterator[tuple[Tensor, int]]:
    """Outputs [members, outputs, padded rows], each with the number of its rows that are real."""
    for chunk in inputs.split(MOST_ROWS):
        yield network.predict(weights, torch.nn.functional.pad(chunk, (0, 0, 0, -len(chunk) % BLOCK))), len(chunk)


def predict(network: AnyNetwork, weights: Tensor, samples: Samples, with_uncertainty: bool = False) -> np.ndarray:
    """The ensemble's mean and variance in units of the anchor, and if asked its spread: [2 or 3, rows, horizons]."""
    chunks = (samples[start : start + MOST_ROWS].inputs for start in range(0, max(len(samples), 1), MOST_ROWS))
    blocks = []
    for outputs, rows in (block for inputs in chunks for block in outputs_in_blocks(network, weights, inputs)):
        means, variances = moments(outputs.numpy()[:, :, :rows])
        figures = [sum(means) / len(means), sum(variances) / len(variances)]  # member by member, however many rows
        if with_uncertainty:
            vols = np.sqrt(variances)
            figures.append(np.sqrt(sum((vols - sum(vols) / len(vols)) ** 2) / len(vols)))
        blocks.append(np.array(figures))
    return np.concatenate(blocks, axis=2).mT
