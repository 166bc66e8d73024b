import pandas as pd
import pytest

from regimecl.continual.spec import known_parts
from regimecl.errors import SettingsError
from regimecl.evaluation.tuning.candidates import candidates_of
from regimecl.evaluation.tuning.ranking import ranked, scored, verdict
from regimecl.settings import load_settings


def candidates(grid=None, **config):
    return candidates_of(load_settings({"methods": "si+agem", "si": {"strength": 2}} | config, tune={"grid": grid}))


def test_the_default_grid_lies_around_the_current_strength_and_memory():
    current, *swept, finetune, joint = candidates(memory={"size": 100})
    assert (current.role, current.values) == ("current", {"si.strength": 2, "memory.size": 100})
    assert {(each.learning.si.strength, each.learning.memory.size) for each in (current, *swept)} == {
        (strength, size) for strength in (0.2, 0.6, 2, 6, 20) for size in (25, 100, 400)
    }
    assert len(swept) == 14
    assert [(each.method, each.role) for each in (finetune, joint)] == [
        ("finetune", "reference"),
        ("joint", "reference"),
    ]


@pytest.mark.parametrize("method", sorted(known_parts()))
def test_every_part_has_something_to_sweep_even_from_zero_strength(method):
    found = candidates(methods=method, si={"strength": 0})
    assert len({each.name for each in found}) == len(found) >= 5


def test_nested_and_quoted_keys_mean_the_same_and_repeats_count_once():
    nested = candidates({"si": {"strength": [1, 1.0, 2]}, "memory": {"selection": ["herding"]}})
    assert nested == candidates({"si.strength": [1, 2], "memory.selection": ["herding"]})
    assert [each.name for each in nested if each.role == "swept"] == [
        "si.strength=1.0, memory.selection=herding",
        "si.strength=2.0, memory.selection=herding",
    ]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"si.strenght": [1]}, "did you mean 'strength'"),
        ({"si.strength": [-1]}, "tune.grid: si.strength: .*greater than or equal to 0"),
        ({"si.strength": 3}, "needs a list"),
        ({"si.strength": []}, "needs a list"),
        ({"ewc.strength": [1]}, r"cannot sweep ewc.strength for si\+agem; .* si, memory, gate, optimiser"),
        ({"network.members": [1]}, "cannot sweep network.members"),
        ({"si": [1]}, "cannot sweep si for"),
        ({"seed": [1, 2]}, "cannot sweep seed"),
    ],
)
def test_a_wrong_grid_is_explained(grid, cause):
    with pytest.raises(SettingsError, match=cause):
        candidates(grid)


def judged(losses, weight=0.25):
    """From each candidate's (forecast loss, past loss) per seed, in the order strength 2, 1, 4, finetune, joint."""
    known = candidates({"si.strength": [1, 4]})
    rows = [
        {"candidate": each.name, "seed": seed, "forecast_loss": forecast, "past_loss": past}
        for each, seeds in zip(known, losses, strict=True)
        for seed, (forecast, past) in enumerate(seeds)
    ]
    trials = scored(pd.DataFrame(rows).assign(average_forgetting=0.0, fz0=0.0, refused=0.0), weight)
    table = ranked(trials, known)
    return table.reset_index(drop=True), "\n".join(verdict(trials, table, known))


LOSSES = [[(1.8, 4), (1.8, 4)], [(1.2, 4), (2, 4)], [(1.8, 3.2), (1.8, 3.2)], [(2, 4), (2, 4)], [(1, 2), (1, 2)]]


def test_the_score_blends_both_losses_and_a_reference_is_reported_but_never_chosen():
    table, findings = judged(LOSSES)
    assert table["candidate"].tolist() == ["si.strength=1.0", "si.strength=4.0", "si.strength=2.0", "joint", "finetune"]
    assert table["score"].tolist() == pytest.approx([0.85, 0.875, 0.925, 0.5, 1])
    assert table["score_error"][0] == pytest.approx(0.15)
    assert table["best"].tolist() == [True, False, False, False, False]
    for words in ("8.11% below", "ahead on 1 of 2 seeds", "joint scores 41.18% lower"):
        assert words in findings
    assert judged(LOSSES, weight=1)[0]["candidate"][0] == "si.strength=4.0"


def test_a_tie_keeps_the_current_settings_and_a_failed_seed_loses():
    table, findings = judged([[(2, 4)] * 2, [(2, 4)] * 2, [(0.1, 4), (float("nan"), 4)], [(2, 4)] * 2, [(2, 4)] * 2])
    assert table["candidate"][:3].tolist() == ["si.strength=2.0", "si.strength=1.0", "si.strength=4.0"]
    assert findings == "The current settings of si+agem score best: si.strength=2.0."


def test_without_a_past_regime_the_forecasts_decide():
    table, findings = judged([[(forecast, float("nan")) for forecast, _ in seeds] for seeds in LOSSES])
    assert table["score"][0] == pytest.approx(0.8)
    assert "No regime had closed" in findings
