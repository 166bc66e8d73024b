"""What a store records of past crises and regimes, and the PIT of its forecasts."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.views.ledger import ledger_run
from tests.fixtures import make
from tests.markets import closes
from tests.store.desk import KEYS, SETTINGS, Desk

PRICES = closes(start="2007", until="2010")
NIGHTS = "2009-02-26", "2009-02-27", "2009-03-02", "2009-06-30", "2009-07-01", "2010-07-30"
CONFIG = SETTINGS | {"training": {"warmup_steps": 40, "steps": 12}}


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("walked"))
    for day in NIGHTS:
        desk.night(day, PRICES, config=CONFIG)
    return desk


@pytest.fixture(scope="module")
def backtest():
    return rcl.backtest(PRICES, challengers="gjr-fhs", until=NIGHTS[-1], config=CONFIG)


def test_the_losses_and_the_pit_are_the_backtests(walked, backtest):
    run = ledger_run(walked.store)
    both = run.retention.merge(backtest.retention, on=["model", "after", "regime"])
    assert len(both) == len(run.retention) > 5
    np.testing.assert_allclose(both["loss_x"], both["loss_y"], rtol=1e-5)
    for measure in ("average_forgetting", "backward_transfer"):
        assert run.forgetting()[measure].item() == pytest.approx(backtest.forgetting()[measure].item(), abs=1e-5)
    found, expected = (each.crisis_losses.query("crisis == 'gfc-2008'").iloc[-1] for each in (run, backtest))
    assert found["source"] == "prices" and found["loss"] == pytest.approx(expected["loss"], rel=1e-5)
    found, expected = (
        each.forecasts.assign(pit=each.pit).set_index(KEYS)["pit"].xs(1, level=3).sort_index()
        for each in (run, backtest)
    )
    pd.testing.assert_series_equal(found, expected, atol=1e-6)
    assert run.pit_histogram().equals(backtest.pit_histogram()) and run.pit_histogram()["count"].any()


def test_status_sets_the_serving_version_against_the_one_that_the_pinning_found(walked, cli):
    losses = walked.store.crisis_losses().query("crisis == 'gfc-2008' and source == 'prices'")
    pinned = walked.store.crises().set_index("name")["pinned"]["gfc-2008"]
    assert losses["date"].iloc[0] < pinned == losses["date"].iloc[1]
    assert list(losses["version"]) == list(range(losses["version"].min(), walked.store.status()["version"] + 1))
    shown = json.loads(cli("status", "--store", walked.path, "--json").out)["crisis_losses"]
    now, then = losses["loss"].iloc[[-1, 0]]
    assert shown["gfc-2008"] == {"now": now, "at_pinning": then, "source": "prices"} and now != then
    assert shown["crisis-1987-10-19"]["source"] == "base"
    printed = " ".join(cli("status", "--store", walked.path).out.split())
    assert f"gfc-2008 {now / then - 1:+z.1%} {now:.3f} {then:.3f} your prices" in printed


def test_only_the_weights_move_a_loss(walked, tmp_path):
    """An asset joins with a 2008 of its own, and a rollback then returns to earlier weights."""
    desk = Desk(tmp_path)
    shutil.copytree(walked.path, desk.path)
    before = desk.store.status()["crisis_losses"]
    after = desk.night("2010-08-02", PRICES.join(closes(["BAC"], "2007", "2010")))["crisis_losses"]
    assert 0 < abs(after["gfc-2008"]["now"] / before["gfc-2008"]["now"] - 1) < 0.02
    assert after["gfc-2008"]["at_pinning"] == before["gfc-2008"]["at_pinning"]
    assert desk.store.rollback()["crisis_losses"] == before
    assert ledger_run(desk.store).crisis_losses.equals(ledger_run(walked.store).crisis_losses)


def test_a_version_from_before_a_crisis_and_a_regime_is_scored_on_them_when_it_returns(walked, tmp_path):
    store = rcl.Store(shutil.copytree(walked.path, tmp_path / "store"))
    before, losses = store.retention(), store.status()["crisis_losses"]["gfc-2008"]
    restored = store.rollback(to=1)["crisis_losses"]["gfc-2008"]
    assert restored["at_pinning"] == losses["at_pinning"] and restored["source"] == "prices"
    assert restored["now"] not in (losses["now"], losses["at_pinning"])
    today = store.retention().query("after == after.max()")
    assert set(today["version"]) == {1} and set(today["regime"]) == set(before["regime"])


def test_a_crisis_that_release_1_pinned_is_held_to_the_gates_record(tmp_path):
    store = rcl.Store(shutil.copytree(Path(__file__).parents[1] / "fixtures/1.0.0/store", tmp_path / "store"))
    assert store.status()["crisis_losses"] == {} and store.crisis_losses().empty and store.retention().empty
    losses = store.retrain(make.PRICES, until=make.LATER)["crisis_losses"]
    ruling = store.updates().iloc[-1]
    own = losses[ruling["worst_crisis"]]
    assert own["source"] == "gate" and own["now"] / own["at_pinning"] == pytest.approx(ruling["worst_ratio"], rel=1e-4)
    assert "forgetting_of_gfc-2008" in ledger_run(store).forgetting()
