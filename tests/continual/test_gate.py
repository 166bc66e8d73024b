"""The gate, as a learner uses it. Memory is empty unless a test says otherwise, so that the gate works alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from regimecl.continual.learner import train
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples, Task, TrainingWindow
from regimecl.settings.section import merged
from tests.continual.toys import Gaussian, learner_of, normal, same

LINE = Network(inputs=3, hidden=(), outputs=1, objective=Gaussian())
GATE = {"enabled": True, "tolerance": 0.1, "halvings": 3}


def rows(column, slope):
    """Rows that depend on one weight only, with noise of deviation 1/2."""
    rng = np.random.default_rng(column)
    inputs = torch.eye(3)[column] * normal(rng, 400, 1)
    samples = Samples.of(inputs, slope * inputs[:, column, None] + normal(rng, 400, 1) / 2)
    return replace(samples, reserved=samples.ids % 4 == 0)


CRISES = {"first": rows(0, 1), "second": rows(1, 1)}


def guarded(method="si+agem", **changes):
    plain = {"gate": GATE, "memory": {"size": 0}, "si": {"strength": 0}}
    learner, both = learner_of(method, merged(plain, changes), LINE), Samples.joined(*CRISES.values())
    train([learner], TrainingWindow(both), 100)
    learner.consolidate(Task(both))
    for name, crisis in CRISES.items():
        learner.pin(name, crisis)
    return learner


def held_out_error(learner, name):
    return float(LINE.errors_on(learner.weights, CRISES[name][CRISES[name].reserved]).mean())


def update(learner, samples, steps=10):
    return train([learner], TrainingWindow(samples), steps)[0]


@pytest.mark.parametrize("tolerance", [0.1, 0.5])
def test_no_crisis_drifts_past_the_tolerance_however_well_the_other_does(tolerance):
    learner, free = guarded(gate={"tolerance": tolerance}), guarded(gate={"enabled": False})
    level, outcomes = held_out_error(learner, "second"), []
    for _ in range(24):
        report = update(learner, rows(1, -2), steps=2)
        outcomes.append(report.gate)
        assert update(free, rows(1, -2), steps=2).gate == "none"
        assert held_out_error(learner, "second") <= (1 + tolerance + 1e-5) * level
    assert (report.worst_crisis, outcomes[0], outcomes[-1]) == ("second", "passed", "refused")
    assert report.worst_ratio == pytest.approx(held_out_error(learner, "second") / level, rel=1e-4)
    assert report.worst_ratio > 1 + tolerance / 2
    assert held_out_error(free, "second") > 2 * level


def test_a_shortened_update_keeps_that_fraction_of_the_step_and_of_the_path():
    learner, free = guarded(), guarded(gate={"enabled": False})
    before, report = learner.weights, update(learner, rows(1, -2), steps=20)
    update(free, rows(1, -2), steps=20)
    assert (report.gate, report.kept in (1 / 2, 1 / 4, 1 / 8)) == ("shortened", True)
    torch.testing.assert_close(learner.weights - before, report.kept * (free.weights - before))
    si, free_si = (each.to_plain()["parts"]["si"] for each in (learner, free))
    torch.testing.assert_close(si["path"], report.kept * free_si["path"])


@pytest.mark.parametrize("method", ["si+agem", "vcl+agem", "online-ewc+agem"])
def test_of_a_refused_update_nothing_stays(method):
    weak = {"vcl": {"strength": 1e-3, "settle_steps": 2}, "online_ewc": {"strength": 0, "every": "update"}}
    learner = guarded(method, gate={"halvings": 0}, **weak)
    before, report = learner.to_plain(), update(learner, rows(1, -2), steps=60)
    assert (report.gate, report.kept) == ("refused", 0)
    assert same(learner.to_plain() | {"updates": 0}, before | {"updates": 0})


def test_learning_that_harms_no_crisis_goes_on_even_at_the_limit():
    learner = guarded()
    for _ in range(8):
        update(learner, rows(1, -2))
    learner.adam = learner.adam.at(learner.weights)
    assert [update(learner, rows(2, 1), steps=40).gate for _ in range(4)] == ["passed"] * 4
    assert learner.weights[:, 2].tolist() == pytest.approx([1, 1], abs=0.1)


def test_the_gate_holds_only_rows_that_no_memory_does():
    learner = guarded("agem+replay", memory={"size": 5000})
    assert len(learner.gate.samples) == 200
    assert learner.gate.samples.reserved.all()
    assert len(learner.memory) and not learner.memory.reserved.any()


def test_only_agem_brings_a_gate_but_any_method_refuses_what_is_not_finite():
    learner = guarded("si+replay")
    assert update(learner, rows(1, -2), steps=60).gate == "none"
    before, report = learner.weights, update(learner, rows(1, float("inf")))
    assert report.gate == "refused"
    assert torch.equal(learner.weights, before)
