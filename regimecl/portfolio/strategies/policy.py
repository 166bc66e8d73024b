"""The allocator as a model of the continual engine: one small net tilts every asset's inverse-volatility weight."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.model import Model, Sensitivity, for_each
from regimecl.errors import SettingsError

HIDDEN = 8
PERCENT = 100.0
"""Losses are in percent a day, so that penalties of the usual strength mean something beside them."""
_LEFT_OUT = -1e4


@dataclass(frozen=True)
class Policy(Model):
    """A sample is a day. Its inputs are [assets, 2 + signals], flat: whether the asset can be held, the log of its
    anchor weight, and its signals. Its targets are the simple returns that followed, [assets, horizon], flat.
    """

    signals: int
    horizon: int
    risk_aversion: float
    max_tilt: float

    @property
    def size(self) -> int:  # type: ignore[override]
        return (self.signals + 1) * HIDDEN + self.signals

    def initial(self, rng: np.random.Generator) -> Tensor:
        """Zero wherever a weight feeds the tilt, so that the untrained policy is inverse volatility."""
        weights = torch.zeros(self.size)
        weights[: self.signals * HIDDEN] = torch.from_numpy(rng.normal(0, self.signals**-0.5, self.signals * HIDDEN))
        return weights

    def shares(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Long-only portfolio weights that sum to 1, [models, batch, assets up to the last that can be held]."""
        table = inputs.unflatten(2, (-1, 2 + self.signals))
        # Assets come in the order that they list, so one still to come is cut off and cannot even change rounding.
        table = table[:, :, : int(table[..., 0].amax(dim=(0, 1)).nonzero().max()) + 1]
        holdable, anchor, signals = table[..., 0], table[..., 1], table[..., 2:].flatten(1, 2).contiguous()
        first, second, skip = weights.split([self.signals * HIDDEN, HIDDEN, self.signals], dim=1)
        hidden = torch.bmm(signals, first.unflatten(1, (self.signals, HIDDEN))).relu()
        score = torch.bmm(hidden, second[:, :, None]) + torch.bmm(signals, skip[:, :, None])
        reach = float(np.log(self.max_tilt))
        tilt = reach * torch.tanh(score.view_as(anchor) / reach)
        return torch.softmax(anchor + tilt + _LEFT_OUT * (1 - holdable), dim=2)

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Mean-semivariance: `risk_aversion·min(r, 0)² - r`, averaged over the days that followed."""
        returns = self._returns(weights, inputs, targets)
        return PERCENT * (self.risk_aversion * returns.clamp(max=0).square() - returns).mean(dim=2)

    def errors_on(self, weights: Tensor, samples: Samples) -> Tensor:
        """The risk term alone."""
        downside = self._returns(*for_each(weights, samples)).clamp(max=0).square().mean(dim=2)
        return (PERCENT * self.risk_aversion * downside).mean(dim=0)

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        if of != "empirical":
            raise SettingsError(
                "the allocator has no likelihood to draw from and no fixed outputs, so it cannot use mas or a model "
                'Fisher; choose another method, or set fisher = "empirical"'
            )
        return super().sensitivity(weights, samples, of, power)

    def _returns(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        shares = self.shares(weights, inputs)
        following = targets.unflatten(2, (-1, self.horizon))[:, :, : shares.shape[2]].contiguous()
        return (shares[:, :, None] @ following)[:, :, 0]
