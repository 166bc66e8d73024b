"""The net's loss: QLIKE on each horizon's realised variance, and squared error on its return.

Per horizon the net has two outputs, the log variance and the mean. Both are relative to a reference variance, as the
targets are: the realised variance over it, and the return over its root. No shape is assumed for the tails.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

OUTPUTS_PER_HORIZON = 2
MEAN_GAIN = 0.03
"""Means are tiny beside their noise, so this output moves slowly and weight decay holds it hard."""
LARGEST_CORRECTION = 4.0
"""A forecast's log variance stays this close to the reference's, whatever the inputs."""


def longest_qlike(outputs: Tensor, targets: Tensor) -> Tensor:
    """QLIKE at the longest horizon of ensembles whose outputs are [..., members, outputs, rows]."""
    longest = outputs.shape[-2] // OUTPUTS_PER_HORIZON - 1
    return _qlike(targets[..., longest, :], outputs[..., longest, :].exp().mean(dim=-2))


def _qlike(realised: Tensor, variance: Tensor) -> Tensor:
    ratio = realised.clamp(min=1e-6) / variance
    return ratio - ratio.log() - 1


@dataclass(frozen=True)
class RiskLikelihood:
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        log_variance, mean = outputs.chunk(2, dim=1)
        realised, total = targets.chunk(2, dim=1)
        return (realised * (-log_variance).exp() + log_variance + (total - MEAN_GAIN * mean).square() / 2).sum(dim=1)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """QLIKE, averaged over the horizons."""
        return _qlike(targets.chunk(2, dim=1)[0], outputs.chunk(2, dim=1)[0].exp()).mean(dim=1)

    def slopes(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        half = outputs.shape[1] // 2
        by_log_variance = 1 - np.exp(-outputs[:, :half]) * targets[:, :half]
        by_mean = MEAN_GAIN * (MEAN_GAIN * outputs[:, half:] - targets[:, half:])
        return np.concatenate([by_log_variance, by_mean], axis=1)

    def draw(self, outputs: Tensor, rng: np.random.Generator) -> Tensor:
        """QLIKE is the likelihood of an exponential variable, so realised variances are drawn as such."""
        log_variance, mean = outputs.chunk(2, dim=1)
        realised = log_variance.exp() * torch.from_numpy(rng.exponential(size=mean.shape[1:])).float()
        total = MEAN_GAIN * mean + torch.from_numpy(rng.normal(size=mean.shape[1:])).float()
        return torch.cat([realised, total], dim=1)


@dataclass(frozen=True)
class VarianceLikelihood:
    """A base's loss: QLIKE alone, weighted. The targets are each horizon's weighted realised ratio, then its weight."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weighted, weights = targets.chunk(2, dim=1)
        return (weighted * (-outputs).exp() + weights * outputs).sum(dim=1)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weighted, weights = targets.chunk(2, dim=1)
        return (weights * _qlike(weighted / weights.clamp(min=1e-6), outputs.exp())).sum(dim=1) / weights.sum(dim=1)

    def slopes(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        weighted, weights = np.split(targets, 2, axis=1)
        return weights - weighted * np.exp(-outputs)

    def draw(self, outputs: Tensor, rng: np.random.Generator) -> Tensor:
        realised = outputs.exp() * torch.from_numpy(rng.exponential(size=outputs.shape[1:])).float()
        return torch.cat([realised, torch.ones_like(realised)], dim=1)
