"""The engine against a plain loop of autograd and torch.optim."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from regimecl.continual.descent import MOMENTUM_DECAY, POWER_DECAY, descend, one_thread, project
from regimecl.continual.plan import Adam, Minibatches, Penalty, Plan
from tests.continual.toys import NET, normal, task

MEMBERS, STEPS, BATCH = 2, 9, 32


def drawn(number, rows=BATCH, seed=0):
    samples = task(number).samples
    return Minibatches(samples, np.random.default_rng(seed).integers(len(samples), size=(MEMBERS, STEPS, rows)))


def opposed(draw):
    """The same batches with targets that pull the other way, so that a projection has work to do."""
    return replace(draw, source=replace(draw.source, targets=-20 * draw.source.targets))


def plan_with(**wishes):
    rng = np.random.default_rng(0)
    weights = normal(rng, MEMBERS, NET.size) / 2
    penalty = Penalty.around(normal(rng, MEMBERS, NET.size), 0.2 + normal(rng, MEMBERS, NET.size).square() / 10)
    return replace(Plan(NET, Adam.at(weights), 0.02, drawn(0), penalty), **wishes)


def plain_loop(plan, member, updates=1):
    """The weights, the signed and unsigned path integrals, and the count of projections."""
    weights = plan.weights.values[member].clone().requires_grad_()
    optimiser = torch.optim.Adam([weights], betas=(MOMENTUM_DECAY, POWER_DECAY))
    path, projected = torch.zeros(2, NET.size), 0

    def gradient_on(rows):
        return torch.autograd.grad(NET.losses(weights[None], rows.inputs[None], rows.targets[None]).mean(), weights)[0]

    for step in [*range(STEPS)] * updates:
        batch = plan.batches.source[plan.batches.picks[member, step]]
        if plan.rehearsal:
            rehearsed = plan.rehearsal.source[plan.rehearsal.picks[member, step]]
            batch = batch.joined(batch[: BATCH - len(rehearsed)], rehearsed)
        gradient, before = gradient_on(batch), weights.detach().clone()
        reference = torch.zeros(NET.size)
        if plan.reference:
            reference = gradient_on(plan.reference.source[plan.reference.picks[member, step]])
        weights.grad = gradient + plan.penalty.importance[member] * before - plan.penalty.weighted_anchor[member]
        optimiser.param_groups[0]["lr"] = plan.rate * (1 - step / STEPS)
        optimiser.step()
        change = weights.detach() - before
        if change @ reference > 0:
            change, projected = change - change @ reference / (reference @ reference) * reference, projected + 1
        weights.data = before + change
        path += torch.stack([-gradient * change, (gradient * change).abs()])
    return weights.detach(), path, projected


def plans():
    return [
        plan_with(),
        plan_with(reference=opposed(drawn(0, seed=1))),
        plan_with(rate=0.005, rehearsal=drawn(1, rows=10)),
        plan_with(batches=drawn(3), reference=opposed(drawn(3, seed=2)), rehearsal=drawn(2, rows=16)),
    ]


@pytest.mark.parametrize("gathered", [1, 2000])
def test_a_stack_equals_a_plain_loop_per_model(gathered, monkeypatch):
    monkeypatch.setattr("regimecl.continual.descent.GATHERED_ROWS", gathered)
    descents = descend(plans())
    assert [descent.projected > 0 for descent in descents] == [False, True, False, True]
    for plan, descent in zip(plans(), descents, strict=True):
        weights, paths, projected = zip(*(plain_loop(plan, member) for member in range(MEMBERS)), strict=True)
        torch.testing.assert_close(descent.weights.values, torch.stack(weights), atol=1e-4, rtol=0)
        torch.testing.assert_close(
            torch.stack([descent.paths["signed"], descent.paths["unsigned"]], 1), torch.stack(paths), atol=1e-4, rtol=0
        )
        assert descent.projected == np.mean(projected)


def test_adam_goes_on_where_the_last_update_left_it():
    plan = plan_with()
    (first,) = descend([plan])
    (second,) = descend([replace(plan, weights=first.weights)])
    assert second.weights.steps == 2 * STEPS
    torch.testing.assert_close(second.weights.values[0], plain_loop(plan, 0, updates=2)[0], atol=1e-4, rtol=0)


def test_a_plan_is_left_as_it_was():
    given = plans()
    descend(given)
    for plan, untouched in zip(given, plans(), strict=True):
        assert torch.equal(plan.weights.values, untouched.weights.values)
        assert not plan.weights.momentum.any()
        assert torch.equal(plan.penalty.weighted_anchor, untouched.penalty.weighted_anchor)


def test_a_model_that_blows_up_does_not_touch_the_others():
    sound = plans()[1]
    broken = replace(sound, weights=Adam.at(torch.full((MEMBERS, NET.size), torch.nan)))
    assert torch.equal(descend([broken, sound])[1].weights.values, descend([sound])[0].weights.values)


def test_a_projection_removes_the_climb_and_nothing_else():
    steps = np.array([[1.0, 1.0], [-1.0, 1.0], [1.0, 1.0]])
    taken = project(steps, np.array([[2.0, 0.0], [2.0, 0.0], [0.0, 0.0]]))
    assert steps.tolist() == [[0, 1], [-1, 1], [1, 1]]
    assert taken.tolist() == [0.5, 0, 0]


def test_a_projected_step_never_climbs():
    rng = np.random.default_rng(0)
    steps, references = normal(rng, 200, 64), normal(rng, 200, 64) * 10 ** normal(rng, 200, 1)
    assert 50 < np.count_nonzero(project(steps.numpy(), references.numpy())) < 150
    assert torch.cosine_similarity(steps, references).max() < 1e-6


def test_a_small_projected_step_does_not_raise_the_loss_on_memory():
    memory = task(0).samples
    contrary = replace(memory, targets=-5 * memory.targets)
    everything = np.broadcast_to(np.arange(len(memory)), (1, 1, len(memory)))
    weights = NET.initial(np.random.default_rng(0))[None]
    free = Plan(NET, Adam.at(weights), 1e-3, Minibatches(contrary, everything), Penalty.around(weights, 0.0))
    rises = [
        NET.errors_on(descent.weights.values, memory).double().mean() - NET.errors_on(weights, memory).double().mean()
        for descent in descend([free, replace(free, reference=Minibatches(memory, everything))])
    ]
    assert rises[0] > 1e-3
    assert rises[1] < rises[0] / 100  # what is left is of second order


def test_the_thread_count_is_given_back():
    before = torch.get_num_threads()
    with one_thread():
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == before
