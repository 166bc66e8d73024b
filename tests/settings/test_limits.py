"""No setting can ask for endless time or memory, and none that is merely generous is refused."""

import pandas as pd
import pytest
import torch

import regimecl as rcl
from regimecl.errors import SettingsError
from regimecl.evaluation.tuning.candidates import candidates_of
from regimecl.settings import Settings, load_settings
from regimecl.settings.migrations import migrated_settings
from regimecl.settings.section import merged
from tests import surface
from tests.markets import QUICK, closes


def unbounded(schema):
    """Whether a JSON schema allows whole numbers of any size, or lists of any number of numbers."""
    items = schema.get("items", {})
    if schema.get("type") == "integer":
        return not {"maximum", "exclusiveMaximum", "enum"} & set(schema)
    if items.get("type") in ("integer", "number") and not {"maxItems", "maxLength"} & set(schema):
        return True
    inner = [*schema.get("anyOf", ()), items, schema.get("additionalProperties"), *schema.get("$defs", {}).values()]
    inner += schema.get("properties", {}).values()
    return any(unbounded(each) for each in inner if each and isinstance(each, dict))


def test_every_whole_number_and_every_list_of_numbers_has_an_upper_limit():
    found = {key for key, _, _, schema in surface.settings() if unbounded(schema)}
    assert found - {"data.max_rows", "data.max_columns"} == set()  # those are themselves limits, for the user to lift
    assert unbounded({"type": "array", "maxItems": 3, "items": {"type": "integer", "minimum": 1}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("network.hidden = [1000000000]", "network.hidden.0: .* 10000, not 1000000000"),
        ("training.window_days = 100000000000000000000", "training.window_days"),
        ("variants.mine = {method = 'vcl', vcl.draws = 1000000}", "vcl.draws"),
        ("network.hidden = [10000, 10000]", r"weights of a net is 303,\d+,\d+, and the limit is 100,000,000"),
        ("network.members = 1000\ntraining.batch = 100000", r"hidden units is .* \[network\] and \[training\]"),
        ("training = {batch = 100000, steps = 100000}", "steps of an update is 30,000,000,000"),
        ("pretrain = {batch = 100000, steps = 100000}", r"\[pretrain\]"),
        ("federated = {rounds = 10000, local_steps = 10000}", "federated.local_steps"),
        ("federated.convergence = {epochs = [10000], rows = 1000000}", "federated.convergence"),
        (f"risk.var_levels = {[0.9001 + step / 1e5 for step in range(200)]}", "var_levels: .*at most 200"),
        (f"methods = {[f'm{number}' for number in range(2000)]}", r"(?s)^methods: .{,300}$"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested more than 32 deep"),
        ("seed = " + "[" * 100 + "]" * 100, "nested more than 32 deep"),
        ("a" + " . 'a'.\"a\".a" * 100_000 + " = 1", "nested more than 32 deep"),
        ("seed = " + "9" * 5000, "more than 300 digits"),
        ("seed = 0x" + "f" * 5000, "more than 300 digits"),
        ("#" * 4_000_001, "more than 4,000,000 bytes"),
        (r'base = "C:\Users\me"', "write / for each"),
    ],
    ids=lambda text: text[:30],
)
def test_an_absurd_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        load_settings(tmp_path / "settings.toml")


def test_a_mapping_that_holds_itself_is_refused():
    loop = {}
    loop |= {"a": loop, "b": loop}
    with pytest.raises(SettingsError, match="nested"):
        load_settings({"tune": {"grid": loop}})


def test_a_sweep_is_counted_before_it_is_listed():
    grid = dict.fromkeys(("si.strength", "si.damping", "optimiser.rate"), range(1, 1001))
    with pytest.raises(SettingsError, match=r"candidates \* seeds is 2,000,000,000"):
        candidates_of(load_settings(tune={"grid": {key: list(values) for key, values in grid.items()}}))
    with pytest.raises(SettingsError, match=r"lower tune\.stack"):
        candidates_of(load_settings(network={"hidden": [1000, 1000]}, tune={"stack": 1000, "seeds": 100}))


def test_generous_settings_that_release_1_saved_still_load():
    saved = {
        "methods": ["ewc", "si", "vcl", "agem", "replay", "finetune", "joint", "frozen"],
        "seed": 2**256,
        "store": {"keep_versions": 2**63 - 1},
        "network": {"hidden": [512, 512, 512], "members": 10},
        "training": {"batch": 2048, "steps": 1000, "warmup_steps": 5000},
        "risk": {"horizons": list(range(1, 253))},
        "federated": {"rounds": 1000, "local_steps": 1000},
    }
    assert load_settings(migrated_settings(saved)).network == Settings(network=saved["network"]).network


def test_the_highest_cap_means_no_limit():
    def forecast(cap):
        caps = {"training": {"window_days": cap}, "memory": {"size": cap}, "vcl": {"coreset": cap}}
        model = rcl.Forecaster("vcl+replay", config=merged(QUICK, caps))
        return model.fit(prices).forecast(prices)

    prices = closes(("SP500",), "2007", "2008-04").shift(-50 * 365, freq="D")  # days before 1970 are negative
    pd.testing.assert_frame_equal(forecast(2**63 - 1), forecast(100_000))


@pytest.mark.parametrize("allocate", [lambda: bytearray(2**60), lambda: torch.empty(2**58)])
def test_a_command_that_is_refused_memory_says_so(cli, monkeypatch, allocate):
    monkeypatch.setattr(rcl, "read_prices", lambda *sources, config: allocate())
    done = cli("regimes")
    assert done.code == 2 and "not enough memory" in done.err
