"""What every part, and each of its options singly, must do. New parts and options are found by themselves."""

import copy
from functools import cache
from itertools import combinations
from typing import Literal, get_args, get_origin

import pytest
import torch

from regimecl.continual.spec import LearningSettings, MethodSpec, known_parts
from regimecl.errors import SettingsError
from regimecl.model.forecasting.saving import read_model, write_model
from regimecl.settings.section import merged
from tests.continual.toys import UPDATES, learner_of, same, task, teach

PARTS = sorted(known_parts())
JOINERS = [name for name in PARTS if "*" not in known_parts()[name].clashes]
SECTIONS = {name: name.replace("-", "_") for name in PARTS if name.replace("-", "_") in LearningSettings.model_fields}
STRENGTHS = {
    section: {"strength": 1.0}
    for section in SECTIONS.values()
    if hasattr(getattr(LearningSettings(), section), "strength")
}
ON = merged(
    STRENGTHS,
    {
        "memory": {"size": 64, "pinned_share": 0.5},
        "replay": {"share": 0.5},
        "vcl": {"settle_steps": 6},
        "surprise_ewc": {"threshold": 0.25, "decay": 0.9},
        "gate": {"enabled": False},
    },
)
OFF = {"agem": {"memory": {"size": 0}}, "replay": {"replay": {"share": 0.0}}}
"""Zero strength, for the parts that have no such setting."""
VALUES = {"cap": 1e-3, "layers": (0,), "coreset": 24, "threshold": 1e6, "surprise_ewc.decay": 0.0}
NEEDS = {"vcl.coreset_selection": {"vcl": {"coreset": 24}}}
"""What must be on for an option to matter."""
ELSEWHERE = {"vcl.heads"}
"""It shapes the net, so test_on_prices.py has it."""


def other_values(section, option):
    settings = getattr(learner_of("finetune", ON).spec.settings, section)
    kind, value = type(settings).model_fields[option].annotation, getattr(settings, option)
    if get_origin(kind) is Literal:
        return [choice for choice in get_args(kind) if choice != value]
    if (chosen := VALUES.get(f"{section}.{option}", VALUES.get(option))) is not None:
        return [chosen]
    return [not value if isinstance(value, bool) else type(value)(value / 2) or type(value)(0.5) or 2]


OPTIONS = [
    ("joint" if option == "joint_rate" else part, f"{section}.{option}", value)
    for part, section in [*SECTIONS.items(), ("agem", "memory"), ("replay", "memory"), ("finetune", "optimiser")]
    for option in type(getattr(LearningSettings(), section)).model_fields
    if f"{section}.{option}" not in ELSEWHERE
    for value in other_values(section, option)
]
MIXTURES = ["si+agem", "ewc+replay+agem", "vcl+agem+replay", "vcl+si"]
CASES = [(method, None, None) for method in PARTS + MIXTURES] + OPTIONS + [("si+agem", "gate.enabled", True)]


def each_of(cases):
    names = [method if option is None else f"{method}:{option}={value}" for method, option, value in cases]
    return pytest.mark.parametrize("case", cases, ids=names)


def fresh(method, option=None, value=None):
    changes = merged(ON, NEEDS.get(option, {}))
    if value is not None:
        section, key = option.split(".")
        changes = merged(changes, {section: {key: value}})
    return learner_of(method, changes)


@cache
def taught(*case):
    learner = fresh(*case)
    teach([learner])
    return learner


@cache
def taught_together():
    learners = [fresh(*case) for case in CASES]
    teach(learners)
    return dict(zip(CASES, learners, strict=True))


@pytest.mark.parametrize("part", [name for name in PARTS if name != "finetune"])
def test_a_part_changes_the_weights(part):
    assert not torch.allclose(taught(part, None, None).weights, taught("finetune", None, None).weights, atol=1e-3)


@each_of(OPTIONS)
def test_an_option_changes_the_forecasters(case):
    part, option, _ = case
    without = taught(part, option if option in NEEDS else None, None)
    assert not torch.equal(taught(*case).forecasters(), without.forecasters())


@pytest.mark.parametrize("part", JOINERS)
def test_at_zero_strength_a_part_is_fine_tuning(part):
    learner = learner_of(part, merged(ON, OFF.get(part) or {SECTIONS[part]: {"strength": 0.0}}))
    teach([learner])
    assert torch.equal(learner.forecasters(), taught("finetune", None, None).weights)


@pytest.mark.parametrize("part", [name for name in PARTS if name != "finetune"])
def test_a_part_forgets_less_than_fine_tuning(part):
    def loss_on_the_past(learner):
        return sum(learner.model.errors_on(learner.weights, task(number).samples).mean() for number in range(3))

    learners = [fresh(part), fresh("finetune")]
    teach(learners, steps=20)
    assert loss_on_the_past(learners[0]) < loss_on_the_past(learners[1])


@each_of(CASES)
def test_a_learner_resumes_exactly_from_disk(case, tmp_path):
    learner = fresh(*case)
    for updates in (range(2), range(2, 7), range(7, UPDATES)):
        teach([learner], updates)
        write_model(tmp_path / "model", learner.to_plain())
        learner = fresh(*case)
        learner.restore(read_model(tmp_path / "model"))
    assert same(learner.to_plain(), taught(*case).to_plain())
    assert torch.equal(learner.forecasters(), taught(*case).forecasters())


@each_of(CASES)
def test_a_result_does_not_depend_on_who_shares_the_stack(case):
    assert same(taught_together()[case].to_plain(), taught(*case).to_plain())
    assert taught(*case).weights.isfinite().all()


@pytest.mark.parametrize("method", PARTS + MIXTURES)
def test_learning_and_forecasting_leave_an_earlier_state_alone(method):
    learner = fresh(method)
    teach([learner], range(5))
    state = learner.to_plain()
    kept = copy.deepcopy(state)
    learner.forecasters()
    assert same(learner.to_plain(), kept)
    teach([learner], range(5, UPDATES))
    assert same(state, kept)


def test_any_two_parts_compose_or_say_why_not():
    pairs = {}
    for one, other in combinations(PARTS, 2):
        clashes = known_parts()[one].clashes, known_parts()[other].clashes
        reasons = [each.get(name) or each.get("*") for each, name in zip(clashes, (other, one), strict=True)]
        if any(reasons):
            with pytest.raises(SettingsError, match=f"cannot join .*, as {reasons[0] or reasons[1]}"):
                fresh(f"{one}+{other}")
        else:
            pairs[one, other] = fresh(f"{one}+{other}")
    teach(list(pairs.values()))
    assert len(pairs) > 40
    for parts, learner in pairs.items():
        assert learner.weights.isfinite().all()
        assert not any(torch.equal(learner.weights, taught(part, None, None).weights) for part in parts), parts


def test_the_order_of_parts_does_not_matter():
    assert same(taught("agem + si", None, None).to_plain(), taught("si+agem", None, None).to_plain())


def test_a_seed_changes_the_result_and_members_differ():
    learner = learner_of("si+agem", ON | {"seed": 1})
    teach([learner])
    assert not torch.equal(learner.weights, taught("si+agem", None, None).weights)
    assert not torch.equal(*learner.weights)


@pytest.mark.parametrize(
    ("method", "cause"),
    [("ewx", "did you mean 'ewc'"), ("si+", "unknown method ''"), ("si+si", "counts once"), ("vcl+laplace", "twice")],
)
def test_a_wrong_name_is_explained(method, cause):
    with pytest.raises(SettingsError, match=cause):
        MethodSpec.of(method, LearningSettings())
