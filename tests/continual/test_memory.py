from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from regimecl.continual import selection
from regimecl.continual.memory import CRISIS_CLAIM, ORDINARY, BufferPolicy, Memory
from regimecl.continual.samples import Samples, Task
from regimecl.continual.selection import select
from regimecl.continual.settings import MemorySettings, Selection
from tests.continual.toys import normal

PLAIN = {
    "size": 100,
    "pinned_share": 0.4,
    "selection": "random",
    "allocation": "equal",
    "partition": "none",
    "weighting": "uniform",
    "refresh": 0.0,
}
OPTIONS = [
    {},
    *({"selection": how} for how in ("uncertain", "herding", "k-centre")),
    *({"allocation": how} for how in ("reservoir", "importance", "difficulty")),
    {"partition": "class"},
    {"refresh": 1.0},
    {"refresh": 0.5, "partition": "class"},
]


def rows(number, count=400, error=1.0):
    """A task whose ids start at 10,000 times its number, and whose target is the error on it."""
    rng = np.random.default_rng(number)
    samples = Samples.of(normal(rng, count, 3), error * (1 + normal(rng, count, 1) / 100))
    place = samples.ids
    return replace(samples, ids=place + 10_000 * number, classes=(place % 5 == 0).long(), reserved=place % 4 == 0)


def buffer_policy(seed=0, **options):
    return BufferPolicy(MemorySettings(**PLAIN | options), lambda each: each.targets[:, 0], np.random.default_rng(seed))


def filled(tasks, seed=0, **options):
    memory, keeper = Memory.empty(), buffer_policy(seed, **options)
    for each in tasks:
        memory = keeper.add_task(memory, each)
    return memory


def shares(memory):
    return torch.bincount(memory.ids // 10_000).tolist()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_budget_holds_crises_stay_and_reserved_rows_stay_out(options):
    keeper = buffer_policy(**options)
    memory = keeper.admit(keeper.add_task(Memory.empty(), Task(rows(0))), rows(1, error=0.1), 0, 1.0)
    pinned = set(memory.pinned.ids.tolist())
    assert len(pinned) == 40
    for number in range(2, 8):
        memory = keeper.add_task(memory, Task(rows(number, error=number)))
        assert len(memory) == len(memory.ids.unique()) == 100
        assert set(memory.pinned.ids.tolist()) == pinned
        assert not memory.reserved.any()


def test_crises_share_the_pinned_budget_by_their_claims():
    memory = buffer_policy().admit(buffer_policy().admit(filled([Task(rows(0))]), rows(1), 0, 1.0), rows(2), 1, 3.0)
    assert shares(memory) == [60, 10, 30]
    assert memory.crisis.unique().tolist() == [ORDINARY, 0, 1]


def test_a_budget_of_nothing_and_a_task_smaller_than_the_budget():
    assert len(buffer_policy(size=0).admit(filled([Task(rows(0))], size=0, refresh=0.5), rows(1), 0, 1.0)) == 0
    assert len(filled([Task(rows(0, count=20))])) == 15


def test_each_allocation_gives_the_shares_that_it_promises():
    tasks = [Task(rows(0, 4000, error=3)), Task(rows(1, 400, error=1), crisis=True), Task(rows(2, 600, error=6))]
    assert shares(filled(tasks, size=90)) == [30, 30, 30]
    assert shares(filled(tasks, allocation="difficulty")) == [30, 10, 60]
    by_importance = shares(filled(tasks, allocation="importance"))
    assert by_importance == pytest.approx(100 * np.array([1, CRISIS_CLAIM, 1]) / (2 + CRISIS_CLAIM), abs=1)
    reservoirs = [shares(filled(tasks, seed, allocation="reservoir")) for seed in range(40)]
    assert np.mean(reservoirs, axis=0) == pytest.approx([80, 8, 12], abs=2)


def test_a_partition_gives_a_rare_class_an_equal_buffer():
    tasks = [Task(rows(0)), Task(rows(1))]
    assert filled(tasks, partition="class").classes.sum() == 50
    assert filled(tasks).classes.sum() < 35


def test_a_refresh_swaps_the_easiest_for_harder_rows_only():
    assert shares(filled([Task(rows(0)), Task(rows(1, error=5))], refresh=0.2)) == [30, 70]
    assert shares(filled([Task(rows(0)), Task(rows(1, error=0.2))], refresh=0.2)) == [50, 50]


@pytest.mark.parametrize(("weighting", "share"), [("uniform", 0.5), ("importance", 0.8)])
def test_draws_follow_the_weighting(weighting, share):
    memory = filled([Task(rows(0)), Task(rows(1, error=4))])
    draw = memory.draw((2, 50, 100), MemorySettings(weighting=weighting), np.random.default_rng(0))
    assert (draw.source.ids.numpy()[draw.picks] >= 10_000).mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(("crisis_rows", "share"), [(20, 0.4), (4, 30 / (97 + 30))])
def test_crises_get_their_share_of_the_draws_unless_they_have_too_few_rows(crisis_rows, share):
    memory = buffer_policy().admit(filled([Task(rows(0))]), rows(1, crisis_rows), 0, 1.0)
    draw = memory.draw((2, 50, 100), MemorySettings(**PLAIN), np.random.default_rng(0))
    assert (draw.source.ids.numpy()[draw.picks] >= 10_000).mean() == pytest.approx(share, abs=0.01)


def test_classes_that_appear_later_evict_no_crisis():
    keeper, late = buffer_policy(partition="class"), rows(2)
    memory = keeper.admit(Memory.empty(), rows(1), 0, 1.0)
    after = keeper.add_task(memory, Task(replace(late, classes=2 + late.ids % 7)))
    assert after.pinned.ids.tolist() == memory.ids.tolist()
    assert 90 < len(after) <= 100


def chosen(how, inputs, count):
    return select(how, inputs, inputs[:, 0], count, np.random.default_rng(0)).tolist()


@pytest.mark.parametrize("how", get_args(Selection))
@pytest.mark.parametrize("count", [0, 5, 30, 99])
def test_a_selection_has_no_repeats_even_among_equal_rows(how, count, monkeypatch):
    monkeypatch.setattr(selection, "MOST_GREEDY", 20)
    picks = chosen(how, torch.ones(40, 2), count)
    assert len(picks) == len(set(picks)) == min(count, 40)


def test_selections_equal_their_definitions():
    inputs = normal(np.random.default_rng(0), 60, 3) + 2
    herd, spread = [], [int((inputs - inputs.mean(dim=0)).norm(dim=1).argmin())]
    for _ in range(12):
        others = [row for row in range(60) if row not in herd]
        herd.append(min(others, key=lambda row: (inputs[[*herd, row]].mean(dim=0) - inputs.mean(dim=0)).norm()))
        spread.append(int(torch.cdist(inputs, inputs[spread]).amin(dim=1).argmax()))
    assert chosen("herding", inputs, 12) == herd
    assert chosen("k-centre", inputs, 13) == spread
    assert chosen("uncertain", inputs, 5) == inputs[:, 0].topk(5).indices.tolist()
