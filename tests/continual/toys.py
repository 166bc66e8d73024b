"""Small problems whose answers are known, and a curriculum that calls every hook of a learner."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner, train
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples, Task, TrainingWindow
from regimecl.continual.spec import LearningSettings, MethodSpec
from regimecl.settings.section import merged, validated


@dataclass(frozen=True)
class Gaussian:
    """Regression with noise of unit variance."""

    def losses(self, outputs, targets):
        return (outputs - targets).square().sum(dim=1) / 2

    errors = losses

    def slopes(self, outputs, targets):
        return outputs - targets

    def draw(self, outputs, rng):
        return outputs + normal(rng, *outputs.shape[1:])


NET = Network(inputs=5, hidden=(8,), outputs=2, objective=Gaussian())
TASK_ROWS, CRISIS = (240, 120, 180, 150), 1
UPDATES_PER_TASK = 3
UPDATES = UPDATES_PER_TASK * len(TASK_ROWS)


def normal(rng, *shape):
    return torch.from_numpy(rng.standard_normal(shape)).float()


def learner_of(method, changes=None, model=NET, members=2, batch=32):
    rates = {"optimiser": {"rate": 0.03, "warmup_rate": 0.05, "weight_decay": 0.0}}
    settings = validated(LearningSettings, merged(rates, changes or {}))
    return Learner(model, MethodSpec.of(method, settings), members, batch)


@cache
def history():
    """Tasks that differ in where their inputs lie and in what they ask. One row in four is reserved."""
    rng, inputs, targets = np.random.default_rng(0), [], []
    for number, rows in enumerate(TASK_ROWS):
        inputs.append(torch.cat([torch.ones(rows, 1), normal(rng, rows, 4) + normal(rng, 4)], dim=1))
        noise = 1.0 if number == CRISIS else 0.2
        targets.append((inputs[-1] @ normal(rng, 5, 2)).tanh() + noise * normal(rng, rows, 2))
    samples = Samples.of(torch.cat(inputs), torch.cat(targets))
    return replace(samples, classes=(samples.ids % 5 == 0).long(), reserved=samples.ids % 4 == 0)


def task(number):
    start = sum(TASK_ROWS[:number])
    return Task(history()[start : start + TASK_ROWS[number]], crisis=number == CRISIS)


def teach(learners, updates=range(UPDATES), steps=5):
    """Take the learners through some of the curriculum's updates. Returns the reports of each update."""
    reports = []
    with one_thread():
        for update in updates:
            number, stage = divmod(update, UPDATES_PER_TASK)
            for learner in learners if number and not stage else []:
                learner.consolidate(task(number - 1))
                if number - 1 == CRISIS:
                    learner.pin("the crisis", task(CRISIS).samples)
            start, fresh = sum(TASK_ROWS[:number]), TASK_ROWS[number] // UPDATES_PER_TASK
            window = TrainingWindow(history()[: start + (stage + 1) * fresh], start, start + stage * fresh)
            reports.append(train(learners, window, steps))
    return reports


def same(one, other):
    """Whether two nested states are equal to the bit."""
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    return torch.equal(one, other) if isinstance(one, torch.Tensor) else one == other
