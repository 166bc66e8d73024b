"""One odd asset must not harm the rest, and the gate must not lock."""

from functools import cache

import pytest

import regimecl as rcl
from tests.markets import QUICK, closes, long_prices

OTHERS = closes(("SP500", "JPM", "KO", "XOM", "PG", "GE", "MRK", "WMT"), "2006", "2011")
RECKLESS = {"optimiser": {"rate": 0.2}, "gate": {"tolerance": 0, "halvings": 0}, "memory": {"size": 64}}


def odd(kind):
    close = closes(["HD"], "2006", "2011")["HD"]
    if kind == "penny":
        return (0.03 * close / close.iloc[0]).round(2)
    flat = {"dead": close.index >= "2007-06", "suspended": (close.index >= "2007-06") & (close.index < "2009-06")}[kind]
    return close.iloc[0] * (1 + close.pct_change().fillna(0).mask(flat, 0)).cumprod()


@cache
def var_of_the_others(kind, base):
    prices = long_prices(OTHERS.assign(X=odd(kind)) if kind else OTHERS, market="us")
    forecasts = rcl.backtest(prices, challengers=["ewma"], base=base, config={"warmup_years": 2}).forecasts
    assert (forecasts["var_99"] > 0).all()
    return forecasts[forecasts["asset"] != "X"].set_index(["model", "asset", "date", "horizon"])["var_99"]


@pytest.mark.parametrize(("base", "most"), [("default", 0.02), ("none", 0.04)])
@pytest.mark.parametrize("kind", ["dead", "suspended", "penny"])
def test_an_odd_asset_hardly_moves_the_others(kind, base, most):
    change = (var_of_the_others(kind, base) / var_of_the_others(None, base) - 1).abs()
    assert change.groupby("model").mean().max() < most


@pytest.mark.parametrize("base", ["default", "none"])
def test_a_sliver_of_a_crisis_is_neither_pinned_nor_gated(base):
    run = rcl.backtest(closes(["SP500"], "2008-12-15", "2015"), challengers=[], base=base)
    assert (run.updates["gate"] == "refused").mean() <= 0.1
    assert "gfc-2008" not in set(run.memory["crisis"])
    assert run.crises.set_index("name")["pinned"].isna()["gfc-2008"]


def test_a_backtest_and_a_store_say_when_refusals_run_on(tmp_path):
    prices, config = closes(["KO"], "2021", "2022"), QUICK | RECKLESS | {"warmup_years": 0, "methods": ["agem"]}
    [notice] = [each for each in rcl.backtest(prices, challengers=[], config=config).notices if "gate" in each]
    assert "all but stopped learning" in notice and "base:" in notice and "gate.tolerance" in notice

    store = rcl.Store(tmp_path / "store")
    store.retrain(prices, until="2021-05", config=config)
    early = store.retrain(prices, until="2021-06")
    assert "Check the latest prices" in early["reason"] and not any("stopped" in each for each in early["notices"])
    late = store.retrain(prices, until="2022-01-04")
    assert late["outcome"] == "rejected" and "prices are not the cause" in late["reason"]
    assert any("all but stopped learning" in each for each in store.retrain(prices, until="2022-01-05")["notices"])
