"""No broken rival, single asset or leak may pass for skill."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.evaluation.statistics.soundness import fault
from regimecl.views.blocks import Notes, Table
from regimecl.views.validation.verdict import verdict_section
from tests.evaluation.backtesting.simulated import market, simulated_run

EQUAL, AHEAD = {"si+agem": 1.0, "gjr-fhs": 1.0}, {"si+agem": 1.0, "gjr-fhs": 1.2}
FIGURES = ["vol", "var_99", "var_975", "es_975"]


def scaled(factors):
    """An edit that multiplies the forecasts of each (model, asset)."""

    def edit(forecasts):
        for (model, asset), factor in factors.items():
            forecasts.loc[(forecasts["model"] == model) & (forecasts["asset"] == asset), FIGURES] *= factor
        return forecasts

    return edit


def test_what_counts_as_a_fault():
    returns, right = np.random.default_rng(0).standard_t(4, 5000) / np.sqrt(2), np.outer([1, 2.65, 2.8], np.ones(5000))
    one_year = np.arange(5000) // 260 == 7
    assert fault(returns, *right) is fault(returns, *1.5 * right) is fault(returns, *0.7 * right) is None
    assert "too high" in fault(returns, *right * np.where(one_year, 5, 1))
    assert "too high" in fault(returns, *right * [[1], [1], [100]])
    assert "too low" in fault(returns, *right * np.where(one_year, 0.2, 1))
    assert "too low" in fault(returns, *right * [[1], [0.2], [1]])
    assert fault(np.append(returns[1:], -25), *right) is None
    assert "a move of over" in fault(np.append(returns[1:], -300), *right)


def test_an_asset_on_which_the_rival_fails_is_left_out_and_named(tmp_path):
    fresh = simulated_run(AHEAD, edit=scaled({("gjr-fhs", "C"): 5}))
    without = simulated_run(AHEAD, edit=lambda rows: rows[rows["asset"] != "C"])
    fresh.save(tmp_path / "run")
    for run in (fresh, rcl.load_run(tmp_path / "run")):
        losses = [table.summary().filter(regex="qlike|fz0|pinball|compared") for table in (run, without)]
        pd.testing.assert_frame_equal(*losses)
        pd.testing.assert_frame_equal(run.comparisons(), without.comparisons())
        assert run.summary().loc["si+agem", "forecasts"] == 3 * 1479
        assert run.summary(by_asset=True).loc[("si+agem", "C"), "qlike_10d_ratio"] < 0.1
        assert run.verdict().splitlines()[0].endswith("That leaves out C, where gjr-fhs fails.")
        assert "Warning" not in run.verdict()
        assert run.notices[0].startswith("gjr-fhs fails on C, with forecasts over 3 times too high")
    assert "gjr-fhs fails on C" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_an_asset_on_which_only_the_net_fails_counts_against_it():
    run = simulated_run(AHEAD, edit=scaled({("si+agem", "C"): 5}))
    assert run.verdict().startswith("si+agem does not beat gjr-fhs: it is worse on")
    assert run.notices[0].startswith("si+agem fails on C")


def test_leaving_an_asset_out_hides_no_fault_of_the_net():
    run = simulated_run(AHEAD, edit=scaled({("si+agem", "C"): 0.2, ("gjr-fhs", "C"): 5}))
    assert [notice.split(",")[0] for notice in run.notices] == ["si+agem fails on C", "gjr-fhs fails on C"]
    assert "It fails Kupiec" in run.verdict()


def test_a_rival_that_fails_everywhere_is_not_beaten():
    run = simulated_run({"si+agem": 1, "gjr-fhs": 5}, assets=["A"])
    assert run.verdict().startswith("si+agem cannot be compared with gjr-fhs, which fails on A.")
    assert "lower" not in run.verdict()
    assert set(run.comparisons()["result"]) == {"untested"}


@pytest.mark.parametrize(("others", "won"), [(1.0, 1), (1.02, 3)], ids=["on one asset", "hardly on the others"])
def test_no_win_rests_on_one_asset(others, won):
    edit = scaled({("gjr-fhs", "A"): others, ("gjr-fhs", "B"): others, ("gjr-fhs", "C"): 2})
    run = simulated_run(EQUAL, edit=edit)
    own = run.summary().loc["si+agem"]
    assert own["dm_qlike_10d_p"] < 1e-6 and own["qlike_10d_ratio"] < 0.8
    assert (own["qlike_10d_won"], own["qlike_10d_median"]) == (won, pytest.approx(1, abs=0.02))
    assert run.verdict().startswith("si+agem does not beat gjr-fhs: it owes its lead to too few assets on")
    tables = [block for block in verdict_section(run).blocks if isinstance(block, Table)]
    assert tables[0].shades("qlike_10d_ratio") == [None, None]
    assert f"{won} in" in run.verdict()


def test_no_win_rests_on_a_minority_of_assets():
    run = simulated_run(EQUAL, assets="ABCDE", edit=scaled({("gjr-fhs", "A"): 2, ("gjr-fhs", "B"): 2}))
    assert "owes its lead to too few assets" in run.verdict()


def peeking(assets):
    """An edit by which the net's one-day volatility knows something of tomorrow's return."""
    prices, _ = market()
    sizes = np.log(prices).diff().shift(-1).abs().fillna(0).stack()

    def edit(forecasts):
        rows = (forecasts["model"] == "si+agem") & forecasts["asset"].isin(assets) & (forecasts["horizon"] == 1)
        known = sizes[pd.MultiIndex.from_frame(forecasts.loc[rows, ["date", "asset"]])].to_numpy()
        forecasts.loc[rows, "vol"] = np.sqrt(0.8 * forecasts.loc[rows, "vol"] ** 2 + 0.2 * known**2)
        return forecasts

    return edit


@pytest.mark.parametrize(("assets", "where"), [(["A", "B", "C"], "over all assets"), (["B"], "on B")])
def test_a_result_too_good_to_be_true_draws_a_warning(assets, where):
    run = simulated_run(EQUAL, edit=peeking(assets))
    warning = run.verdict().splitlines()[1]
    assert warning.startswith("Warning: si+agem's 1-day error is 0.") and f"{where}, which is too good" in warning
    assert all(cause in warning for cause in ("highs and lows", "outside series", "markets", "fault in gjr-fhs"))
    assert [warning] in [block.lines for block in verdict_section(run).blocks if isinstance(block, Notes)]


@pytest.mark.parametrize("days", [80, 150, 300, 1500])
def test_an_honest_lead_draws_none(days):
    assert "Warning" not in simulated_run({"si+agem": 1, "gjr-fhs": 1.3}, days=days).verdict()
