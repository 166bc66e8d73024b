"""Every release must open, and go on from, what each earlier one saved. tests/fixtures/make.py writes those files.

A failure here means that users' files would break or silently change meaning. Mend the code, never the fixture.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.evaluation.backtesting import run_folder
from regimecl.model.forecasting import saving
from regimecl.store.database import file as database_file
from tests.fixtures.make import FIGURES, LATER, METHOD, NIGHTS, PRICES, desk_figures, quoted

RELEASES = sorted(file.parent for file in Path(__file__).with_name("fixtures").glob("*/expected.json"))
TODAYS_RULES = {"rtol": 0.1, "atol": 1e-4}
"""What a stored model forecasts next follows today's rules, so it is only near what its own release gave."""


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


@pytest.fixture
def expected(saved):
    return json.loads((saved / "expected.json").read_text())


@pytest.mark.parametrize(("kind", "module"), [("store", database_file), ("model", saving), ("run", run_folder)])
def test_a_released_format_has_a_fixture(kind, module):
    manifests = [json.loads((release / kind / module.MANIFEST).read_text()) for release in RELEASES]
    frozen = max(manifest["format_version"] for manifest in manifests)
    assert module.FORMAT_VERSION in ({frozen, frozen + 1} if "dev" in rcl.__version__ else {frozen})


def test_settings_that_are_gone_are_dropped_from_what_release_2_saved(tmp_path):
    saved = shutil.copytree(RELEASES[1], tmp_path / "saved")
    assert b"skip_stale" in (saved / "store/store.sqlite").read_bytes()
    assert all("skip_stale" in (saved / name).read_text() for name in ("model/model.json", "run/run.json"))
    for result in (rcl.Store(saved / "store"), rcl.Forecaster.load(saved / "model"), rcl.load_run(saved / "run")):
        assert (result.settings.training.warmup_steps, result.settings.base) == (100, "default")


def test_a_store_opens_whole(saved, expected):
    store = rcl.Store(saved / "store")
    status, ledger = store.status(), store.ledger()
    assert (status["as_of"], status["version"], status["damaged"]) == (NIGHTS[-1], expected["version"], [])
    assert len(ledger) == expected["rows"]
    assert ledger[FIGURES].sum().to_dict() == pytest.approx(expected["sums"], rel=1e-6)
    latest = store.forecast().query("model == @METHOD")
    np.testing.assert_allclose(latest[FIGURES], pd.DataFrame(expected["last"]), rtol=1e-6)
    np.testing.assert_array_equal(store.prices()["close"], PRICES[: NIGHTS[-1]].unstack())
    assert store.nights()["as_of"].tolist() == list(pd.to_datetime(NIGHTS))
    assert store.versions()["version"].max() == store.updates()["version"].max() == expected["version"]
    assert set(store.memory()["role"]) == {"pinned", "ordinary", "held-out"}
    assert "gfc-2008" in set(store.crises()["name"]) and "crisis" in set(store.regimes()["state"])


def test_a_store_goes_on_and_rolls_back(saved, expected):
    store = rcl.Store(saved / "store")
    assert store.rollback()["version"] == expected["version"] - 1
    store.rollback(to=expected["version"])
    assert store.retrain(PRICES, until=LATER)["as_of"] == LATER
    np.testing.assert_allclose(store.forecast()[FIGURES], pd.DataFrame(expected["later"]), **TODAYS_RULES)
    assert set(store.events()["kind"]) == {"rollback"}


@pytest.mark.parametrize("release", [each for each in RELEASES if (each / "desk").exists()], ids=lambda each: each.name)
def test_a_stores_series_and_book_open_whole_and_go_on(release, tmp_path):
    store = rcl.Store(shutil.copytree(release / "desk", tmp_path / "desk"))
    held = json.loads((release / "expected.json").read_text())["desk"]
    assert store.verify() == [] and desk_figures(store) == pytest.approx(held, rel=1e-12)
    assert store.retrain(quoted(), until=LATER)["exit_code"] == 0
    assert store.book().as_of == pd.Timestamp(LATER) and desk_figures(store) == pytest.approx(held, rel=1e-12)


def test_a_model_opens_and_goes_on(saved, expected):
    model = rcl.Forecaster.load(saved / "model")
    assert (model.method, model.as_of) == (METHOD, pd.Timestamp(NIGHTS[-1]))
    assert model.forecast()[FIGURES].to_dict("list") == expected["last"]
    np.testing.assert_allclose(model.recall(PRICES, start=NIGHTS[-1])["vol"], expected["last"]["vol"], **TODAYS_RULES)
    later = model.update(PRICES, until=LATER).forecast()[FIGURES]
    np.testing.assert_allclose(later, pd.DataFrame(expected["later"])[: len(later)], **TODAYS_RULES)


def test_a_run_opens_whole_and_saves_again(saved, expected):
    first = rcl.load_run(saved / "run")
    first.save(saved / "again")
    for run in (first, rcl.load_run(saved / "again")):
        assert (run.champion, len(run.forecasts), len(run.pit)) == (METHOD, expected["rows"], expected["rows"])
        assert run.forecasts[FIGURES].sum().to_dict() == pytest.approx(expected["sums"], rel=1e-12)
        assert run.summary()["qlike_10d"].to_dict() == pytest.approx(expected["qlike_10d"], rel=1e-12)
        np.testing.assert_array_equal(run.prices["close"], PRICES[: NIGHTS[-1]].unstack())
        assert set(run.by_regime()["model"]) == {METHOD, "gjr-fhs"} and METHOD in run.forgetting().index
        assert METHOD in run.verdict()
