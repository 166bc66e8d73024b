"""Every method's state, and stores, runs and sweeps with a past, open as the release that saved them left them, and
go on. tests/fixtures/make_wider.py writes those files. Mend the code, never the fixture.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from tests.fixtures import make_wider as made
from tests.fixtures.make_wider import LATER, PRICES, REVISED, SAVED_ON

RELEASES = sorted(Path(__file__).with_name("fixtures").glob("*/wider"))
TODAYS_RULES = 0.1
"""What a stored model forecasts next follows today's rules, so it is only near what its own release gave."""


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.parent.name)
def saved(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(request.param, tmp_path / "saved")


@pytest.fixture
def check(saved):
    """Compare with what the release gave. A later one may add columns."""

    def compare(name, table, rtol=1e-12):
        expected = pd.read_parquet(saved / "expected" / f"{name}.parquet")
        assert len(expected)
        pd.testing.assert_frame_equal(
            table[expected.columns], expected, rtol=rtol, atol=rtol * 1e-2, check_dtype=False, obj=name
        )

    return compare


@pytest.mark.parametrize("name", made.MODELS)
def test_a_model_goes_on_and_saves_again(saved, check, name):
    made.write_outside_series()
    first = rcl.Forecaster.load(saved / "models" / name)
    first.save("again")
    for model in (first, rcl.Forecaster.load("again")):
        check(f"{name}.forecast", model.forecast())
        check(f"{name}.recall", model.recall(PRICES, start="2008-10-08", until="2008-10-10"), TODAYS_RULES)
        check(f"{name}.later", model.update(PRICES, until=LATER).forecast(), TODAYS_RULES)


def test_a_store_with_a_portfolio_a_rollback_and_a_revision_opens_whole(saved, check):
    store = rcl.Store(saved / "store")
    for name in made.STORE_TABLES:
        check(f"store.{name}", getattr(store, name)())
    extras = store.extras(history=True)
    assert len(extras) == len(list(saved.glob("expected/store.extras.*")))
    for name, table in extras.items():
        check(f"store.extras.{name}", table)
    assert {"rollback", "revision"} <= set(store.events()["kind"])
    assert "undone" in set(store.versions()["state"])
    assert store.prices(night=2)["close"].tolist() == PRICES[:"2009-06-02"].unstack().tolist()


def test_that_store_goes_on(saved, check):
    store = rcl.Store(saved / "store")
    store.retrain(REVISED, until=LATER)
    check("store.later", store.forecast(), TODAYS_RULES)
    *before, last = store.extras(history=True)["portfolio_risk"]["var_99"]
    assert before == pd.read_parquet(saved / "expected" / "store.extras.portfolio_risk.parquet")["var_99"].tolist()
    assert last == rcl.portfolio_risk(store).figures["var_99"]


def test_that_store_reproduces_the_nights_since_its_migration(saved, caplog):
    store, keys = rcl.Store(saved / "store"), ["model", "asset", "date", "horizon"]
    last = store.nights()["night"].max()
    assert store.reproduce().empty and f"nights before {last + 1} are left out" in caplog.text
    store.retrain(REVISED, until=pd.Timestamp(LATER) - pd.Timedelta(days=1))
    store.retrain(REVISED, until=LATER)
    ledger, again = (table.set_index(keys).sort_index() for table in (store.ledger(), store.reproduce()))
    pd.testing.assert_series_equal(again["var_99"], ledger.query("night > @last")["var_99"], check_exact=True)


def test_a_run_with_portfolio_and_scenario_results_opens_whole_and_draws_them(saved, check, caplog):
    first = rcl.load_run(saved / "run")
    first.save("again")
    stored = {path.stem: pd.read_parquet(path) for path in (saved / "run" / "extras").iterdir()}
    for run in (first, rcl.load_run("again")):
        assert (run.methods, run.challengers, run.reference) == (["ewc", "joint"], ["gjr-fhs", "ewma"], "gjr-fhs")
        for name in made.RUN_TABLES:
            check(f"run.{name}", getattr(run, name)())
        check("run.verdict", pd.DataFrame({"finding": run.verdict().splitlines()}))
        assert run.extras.keys() == stored.keys()
        for name, table in stored.items():
            pd.testing.assert_frame_equal(run.extras[name], table)
    report = Path("again", "report.html").read_text(encoding="utf-8")
    assert "the report lacks" not in caplog.text
    assert all(word in report for word in ("Kupiec", "vol-target:ewc", "inverse-vol", "bootstrap"))


def test_a_sweep_resumes(saved, check):
    folder, done = saved / "tuning", []
    before, best = json.loads((folder / "tune.json").read_text()), (folder / "best.toml").read_text()
    assert rcl.Forecaster(config=folder / "best.toml").method == "ewc"
    as_then = made.SWEEP | {"base": "none"}
    sweep = rcl.tune(PRICES, until=SAVED_ON, out=folder, config=as_then, progress=lambda _, part: done.append(part))
    check("tuning.candidates", sweep.candidates, 2 * TODAYS_RULES)  # forgetting is a small difference of losses
    assert tomllib.loads((folder / "best.toml").read_text()) == tomllib.loads(best) | {"base": "none"}
    assert json.loads((folder / "tune.json").read_text())["scores"].items() >= before["scores"].items()
    # A trial's key holds the package's version, so only the same version may take the scores as they stand.
    assert done[0] == (1 if rcl.__version__ == before["package_version"] else 0)
