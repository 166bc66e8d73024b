import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from regimecl import __version__
from regimecl.data.series import prices_hash
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting import validation
from regimecl.evaluation.backtesting.run import load_run
from regimecl.evaluation.backtesting.run_folder import add_extras
from tests.evaluation.backtesting.simulated import simulated_run

TABLES = ["forecasts", "prices", "regimes", "crises", "retention", "crisis_losses", "updates", "memory"]
VIEWS = ["summary", "by_regime", "by_crisis", "comparisons", "daily_losses", "breaches", "pit_histogram", "latest"]
VIEWS += ["forgetting", "forgetting_matrix", "traffic_light", "outcomes"]
EXTRA = pd.DataFrame({"weight": [0.5, 0.5]}, index=pd.Index(["A", "B"], name="asset"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory, no_report):
    run = simulated_run(notices=["a fit failed"], extras={"weights": EXTRA}, config={"seed": 7, "start": "2005"})
    folder = tmp_path_factory.mktemp("saved") / "run"
    run.save(folder)
    return run, folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved[1], tmp_path / "run")


def assert_same(loaded, run):
    for view in VIEWS:  # first, so that they read from disk rather than from loaded tables
        assert_frame_equal(getattr(loaded, view)(), getattr(run, view)(), obj=view)
    assert_frame_equal(loaded.summary(by_asset=True), run.summary(by_asset=True))
    for table in TABLES:
        assert_frame_equal(getattr(loaded, table), getattr(run, table), obj=table)
    np.testing.assert_array_equal(loaded.pit, run.pit)
    assert (loaded.verdict(), loaded.settings.model_dump()) == (run.verdict(), run.settings.model_dump())


def test_a_loaded_run_answers_alike_without_testing_again(saved, monkeypatch):
    run, folder = saved
    monkeypatch.delattr(validation, "validate")
    loaded = load_run(folder)
    assert_same(loaded, run)
    assert_frame_equal(loaded.extras["weights"], EXTRA)


def test_building_a_run_tests_nothing(monkeypatch):
    monkeypatch.delattr(validation, "validate")
    assert len(simulated_run(days=30).forecasts) == 5 * 3 * 2 * 10


def test_one_asset_is_read_with_its_own_pit(saved):
    run, folder = saved
    assert_frame_equal(load_run(folder).for_asset("B").pit_histogram(), run.for_asset("B").pit_histogram())


def test_manifest_and_forecasts_keep_the_interface(saved):
    run, folder = saved
    manifest = json.loads((folder / "run.json").read_text())
    assert (manifest["format_version"], manifest["champion"], manifest["package_version"]) == (
        3,
        "si+agem",
        __version__,
    )
    assert manifest["configuration"].keys() == type(run.settings).model_fields.keys()
    assert (manifest["configuration"]["seed"], manifest["prices_sha256"]) == (7, prices_hash(run.prices))
    assert_frame_equal(pd.read_parquet(folder / "forecasts.parquet"), run.forecasts)


def test_the_hash_sees_every_value_but_not_the_index(saved):
    prices = saved[0].prices
    changed = [
        prices.assign(close=np.nextafter(prices["close"], 0)),
        prices.replace({"asset": {"A": "Z"}}),
        prices.assign(date=prices["date"] + pd.DateOffset(days=1)),
        prices.assign(high=prices["close"]),
    ]
    assert len({prices_hash(table) for table in [prices, *changed]}) == 5
    assert prices_hash(prices.set_axis(prices.index + 1)) == prices_hash(prices)


@pytest.mark.slow
def test_loading_imports_no_heavy_library(saved):
    script = (
        "import sys, regimecl; run = regimecl.load_run(sys.argv[1]); run.verdict(); run.traffic_light();"
        "print([name for name in ('torch', 'arch', 'statsmodels') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved[1]], text=True).strip() == "[]"


def test_a_loaded_run_can_be_saved_over_itself(saved, copy):
    loaded = load_run(copy)
    loaded.save(copy)
    assert_frame_equal(loaded.traffic_light(), saved[0].traffic_light())
    assert_frame_equal(load_run(copy).forecasts, saved[0].forecasts)


def test_a_replaced_folder_is_not_mixed_with_the_loaded_run(copy):
    loaded = load_run(copy)
    simulated_run(days=30).save(copy)
    with pytest.raises(DataError, match="load it again"):
        loaded.outcomes()
    assert load_run(copy).extras == {}


def test_extras_are_added_and_replaced(copy):
    add_extras(copy, {"weights": EXTRA * 2, "more": EXTRA})
    assert {name: frame["weight"].sum() for name, frame in load_run(copy).extras.items()} == {"more": 1, "weights": 2}
    with pytest.raises(SettingsError, match="cannot name a table"):
        add_extras(copy, {"../forecasts": EXTRA})
    with pytest.raises(DataError, match=r"holds no run\.json"):
        add_extras(copy.parent, {"more": EXTRA})


def test_a_missing_folder(tmp_path):
    with pytest.raises(DataError, match=r"holds no run\.json"):
        load_run(tmp_path / "nothing")


@pytest.mark.parametrize("name", ["run.json", "forecasts.parquet", "regimes.parquet", "validation/tests.parquet"])
@pytest.mark.parametrize("damage", ["deleted", "cut short"])
def test_a_lost_file_is_named_at_once(copy, name, damage):
    path = copy / name
    if damage == "deleted":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError, match=path.name):
        load_run(copy)


def test_a_flipped_bit_is_caught_when_the_table_is_read(copy):
    path = copy / "forecasts.parquet"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(DataError, match=r"forecasts\.parquet is damaged"):
        load_run(copy).forecasts  # noqa: B018


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "upgrade regimecl"),
        ({"tables": {}}, "damaged"),
        ({"champion": "nobody"}, "damaged"),
        ({"configuration": {"seed": -1}}, "damaged"),
        ({"configuration": "some.toml"}, "damaged"),
        ({"models": None}, "damaged"),
    ],
)
def test_a_wrong_manifest(copy, change, message):
    path = copy / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DataError, match=message):
        load_run(copy)
