"""The allocator as a model of the continual engine: one small net tilts every asset's inverse-volatility weight."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.model import Model, for_each
from regimecl.portfolio.strategies.signals import SIGNALS
from regimecl.settings.portfolio import AllocationSettings

HIDDEN = 8
PERCENT = 100.0
"""Losses are in percent a day, so that penalties of the usual strength mean something beside them."""
_LEFT_OUT = -1e4


@dataclass(frozen=True)
class Policy(Model):
    """A sample is a day.

    Its inputs are [assets, 2 + signals], flat: whether the asset can be held, the log of its inverse-volatility weight,
    and its signals. Its targets are the simple returns that followed, [assets, horizon], flat.
    """

    settings: AllocationSettings
    size = (SIGNALS + 1) * HIDDEN + SIGNALS

    def initial(self, rng: np.random.Generator) -> Tensor:
        """Zero wherever a weight feeds the tilt, so that the untrained policy is inverse volatility."""
        first = torch.from_numpy(rng.normal(0, SIGNALS**-0.5, SIGNALS * HIDDEN)).float()
        return torch.nn.functional.pad(first, (0, HIDDEN + SIGNALS))

    def shares(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Long-only portfolio weights that sum to 1, [models, batch, assets up to the last that can be held]."""
        table = inputs.unflatten(2, (-1, 2 + SIGNALS))
        # Assets come in the order that they list, so one still to come is cut off and cannot even change rounding.
        table = table[:, :, : int(table[..., 0].amax(dim=(0, 1)).nonzero().max()) + 1]
        holdable = table[..., 0]
        untilted = table[..., 1]
        signals = table[..., 2:].flatten(1, 2).contiguous()
        first, second, skip = weights[..., None].split([SIGNALS * HIDDEN, HIDDEN, SIGNALS], dim=1)
        score = signals.bmm(first.view(-1, SIGNALS, HIDDEN)).relu().bmm(second) + signals.bmm(skip)
        reach = math.log(self.settings.max_tilt)
        tilt = reach * torch.tanh(score.view_as(untilted) / reach)
        return torch.softmax(untilted + tilt + _LEFT_OUT * (1 - holdable), dim=2)

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Mean-semivariance: `risk_aversion·min(r, 0)² - r`, averaged over the days that followed."""
        returns = self._returns(weights, inputs, targets)
        return PERCENT * (self.settings.risk_aversion * returns.clamp(max=0).square() - returns).mean(dim=2)

    def errors_on(self, weights: Tensor, samples: Samples) -> Tensor:
        """The risk term alone."""
        downside = self._returns(*for_each(weights, samples)).clamp(max=0).square().mean(dim=2)
        return (PERCENT * self.settings.risk_aversion * downside).mean(dim=0)

    def _returns(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        shares = self.shares(weights, inputs)
        following = targets.unflatten(2, (-1, self.settings.horizon))[:, :, : shares.shape[2]].contiguous()
        return (shares[:, :, None] @ following)[:, :, 0]
