import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.portfolio.books import QUICK, board_of, normal_returns, prices_of, run_of, two_pasts

FREE = {"portfolio": {"trading": {"cost_bps": 0, "borrowing_spread": 0}}}
DAILY_TARGET = 0.1 / np.sqrt(261)  # every weekday is a session here


def column(result, strategy, name):
    return result.daily[result.daily["strategy"] == strategy].set_index("date")[name]


@pytest.mark.parametrize(("rule", "before", "after"), [("vol-target", 1.0, 0.125), ("var-limit", 1.0, 0.18383)])
def test_a_planted_shock_is_taken_in_full_and_so_is_the_day_after(rule, before, after):
    returns = np.tile([0.001, -0.001], 150)
    returns[250:253] = -0.1
    prices = prices_of({"A": returns})
    days = prices["date"].unique()
    vol = pd.DataFrame({"A": np.where(days >= days[251], 8 * DAILY_TARGET, DAILY_TARGET)}, days)
    earned = rcl.backtest_strategy(run_of(prices, vol), config=FREE).returns[f"{rule}:net"]
    assert earned[days[251:254]].tolist() == pytest.approx([-0.1 * before, -0.1 * before, -0.1 * after], rel=1e-3)


def test_true_forecasts_hit_the_target_and_the_limit():
    days = pd.bdate_range("2001-01-01", periods=5001, unit="us")
    vol = pd.DataFrame({"A": 0.02 * np.exp(0.6 * np.sin(np.arange(5001) / 80))}, days)
    returns = np.expm1(vol["A"].to_numpy()[:-1] * np.random.default_rng(0).standard_normal(5000))
    summary = rcl.backtest_strategy(run_of(prices_of({"A": returns}), vol), target_vol=0.15).summary()
    assert summary["vol_miss"]["vol-target:net"] == pytest.approx(0, abs=0.005)
    assert summary["beyond_limit"]["var-limit:net"] == pytest.approx(0.01, abs=0.004)
    assert summary["beyond_limit"]["buy-and-hold"] > 0.1


def test_a_book_is_sized_on_its_joint_risk_and_capped_on_its_gross_exposure():
    run = run_of(prices_of(normal_returns(900, correlation=0.875)), 0.01)
    hedged = {"A": 1.0, "B": -1.0}
    free, capped = (rcl.backtest_strategy(run, hedged, max_leverage=cap) for cap in (10, 1.2))
    assert column(free, "vol-target:net", "exposure").mean() == pytest.approx(2 * DAILY_TARGET / 0.005, rel=0.08)
    for rule in ("vol-target:net", "var-limit:net"):
        assert column(capped, rule, "exposure").to_numpy() == pytest.approx(1.2)


def test_costs_lower_returns_by_the_turnover_and_buy_and_hold_trades_once():
    returns = normal_returns(400)
    run = run_of(prices_of(returns), 0.01)
    free, dear = (rcl.backtest_strategy(run, cost_bps=cost) for cost in (0, 50))
    paid = 1 - (1 + dear.returns) / (1 + free.returns)
    assert paid["vol-target:net"].to_numpy() == pytest.approx(0.005 * column(dear, "vol-target:net", "turnover"))
    assert column(dear, "buy-and-hold", "turnover").sum() == pytest.approx(1)
    assert free.returns["buy-and-hold"][1:].to_numpy() == pytest.approx(returns["A"][1 - len(free.returns) :])


def test_dated_weights_hold_nothing_before_their_first_date_and_each_row_until_the_next():
    returns = normal_returns(700)
    run = run_of(prices_of(returns), 0.01)
    days = run.prices["date"].unique()
    weights = pd.DataFrame({"A": [1.0, 0.0], "B": [0.0, 1.0]}, days[[500, 600]])
    earned = rcl.backtest_strategy(run, weights, config=FREE).returns["buy-and-hold"].reindex(days[1:]).fillna(0)
    # A decision is traded at the next close, and earns from then on.
    expected = np.concatenate([np.zeros(501), returns["A"][501:601], returns["B"][601:]])
    assert earned.to_numpy() == pytest.approx(expected)


def test_a_challenger_that_the_run_lacks_is_walked_and_garch_always_stands_beside():
    result = rcl.backtest_strategy(run_of(prices_of(normal_returns(300)), 0.01), models="ewma,net")
    names = [f"{rule}:{model}" for rule in ("vol-target", "var-limit") for model in ("ewma", "net", "gjr-fhs")]
    assert list(result.returns) == [*names, "buy-and-hold"]
    assert result.summary()["against"]["var-limit:ewma"] == "var-limit:gjr-fhs"
    assert result.verdict().startswith("vol-target:ewma ran at")


def test_a_gap_in_a_held_assets_prices_is_an_error_that_names_it():
    returns = normal_returns(400)
    returns.loc[300:330, "B"] = np.nan
    run = run_of(prices_of(returns), 0.01)
    with pytest.raises(rcl.DataError, match="B is held on 2002-03-11"):
        rcl.backtest_strategy(run, {"A": 0.5, "B": 0.5})
    with pytest.raises(rcl.DataError, match="too little history"):
        rcl.backtest_strategy(run, start=run.prices["date"].max())


@pytest.mark.parametrize("weights", [None, pytest.param({"JPM": 0.6, "KO": 0.4}, marks=pytest.mark.slow)])
def test_no_look_ahead(weights):
    real, other, cut = two_pasts()
    whole, altered = (rcl.backtest_strategy(prices, weights, config=QUICK).daily for prices in (real, other))
    then = rcl.backtest_strategy(real, weights, until=cut, config=QUICK).daily
    for daily in (whole, altered):
        pd.testing.assert_frame_equal(daily[daily["date"] <= cut].reset_index(drop=True), then, atol=1e-6)
    assert not np.allclose(whole["exposure"], altered["exposure"], atol=0.01)


@pytest.mark.parametrize("calendar", ["B", "D"])
def test_an_exact_forecast_shows_no_miss_on_any_calendar(calendar):
    prices = prices_of({"A": np.tile([0.01, -0.01], 500)}, pd.date_range("2001-01-01", periods=1001, freq=calendar))
    summary = rcl.backtest_strategy(run_of(prices, 0.01), config=FREE).summary()
    assert summary["yearly_vol"]["vol-target:net"] == pytest.approx(0.1, rel=0.002)


def test_a_suspension_does_not_shorten_the_year_and_a_holiday_of_eleven_days_is_no_gap():
    days = pd.bdate_range("2001-01-01", periods=600)
    suspended = board_of({"A": np.full(499, 0.001)}, days.delete(slice(200, 300)))
    assert set(suspended.sessions_per_year[20:, 0]) == {261}
    returns = pd.DataFrame({"A": 0.001, "B": 0.001}, range(40))
    returns.loc[10:21, "B"] = np.nan
    aligned = board_of(returns, pd.date_range("2001-01-01", periods=41))
    assert np.flatnonzero(~aligned.priced[:, 1]).tolist() == [21]
