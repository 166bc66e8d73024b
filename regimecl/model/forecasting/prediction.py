"""From a stack of weights to outputs, with the same rounding however the rows are split between calls."""

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.module_network import ModuleNetwork
from regimecl.continual.network import BLOCK, Network
from regimecl.model.forecasting.likelihood import LARGEST_CORRECTION, MEAN_GAIN

AnyNetwork = Network | ModuleNetwork

MOST_ROWS = 8 * BLOCK


def padded_outputs(network: AnyNetwork, weights: Tensor, inputs: Tensor) -> Tensor:
    """[members, outputs, rows and then zeros up to a whole block], within LARGEST_CORRECTION."""
    outputs = network.predict(weights, torch.nn.functional.pad(inputs, (0, 0, 0, -len(inputs) % BLOCK)))
    return outputs.clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION)


def predict(network: AnyNetwork, weights: Tensor, samples: Samples, with_uncertainty: bool = False) -> np.ndarray:
    """The ensemble's mean and variance over the reference, and if asked its spread: [2 or 3, rows, horizons]."""
    blocks = []
    for start in range(0, max(len(samples), 1), MOST_ROWS):
        inputs = samples[start : start + MOST_ROWS].inputs
        log_variances, drifts = padded_outputs(network, weights, inputs)[..., : len(inputs)].chunk(2, dim=1)
        means = MEAN_GAIN * drifts.numpy()
        variances = np.exp(log_variances.numpy())
        figures = [sum(means) / len(means), sum(variances) / len(variances)]  # member by member, however many rows
        if with_uncertainty:
            vols = np.sqrt(variances)
            figures.append(np.sqrt(sum((vols - sum(vols) / len(vols)) ** 2) / len(vols)))
        blocks.append(np.array(figures))
    return np.concatenate(blocks, axis=2).mT
