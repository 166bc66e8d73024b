"""A stack of small ReLU nets with a linear skip, differentiated on paper.

The nets are so small that autograd's bookkeeping would cost more than their arithmetic. Activations are laid out
[models, units, batch], which makes every pass a few batched matrix products. There are no bias vectors: give the
net an input that is always 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.model import Model, Sensitivity, for_each
from regimecl.continual.samples import Samples

ALIGNMENT = 64
"""Rows of a stack are padded to whole vector registers, so that a model's rounding never depends on its place."""
BLOCK = 192
"""Rows are predicted in whole blocks, so that a row's rounding does not depend on how many come with it."""

_through_relu = torch.ops.aten.threshold_backward


class Objective(Protocol):
    """A likelihood, on outputs [models, outputs, batch] and targets [models, targets, batch]."""

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Negative log-likelihood, [models, batch]."""

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """A loss that is never negative, [models, batch]."""

    def slopes(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Derivative of `losses` by the outputs."""

    def draw(self, outputs: Tensor, rng: np.random.Generator) -> Tensor:
        """Targets drawn from the distribution that the outputs describe."""


@dataclass
class _Pass:
    """What a forward pass leaves for the backward pass, per layer."""

    matrices: list[Tensor]
    taps: list[Tensor]
    """Each layer's input."""
    variances: list[Tensor]
    jitters: list[Tensor]
    """With Gaussian weights, the derivative of a unit by its own variance, doubled."""
    head_mask: Tensor | None
    outputs: Tensor


@dataclass(frozen=True)
class Network(Model):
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
    def _spans(self) -> list[int]:
        spans = [rows * columns for rows, columns in self.shapes]
        return [*spans, -sum(spans) % ALIGNMENT]

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return sum(self._spans)

    def initial(self, rng: np.random.Generator) -> Tensor:
        """Random hidden layers, and zero wherever a weight feeds an output, so that the net starts silent."""
        weights = torch.zeros(1, self.size)
        for matrix, units in zip(self._matrices(weights), self.hidden, strict=False):
            columns = matrix.shape[2]
            matrix[0, :units] = torch.from_numpy(rng.normal(0, columns**-0.5, (units, columns)))
        return weights[0]

    def layer_of(self) -> Tensor:
        layers = torch.arange(len(self._spans)).clamp(max=len(self.shapes) - 1)
        return layers.repeat_interleave(torch.tensor(self._spans))

    def places_in(self, wider: "Network") -> Tensor:
        """Where each of these weights lies in a net that reads further inputs after these. Padding is left out."""
        first, *others = wider._matrices(torch.arange(wider.size)[None])
        return torch.cat([each.flatten() for each in (first[:, :, : self.inputs], *others)])

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Outputs [models, outputs, rows] for inputs [rows, inputs] that all models share."""
        return self._forward(weights, inputs.expand(len(weights), -1, -1)).outputs

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.objective.losses(self._forward(weights, inputs).outputs, targets.mT)

    def errors(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.objective.errors(self._forward(weights, inputs).outputs, targets.mT)

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        forward = self._forward(weights, inputs)
        return self._mean_outer(self._backward(forward, self._slopes(forward, targets)), forward.taps)

    def gradient_at(self, weights: Tensor, batch: int, seeds: Sequence[int] = ()) -> Callable[[Tensor, Tensor], Tensor]:
        if len(self.hidden) != 1 or self.heads > 1:
            return super().gradient_at(weights, batch)
        sums = torch.zeros_like(weights)
        matrices = [matrix.numpy() for each in (weights, sums) for matrix in self._matrices(each)]
        return _shallow_gradient(matrices, sums.numpy(), self.objective, batch)

    def variational_gradient(
        self, weights: Tensor, log_variances: Tensor, inputs: Tensor, targets: Tensor, noise: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """By the local reparameterisation trick: noise is drawn per unit and sample, not per weight."""
        variances = log_variances.exp()
        forward = self._forward(weights, inputs, variances, noise)
        deltas = self._backward(forward, self._slopes(forward, targets))
        by_unit_variance = [delta * jitter for delta, jitter in zip(deltas, forward.jitters, strict=True)]
        by_variance = self._mean_outer(by_unit_variance, [tap.square() for tap in forward.taps])
        return self._mean_outer(deltas, forward.taps), by_variance.mul_(variances).mul_(0.5)

    def sensitivity(self, weights: Tensor, samples: Samples, of: Sensitivity, power: int = 2) -> Tensor:
        """Exact per sample: a sample's gradient is an outer product, so its power is the product of two powers."""
        inputs, targets = for_each(weights, samples)
        forward = self._forward(weights, inputs)
        if of == "model":
            targets = self.objective.draw(forward.outputs, np.random.default_rng(len(samples))).mT
        deltas = self._backward(forward, 2 * forward.outputs if of == "outputs" else self._slopes(forward, targets))
        return self._mean_outer([delta.abs() ** power for delta in deltas], [a.abs() ** power for a in forward.taps])

    def _matrices(self, weights: Tensor) -> list[Tensor]:
        blocks = weights.split_with_sizes(self._spans, dim=1)
        return [block.view(-1, *shape) for block, shape in zip(blocks, self.shapes, strict=False)]

    def _forward(
        self, weights: Tensor, inputs: Tensor, variances: Tensor | None = None, noise: torch.Generator | None = None
    ) -> _Pass:
        matrices = self._matrices(weights)
        spreads = [] if variances is None else self._matrices(variances)
        taps, jitters = [inputs[:, :, : self.inputs].mT], []

        def layer(depth: int) -> Tensor:
            units = torch.bmm(matrices[depth], taps[depth])
            if spreads:
                variance = torch.bmm(spreads[depth], taps[depth].square()).add_(1e-12)
                jitters.append(variance.rsqrt() * torch.randn(units.shape[1:], generator=noise))
                units = units.addcmul(variance, jitters[depth])
            return units

        outputs = layer(0)
        if self.hidden:
            outputs, skip = outputs.split_with_sizes([self.hidden[0], self.shapes[-1][0]], dim=1)
            for depth in range(1, len(matrices)):
                taps.append(outputs.relu())
                outputs = layer(depth)
            outputs = outputs + skip
        head_mask = None
        if self.heads > 1:
            head_mask = (inputs[:, None, :, -1] == torch.arange(self.heads)[:, None])[:, :, None]
            outputs = (outputs.unflatten(1, (self.heads, -1)) * head_mask).sum(dim=1)
        return _Pass(matrices, taps, spreads, jitters, head_mask, outputs)

    def _slopes(self, forward: _Pass, targets: Tensor) -> Tensor:
        return self.objective.slopes(forward.outputs, targets.mT.contiguous())

    def _backward(self, forward: _Pass, slopes: Tensor) -> list[Tensor]:
        """Per layer, each sample's derivative by that layer's units."""
        if forward.head_mask is not None:
            slopes = (slopes[:, None] * forward.head_mask).flatten(1, 2)
        deltas = [slopes]
        for depth in range(len(forward.matrices) - 1, 0, -1):
            tap = forward.taps[depth]
            by_tap = torch.bmm(forward.matrices[depth].mT, deltas[0])
            if forward.variances:
                by_tap.addcmul_(tap, torch.bmm(forward.variances[depth].mT, deltas[0] * forward.jitters[depth]))
            deltas.insert(0, _through_relu(by_tap, tap, 0))
        if self.hidden:
            deltas[0] = torch.cat([deltas[0], slopes], dim=1)
        return deltas

    def _mean_outer(self, deltas: list[Tensor], taps: list[Tensor]) -> Tensor:
        models, _, batch = taps[0].shape
        blocks = [torch.bmm(delta, tap.mT).view(models, -1) for delta, tap in zip(deltas, taps, strict=True)]
        return torch.cat([*blocks, blocks[0].new_zeros(models, self._spans[-1])], dim=1).mul_(1 / batch)


def _shallow_gradient(
    matrices: list[np.ndarray], sums: np.ndarray, objective: Objective, batch: int
) -> Callable[[Tensor, Tensor], Tensor]:
    """`Network.gradient` for the usual net, of one hidden layer and one head, on NumPy arrays that are made once.

    The `matrices` are the two of the weights, and the same two as views of the `sums` of the samples' gradients.
    """
    first, last, by_first, by_last = matrices
    models, outputs, hidden = last.shape
    units, deltas = np.empty((2, models, hidden + outputs, batch), np.float32)
    body, skip, by_body, by_skip = units[:, :hidden], units[:, hidden:], deltas[:, :hidden], deltas[:, hidden:]
    predicted, zeros = torch.from_numpy(skip), np.zeros_like(body)  # a whole array is far quicker than a scalar

    def gradient(inputs: Tensor, targets: Tensor) -> Tensor:
        read = inputs.numpy()[:, :, : first.shape[2]]
        np.matmul(first, read.mT, out=units)
        np.maximum(body, zeros, out=body)
        np.add(skip, last @ body, out=skip)
        by_skip[:] = objective.slopes(predicted, targets.mT).numpy()
        np.multiply(last.mT @ by_skip, body > 0, out=by_body)
        np.matmul(deltas, read, out=by_first)
        np.matmul(by_skip, body.mT, out=by_last)
        return torch.from_numpy(sums / batch)

    return gradient
