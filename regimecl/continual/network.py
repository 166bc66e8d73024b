"""A stack of small ReLU nets with a linear skip, differentiated on paper.

The nets are so small that autograd's bookkeeping would cost more than their arithmetic. Activations are laid out
[models, units, batch], which makes every pass a few batched matrix products. There are no bias vectors: give the
net an input that is always 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.model import Sensitivity
from regimecl.continual.predictor import Objective, Predictor
from regimecl.continual.samples import Samples

ALIGNMENT = 64
"""Rows of a stack are padded to whole vector registers, so that a model's rounding never depends on its place."""
BLOCK = 192
"""Rows are predicted in whole blocks, so that a row's rounding does not depend on how many come with it."""

Array = Any
"""A tensor when the net predicts, which is quicker on many rows. A NumPy array when it learns, on a few."""


@dataclass(frozen=True)
class Network(Predictor):
    inputs: int
    """How many leading columns are read."""
    hidden: tuple[int, ...]
    outputs: int
    objective: Objective
    heads: int = 1
    """With several, a sample's last input column names the one that it uses."""

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's matrix. The skip rides in the first, as its last rows."""
        widths = [*self.hidden, self.heads * self.outputs]
        first = widths[0] + (widths[-1] if self.hidden else 0)
        return [(first, self.inputs), *zip(widths[1:], widths, strict=False)]

    @cached_property
    def _starts(self) -> list[int]:
        """Where each matrix begins in a row of weights, and then where the padding does."""
        return [0, *np.prod(self.shapes, axis=1).cumsum().tolist()]

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return self._starts[-1] + -self._starts[-1] % ALIGNMENT

    def matrices(self, weights: Array) -> list[Array]:
        """Views of a stack's weights, layer by layer."""
        places = zip(self._starts, self._starts[1:], self.shapes, strict=False)
        return [weights[:, start:stop].reshape(-1, *shape) for start, stop, shape in places]

    def initial(self, rng: np.random.Generator) -> Tensor:
        """Random hidden layers, and zero wherever a weight feeds an output, so that the net starts silent."""
        weights = np.zeros((1, self.size), np.float32)
        for (matrix,), units in zip(self.matrices(weights), self.hidden, strict=False):
            matrix[:units] = rng.normal(0, matrix.shape[1] ** -0.5, matrix[:units].shape)
        return torch.from_numpy(weights[0])

    def layer_of(self) -> Tensor:
        return torch.from_numpy(np.digitize(np.arange(self.size), self._starts[1:-1]))

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return _Pass(self, weights, inputs.expand(len(weights), -1, -1)).outputs

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, seeds: Iterable[int] = ()) -> Tensor:
        forward = _Pass(self, weights.numpy(), inputs.numpy())
        deltas = forward.backward(self.objective.slopes(forward.outputs, targets.numpy().mT))
        return self._mean_outer(deltas, forward.taps)

    def variational_gradient(
        self, log_variances: Tensor, noise: torch.Generator, means: Tensor, inputs: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """By the local reparameterisation trick: noise is drawn per unit and sample, not per weight."""
        variances = log_variances.exp()
        forward = _Pass(self, means.numpy(), inputs.numpy(), self.matrices(variances.numpy()), noise)
        deltas = forward.backward(self.objective.slopes(forward.outputs, targets.numpy().mT))
        by_variance = self._mean_outer([*map(np.multiply, deltas, forward.jitters)], map(np.square, forward.taps))
        return self._mean_outer(deltas, forward.taps), by_variance * variances / 2

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        """Exact per sample: a sample's gradient is an outer product, so its power is the product of two powers."""
        forward = _Pass(self, weights.numpy(), samples.inputs.numpy()[None])
        deltas = forward.backward(self._slopes_of(of, torch.from_numpy(forward.outputs), samples))
        return self._mean_outer([abs(delta) ** power for delta in deltas], (abs(tap) ** power for tap in forward.taps))

    def _mean_outer(self, deltas: list[np.ndarray], taps: Iterable[np.ndarray]) -> Tensor:
        """Each layer's mean over the batch of the outer product, as rows of weights."""
        sums = np.zeros((len(deltas[0]), self.size), np.float32)
        for matrix, delta, tap in zip(self.matrices(sums), deltas, taps, strict=True):
            np.matmul(delta, tap.mT, out=matrix)
        return torch.from_numpy(sums / deltas[0].shape[2])


class _Pass:
    """A forward pass, with what the backward pass needs of it. With `variances` per layer, the weights are Gaussian."""

    def __init__(
        self, net: Network, weights: Array, inputs: Array, variances: Iterable[Array] = (), noise: Any = None
    ) -> None:
        self.matrices = net.matrices(weights)
        self.variances = list(variances)
        self.noise = noise
        self.taps: list[Array] = []
        """Each layer's input."""
        self.jitters: list[Array] = []
        """With Gaussian weights, the derivative of each layer's units by their own variances, doubled."""
        units = self._layer(inputs[..., : net.inputs].mT)
        outputs = units[:, -net.heads * net.outputs :]
        for width in net.hidden:
            units = self._layer(_relu(units[:, :width]))
        outputs = units + outputs if net.hidden else units
        self.heads = [inputs[:, None, :, -1] == head for head in range(net.heads) if net.heads > 1]
        """Per head, which samples use it."""
        if self.heads:
            by_head = outputs.reshape(len(outputs), net.heads, net.outputs, -1).swapaxes(0, 1)
            outputs = sum(own * used for own, used in zip(by_head, self.heads, strict=True))
        self.outputs = outputs

    def _layer(self, tap: Array) -> Array:
        depth = len(self.taps)
        self.taps.append(tap)
        units = self.matrices[depth] @ tap
        if self.variances:
            deviation = np.sqrt(self.variances[depth] @ tap**2 + 1e-12)
            shocks = torch.randn(units.shape[1:], generator=self.noise).numpy()
            self.jitters.append(shocks / deviation)
            units += shocks * deviation
        return units

    def backward(self, slopes: np.ndarray) -> list[np.ndarray]:
        """Per layer, each sample's derivative by that layer's units, from those by the outputs."""
        if self.heads:
            slopes = np.concatenate([slopes * used for used in self.heads], axis=1)
        deltas = [slopes]
        for depth in range(len(self.taps) - 1, 0, -1):
            tap = self.taps[depth]
            by_tap = self.matrices[depth].mT @ deltas[0]
            if self.variances:
                by_tap += tap * (self.variances[depth].mT @ (deltas[0] * self.jitters[depth]))
            by_tap *= tap > 0
            deltas.insert(0, by_tap if depth > 1 else np.concatenate([by_tap, slopes], axis=1))
        return deltas


def _relu(units: Array) -> Array:
    """NumPy compares with a whole array far more quickly than with a scalar."""
    return units.relu() if isinstance(units, Tensor) else np.maximum(units, np.zeros(units.shape, np.float32))
