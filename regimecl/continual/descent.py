"""The engine: plans that are alike descend together, as one array [plans, members, size].

The loop works on NumPy's views of the tensors. At this size an operation's overhead is most of its cost, and NumPy's is
half of torch's.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from regimecl.continual.plan import Adam, Descent, Minibatches, Plan

MOMENTUM_DECAY = 0.8
"""Less than Adam's usual 0.9, as an update is a few dozen steps at most."""
POWER_DECAY = 0.999
EPSILON = 1e-12
"""Under Adam's root."""
GATHERED_ROWS = 3072
"""Batches are gathered about this many rows at a time, which stays in cache."""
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
    steps -= taken[..., None] * references
    return taken


@np.errstate(all="ignore")  # a learner refuses a result that is not finite
def descend(plans: Sequence[Plan], noise_seed: int = 0) -> list[Descent]:
    """Carry out the plans. No plan's result depends on the others."""
    stacks = defaultdict(list)
    for plan in plans:
        stacks[plan.model, plan.batches.picks.shape, plan.variances is None].append(plan)
    descents: dict[Plan, Descent] = {}
    for stack in stacks.values():
        descents |= _descend_together(stack, noise_seed)
    return [descents[plan] for plan in plans]


class _Optimiser:
    """Adam on stacked copies of its states, with a rate that falls linearly to zero."""

    def __init__(self, states: Sequence[Adam], rates: Sequence[float], steps: int) -> None:
        self.values, self.momentum, self.power = _stacked((each.values, each.momentum, each.power) for each in states)
        step = np.arange(steps)[:, None]
        taken = step + [state.steps + 1 for state in states]
        debiased = np.sqrt(1 - POWER_DECAY**taken) / (1 - MOMENTUM_DECAY**taken)
        self._rates = ((step / steps - 1) * debiased * rates).astype(np.float32)[..., None, None]

    def propose(self, gradient: np.ndarray, step: int) -> np.ndarray:
        momentum = self.momentum
        power = self.power
        momentum += (1 - MOMENTUM_DECAY) * (gradient - momentum)
        power += (1 - POWER_DECAY) * (gradient * gradient - power)
        return momentum / np.sqrt(power + EPSILON) * self._rates[step]


def _descend_together(plans: list[Plan], noise_seed: int) -> Iterator[tuple[Plan, Descent]]:
    """Each step takes all gradients in one pass: a batch slot per plan, and one more if it has a reference."""
    model = plans[0].model
    count = len(plans)
    members, steps, rows = plans[0].batches.picks.shape
    adam = _Optimiser([plan.weights for plan in plans], [plan.rate for plan in plans], steps)
    weights = adam.values
    importance, weighted_anchor = penalty = _stacked(vars(plan.penalty).values() for plan in plans)
    penalty[..., model.size - model.untrained :] = 0
    guarded = {place: [plan.reference] for place, plan in enumerate(plans) if plan.reference}
    batch_slots = [plan.draws() for plan in plans] + [*guarded.values()]
    owners = np.array([*range(count), *guarded])
    # The sum of a batch's row numbers is as random as they are, and does not depend on what shares the stack.
    seeds = np.concatenate([plan.batches.picks.sum(axis=2) for plan in plans]).T
    gaussian = _Variances(plans, noise_seed) if plans[0].variances else None
    path, unsigned_path, references = np.zeros((3, *weights.shape), np.float32)
    projected = np.zeros((count, members))

    inputs, targets = (_gathered(batch_slots, column, rows) for column in ("inputs", "targets"))
    for step, batch in enumerate(zip(inputs, targets, strict=True)):
        at = weights.take(owners, axis=0)
        flat = torch.from_numpy(at.reshape(-1, model.size))
        found = gaussian.learn(step, flat, *batch) if gaussian else model.gradient(flat, *batch, seeds[step])
        gradients = found.numpy().reshape(at.shape)
        gradient = gradients[:count]
        change = adam.propose(gradient + importance * weights - weighted_anchor, step)
        if guarded:
            references[owners[count:]] = gradients[count:]
            projected += project(change, references) != 0
        np.add(at[:count], change, out=weights)  # `at` has any running statistics as the batch left them
        rise = gradient * change
        path -= rise
        unsigned_path += abs(rise)

    results = map(torch.from_numpy, (weights, adam.momentum, adam.power, path, unsigned_path))
    for place, (plan, values, momentum, power, signed, unsigned) in enumerate(zip(plans, *results, strict=True)):
        moved = Adam(values, momentum, power, plan.weights.steps + steps)
        log_variances = torch.from_numpy(gaussian.log_variances[place]) if gaussian else None
        yield plan, Descent(moved, {"signed": signed, "unsigned": unsigned}, projected[place].mean(), log_variances)


def _gathered(batch_slots: list[list[Minibatches]], column: str, batch: int) -> Iterator[Tensor]:
    """Step by step, the inputs or the targets of all batches, [slots · members, batch, columns]."""
    first = batch_slots[0][0]
    members, steps, _ = first.picks.shape
    chunk = max(1, GATHERED_ROWS // (len(batch_slots) * members * batch))
    width = first.source.take(column, first.picks[0, 0, :1]).shape[1]
    for start in range(0, steps, chunk):
        some = np.s_[:, start : start + chunk]
        gathered = np.empty((len(batch_slots), members, min(chunk, steps - start), batch, width), np.float32)
        for slot, place in zip(batch_slots, gathered, strict=True):
            np.concatenate([draw.source.take(column, draw.picks[some]) for draw in slot], axis=2, out=place)
        yield from torch.from_numpy(gathered).flatten(0, 1).unbind(1)


class _Variances:
    """The log-variances of a stack of plans whose weights are Gaussian."""

    def __init__(self, plans: list[Plan], noise_seed: int) -> None:
        variances = [plan.variances for plan in plans if plan.variances]
        starts = [Adam.at(each.start) for each in variances]
        rates = [each.rate for each in variances]
        self._adam = _Optimiser(starts, rates, plans[0].steps)
        self.log_variances = self._adam.values
        self._prior_precision = np.array([each.prior_precision.numpy() for each in variances])
        # The loss is divided by the KL's weight, which can be too small for Adam's epsilon.
        self._kl_weight = np.array([each.kl_weight for each in variances], np.float32)[:, None, None]
        self._model = plans[0].model
        self._noise = torch.Generator().manual_seed(noise_seed)

    def learn(self, step: int, *batch: Tensor) -> Tensor:
        """Take a step on the log-variances. Returns the gradients by the means, and then those of the references."""
        log_variances = self.log_variances
        model = self._model
        stack = torch.from_numpy(log_variances).flatten(0, 1)
        own, references = zip(*(each.tensor_split([len(stack)]) for each in batch), strict=True)
        by_mean, by_log_variance = model.variational_gradient(stack, self._noise, *own)
        by_kl = (np.exp(log_variances) * self._prior_precision - 1) / 2
        log_variances += self._adam.propose(
            by_kl + by_log_variance.numpy().reshape(by_kl.shape) / self._kl_weight, step
        )
        return torch.cat([by_mean, model.gradient(*references)]) if len(references[0]) else by_mean


def _stacked(tensors: Iterable[Iterable[Tensor]]) -> np.ndarray:
    """From some tensors of each plan to [tensors, plans, members, size]."""
    return np.array([[tensor.numpy() for tensor in kind] for kind in zip(*tensors, strict=True)])
