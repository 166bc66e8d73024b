import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regimecl as rcl
from regimecl.portfolio.risk.coverage import OWN_GARCH, coverage_verdict, scorecard
from regimecl.portfolio.risk.measures import shortfall
from regimecl.settings import load_settings
from tests.markets import closes
from tests.portfolio.books import PLAIN, QUICK, normal_returns, prices_of, run_of, two_pasts, without_tails

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")


def today_only(prices, **weights):
    """A snapshot of the last day."""
    return pd.DataFrame([weights], index=pd.DatetimeIndex([prices["date"].max()]))


def test_shortfall_counts_the_last_scenario_in_part():
    returns = -np.arange(1.0, 101)
    assert shortfall(returns, 0.975) == pytest.approx((100 + 99 + 0.5 * 98) / 2.5)
    assert shortfall(returns, 0.99) == 100
    assert shortfall(returns[:5], 0.975) == 5


@pytest.mark.parametrize("weights", [(0.7, 0.3), (1.0, -0.8)])
def test_a_normal_world_gives_the_textbook_figures(weights):
    prices = prices_of(normal_returns(12_000, vol=0.005))
    book = dict(zip("AB", weights, strict=True))
    risk = rcl.portfolio_risk(run_of(prices, 0.005, PLAIN), book)
    covariance = 0.005**2 * np.array([[1, 0.6], [0.6, 1]])
    vol, tail = np.sqrt(weights @ covariance @ weights), stats.norm.pdf(stats.norm.ppf(0.975)) / 0.025
    wanted = {"vol": vol, "var_99": 2.326 * vol, "var_975": 1.96 * vol, "es_975": tail * vol}
    assert risk.figures == pytest.approx(wanted, rel=0.04)
    parts = tail * np.multiply(weights, covariance @ weights) / vol
    assert risk.components["es_975"].to_numpy() == pytest.approx(parts, abs=0.06 * tail * vol)


def test_past_days_are_rescaled_to_todays_volatility_and_summed_as_simple_returns():
    returns = normal_returns(400, vol=0.05)
    prices = prices_of(returns)
    days = prices["date"].unique()
    vol = pd.DataFrame(np.random.default_rng(1).uniform(0.03, 0.2, (401, 2)), days, ["A", "B"])
    risk = rcl.portfolio_risk(without_tails(run_of(prices, vol, PLAIN)), today_only(prices, A=1.5, B=-0.5))
    shocks = np.log1p(returns[1:].to_numpy()) / vol[1:-1].to_numpy()
    outcomes = np.sort(np.expm1(stats.zscore(shocks) * vol.iloc[-1].to_numpy()) @ [1.5, -0.5])
    assert risk.figures["var_99"] == pytest.approx(-outcomes[3])
    assert risk.figures["es_975"] == pytest.approx(-(sum(outcomes[:9]) + 0.975 * outcomes[9]) / 9.975)


def test_components_add_up_and_currency_follows_the_positions():
    run = run_of(prices_of(normal_returns(700)), 0.01)
    positions = pd.DataFrame({"asset": ["A", "B"], "position": [3e6, -1e6]})
    risk, doubled = rcl.portfolio_risk(run, positions), rcl.portfolio_risk(run, positions, capital=2e6)
    plain = json.loads(json.dumps(risk.to_dict(), allow_nan=False))
    assert plain["weights"] == {"A": 0.75, "B": -0.25}
    assert sum(plain["components"].values()) == pytest.approx(plain["es_975"], rel=1e-12)
    assert plain["components"]["B"] < 0
    assert plain["currency"]["var_99"] == pytest.approx(4e6 * plain["var_99"])
    assert doubled.figures["es_975"] == pytest.approx(2 * plain["es_975"])
    assert doubled.to_dict()["currency"]["components"] == pytest.approx(plain["currency"]["components"])


def test_a_perfect_hedge_has_no_risk():
    returns = normal_returns(300)["A"]
    risk = rcl.portfolio_risk(run_of(prices_of({"A": returns, "B": returns}), 0.01), {"A": 1, "B": -1}, start="2001")
    assert risk.figures == pytest.approx(dict.fromkeys(risk.figures, 0), abs=1e-12)
    assert json.dumps(risk.to_dict(), allow_nan=False)


def test_risk_rises_when_assets_begin_to_move_together():
    prices = prices_of(
        pd.concat([normal_returns(900, correlation=-0.5), normal_returns(100, correlation=0.95, seed=1)])
    )
    weights = today_only(prices, A=0.5, B=0.5)
    plain, following = (rcl.portfolio_risk(run_of(prices, 0.01, config), weights) for config in (PLAIN, None))
    assert 1.2 * plain.figures["vol"] < following.figures["vol"] < 0.01


def test_a_hedge_by_the_lead_keeps_nearer_its_true_risk_than_a_steady_correlation_would():
    random, days = np.random.default_rng(0), pd.bdate_range("2001-01-01", periods=1501, unit="us")
    index = pd.Series(0.01 * np.exp(0.6 * np.sin(np.arange(1501) / 40)), days)
    market = index[:-1].to_numpy() * random.standard_normal(1500)
    returns = np.expm1(pd.DataFrame({"INDEX": market, "A": market + random.normal(0, 0.01, 1500)}))
    run = run_of(prices_of(returns), pd.DataFrame({"INDEX": index, "A": np.hypot(index, 0.01)}))
    following, steady = (
        rcl.portfolio_risk(run, {"A": 1, "INDEX": -1}, start=days[-250], config=config).history.query("model == 'net'")
        for config in (None, PLAIN)
    )
    assert (following["vol"] - 0.01).abs().mean() < 0.6 * (steady["vol"] - 0.01).abs().mean()


def led_world(stops=0):
    """The lead is a factor of A and B, which correlate by 0.3 to 0.7. On its last day its volatility is tenfold."""
    random, days = np.random.default_rng(0), pd.bdate_range("2001-01-01", periods=1001, unit="us")
    lead = pd.Series(0.01 * np.exp(0.4 * np.sin(np.arange(1001) * np.pi / 100)), days)
    market = lead[:-1].to_numpy() * random.standard_normal(1000)
    returns = pd.DataFrame({"LEAD": market} | {name: market + random.normal(0, 0.01, 1000) for name in "AB"})
    vol = pd.DataFrame({"LEAD": lead} | dict.fromkeys("AB", np.hypot(lead, 0.01)))
    vol.loc[days[1000 - stops], "LEAD"] *= 10
    returns.loc[1000 - stops :, "LEAD"] = np.nan
    return run_of(prices_of(np.expm1(returns)), vol)


@pytest.mark.parametrize(("stops", "least"), [(0, 0.8), (30, 0.93)])
def test_a_storm_of_the_leads_own_does_not_hide_the_risk_of_a_spread(stops, least):
    """It once took the correlation to 0.9, and the volatility to under half."""
    risk = rcl.portfolio_risk(led_world(stops), {"A": 1, "B": -1}, start="2004-10")
    assert least < risk.figures["vol"] / (0.01 * np.sqrt(2)) < 1.1


def test_stressed_es_is_todays_book_on_the_crisis_as_it_was():
    wide = closes(("SP500", "JPM", "KO"), "2007", "2009")
    wide.loc[:"2008-10-15", "KO"] = np.nan
    run = run_of(rcl.read_prices(wide), 0.02)
    risk = rcl.portfolio_risk(run, today_only(run.prices, SP500=-0.5, JPM=1.0))
    losses = -(wide.pct_change()["2008-09-01":"2009-03-31"][["SP500", "JPM"]] @ [-0.5, 1.0]).sort_values().to_numpy()
    (row,) = risk.stressed.itertuples()
    assert (row.crisis, row.days, row.worst_day) == ("gfc-2008", 146, pytest.approx(losses[0]))
    assert row.es_975 == pytest.approx((losses[:3].sum() + 0.65 * losses[3]) / 3.65)

    young = rcl.portfolio_risk(run_of(rcl.read_prices(wide[["KO"]].dropna()), 0.02), {"KO": 1})
    assert young.to_dict()["stressed"]["gfc-2008"]["es_975"] is None
    assert "no stressed ES for gfc-2008: prices are missing for KO" in young.notices
    assert rcl.portfolio_risk(run, {"JPM": 1}, until="2009-03-30").stressed.empty


@pytest.mark.parametrize(("young", "first"), [(0.05, 150), (0.5, 300)])
def test_a_small_holding_is_left_out_of_the_backtest_until_it_lists_and_a_large_one_delays_it(young, first):
    returns = normal_returns(700)
    returns.loc[:299, "B"] = np.nan
    prices = prices_of(returns)
    days = prices["date"].unique()
    prices = prices[(prices["asset"] == "A") | (prices["date"] > days[300])]
    run = run_of(prices, 0.01)
    both, alone = (
        rcl.portfolio_risk(run, book, start=days[150]).history.query("model == 'net'").set_index("date")
        for book in ({"A": 1 - young, "B": young}, {"A": 1 - young})
    )
    assert days[first] <= both.index[0] <= days[first + 30]
    figures = ["vol", "var_99", "simple_return"]
    before = both[: days[299]]
    np.testing.assert_allclose(before[figures], alone.loc[before.index, figures], rtol=1e-4)
    assert both["vol"].iloc[-1] > alone["vol"].iloc[-1]


def test_dated_weights_earn_from_the_close_of_their_date():
    returns = normal_returns(400)
    prices = prices_of(returns)
    days = prices["date"].unique()
    weights = pd.DataFrame({"A": [1.0, 0], "B": [0, -2.0]}, index=days[[200, 300]])
    history = (
        rcl.portfolio_risk(run_of(prices, 0.01), weights, start="2001")
        .history.query("model == 'net'")
        .set_index("date")
    )
    assert history.index[0] == days[200]
    assert history["simple_return"][days[299]] == pytest.approx(returns["A"][299])
    assert history["simple_return"][days[300]] == pytest.approx(-2 * returns["B"][300])


@pytest.mark.parametrize(
    ("blank", "market", "cause"),
    [
        (slice(-20, None), None, r"missing for B \(last on"),
        (slice(0, 390), "us", "no forecast of B .* column proxy"),
    ],
)
def test_missing_prices_are_an_error_that_names_the_asset(blank, market, cause):
    prices = prices_of(normal_returns(400), market=market)
    prices = prices.drop(prices.index[prices["asset"] == "B"][blank])
    run = run_of(prices, 0.01)
    run.forecasts = run.forecasts[run.forecasts.groupby(["model", "asset", "horizon"]).cumcount() >= 60]
    with pytest.raises(rcl.DataError, match=cause):
        rcl.portfolio_risk(run, {"A": 0.5, "B": 0.5})


def test_wrong_calls_name_their_cause():
    run = run_of(prices_of(normal_returns(300)), 0.01)
    with pytest.raises(rcl.DataError, match="'C'"):
        rcl.portfolio_risk(run, {"A": 0.5, "C": 0.5})
    with pytest.raises(rcl.SettingsError, match="no weights"):
        rcl.portfolio_risk(run)
    with pytest.raises(rcl.SettingsError, match="no saved forecasts of 'nett'; did you mean 'net'"):
        rcl.portfolio_risk(run, {"A": 1}, model="nett")


def test_weights_in_the_config_replace_those_of_the_run():
    run = run_of(prices_of(normal_returns(300)), 0.01, {"portfolio": {"weights": {"A": 1.0}}})
    assert rcl.portfolio_risk(run).to_dict()["weights"] == {"A": 1}
    assert rcl.portfolio_risk(run, config={"portfolio": {"weights": {"B": 0.5}}}).to_dict()["weights"] == {"B": 0.5}


def test_the_verdict_says_when_the_model_fails_and_loses():
    returns = np.random.default_rng(0).standard_normal(2000)
    truth = pd.DataFrame({"date": range(2000), "vol": 1.0, "var_99": 2.326, "var_975": 1.96, "es_975": 2.338})
    narrow = truth * [1, 0.6, 0.6, 0.6, 0.6]
    history = pd.concat([narrow.assign(model="net"), truth.assign(model=OWN_GARCH)])
    scores = scorecard(history.assign(simple_return=np.tile(returns, 2)))
    assert scores["breaches"].tolist() == [(returns < -2.326 * 0.6).sum(), (returns < -2.326).sum()]
    assert "fails Kupiec" in coverage_verdict(scores, 0.05)
    assert "loses to" in coverage_verdict(scores, 0.05)


def test_the_verdict_counts_the_breaches_from_before_its_rival_starts():
    returns = np.random.default_rng(0).standard_normal(600).clip(-2.3)
    returns[:15] = -3
    days = pd.bdate_range("2008-09-01", periods=600)
    truth = pd.DataFrame({"date": days, "vol": 1.0, "var_99": 2.326, "var_975": 1.96, "es_975": 2.338})
    truth["simple_return"] = returns
    scores = scorecard(pd.concat([truth.assign(model="net"), truth[100:].assign(model=OWN_GARCH)], ignore_index=True))
    assert scores[["days", "breaches", "compared_days"]].to_numpy().tolist() == [[600, 15, 500], [500, 0, 500]]
    verdict = coverage_verdict(scores, 0.05)
    assert "600 days from 2008-09-01" in verdict and "fails" in verdict and "From 2009-01-19, when its rival" in verdict


def test_the_verdict_passes_a_year_without_a_breach_and_claims_nothing_of_a_broken_rival():
    returns = np.random.default_rng(0).standard_normal(250).clip(-2.3)
    truth = pd.DataFrame({"date": range(250), "vol": 1.0, "var_99": 2.326, "var_975": 1.96, "es_975": 2.338})
    history = pd.concat([truth.assign(model="net"), (truth * [1, 5, 5, 5, 5]).assign(model=OWN_GARCH)])
    verdict = coverage_verdict(scorecard(history.assign(simple_return=np.tile(returns, 2))), 0.05)
    assert "passes Kupiec's test (exact p = 0.09)" in verdict
    assert "cannot be compared with GJR-FHS" in verdict and "beats" not in verdict


@pytest.mark.parametrize("horizon", [1, 5])
def test_no_look_ahead(horizon):
    real, other, cut = two_pasts()
    for prices in (real, other):
        prices.loc[:"2007-06", "JPM"] = np.nan  # so that its proxy is refitted on the way
    weights, options = {"SP500": -0.3, "JPM": 0.6, "KO": 0.7}, {"config": QUICK, "horizon": horizon, "start": "2007"}
    whole, altered = (rcl.portfolio_risk(prices, weights, **options) for prices in (real, other))
    then = rcl.portfolio_risk(real, weights, until=cut, **options)
    before = [
        risk.history[risk.history["date"] <= cut].iloc[:, :-1].reset_index(drop=True) for risk in (whole, altered, then)
    ]
    assert set(before[0]["model"]) == {load_settings().methods[0], OWN_GARCH}
    pd.testing.assert_frame_equal(before[0], before[1], rtol=1e-5)
    pd.testing.assert_frame_equal(before[0], before[2], rtol=1e-5)
    assert then.figures["es_975"] == pytest.approx(before[0].query("date == @cut")["es_975"].iloc[0], rel=1e-5)
    assert whole.figures["es_975"] != pytest.approx(altered.figures["es_975"], rel=0.01)


@pytest.mark.slow
def test_the_equal_weight_stocks_of_the_sample_pass_kupiec():
    stocks = rcl.sample_prices()["asset"].unique()[1:]
    scores = rcl.portfolio_risk(weights=dict.fromkeys(stocks, 1 / len(stocks)), start="1990").scores
    assert scores["model"][1] == OWN_GARCH
    assert scores["days"][0] > 7000
    assert scores["kupiec_99_p"][0] > 0.05
