"""A user's module in the engine: it must learn as the built-in net does, and keep its statistics in order."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from regimecl.continual.learner import train
from regimecl.continual.model import for_each
from regimecl.continual.module_network import ModuleNetwork
from regimecl.continual.samples import Samples, TrainingWindow
from regimecl.continual.spec import known_parts
from regimecl.continual.windows import Windows
from regimecl.errors import SettingsError
from regimecl.model.forecasting.saving import read_model, write_model
from tests.continual import toys
from tests.continual.toys import NET, UPDATES, Gaussian, learner_of, normal, same, teach
from tests.networks import BuiltIn, Lstm, Tcn, mlp

ROWS = replace(toys.history(), inputs=nn.functional.pad(toys.history().inputs, (0, 1), value=1))
"""The toys' rows with a say of 1, which the built-in net does not read."""
SETTINGS = {
    "memory": {"size": 64, "pinned_share": 0.5},
    "surprise_ewc": {"threshold": 0.25},
    "gate": {"tolerance": 0.3},
    "laplace": {"prior_precision": 0},  # the built-in net's prior lies at zero, and a module's at its start
}
METHODS = [*sorted(set(known_parts()) - {"vcl"}), "si+agem+replay"]


@pytest.fixture(autouse=True)
def rows_with_a_say(monkeypatch):
    monkeypatch.setattr(toys, "history", lambda: ROWS)


def network(factory, window=None):
    return ModuleNetwork(factory, NET.inputs, window, NET.outputs, Gaussian())


PLAIN, MLP = network(partial(BuiltIn, hidden=NET.hidden[0])), network(mlp)
SIZE = PLAIN.module.size


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def both_nets(method):
    built_in, plain = (learner_of(method, SETTINGS, model) for model in (NET, PLAIN))
    plain.weights = built_in.weights[:, :SIZE].repeat(1, 2)
    return built_in, plain


@pytest.mark.parametrize("method", METHODS)
def test_the_built_in_net_as_a_module_learns_the_same_under_each_part(method):
    built_in, plain = both_nets(method)
    reports = teach([built_in, plain])
    assert [(one.gate, one.kept) for one, _ in reports] == [(other.gate, other.kept) for _, other in reports]
    assert_close(PLAIN.predict(plain.weights, ROWS.inputs), NET.predict(built_in.weights, ROWS.inputs))
    assert_close(plain.weights[:, :SIZE], built_in.weights[:, :SIZE])
    for one, other in zip(plain.parts, built_in.parts, strict=True):
        assert one.state.keys() == other.state.keys()
        for key, held in one.state.items():
            torch.testing.assert_close(held[..., :SIZE], other.state[key][..., :SIZE], rtol=1e-3, atol=1e-4)

    batch = ROWS.inputs[:64].view(2, 32, -1), ROWS.targets[:64].view(2, 32, -1)
    assert_close(PLAIN.gradient(plain.weights, *batch)[:, :SIZE], NET.gradient(built_in.weights, *batch)[:, :SIZE])
    assert_close(PLAIN.losses(*for_each(plain.weights, ROWS)), NET.losses(*for_each(built_in.weights, ROWS)))
    for kind in [("empirical", 2), ("model", 2), ("outputs", 1)]:
        found, expected = (each.model.sensitivity(each.weights, ROWS, *kind)[:, :SIZE] for each in (plain, built_in))
        assert_close(found, expected)
    assert torch.equal(PLAIN.layer_of()[:SIZE], NET.layer_of()[:SIZE])


class Branching(nn.Linear):
    def forward(self, rows):
        return super().forward(rows if rows.isfinite().all() else rows.nan_to_num())


class Squeezing(nn.Linear):
    def forward(self, rows):
        return super().forward(rows).squeeze()


class BranchingAndSqueezing(Branching, Squeezing):
    pass


def tied(inputs, outputs):
    twice, sharing = nn.Linear(inputs, inputs), nn.Linear(inputs, inputs)
    sharing.weight = twice.weight
    return nn.Sequential(twice, nn.Tanh(), twice, nn.Tanh(), sharing, nn.Linear(inputs, outputs))


@pytest.mark.parametrize(
    ("factory", "window"),
    [
        *((factory, None) for factory in (mlp, Squeezing, BranchingAndSqueezing, tied)),
        *((factory, 4) for factory in (Lstm, partial(Lstm, layer=nn.GRU), Tcn)),
    ],
)
def test_the_fisher_is_that_of_a_loop_over_rows_in_evaluation_mode(factory, window):
    model, rng = network(factory, window), np.random.default_rng(0)
    weights, trained = model.initial(rng)[None], model.module.trained
    weights[0, :trained] += 0.1 * normal(rng, trained)
    inputs, unread, targets = normal(rng, 20, *model.module.row), normal(rng, 20, 1), normal(rng, 20, 2)
    module, twin = (factory(NET.inputs, NET.outputs).eval() for _ in range(2))
    for each, vector in zip((module, twin), weights[0].chunk(2), strict=True):
        nn.utils.vector_to_parameters(vector[:trained].clone(), each.parameters())
    expected = torch.zeros(trained)
    for row, target in zip(inputs.split(1), targets, strict=True):
        loss = (module(row) - twin(row).detach() - target).square().sum() / 2
        expected += nn.utils.parameters_to_vector(torch.autograd.grad(loss, list(module.parameters()))) ** 2 / 20
    fisher = model.sensitivity(weights, Samples.of(torch.cat([inputs.flatten(1), unread], dim=1), targets), "empirical")
    assert_close(fisher[0, :trained], expected)
    assert not fisher[0, trained:].any()
    model.module.load(weights[0, model.module.size :])
    assert torch.equal(model.module.vector(), weights[0, model.module.size :])


def test_a_module_starts_silent_and_weight_decay_takes_it_back_there():
    learner = learner_of("finetune", model=MLP)
    assert not MLP.predict(learner.weights, ROWS.inputs).any()
    assert not torch.equal(*learner.weights)
    teach([learner], range(3))
    loud = MLP.predict(learner.weights, ROWS.inputs).abs().mean()
    decaying = learner_of("finetune", {"optimiser": {"weight_decay": 1000, "warmup_rate": 0.02}}, MLP)
    decaying.weights = learner.weights
    teach([decaying], range(3), steps=60)
    assert MLP.predict(decaying.weights, ROWS.inputs).abs().mean() < 0.02 * loud


def statistics(weights):
    """Of `mlp`'s batch norm: the running means and variances, and the count of batches."""
    return weights[:, MLP.module.trained : MLP.module.size].split(16, dim=1)


def test_statistics_follow_the_training_batches_and_nothing_else():
    learner = learner_of("ewc+l2+agem", SETTINGS | {"gate": {"enabled": False}, "optimiser": {"weight_decay": 1}}, MLP)
    teach([learner])
    means, _, count = statistics(learner.weights)
    assert count.flatten().tolist() == [5 * UPDATES] * 2, "reference batches, Fishers and penalties leave it alone"
    assert means.abs().min() > 0
    before = copy.deepcopy(learner.to_plain())
    MLP.predict(learner.weights, ROWS.inputs)
    MLP.errors_on(learner.weights, ROWS)
    MLP.sensitivity(learner.weights, ROWS, "model")
    assert same(learner.to_plain(), before)


def test_statistics_are_those_that_a_plain_loop_keeps():
    model = network(lambda inputs, outputs: nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, outputs)))
    learner, norm = learner_of("finetune", model=model, members=1), nn.BatchNorm1d(NET.inputs)
    plan = learner.plan(TrainingWindow(ROWS), steps=7)
    for picks in plan.batches.picks[0]:
        norm(ROWS.inputs[picks, :-1])
    for half in learner.try_out(plan, 0).weights.values[0].chunk(2):
        assert_close(half[model.module.trained : -1], torch.cat([norm.running_mean, norm.running_var]))


def test_the_gate_restores_or_shortens_statistics_with_the_weights():
    seen = set()
    for tolerance, halvings in (0, 0), (0.02, 6):
        learner = learner_of("agem", SETTINGS | {"gate": {"tolerance": tolerance, "halvings": halvings}}, MLP)
        teach([learner], range(7))
        for stop in range(400, 700, 60):
            window, before = TrainingWindow(ROWS[:stop], 360), learner.weights
            plan = learner.plan(window, steps=20)
            descent = learner.try_out(plan, 0)
            report = learner.accept(plan, descent, window)
            moves = statistics(learner.weights - before), statistics(descent.weights.values - before)
            for kept, proposed in zip(*moves, strict=True):
                assert proposed.abs().max() > 0.01
                assert_close(kept, report.kept * proposed)
            assert report.gate != "refused" or torch.equal(learner.weights, before)
            seen.add(report.gate)
    assert seen >= {"refused", "shortened"}


def test_dropout_acts_in_training_alone_with_new_units_at_each_step():
    model = network(lambda inputs, outputs: nn.Sequential(nn.Dropout(0.5), nn.Linear(inputs, outputs)))
    weights = learner_of("finetune", model=model, members=1).weights.repeat(3, 1)
    batch = ROWS.inputs[:32].expand(3, -1, -1), ROWS.targets[:32].expand(3, -1, -1)
    first, second = (model.gradient(weights, *batch, seeds) for seeds in ([1, 2], [3, 4]))
    assert len({tuple(row.tolist()) for row in (*first, *second[:2])}) == 5
    assert torch.equal(first[2], second[2])
    assert torch.equal(model.gradient(weights, *batch, [1, 2]), first)

    given, gradient = [], model.gradient
    model.gradient = lambda *arguments: given.extend(arguments[3]) or gradient(*arguments)
    train([learner_of("finetune", model=model)], TrainingWindow(ROWS), steps=4)
    assert len(set(given)) == 2 * 4


class Faulty(nn.Linear):
    def __init__(self, fault, *sizes):
        super().__init__(*sizes)
        self.fault = fault

    def forward(self, rows):
        return self.fault(self, super().forward(rows))


def counting(module, outputs):
    module.calls = getattr(module, "calls", 0) + module.training
    return outputs + module.calls


ONE_LAYER = nn.Linear(NET.inputs, NET.outputs)


@pytest.mark.parametrize(
    ("factory", "cause"),
    [
        (lambda: None, r"factory\(5, 2\) raised TypeError"),
        (lambda *_: "lstm", "the factory returned str"),
        (lambda *_: nn.ReLU(), "no parameters to train"),
        (lambda *_: ONE_LAYER, "the same layers at each call"),
        (Lstm, "the module raised .* or be given `window`"),
        (nn.GRU, "the module returned tuple"),
        (lambda inputs, _: nn.Linear(inputs, 7), r"returned the shape \[3, 7\].* to a tensor \[batch, 2\]"),
        (partial(Faulty, lambda _, outputs: outputs.log()), "output is NaN"),
        (partial(Faulty, lambda _, outputs: outputs + torch.randn(2)), "another output each time"),
        (partial(Faulty, lambda _, outputs: outputs.cumsum(0)), "depends on the other rows"),
        (partial(Faulty, lambda _, outputs: outputs.detach()), "autograd cannot differentiate"),
        (partial(Faulty, lambda _, outputs: (0 * outputs).sqrt()), "gradient is NaN"),
        (partial(Faulty, counting), "could not be saved"),
    ],
)
def test_a_faulty_module_is_refused_with_the_cause(factory, cause):
    with pytest.raises(SettingsError, match=cause):
        network(factory)


def test_a_module_resumes_exactly_from_disk_whoever_shares_its_stack(tmp_path):
    together = [learner_of(method, SETTINGS, MLP) for method in ("ewc+agem", "si+agem+replay")]
    teach(together)
    learner = learner_of("si+agem+replay", SETTINGS, MLP)
    teach([learner], range(7))
    write_model(tmp_path / "model", learner.to_plain())
    learner = learner_of("si+agem+replay", SETTINGS, network(mlp))
    learner.restore(read_model(tmp_path / "model"))
    teach([learner], range(7, UPDATES))
    assert same(learner.to_plain(), together[1].to_plain())


def test_frozen_weights_stay_and_a_mask_of_infinities_is_no_failure():
    class Attention(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.embed, self.head = nn.LazyLinear(4), nn.Linear(4, outputs).requires_grad_(False)
            self.layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
            self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(3))

        def forward(self, days):
            return self.head(self.layer(self.embed(days), self.mask)[:, -1])

    model, rows = network(Attention, 3), Windows.over(ROWS.inputs, torch.arange(len(ROWS)).clamp(min=2), ROWS, 3)
    learner = learner_of("finetune", {"optimiser": {"weight_decay": 0.01}}, model, members=1)
    start, window = learner.weights, TrainingWindow(rows[:240])
    plan = learner.plan(window, steps=20)
    assert learner.accept(plan, learner.try_out(plan, 0), window).kept == 1
    assert model.errors_on(learner.weights, rows[:240]).mean() < 0.8 * model.errors_on(start, rows[:240]).mean()
    assert model.module.size - model.module.trained == 10
    assert torch.equal(learner.weights[:, model.module.trained :], start[:, model.module.trained :])


def test_a_window_holds_its_past_oldest_first():
    steps = torch.tensor([[day, 100.0 + day] for day in range(8)])
    windows = Windows.over(steps, torch.arange(2, 8), Samples.of(steps[2:], -steps[2:]), 3)
    assert windows[1:][np.array([3, 0])].inputs.tolist() == [[4, 5, 6, 106], [1, 2, 3, 103]]
    picks = np.array([[4, 0], [0, 1]])
    assert np.array_equal(windows.take("inputs", picks), windows.inputs[picks])
    assert torch.equal(Samples.joined(windows[:2], windows[2:]).targets, -steps[2:])
