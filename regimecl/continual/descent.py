"""The engine: many plans descend together, as the rows of one [models, size] tensor."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.model import Model
from regimecl.continual.plan import Adam, Descent, Minibatches, Plan, WeightVariances

MOMENTUM_DECAY, POWER_DECAY = 0.8, 0.999
"""The momentum is shorter than Adam's usual 0.9, as an update is a few dozen steps at most."""
EPSILON = torch.tensor(1e-12)
"""Under Adam's root. A tensor, because torch takes as long to wrap a Python number as to add it."""
GATHERED_FLOATS = 1 << 20
"""Batches are gathered about this many numbers at a time, which stays in cache."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread: faster on tensors this small, and the same numbers on any count of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def project(steps: Tensor, references: Tensor) -> Tensor:
    """A-GEM, in place: take from each row of `steps` what would climb its reference gradient.

    Returns the multiple of the reference that was taken, [rows, 1]. The step is projected and not the gradient,
    because Adam's rescaling would undo that.
    """
    climb = (steps * references).sum(dim=1, keepdim=True).relu_()
    taken = climb.div_((references * references).sum(dim=1, keepdim=True).clamp_min_(1e-30))
    steps.addcmul_(references, taken, value=-1)
    return taken


def descend(model: Model, plans: Sequence[Plan], noise_seed: int = 0) -> list[Descent]:
    """Carry out plans of the same length and batch size. No plan's result depends on the others."""
    order = sorted(range(len(plans)), key=lambda index: plans[index].variances is None)
    descents = _Stack(model, [plans[index] for index in order], noise_seed).descend()
    return [descents[order.index(index)] for index in range(len(plans))]


class _Optimiser:
    """Adam over stacked copies of its states, with a rate that falls linearly to zero."""

    def __init__(self, states: Sequence[Adam], rates: Sequence[float], steps: int) -> None:
        self.values, self._momentum, self._power = (
            torch.cat([getattr(state, name) for state in states]) for name in ("values", "momentum", "power")
        )
        self._counts = [state.steps + steps for state in states]
        members = [len(state.values) for state in states]
        self.rows = [slice(*bounds) for bounds in pairwise([0, *accumulate(members)])]
        step = np.arange(steps)[:, None]
        taken = step + [state.steps + 1 for state in states]
        debiased = np.sqrt(1 - POWER_DECAY**taken) / (1 - MOMENTUM_DECAY**taken)
        signed_rates = (step / steps - 1) * debiased * rates
        self._rates = torch.from_numpy(signed_rates.repeat(members, axis=1)).float()[:, :, None].unbind()

    def propose(self, gradient: Tensor, step: int) -> Tensor:
        self._momentum.lerp_(gradient, 1 - MOMENTUM_DECAY)
        self._power.lerp_(gradient * gradient, 1 - POWER_DECAY)
        return (self._power + EPSILON).rsqrt_().mul_(self._momentum).mul_(self._rates[step])

    def state(self, index: int) -> Adam:
        rows = self.rows[index]
        values, momentum, power = (each[rows].clone() for each in (self.values, self._momentum, self._power))
        return Adam(values, momentum, power, self._counts[index])


class _Stack:
    """Rows are laid out as Gaussian models, then plain models, then a lane per model that needs a reference batch."""

    def __init__(self, model: Model, plans: Sequence[Plan], noise_seed: int) -> None:
        self.model, self.plans = model, plans
        _, self.steps, self.batch = plans[0].batches.picks.shape
        self.optimiser = _Optimiser([plan.weights for plan in plans], [plan.rate for plan in plans], self.steps)
        self.weights = self.optimiser.values
        self.importance = torch.cat([plan.penalty.importance for plan in plans])
        self.weighted_anchor = torch.cat([plan.penalty.weighted_anchor for plan in plans])
        self.trained = self.weights.shape[1] - model.untrained
        self.importance[:, self.trained :] = self.weighted_anchor[:, self.trained :] = 0
        variances = [plan.variances for plan in plans if plan.variances]
        self.variances = _Variances(variances, self.steps, noise_seed) if variances else None
        self.gaussian = len(self.variances.optimiser.values) if self.variances else 0

        self.lanes = [(plan.batches, plan.rehearsal) for plan in plans]
        self.references = torch.zeros_like(self.weights)
        guarded: list[int] = []
        for plan, rows in zip(plans, self.optimiser.rows, strict=True):
            if isinstance(plan.reference, Minibatches):
                self.lanes.append((plan.reference, None))
                guarded += range(rows.start, rows.stop)
            elif plan.reference is not None:
                self.references[rows] = plan.reference
        self.guarded = torch.tensor(guarded, dtype=torch.long)
        self.plain_lanes = torch.tensor([*range(self.gaussian, len(self.weights)), *guarded], dtype=torch.long)
        self.plain_weights = self.weights[self.plain_lanes]
        # A member's first batch is as random as its seed, and does not depend on what shares the stack.
        seeds = [zlib.crc32(picks[0].tobytes()) for plan in plans if not plan.variances for picks in plan.batches.picks]
        self.plain_gradient = model.gradient_at(self.plain_weights, self.batch, seeds)
        self.lane_counts = [len(self.weights), len(guarded)]

    def descend(self) -> list[Descent]:
        paths = {plan.path: torch.zeros_like(self.weights) for plan in self.plans}
        projections = [torch.zeros(len(self.weights), 1)]
        projecting = any(plan.reference is not None for plan in self.plans)
        for step, (inputs, targets) in enumerate(self._batches()):
            gradient = self._gradient(inputs, targets, step)
            penalised = gradient.addcmul(self.importance, self.weights).sub_(self.weighted_anchor)
            change = self.optimiser.propose(penalised, step)
            if projecting:
                projections.append(project(change, self.references))
            self.weights.add_(change)
            if "signed" in paths:
                paths["signed"].addcmul_(gradient, change, value=-1)
            if "unsigned" in paths:
                paths["unsigned"].add_((gradient * change).abs_())
        projected = torch.cat(projections, dim=1).count_nonzero(dim=1).numpy()
        return [
            Descent(
                weights=self.optimiser.state(index),
                path=paths[plan.path][rows],
                projected=float(projected[rows].mean()),
                log_variances=self.variances.optimiser.state(index) if self.variances and plan.variances else None,
            )
            for index, (plan, rows) in enumerate(zip(self.plans, self.optimiser.rows, strict=True))
        ]

    def _gradient(self, inputs: Tensor, targets: Tensor, step: int) -> Tensor:
        """Every model's gradient on its batch; the reference gradients are refreshed in the same pass."""
        split, parts = self.gaussian, []
        if self.variances:
            parts.append(self.variances.learn(self.model, self.weights[:split], inputs[:split], targets[:split], step))
            inputs, targets = inputs[split:], targets[split:]
        if self.plain_lanes.numel():
            torch.index_select(self.weights, 0, self.plain_lanes, out=self.plain_weights)
            parts.append(self.plain_gradient(inputs, targets))
            if self.model.untrained:
                self.weights[split:, self.trained :] = self.plain_weights[: len(self.weights) - split, self.trained :]
        gradients = torch.cat(parts) if len(parts) > 1 else parts[0]
        if not self.guarded.numel():
            return gradients
        own, on_reference = gradients.split_with_sizes(self.lane_counts)
        self.references.index_copy_(0, self.guarded, on_reference)
        return own

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's inputs and targets, [lanes, batch, columns]."""
        row = self.plans[0].batches.source[:1]
        widths = {"inputs": row.inputs.shape[1], "targets": row.targets.shape[1]}
        chunk = max(4, GATHERED_FLOATS // (sum(self.lane_counts) * self.batch * widths["inputs"]))
        for start in range(0, self.steps, chunk):
            steps = slice(start, min(start + chunk, self.steps))
            inputs, targets = (self._gather(column, width, steps) for column, width in widths.items())
            yield from zip(inputs.unbind(1), targets.unbind(1), strict=True)

    def _gather(self, column: str, width: int, steps: slice) -> Tensor:
        gathered = torch.empty(sum(self.lane_counts), steps.stop - steps.start, self.batch, width)
        free = gathered.numpy()
        for draw, rehearsal in self.lanes:
            place, free = free[: len(draw.picks)], free[len(draw.picks) :]
            draw.source.take(column, draw.picks[:, steps], place)
            if rehearsal:
                rehearsed = getattr(rehearsal.source, column).numpy().take(rehearsal.picks[:, steps], axis=0)
                place[:, :, self.batch - rehearsed.shape[2] :] = rehearsed
        return gathered


class _Variances:
    """The log-variances of the stack's Gaussian models."""

    def __init__(self, variances: Sequence[WeightVariances], steps: int, noise_seed: int) -> None:
        rates = [each.rate for each in variances]
        self.optimiser = _Optimiser([each.log_variances for each in variances], rates, steps)
        self._prior_precision = torch.cat([each.prior_precision for each in variances])
        # The loss is divided by the KL's weight, which can be too small for Adam's epsilon.
        self._rows = torch.cat([torch.full((len(each.prior_precision), 1), 1 / each.kl_weight) for each in variances])
        self._noise = torch.Generator().manual_seed(noise_seed)

    def learn(self, model: Model, means: Tensor, inputs: Tensor, targets: Tensor, step: int) -> Tensor:
        """Take a step on the log-variances, and return the gradient by the means."""
        log_variances = self.optimiser.values
        by_mean, by_log_variance = model.variational_gradient(means, log_variances, inputs, targets, self._noise)
        by_kl = log_variances.exp().mul_(self._prior_precision).sub_(1).mul_(0.5)
        log_variances.add_(self.optimiser.propose(by_kl.addcmul_(by_log_variance, self._rows), step))
        return by_mean
