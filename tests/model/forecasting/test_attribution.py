"""Why an asset's VaR moved."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.evaluation.backtesting.changes import CAUSES
from tests.markets import closes

PRICES = closes(("SP500", "JPM", "KO"), "2003", "2006-06")
CONFIG = {"data": {"market": "us"}}


def changes(prices, until, **options):
    run = rcl.backtest(prices, challengers=[], until=until, config=CONFIG, **options)
    return run, run.changes().query("horizon == 1").set_index("asset")


def test_the_parts_sum_to_the_change_and_steadiness_only_holds_it_back():
    run, table = changes(PRICES, "2006-06-15")
    var = run.latest().query("horizon == 1").groupby("asset")["var_99"].agg(["first", "last"])
    assert table[CAUSES].sum(axis=1).to_dict() == pytest.approx(np.log(var["last"] / var["first"]).to_dict())
    assert (table["retraining"] == 0).all() and table["steadiness"].abs().max() <= 2 * np.log(1.065)


@pytest.mark.parametrize("base", ["default", "none"])
def test_without_the_dial_the_net_explains_all_and_retraining_is_what_the_old_weights_would_not_have_said(base):
    config = CONFIG | {"risk": {"steadiness": 0}, "base": base, "warmup_years": 1}
    table = rcl.backtest(PRICES, challengers=[], until="2006-06-01", config=config).changes()
    assert table["steadiness"].abs().max() < 1e-6 < table["retraining"].abs().min()
    old, new = (rcl.Forecaster(config=config).fit(PRICES, until=day) for day in ("2006-05-31", "2006-06-01"))
    before, after = (model.recall(PRICES, "2006-06-01", "2006-06-01")["vol"] for model in (old, new))
    assert table["retraining"].to_numpy() == pytest.approx(np.log(after / before).to_numpy(), abs=1e-6)


def test_a_crash_of_one_asset_is_its_own_move_and_the_others_market():
    crashed = PRICES.copy()
    crashed.loc["2006-06-15":, ["SP500", "JPM"]] *= 0.9
    (_, calm), (_, table) = changes(PRICES, "2006-06-15"), changes(crashed, "2006-06-15")
    assert table["own"]["JPM"] > 0.3 and table["market"]["KO"] > calm["market"]["KO"] + 0.03
    assert table["season"]["KO"] == pytest.approx(calm["season"]["KO"], abs=1e-3)


def test_results_day_is_a_season():
    days = pd.bdate_range("2003-01-01", "2009-12-31")
    returns, results = np.random.default_rng(0).normal(0, 0.01, len(days)), np.arange(40, len(days), 65)
    returns[results] = 0.07 * (-1) ** np.arange(len(results))
    _, table = changes(pd.Series(100 * np.exp(returns.cumsum()), days, name="X"), days[results[-1] - 1])
    assert table["season"]["X"] > max(0.2, abs(table["own"]["X"]))
