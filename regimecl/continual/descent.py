"""The engine: many plans descend together, as the rows of one [models, size] tensor.

The loop works on NumPy's views of the tensors. At this size an operation's overhead is most of its cost, and NumPy's is
half of torch's.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from regimecl.continual.model import Model
from regimecl.continual.plan import Adam, Descent, Minibatches, Plan, WeightVariances

MOMENTUM_DECAY, POWER_DECAY = 0.8, 0.999
"""The momentum is shorter than Adam's usual 0.9, as an update is a few dozen steps at most."""
EPSILON = 1e-12
"""Under Adam's root."""
GATHERED_FLOATS = 1 << 17
"""Batches are gathered about this many numbers at a time, which stays in cache."""
_THREAD_POOLS: list[Any] = [torch, *ThreadpoolController().select(user_api="blas").lib_controllers]


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch and NumPy on one thread: faster on tensors this small, and the same numbers on any count of cores."""
    threads = {pool: count for pool in _THREAD_POOLS if (count := pool.get_num_threads()) != 1}
    for pool in threads:
        pool.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        for pool, count in threads.items():
            pool.set_num_threads(count)


def project(steps: np.ndarray, references: np.ndarray) -> np.ndarray:
    """A-GEM, in place: take from each row of `steps` what would climb its reference gradient.

    Returns the multiple of the reference that was taken, per row. The step is projected and not the gradient,
    because Adam's rescaling would undo that.
    """
    taken = np.maximum(np.vecdot(steps, references), 0) / np.maximum(np.vecdot(references, references), 1e-30)
    steps -= taken[:, None] * references
    return taken


@np.errstate(all="ignore")  # a learner refuses a result that is not finite
def descend(model: Model, plans: Sequence[Plan], noise_seed: int = 0) -> list[Descent]:
    """Carry out plans of the same length and batch size. No plan's result depends on the others."""
    order = sorted(range(len(plans)), key=lambda index: plans[index].variances is None)
    descents = _Stack(model, [plans[index] for index in order], noise_seed).descend()
    return [descents[order.index(index)] for index in range(len(plans))]


class _Optimiser:
    """Adam over stacked copies of its states, with a rate that falls linearly to zero."""

    def __init__(self, states: Sequence[Adam], rates: Sequence[float], steps: int) -> None:
        self.values, self._momentum, self._power = (
            _stacked(getattr(state, name) for state in states) for name in ("values", "momentum", "power")
        )
        self._counts = [state.steps + steps for state in states]
        members = [len(state.values) for state in states]
        self.rows = [slice(*bounds) for bounds in pairwise([0, *accumulate(members)])]
        step = np.arange(steps)[:, None]
        taken = step + [state.steps + 1 for state in states]
        debiased = np.sqrt(1 - POWER_DECAY**taken) / (1 - MOMENTUM_DECAY**taken)
        signed_rates = (step / steps - 1) * debiased * rates
        self._rates = signed_rates.repeat(members, axis=1).astype(np.float32)[:, :, None]

    def propose(self, gradient: np.ndarray, step: int) -> np.ndarray:
        self._momentum += (1 - MOMENTUM_DECAY) * (gradient - self._momentum)
        self._power += (1 - POWER_DECAY) * (gradient * gradient - self._power)
        return self._momentum / np.sqrt(self._power + EPSILON) * self._rates[step]

    def state(self, index: int) -> Adam:
        arrays = self.values, self._momentum, self._power
        values, momentum, power = (torch.from_numpy(each[self.rows[index]].copy()) for each in arrays)
        return Adam(values, momentum, power, self._counts[index])


class _Stack:
    """Rows are laid out as Gaussian models, then plain models, then a lane per model that needs a reference batch."""

    def __init__(self, model: Model, plans: Sequence[Plan], noise_seed: int) -> None:
        self.model, self.plans = model, plans
        _, self.steps, self.batch = plans[0].batches.picks.shape
        self.optimiser = _Optimiser([plan.weights for plan in plans], [plan.rate for plan in plans], self.steps)
        self.weights = self.optimiser.values
        self.importance = _stacked(plan.penalty.importance for plan in plans)
        self.weighted_anchor = _stacked(plan.penalty.weighted_anchor for plan in plans)
        self.trained = self.weights.shape[1] - model.untrained
        self.importance[:, self.trained :] = self.weighted_anchor[:, self.trained :] = 0
        variances = [plan.variances for plan in plans if plan.variances]
        self.variances = _Variances(variances, self.steps, noise_seed) if variances else None
        self.gaussian = len(self.variances.optimiser.values) if self.variances else 0

        self.lanes = [(plan.batches, plan.rehearsal) for plan in plans]
        self.references = np.zeros_like(self.weights)
        guarded: list[int] = []
        for plan, rows in zip(plans, self.optimiser.rows, strict=True):
            if isinstance(plan.reference, Minibatches):
                self.lanes.append((plan.reference, None))
                guarded += range(rows.start, rows.stop)
            elif plan.reference is not None:
                self.references[rows] = plan.reference.numpy()
        self.guarded = np.array(guarded, int)
        self.plain_lanes = np.array([*range(self.gaussian, len(self.weights)), *guarded], int)
        self.plain_weights = self.weights[self.plain_lanes]
        # A member's first batch is as random as its seed, and does not depend on what shares the stack.
        seeds = [zlib.crc32(picks[0].tobytes()) for plan in plans if not plan.variances for picks in plan.batches.picks]
        self.plain_gradient = model.gradient_at(torch.from_numpy(self.plain_weights), self.batch, seeds)

    def descend(self) -> list[Descent]:
        paths = {plan.path: np.zeros_like(self.weights) for plan in self.plans}
        projected = np.zeros(len(self.weights))
        projecting = any(plan.reference is not None for plan in self.plans)
        for step, (inputs, targets) in enumerate(self._batches()):
            gradient = self._gradient(inputs, targets, step)
            change = self.optimiser.propose(gradient + self.importance * self.weights - self.weighted_anchor, step)
            if projecting:
                projected += project(change, self.references) != 0
            self.weights += change
            if "signed" in paths:
                paths["signed"] -= gradient * change
            if "unsigned" in paths:
                paths["unsigned"] += np.abs(gradient * change)
        return [
            Descent(
                weights=self.optimiser.state(index),
                path=torch.from_numpy(paths[plan.path][rows]),
                projected=float(projected[rows].mean()),
                log_variances=self.variances.optimiser.state(index) if self.variances and plan.variances else None,
            )
            for index, (plan, rows) in enumerate(zip(self.plans, self.optimiser.rows, strict=True))
        ]

    def _gradient(self, inputs: Tensor, targets: Tensor, step: int) -> np.ndarray:
        """Every model's gradient on its batch; the reference gradients are refreshed in the same pass."""
        split, parts = self.gaussian, []
        if self.variances:
            parts.append(self.variances.learn(self.model, self.weights[:split], inputs[:split], targets[:split], step))
            inputs, targets = inputs[split:], targets[split:]
        if len(self.plain_lanes):
            self.plain_weights[:] = self.weights[self.plain_lanes]
            parts.append(self.plain_gradient(inputs, targets).numpy())
            if self.model.untrained:
                self.weights[split:, self.trained :] = self.plain_weights[: len(self.weights) - split, self.trained :]
        gradients = np.concatenate(parts) if len(parts) > 1 else parts[0]
        self.references[self.guarded] = gradients[len(self.weights) :]
        return gradients[: len(self.weights)]

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's inputs and targets, [lanes, batch, columns]."""
        row, lanes = self.plans[0].batches.source[:1], len(self.weights) + len(self.guarded)
        widths = {"inputs": row.inputs.shape[1], "targets": row.targets.shape[1]}
        chunk = max(4, GATHERED_FLOATS // (lanes * self.batch * widths["inputs"]))
        for start in range(0, self.steps, chunk):
            steps = slice(start, min(start + chunk, self.steps))
            inputs, targets = (self._gather(column, lanes, steps, width) for column, width in widths.items())
            yield from zip(inputs, targets, strict=True)

    def _gather(self, column: str, lanes: int, steps: slice, width: int) -> Iterator[Tensor]:
        free = gathered = np.empty((lanes, steps.stop - steps.start, self.batch, width), np.float32)
        for draw, rehearsal in self.lanes:
            place, free = free[: len(draw.picks)], free[len(draw.picks) :]
            own = self.batch - (rehearsal.picks.shape[2] if rehearsal else 0)
            place[:, :, :own] = draw.source.take(column, draw.picks[:, steps, :own])
            if rehearsal:
                place[:, :, own:] = rehearsal.source.take(column, rehearsal.picks[:, steps])
        return map(torch.from_numpy, gathered.swapaxes(0, 1))


class _Variances:
    """The log-variances of the stack's Gaussian models."""

    def __init__(self, variances: Sequence[WeightVariances], steps: int, noise_seed: int) -> None:
        rates = [each.rate for each in variances]
        self.optimiser = _Optimiser([each.log_variances for each in variances], rates, steps)
        self._prior_precision = torch.cat([each.prior_precision for each in variances])
        # The loss is divided by the KL's weight, which can be too small for Adam's epsilon.
        self._rows = torch.cat([torch.full((len(each.prior_precision), 1), 1 / each.kl_weight) for each in variances])
        self._noise = torch.Generator().manual_seed(noise_seed)

    def learn(self, model: Model, means: np.ndarray, inputs: Tensor, targets: Tensor, step: int) -> np.ndarray:
        """Take a step on the log-variances, and return the gradient by the means."""
        weights, log_variances = torch.from_numpy(means), torch.from_numpy(self.optimiser.values)
        by_mean, by_log_variance = model.variational_gradient(weights, log_variances, inputs, targets, self._noise)
        by_kl = log_variances.exp().mul_(self._prior_precision).sub_(1).mul_(0.5)
        self.optimiser.values += self.optimiser.propose(by_kl.addcmul_(by_log_variance, self._rows).numpy(), step)
        return by_mean.numpy()


def _stacked(tensors: Iterable[Tensor]) -> np.ndarray:
    return np.concatenate([tensor.numpy() for tensor in tensors])
