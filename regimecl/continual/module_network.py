"""A user's own `torch.nn.Module` as a model of the engine, differentiated by autograd, one member after another.

The built-in net starts silent, and an ordinary module does not. So the model is `module - twin`, where the
twin is the module as it was initialised. It starts at zero whatever the module is, and weight decay pulls it back.

A model's row holds the module's vector and then the twin's. Running statistics thus travel with the weights, and
whatever saves, restores or shortens an update does the same to them.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain, repeat
from typing import Self

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.flat_module import Factory, FlatModule, require, seeded
from regimecl.continual.model import Sensitivity
from regimecl.continual.module_checks import NOT_FINITE, check
from regimecl.continual.network import BLOCK
from regimecl.continual.predictor import Objective, Predictor
from regimecl.continual.samples import Samples

GRADIENT_FLOATS = 1 << 22
"""Per-row gradients are held about this many numbers at a time."""
DIVERGED = 1e6
"""A slope of the loss that only a runaway update reaches."""


class ModuleNetwork(Predictor):
    """A sample's inputs are the module's, flattened, and then a column that it does not read."""

    def __init__(self, factory: Factory, inputs: int, window: int | None, outputs: int, objective: Objective) -> None:
        self.factory = factory
        self.window = window
        self.objective = objective
        self._new = partial(FlatModule, factory, (window, inputs) if window else (inputs,), outputs)
        self.module = module = self._new(0)
        require(
            set(module.module.parameters()).isdisjoint(self._new(0).module.parameters()),
            "the factory returns the same layers at each call, and training would overwrite them; "
            "build them inside it, or return a copy.deepcopy",
        )
        self.size = 2 * module.size
        self.untrained = 2 * module.size - module.trained
        check(module)

    def __deepcopy__(self, memo: object) -> Self:
        """The module is only a workspace: every call loads the weights that it is given."""
        return self

    def initial(self, rng: np.random.Generator) -> Tensor:
        fresh = self._new(int(rng.integers(2**32)))
        fault = "the factory's modules differ in shape from call to call; fix their sizes"
        require(fresh.shapes == self.module.shapes, fault)
        return fresh.vector().repeat(2)

    def at_rest(self, weights: Tensor) -> Tensor:
        return weights[:, self.module.size :].repeat(1, 2)

    def layer_of(self) -> Tensor:
        return self._padded(self.module.layers())

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        # The weights of one member at different times have the same twin, unless it keeps statistics.
        vectors, places = weights.reshape(-1, self.module.size).unique(dim=0, return_inverse=True)
        rows = self._rows(inputs)
        outputs = torch.stack([self.module.evaluate(vector, rows).T for vector in vectors])[places]
        return outputs[::2] - outputs[1::2]

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, seeds: Iterable[int] = ()) -> Tensor:
        return self._padded(
            torch.stack(list(map(self._gradient, weights, inputs, targets, chain(seeds, repeat(None)))))
        )

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        module = self.module
        inputs = samples.inputs
        slopes = torch.from_numpy(self._slopes_of(of, self.predict(weights, inputs), samples).mT)
        chunk = min(BLOCK, max(1, GRADIENT_FLOATS // module.trained))
        sums = torch.zeros_like(weights)
        for vector, own_slopes, total in zip(weights, slopes, sums[:, : module.trained], strict=True):
            module.load(vector[: module.size])
            for gradients in map(module.row_gradients, self._rows(inputs).split(chunk), own_slopes.split(chunk)):
                total += gradients.abs_().pow_(power).sum(dim=0)
        return sums / len(samples)

    def _gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, seed: int | None) -> Tensor:
        """Of one model. With a `seed` it is training: both halves drop the same units, and move their statistics."""
        module = self.module
        training = seed is not None

        def forward(vector: Tensor, differentiable: bool) -> Tensor:
            module.load(vector)
            with seeded(int(seed or 0)), torch.set_grad_enabled(differentiable):
                outputs = module(self._rows(inputs), training)
            if training and module.trained < module.size:
                vector.copy_(module.vector())
            return outputs

        own, twin = weights.chunk(2)
        start = forward(twin, False)
        outputs = forward(own, True)
        (slopes,) = self.objective.slopes((outputs - start).numpy(force=True).T[None], targets.numpy().T[None])
        gradient = module.gradient(outputs, torch.from_numpy(slopes.T / len(inputs)))
        # An update that diverges is refused. A faulty module would have them all refused, and silently learn nothing.
        faulty = gradient.isnan().any() and weights.isfinite().all() and not (abs(slopes) > DIVERGED).any()
        require(not faulty, f"in training, the module's output or gradient is NaN; {NOT_FINITE}")
        return gradient

    def _rows(self, inputs: Tensor) -> Tensor:
        return inputs[:, :-1].unflatten(1, self.module.row)

    def _padded(self, of_trained: Tensor) -> Tensor:
        return torch.nn.functional.pad(of_trained, (0, self.untrained))
