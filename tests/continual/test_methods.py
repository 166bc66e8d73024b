"""Each method against its formula, or against a problem with a known answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

from regimecl.continual.learner import train
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples, Task, TrainingWindow
from regimecl.continual.settings import FisherSettings
from regimecl.errors import SettingsError
from tests.continual.toys import NET, Gaussian, history, learner_of, normal, task, teach

LINE = Network(inputs=3, hidden=(), outputs=1, objective=Gaussian())
OPEN = TrainingWindow(task(3).samples)


def close_three_tasks(learner):
    """Consolidate at three unrelated weights. Returns those, and each task's Fisher there."""
    rng, anchors, fishers = np.random.default_rng(0), [], []
    for number in range(3):
        learner.weights = normal(rng, 2, NET.size) / 2
        anchors.append(learner.weights)
        fishers.append(NET.sensitivity(learner.weights, task(number).samples, "empirical"))
        learner.consolidate(task(number))
    return anchors, fishers


def assert_penalty(learner, terms, window=OPEN):
    """The plan's folded penalty has the gradient of the explicit sum of (importance, anchor) terms."""
    weights = normal(np.random.default_rng(9), 2, NET.size).requires_grad_()
    sum((importance / 2 * (weights - anchor).square()).sum() for importance, anchor in terms).backward()
    penalty = learner.plan(window, 1).penalty
    torch.testing.assert_close(
        penalty.importance * weights.detach() - penalty.weighted_anchor, weights.grad, rtol=1e-4, atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "lambdas"),
    [
        ({}, [2, 2, 2]),
        ({"crisis_weight": 5}, [2, 10, 2]),
        ({"growth": 2}, [18, 18, 18]),
        ({"by_size": True}, [2 * 240 / 150, 2 * 120 / 150, 2 * 180 / 150]),
    ],
)
def test_ewc_folds_a_term_per_task(options, lambdas):
    plain = {"strength": 2, "by_size": False, "crisis_weight": 1, "growth": 0, "fisher": "empirical"}
    learner = learner_of("ewc", {"ewc": plain | options})
    anchors, fishers = close_three_tasks(learner)
    assert_penalty(learner, [(each * fisher, at) for each, fisher, at in zip(lambdas, fishers, anchors, strict=True)])


def test_online_ewc_has_one_anchor_and_a_fading_fisher():
    learner = learner_of("online-ewc", {"online_ewc": {"strength": 2, "decay": 0.75, "every": "task"}})
    anchors, (first, second, third) = close_three_tasks(learner)
    assert_penalty(learner, [(2 * (0.75 * (0.75 * first + 0.25 * second) + 0.25 * third), anchors[-1])])


def test_online_ewc_can_refresh_after_each_update():
    learner = learner_of("online-ewc", {"online_ewc": {"strength": 1, "decay": 0.75, "every": "update"}})
    anchors, fishers = close_three_tasks(learner)
    train([learner], OPEN, 2)
    latest = NET.sensitivity(learner.weights, OPEN.task, "empirical")
    assert_penalty(learner, [(0.75 * fishers[0] + 0.25 * latest, anchors[-1])])


def test_l2_holds_every_weight_alike_and_adds_to_the_decay():
    learner = learner_of("l2", {"l2": {"strength": 3}, "optimiser": {"weight_decay": 0.5}})
    anchors, _ = close_three_tasks(learner)
    assert_penalty(learner, [(3, anchors[-1]), (0.5, 0)])


@pytest.mark.parametrize(("gradient", "power"), [("absolute", 1), ("squared", 2)])
def test_mas_sums_the_outputs_sensitivity_and_reads_no_labels(gradient, power):
    learner = learner_of("mas", {"mas": {"strength": 2, "gradient": gradient}})
    anchors, _ = close_three_tasks(learner)
    unlabelled = [replace(each, targets=each.targets * torch.nan) for each in (task(n).samples for n in range(3))]
    importance = sum(NET.sensitivity(at, rows, "outputs", power) for at, rows in zip(anchors, unlabelled, strict=True))
    assert_penalty(learner, [(2 * importance, anchors[-1])])


def test_the_fisher_can_be_capped_and_kept_to_some_layers():
    learner, samples = learner_of("ewc"), task(0).samples
    close_three_tasks(learner)
    whole, first_layer = learner.fisher(samples, FisherSettings()), (8 + 2) * 5
    assert whole.max() > 0.5
    assert torch.equal(learner.fisher(samples, FisherSettings(cap=0.5)), whole.clamp(max=0.5))
    last = learner.fisher(samples, FisherSettings(layers=(1,)))
    assert not last[:, :first_layer].any()
    assert torch.equal(last[:, first_layer:], whole[:, first_layer:])
    with pytest.raises(SettingsError, match="layers 0 to 1, not 2"):
        learner.fisher(samples, FisherSettings(layers=(2,)))


@pytest.mark.parametrize("path", ["signed", "unsigned"])
def test_si_on_a_quadratic(path):
    """On h/2·(θ - 2)², going from 0 to 2 lowers the loss by 2h, so Ω = 2h / (2² + ξ). Here h = 3²."""
    learner = learner_of("si", {"si": {"damping": 0.5, "path": path}, "optimiser": {"warmup_rate": 0.015}}, LINE, 1)
    samples = Samples.of(torch.tensor([[3.0, 0, 0]]), torch.tensor([[6.0]]))
    for _ in range(2):
        train([learner], TrainingWindow(samples), 400)
    learner.consolidate(Task(samples))
    assert learner.weights[0, :3].tolist() == pytest.approx([2, 0, 0], abs=0.01)
    assert learner.parts[0].state["importance"][0, :3].tolist() == pytest.approx([18 / 4.5, 0, 0], rel=0.02)


def test_si_leaves_the_penalty_out_of_its_path_and_floors_importance():
    """The decay drags θ uphill from the loss's minimum, so the path is negative."""
    learner = learner_of("si", {"si": {"path": "signed"}, "optimiser": {"weight_decay": 1.0}}, LINE, 1)
    samples = Samples.of(torch.tensor([[1.0, 0, 0]]), torch.tensor([[2.0]]))
    learner.weights = 2 * torch.eye(LINE.size)[:1]
    train([learner], TrainingWindow(samples), 300)
    assert float(learner.parts[0].state["path"][0, 0]) == pytest.approx(-0.5, rel=0.06)
    learner.consolidate(Task(samples))
    assert not learner.parts[0].state["importance"].any()


def orthogonal_tasks(rows, prior_precision):
    """Three regressions that disagree, and the mean and precision of the exact posterior after all of them."""
    rng, tasks = np.random.default_rng(0), []
    for scales in ([1.0, 0.5, 2.0], [2.0, 1.0, 0.5], [0.5, 1.5, 1.0]):
        inputs = torch.tensor(np.tile(hadamard(4)[:, 1:], (rows // 4, 1)) * scales).float()
        tasks.append(Samples.of(inputs, inputs @ normal(rng, 3, 1) + normal(rng, rows, 1) / 4))
    both = Samples.joined(*tasks)
    precision = prior_precision + both.inputs.square().sum(dim=0)
    return tasks, (both.inputs * both.targets).sum(dim=0) / precision, precision


def test_laplace_recovers_the_exact_posterior_of_a_linear_regression():
    tasks, mean, precision = orthogonal_tasks(4096, prior_precision=3000)
    options = {"strength": 1, "fisher": "model", "prior_precision": 3000}
    learner = learner_of("laplace", {"laplace": options}, LINE, 1, batch=256)
    for samples in tasks:
        train([learner], TrainingWindow(samples), 300)
        learner.consolidate(Task(samples))
    torch.testing.assert_close(learner.weights[0, :3], mean, atol=0.02, rtol=0)
    torch.testing.assert_close(3000 + learner.parts[0].state["fisher"][0, :3], precision, atol=0, rtol=0.05)


def test_vcl_recovers_the_exact_posterior_however_often_a_task_is_revisited():
    tasks, mean, precision = orthogonal_tasks(16, prior_precision=10)
    options = {"strength": 1, "prior_variance": 0.1, "settle_steps": 400, "variance_rate": 0.05, "draws": 2000}
    learner = learner_of("vcl", {"vcl": options}, LINE, 1, batch=512)
    for samples in tasks:
        for _ in range(3):
            train([learner], TrainingWindow(samples), 100)
        learner.consolidate(Task(samples))
    state = learner.parts[0].state
    torch.testing.assert_close(state["prior_mean"][0, :3], mean, atol=0.02, rtol=0)
    torch.testing.assert_close((-state["prior_log_variance"][0, :3]).exp(), precision, atol=0, rtol=0.1)
    draws = learner.forecasters()[:, :3]
    torch.testing.assert_close(draws.mean(dim=0), mean, atol=0.02, rtol=0)
    torch.testing.assert_close(1 / draws.var(dim=0), precision, atol=0, rtol=0.15)


@pytest.mark.parametrize("selection", ["random", "k-centre"])
def test_with_a_coreset_each_row_enters_the_posterior_once_or_is_still_withheld(selection, monkeypatch):
    learner, entered = learner_of("vcl", {"vcl": {"coreset": 30, "coreset_selection": selection}}), []
    vcl = learner.parts[0]

    def settle(samples, *prior):
        entered.extend(samples.ids.tolist())
        return prior

    monkeypatch.setattr(vcl, "_settle", settle)
    for number in range(4):
        learner.consolidate(task(number))
    withheld = vcl.state["coreset_ids"].tolist()
    assert len(withheld) == 30
    assert sorted(entered + withheld) == history().ids.tolist()


def test_the_copy_that_forecasts_has_learnt_the_coreset():
    learner = learner_of("vcl", {"vcl": {"coreset": 60, "settle_steps": 40, "strength": 0.1}})
    teach([learner])
    state = learner.parts[0].state
    coreset = Samples.of(state["coreset_inputs"], state["coreset_targets"])
    copy = learner.forecasters().view(-1, *learner.weights.shape).mean(dim=0)
    assert NET.errors_on(copy, coreset).mean() < 0.9 * NET.errors_on(learner.weights, coreset).mean()


def test_surprise_ewc_fires_at_a_jump_without_being_told_and_takes_no_fisher_before():
    learner = learner_of("surprise-ewc", {"surprise_ewc": {"threshold": 2, "decay": 0.9, "strength": 3}})
    errors = torch.tensor([1.0, 1.0, 1.2, 0.8, 1.1, 0.9, 1.15, 0.1, 4.0])
    targets = errors.sqrt().repeat_interleave(10)[:, None].expand(-1, 2)  # the untrained net's loss is `errors`
    rows = Samples.of(history().inputs[:90], targets)
    for start in range(10, 80, 10):
        assert not learner.plan(TrainingWindow(rows[: start + 10], 0, start), 1).surprised
    assert "stiffness" not in learner.parts[0].state
    assert learner.plan(TrainingWindow(rows, 0, 80), 1).surprised
    assert_penalty(learner, [(3 * NET.sensitivity(learner.weights, rows[:80], "empirical"), learner.weights)])


def test_the_references_learn_from_what_they_should():
    window = TrainingWindow(history(), task_start=540)
    assert learner_of("finetune").plan(window, 1).batches.source.ids.tolist() == list(range(540, 690))
    assert len(learner_of("joint").plan(window, 1).batches.source) == 690
    frozen = learner_of("frozen")
    teach([frozen], range(3))
    warmed_up = frozen.weights
    teach([frozen], range(3, 12))
    assert torch.equal(frozen.weights, warmed_up)
    assert NET.predict(warmed_up, history().inputs).any()


def test_agem_and_replay_draw_on_memory_as_set():
    changes = {"memory": {"size": 40, "pinned_share": 0.25}, "replay": {"share": 0.25}, "agem": {"reference": "pinned"}}
    learner = learner_of("agem+replay", changes)
    teach([learner])
    plan = learner.plan(OPEN, 7)
    assert (plan.rehearsal.picks.shape, len(plan.rehearsal.source)) == ((2, 7, 8), 40)
    assert (plan.reference.picks.shape, len(plan.reference.source)) == ((2, 7, 32), 10)
    assert torch.isin(plan.reference.source.ids, task(1).samples.ids).all()
