"""What the engine asks of a model. Weights are always a stack: a row of one tensor per model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.samples import Samples
from regimecl.errors import SettingsError

Sensitivity = Literal["empirical", "model", "outputs"]
"""Whose gradient: the loss at the observed targets, the loss at targets drawn from the model, or ‖outputs‖²."""


class Model(ABC):
    """A function of weights [models, size], inputs [models, batch, inputs] and targets [models, batch, targets].

    A subclass needs only `initial` and `losses`; autograd supplies the rest. Models that are equal share a stack.
    """

    size: int
    untrained = 0
    """How many of a row's last numbers are not weights, such as running statistics. No step or penalty moves them."""
    gaussian: Tensor | bool = True
    """Which weights a variational method draws."""

    @abstractmethod
    def initial(self, rng: np.random.Generator) -> Tensor:
        """Untrained weights, [size]."""

    @abstractmethod
    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Each sample's negative log-likelihood, [models, batch]."""

    def errors_on(self, weights: Tensor, samples: Samples) -> Tensor:
        """Each sample's loss as the gate and the memory judge it, averaged over the models.

        It is never negative, so that ratios of it mean something.
        """
        return self.losses(*for_each(weights, samples)).mean(dim=0)

    def at_rest(self, weights: Tensor) -> Tensor:
        """Where weight decay pulls these weights."""
        return torch.zeros_like(weights)

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, seeds: Iterable[int] = ()) -> Tensor:
        """Gradient of each model's mean loss, [models, size].

        The first models, one for each of `seeds`, are training: they may draw noise, and change their `untrained` part.
        """
        with torch.enable_grad():
            at = weights.clone().requires_grad_()
            return torch.autograd.grad(self.losses(at, inputs, targets).mean(dim=1).sum(), at)[0]

    def variational_gradient(
        self, log_variances: Tensor, noise: torch.Generator, means: Tensor, inputs: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Gradients of the expected mean loss under Gaussian weights, by their means and their log-variances.

        The weights are drawn as an antithetic pair. That cancels the batch's own gradient, which would drown the
        curvature that the variances are learnt from.
        """
        shift = (log_variances / 2).exp() * torch.randn(self.size, generator=noise) * self.gaussian
        pair = torch.cat([means + shift, means - shift])
        above, below = self.gradient(pair, inputs.repeat(2, 1, 1), targets.repeat(2, 1, 1)).chunk(2)
        return (above + below) / 2, (above - below) * shift / 4

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        """The mean over samples of |gradient|^power, [models, size]. By default, the diagonal Fisher."""
        if of != "empirical":
            raise SettingsError(
                "this model has no likelihood to draw from and no fixed outputs, so it cannot use mas or a model "
                'Fisher; choose another method, or set fisher = "empirical"'
            )
        # In one pass per model, in which each sample has a copy of the weights to itself.
        inputs = samples.inputs[:, None]
        targets = samples.targets[:, None]
        gradients = (self.gradient(member.expand(len(samples), -1), inputs, targets) for member in weights)
        return torch.stack([gradient.abs().pow(power).mean(dim=0) for gradient in gradients])

    def layer_of(self) -> Tensor:
        """The layer that each weight belongs to, [size]."""
        return torch.zeros(self.size, dtype=torch.long)


def for_each(weights: Tensor, samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
    """A stack's weights, with the same inputs and targets for each of its models."""
    return weights, samples.inputs.expand(len(weights), -1, -1), samples.targets.expand(len(weights), -1, -1)
