"""The one invariant: what is said on day t depends on the prices up to t, and on nothing else."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.continual.spec import known_parts
from tests.markets import QUICK, closes, long_prices

METHODS = [*sorted(known_parts()), "si+agem+replay", "heads"]
CONFIG = QUICK | {"variants": {"heads": {"method": "vcl", "vcl": {"heads": True, "coreset": 16, "settle_steps": 3}}}}
MID_CRISIS, FIRST_SESSION_OF_A_MONTH = pd.Timestamp("2008-10-08"), pd.Timestamp("2009-05-01")


def history():
    """Two markets with ranges. One of them has holidays of its own, and the other an asset that lists late."""
    wide = closes(("SP500", "JPM", "KO"), "2007-03", "2009-05")
    wide.loc[wide.index[5::17], "KO"] = np.nan
    wide.loc[:"2008-04", "JPM"] = np.nan
    prices = long_prices(wide)
    reach = np.exp(np.random.default_rng(0).uniform(0.002, 0.02, (2, len(prices))))
    market = np.where(prices["asset"] == "KO", "tokyo", "us")
    return prices.assign(high=prices["close"] * reach[0], low=prices["close"] / reach[1], market=market)


def shaken(prices, where, size=0.05):
    noise = np.exp(np.random.default_rng(1).normal(0, size, len(prices)) * where)
    return prices.assign(close=prices["close"] * noise, high=prices["high"] * noise**1.01, low=prices["low"] * noise)


def run_on(prices, until=None, **changes):
    return rcl.backtest(prices, METHODS, until=until, config=CONFIG | changes)


@pytest.fixture(scope="module")
def base():
    return run_on(history())


def assert_same_through(day, run, base, assets=None):
    def known(each):
        forecasts = each.forecasts[each.forecasts["date"] <= day]
        return forecasts[forecasts["asset"].isin(assets or base.assets)].reset_index(drop=True)

    assert set(known(base)["model"]) == {*METHODS, "gjr-fhs", "har", "ewma", "historical"}
    pd.testing.assert_frame_equal(known(run), known(base), check_exact=True)
    if assets is None:
        ledgers = [each.regimes[each.regimes["detected"] <= day].drop(columns="end") for each in (run, base)]
        pd.testing.assert_frame_equal(*ledgers)


@pytest.mark.parametrize("day", [MID_CRISIS, FIRST_SESSION_OF_A_MONTH])
def test_changing_later_prices_changes_nothing(base, day):
    prices = history()
    run = run_on(shaken(prices, prices["date"] > day), until := day + pd.Timedelta(days=28))
    assert_same_through(day, run, base)
    with pytest.raises(AssertionError):
        assert_same_through(until, run, base)


def test_cutting_later_prices_changes_nothing(base):
    prices = history()
    assert_same_through(MID_CRISIS, run_on(prices[prices["date"] <= MID_CRISIS]), base)


def test_an_asset_that_lists_later_changes_nothing_before(base):
    prices = history()
    newcomer = long_prices(closes(("XOM",), "2008-10-09", "2009-01"), market="us")
    lead = prices["asset"] == "SP500"
    assert_same_through(MID_CRISIS, run_on(pd.concat([prices[lead], newcomer, prices[~lead]]), "2009-01"), base)


@pytest.mark.parametrize(("changed", "watched"), [("us", ["KO"]), ("tokyo", ["SP500", "JPM"])])
def test_another_markets_bar_of_the_same_day_changes_nothing(base, changed, watched):
    # A fall of this size also opens a crisis regime that day, on top of the month's training.
    prices, day = history(), pd.Timestamp("2008-07-01")
    crash = np.where((prices["market"] == changed) & (prices["date"] >= day), 0.75, 1.0)
    run = run_on(prices.assign(**{column: prices[column] * crash for column in ("high", "low", "close")}), "2008-07")
    assert_same_through(day, run, base, watched)
    with pytest.raises(AssertionError):
        assert_same_through(day + pd.Timedelta(days=1), run, base, watched)


def test_a_named_crisis_is_unknown_until_it_has_ended(base):
    named = {"crises": [{"name": "summer", "start": "2008-06-02", "end": "2008-10-08"}]}
    run = run_on(history(), "2008-11-28", regimes=named)
    assert_same_through(MID_CRISIS + pd.Timedelta(days=14), run, base)
    assert run.crises.set_index("name").loc["summer", "pinned"] == pd.Timestamp("2008-11-03")
    with pytest.raises(AssertionError):
        assert_same_through(pd.Timestamp("2008-11-28"), run, base)
