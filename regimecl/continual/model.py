"""What the engine asks of a model. Weights are always a stack: a row of one tensor per model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.samples import Samples

Sensitivity = Literal["empirical", "model", "outputs"]
"""Whose gradient: the loss at the observed targets, the loss at targets drawn from the model, or ‖outputs‖²."""


class Model(ABC):
    """A function of weights [models, size], inputs [models, batch, inputs] and targets [models, batch, targets].

    A subclass needs only `initial` and `losses`; autograd supplies the rest. Models that are equal share a stack.
    """

    size: int
    untrained: int = 0
    """How many of a row's last numbers are not weights, such as running statistics. No step or penalty moves them."""

    @abstractmethod
    def initial(self, rng: np.random.Generator) -> Tensor:
        """Untrained weights, [size]."""

    @abstractmethod
    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Each sample's negative log-likelihood, [models, batch]."""

    def at_rest(self, weights: Tensor) -> Tensor:
        """Where weight decay pulls these weights."""
        return torch.zeros_like(weights)

    def errors(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """The loss that the gate and the memory judge by. Never negative, so that ratios of it mean something."""
        return self.losses(weights, inputs, targets)

    def errors_on(self, weights: Tensor, samples: Samples) -> Tensor:
        """Each sample's error, averaged over the models."""
        return self.errors(weights, *for_each(weights, samples)).mean(dim=0)

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Gradient of each model's mean loss, [models, size]."""
        with torch.enable_grad():
            at = weights.detach().clone().requires_grad_()
            return torch.autograd.grad(self.losses(at, inputs, targets).mean(dim=1).sum(), at)[0]

    def gradient_at(self, weights: Tensor, batch: int, seeds: Sequence[int] = ()) -> Callable[[Tensor, Tensor], Tensor]:
        """`gradient`, for a loop that changes `weights` in place and whose batches all have `batch` rows.

        The first models, one for each of `seeds`, are training: they may draw noise, and change their `untrained` part.
        """
        return partial(self.gradient, weights)

    def variational_gradient(
        self, weights: Tensor, log_variances: Tensor, inputs: Tensor, targets: Tensor, noise: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Gradients of the expected mean loss under Gaussian weights, by their means and their log-variances."""
        shift = (log_variances / 2).exp() * torch.randn(self.size, generator=noise)
        gradient = self.gradient(weights + shift, inputs, targets)
        return gradient, gradient * shift / 2

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        """The mean over samples of |gradient|^power, [models, size]. By default, the diagonal Fisher."""
        if of != "empirical":
            raise TypeError(f"{type(self).__name__} offers only the empirical Fisher")
        # In one pass per model, in which each sample has a copy of the weights to itself.
        inputs, targets = samples.inputs[:, None], samples.targets[:, None]
        gradients = (self.gradient(member.expand(len(samples), -1), inputs, targets) for member in weights)
        return torch.stack([gradient.abs().pow(power).mean(dim=0) for gradient in gradients])

    def layer_of(self) -> Tensor:
        """The layer that each weight belongs to, [size]."""
        return torch.zeros(self.size, dtype=torch.long)


def for_each(weights: Tensor, samples: Samples) -> tuple[Tensor, Tensor]:
    """The same inputs and targets for every model of a stack."""
    return samples.inputs.expand(len(weights), -1, -1), samples.targets.expand(len(weights), -1, -1)
