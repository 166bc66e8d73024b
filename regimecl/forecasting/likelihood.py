"""The net's loss: QLIKE on each horizon's realised variance, and a Student-t likelihood of its return.

Per horizon the net has three outputs, all relative to the anchor: the log variance, the log of the Student-t's
variance, and the mean. The first follows the rare large move, as an expected square must; the second follows the
bulk of the distribution. The targets are the realised variance over the anchor, and the return over its root.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

FREEDOM = 6.0
MEAN_GAIN = 0.05
"""Means are tiny beside their noise, so this output moves slowly."""
OUTPUTS_PER_HORIZON = 3
LARGEST_CORRECTION = 4.0


def moments(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The ensemble's mean, variance and Student-t variance in units of the anchor, each [horizons, rows]."""
    log_variance, log_spread, mean = outputs.clamp(-LARGEST_CORRECTION, LARGEST_CORRECTION).chunk(3, dim=1)
    return MEAN_GAIN * mean.mean(dim=0), log_variance.exp().mean(dim=0), log_spread.exp().mean(dim=0)


def longest_qlike(outputs: Tensor, targets: Tensor) -> Tensor:
    """QLIKE at the longest horizon of ensembles whose outputs are [..., members, outputs, rows]."""
    longest = outputs.shape[-2] // OUTPUTS_PER_HORIZON - 1
    ratio = targets[..., longest, :].clamp(min=1e-6) / outputs[..., longest, :].exp().mean(dim=-2)
    return ratio - ratio.log() - 1


@dataclass(frozen=True)
class RiskLikelihood:
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        log_variance, log_spread, mean = outputs.chunk(3, dim=1)
        realised, total = targets.chunk(2, dim=1)
        distance = (total - MEAN_GAIN * mean).square() * (-log_spread).exp()
        student = log_spread / 2 + (FREEDOM + 1) / 2 * (distance / (FREEDOM - 2)).log1p()
        return (realised * (-log_variance).exp() + log_variance + student).sum(dim=1)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return longest_qlike(outputs[:, None], targets)

    def slopes(self, outputs: Tensor, targets: Tensor) -> Tensor:
        realised, total = targets.chunk(2, dim=1)
        horizons = realised.shape[1]
        by_variance, by_spread = outputs[:, : 2 * horizons].neg().clamp_(max=20).exp_().chunk(2, dim=1)
        error = torch.sub(total, outputs[:, 2 * horizons :], alpha=MEAN_GAIN)
        weighted = error * by_spread
        damped = weighted.div_((error * weighted).add_(FREEDOM - 2))
        slopes = [
            torch.rsub(realised * by_variance, 1),
            torch.rsub(error * damped, 0.5, alpha=(FREEDOM + 1) / 2),
            damped * (-(FREEDOM + 1) * MEAN_GAIN),
        ]
        return torch.cat(slopes, dim=1)

    def draw(self, outputs: Tensor, rng: np.random.Generator) -> Tensor:
        """QLIKE is the likelihood of an exponential variable, so realised variances are drawn as such."""
        log_variance, log_spread, mean = outputs.chunk(3, dim=1)
        shape = mean.shape[1:]
        unit_student = rng.standard_t(FREEDOM, shape) * np.sqrt((FREEDOM - 2) / FREEDOM)
        realised = log_variance.exp() * torch.from_numpy(rng.exponential(size=shape)).float()
        total = MEAN_GAIN * mean + (log_spread / 2).exp() * torch.from_numpy(unit_student).float()
        return torch.cat([realised, total], dim=1)
