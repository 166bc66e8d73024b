"""What the built-in net and a user's module share: they predict outputs, which an objective scores."""

from abc import abstractmethod
from typing import Protocol

import numpy as np
from torch import Tensor

from regimecl.continual.model import Model, Sensitivity
from regimecl.continual.samples import Samples


class Objective(Protocol):
    """A likelihood, on outputs [models, outputs, batch] and targets [models or 1, targets, batch]."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Negative log-likelihood, [models, batch]."""

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """A loss that is never negative, [models, batch]."""

    def slopes(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Derivative of `losses` by the outputs. In NumPy, as every step of training waits for it."""

    def draw(self, outputs: Tensor, rng: np.random.Generator) -> Tensor:
        """Targets drawn from the distribution that the outputs describe."""


class Predictor(Model):
    objective: Objective

    @abstractmethod
    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Outputs [models, outputs, rows] for inputs [rows, columns] that all models share."""

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """On a batch that all models share."""
        return self.objective.losses(self.predict(weights, inputs[0]), targets.mT)

    def errors_on(self, weights: Tensor, samples: Samples) -> Tensor:
        return self.objective.errors(self.predict(weights, samples.inputs), samples.targets.T[None]).mean(dim=0)

    def _slopes_of(self, of: Sensitivity, outputs: Tensor, samples: Samples) -> np.ndarray:
        """The derivative by the outputs of what a sensitivity is taken of."""
        if of == "outputs":
            return 2 * outputs.numpy()
        rng = np.random.default_rng(len(samples))
        targets = self.objective.draw(outputs, rng) if of == "model" else samples.targets.T[None]
        return self.objective.slopes(outputs.numpy(), targets.numpy())
