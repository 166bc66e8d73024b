"""A user's own `torch.nn.Module` as a model of the engine, differentiated by autograd, one member after another.

The built-in net starts silent, and an ordinary module does not. So the model is `module - twin`, where the
twin is the module as it was initialised. It starts at zero whatever the module is, and weight decay pulls it back.

A model's row holds the module's vector and then the twin's. Running statistics thus travel with the weights, and
whatever saves, restores or shortens an update does the same to them.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.flat_module import Factory, FlatModule, build, seeded
from regimecl.continual.model import Model, Sensitivity, for_each
from regimecl.continual.module_checks import NOT_FINITE, check
from regimecl.continual.network import BLOCK, Objective
from regimecl.continual.samples import Samples
from regimecl.errors import SettingsError

GRADIENT_FLOATS = 1 << 22
"""Per-row gradients are held about this many numbers at a time."""
DIVERGED = 1e6
"""A slope of the loss that only a runaway update reaches."""


class ModuleNetwork(Model):
    """A sample's inputs are the module's, flattened, and then a column that it does not read."""

    def __init__(self, factory: Factory, inputs: int, window: int | None, outputs: int, objective: Objective) -> None:
        self.factory, self.inputs, self.window, self.outputs = factory, inputs, window, outputs
        self.objective, self._row = objective, (inputs,) if window is None else (window, inputs)
        module, another = (build(factory, inputs, outputs, seed=0) for _ in range(2))
        if set(module.parameters()) & set(another.parameters()):
            raise SettingsError(
                "network: the factory returns the same layers at each call, and training would overwrite them; "
                "build them inside it, or return a copy.deepcopy"
            )
        self.module = FlatModule(module, self._row, outputs, seed=0)
        self.size = 2 * self.module.size
        self.untrained = self.size - self.module.trained
        check(self.module)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The module is only a workspace: every call loads the weights that it is given."""
        return self

    def initial(self, rng: np.random.Generator) -> Tensor:
        seed = int(rng.integers(2**32))
        fresh = FlatModule(build(self.factory, self.inputs, self.outputs, seed), self._row, self.outputs, seed)
        if fresh.shapes != self.module.shapes:
            raise SettingsError("network: the factory's modules differ in shape from call to call; fix their sizes")
        return fresh.vector().repeat(2)

    def at_rest(self, weights: Tensor) -> Tensor:
        return weights[:, self.module.size :].repeat(1, 2)

    def layer_of(self) -> Tensor:
        return self._padded(self.module.layers())

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Outputs [models, outputs, rows] for inputs [rows, columns] that all models share."""
        (own, twins), rows, evaluate = weights.chunk(2, dim=1), self._rows(inputs), self.module.evaluate
        # The weights of one member at different times have the same twin, unless it keeps statistics.
        keys = [twin.numpy().tobytes() for twin in twins]
        of_twin = {key: evaluate(twin, rows) for key, twin in dict(zip(keys, twins, strict=True)).items()}
        outputs = [evaluate(vector, rows) - of_twin[key] for vector, key in zip(own, keys, strict=True)]
        return torch.stack(outputs).mT.contiguous()

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.objective.losses(self._outputs(weights, inputs), targets.mT)

    def errors(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.objective.errors(self._outputs(weights, inputs), targets.mT)

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.gradient_at(weights, inputs.shape[1])(inputs, targets)

    def gradient_at(self, weights: Tensor, batch: int, seeds: Sequence[int] = ()) -> Callable[[Tensor, Tensor], Tensor]:
        streams = dict(enumerate(map(np.random.default_rng, seeds)))

        def gradient(inputs: Tensor, targets: Tensor) -> Tensor:
            lanes = enumerate(zip(weights, inputs, targets, strict=True))
            return self._padded(torch.stack([self._gradient(*lane, streams.get(place)) for place, lane in lanes]))

        return gradient

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        inputs, targets = for_each(weights, samples)
        outputs = self.predict(weights, inputs[0])
        targets = self.objective.draw(outputs, np.random.default_rng(len(samples))) if of == "model" else targets.mT
        slopes = (2 * outputs if of == "outputs" else self.objective.slopes(outputs, targets)).mT
        chunk = min(BLOCK, max(1, GRADIENT_FLOATS // self.module.trained))
        sums = torch.zeros(len(weights), self.module.trained)
        for member, own_slopes, total in zip(weights, slopes, sums, strict=True):
            self.module.load(member[: self.module.size])
            for rows, some in zip(self._rows(inputs[0]).split(chunk), own_slopes.split(chunk), strict=True):
                total += self.module.row_gradients(rows, some).abs_().pow_(power).sum(dim=0)
        return self._padded(sums / len(samples))

    def _gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, noise: np.random.Generator | None) -> Tensor:
        """Of one model. With `noise` it is training: both halves drop the same units, and move their statistics."""
        training, seed = noise is not None, 0 if noise is None else int(noise.integers(2**32))

        def forward(vector: Tensor) -> Tensor:
            self.module.load(vector)
            with seeded(seed):
                outputs = self.module(self._rows(inputs), training)
            if training and self.module.trained < self.module.size:
                vector.copy_(self.module.vector())
            return outputs

        own, twin = weights.chunk(2)
        with torch.no_grad():
            start = forward(twin)
        with torch.enable_grad():
            outputs = forward(own)
        slopes = self.objective.slopes((outputs.detach() - start).T[None], targets.T[None])[0].T
        gradient = self.module.gradient(outputs, slopes / len(inputs))
        # An update that diverges is refused. A faulty module would have them all refused, and silently learn nothing.
        if gradient.isnan().any() and weights.isfinite().all() and not (slopes.abs() > DIVERGED).any():
            raise SettingsError(f"network: in training, the module's output or gradient is NaN; {NOT_FINITE}")
        return gradient

    def _outputs(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return torch.cat([self.predict(member[None], own) for member, own in zip(weights, inputs, strict=True)])

    def _rows(self, inputs: Tensor) -> Tensor:
        return inputs[:, :-1].unflatten(1, self._row)

    def _padded(self, of_trained: Tensor) -> Tensor:
        return torch.nn.functional.pad(of_trained, (0, self.untrained))
