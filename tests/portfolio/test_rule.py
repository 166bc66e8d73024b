from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.house import numbers_within_reach
from tests.markets import long_prices
from tests.portfolio.books import normal_returns, prices_of, run_of, two_pasts

RETURNS = normal_returns(300)
RUN = run_of(prices_of(RETURNS), 0.01)
DAYS = pd.DatetimeIndex(RUN.prices["date"].unique())


def earned(rule, source=RUN, *weights, **options):
    return rcl.backtest_strategy(source, *weights, rule=rule, **options).returns["rule:net"]


def test_a_rule_that_does_what_a_built_in_one_does_earns_the_same_in_every_regime():
    vol = pd.DataFrame({"A": np.linspace(0.008, 0.02, len(DAYS)), "B": 0.01}, DAYS)
    run = run_of(RUN.prices, vol)
    result = rcl.backtest_strategy(
        run, rule=lambda known: {"A": 0.01 / np.sqrt(261) * 10 / known.forecasts["vol"]["A"]}
    )
    returns = result.returns
    assert returns["rule:net"].to_numpy() == pytest.approx(returns["vol-target:net"].to_numpy(), abs=1e-12)
    pd.testing.assert_frame_equal(returns.drop(columns="rule:net"), rcl.backtest_strategy(run).returns)
    costs = result.by_regime().pivot(index="regime", columns="strategy", values="cost")
    assert costs["rule:net"].to_numpy() == pytest.approx(costs["vol-target:net"].to_numpy()) and costs["rule:net"].all()
    assert result.summary()["against"]["rule:net"] == "buy-and-hold"
    assert result.verdict().startswith("rule:net ran at")


def test_a_decision_is_traded_at_the_next_close_and_none_lets_it_drift():
    own = earned(lambda known: {"B": 1} if known.date == DAYS[150] else None, cost_bps=10)
    assert not own[: DAYS[150]].any() and own[DAYS[151]] == pytest.approx(-0.001)
    assert own[DAYS[152] :].to_numpy() == pytest.approx(RETURNS["B"][151:].to_numpy())
    one_asset = earned(lambda known: 0.5, RUN, {"B": 1}, cost_bps=0)
    assert one_asset[1:].to_numpy() == pytest.approx(0.5 * RETURNS["B"][1 - len(one_asset) :].to_numpy())


def test_a_rule_that_holds_other_assets_than_its_rivals_is_told_so():
    notices = [
        rcl.backtest_strategy(RUN, book, rule=lambda known: {"B": 1}).notices for book in (None, {"A": 1, "B": 1})
    ]
    assert ["the rule holds B, and the other strategies only A" in "".join(each) for each in notices] == [True, False]


def test_a_rule_that_tries_to_read_tomorrow_finds_nothing_there():
    returns = RETURNS.assign(NEW=normal_returns(300, seed=1)["A"].where(RETURNS.index > 150))[:260].set_axis(
        DAYS[1:261]
    )
    wide = 100 * (1 + returns).cumprod()
    vol = pd.DataFrame(np.random.default_rng(0).uniform(0.01, 0.02, wide.shape), wide.index, wide.columns)
    run, seen = run_of(long_prices(wide, "us"), vol), []
    regimes = rcl.detect_regimes(run.prices).set_index("detected")["state"]

    def peek(known):
        seen.append(known.date)
        reached, later = numbers_within_reach(known), wide.index > known.date
        secrets = np.round([*returns[later].stack().dropna(), *vol[later].stack()], 12)
        assert not np.isin(secrets, reached.round(12)).any() and not np.isin(wide.index[later].asi8, reached).any()
        assert known.returns["A"].iloc[-1] == pytest.approx(returns["A"][known.date])
        assert known.forecasts["vol"]["B"] == vol["B"][known.date] and vol["B"][known.date] in reached
        assert known.regime == regimes[: known.date].iloc[-1]
        assert list(known.forecasts) == ["vol", "var_99", "es_975"]
        assert list(known.returns) == list(known.forecasts.index) == ["A", "B", "NEW"][: 2 + (known.date >= DAYS[212])]
        known.forecasts.iloc[:] = 9.0
        with pytest.raises(ValueError, match="read-only") if pd.__version__.startswith("2.") else nullcontext():
            known.returns.iloc[:] = 9.0
        return {}

    earned(peek, run)
    assert seen == list(wide.index[-len(seen) :]) and len(seen) > 50
    with pytest.raises(rcl.SettingsError, match=r"the rule failed at the close of 2001-07-0\d: KeyError"):
        earned(lambda known: known.returns.loc[known.date + pd.offsets.BDay()] > 0)


def test_later_prices_and_listings_change_nothing_that_a_rule_earned():
    def trend(known):
        return np.sign(known.returns[-20:].sum()) * (0.002 / known.forecasts["vol"]) * (1 + (known.regime == "calm"))

    real, other, cut = two_pasts()
    options = {"rule": trend, "models": "ewma", "start": "2008-08"}
    whole, altered = (rcl.backtest_strategy(prices, **options).returns["rule:ewma"] for prices in (real, other))
    pd.testing.assert_series_equal(whole[:cut], altered[:cut], atol=1e-15)
    assert not np.allclose(whole, altered, atol=1e-3)


def test_new_yorks_close_cannot_be_traded_in_tokyo_on_the_same_day():
    follower = pd.DataFrame({"NY": RETURNS["A"], "TOKYO": RETURNS["A"]})
    run = run_of(prices_of(follower, market=None), 0.01)

    def copy_new_york(known):
        return {"TOKYO": np.sign(known.returns["NY"].iloc[-1])}

    own = earned(copy_new_york, run, cost_bps=0)[1:]
    expected = (np.sign(follower["NY"]).shift(2) * follower["TOKYO"])[-len(own) :]
    assert own.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)
    at_once = {"portfolio": {"trading": {"delay": 0}}, "regimes": {"dated": [{"start": DAYS[200], "state": "crisis"}]}}
    with pytest.raises(rcl.SettingsError, match="needs assets that close together"):
        earned(copy_new_york, run, config=at_once)
    for asset, first_known in {"NY": DAYS[200], "TOKYO": DAYS[201]}.items():
        states = {}
        earned(
            lambda known, states=states: states.update({known.date: known.regime}) or 0, run, {asset: 1}, config=at_once
        )
        assert min(day for day, state in states.items() if state == "crisis") == first_known


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("momentum", "rule must be a function"),
        (lambda: {}, "TypeError: .* takes 0 positional arguments"),
        (lambda known: None, "returned None on every day"),
        (lambda known: 0.5, "it returned a float; return a mapping"),
        (lambda known: known.returns, "it returned a DataFrame"),
        (lambda known: {"A": np.nan}, "the weight of A is nan"),
        (lambda known: {"A": [0.5, 0.5]}, "several weights for one asset"),
        (lambda known: {"AA": 1}, "no asset 'AA' to trade; did you mean 'A'"),
        (lambda known: {"A": 60, "B": 40}, "100 times the capital"),
        (lambda known: {"LATE": 1}, "LATE cannot be traded then"),
    ],
)
def test_a_bad_rule_is_named_with_the_day_and_the_cause(rule, message):
    late = run_of(prices_of(RETURNS.assign(LATE=RETURNS["A"].where(RETURNS.index > 150))), 0.01)
    with pytest.raises(rcl.SettingsError, match=message):
        earned(rule, late)


def test_dated_weights_are_labelled_so_under_the_name_that_programs_look_up():
    weights = pd.DataFrame({"A": [1.0, 0.0, 1.0]}, DAYS[[0, 200, 250]])
    result = rcl.backtest_strategy(RUN, weights)
    assert result.summary()["label"]["buy-and-hold"] == "dated-weights" and "buy-and-hold" in result.returns
    shown = [result.verdict(), repr(result), *(table.to_csv() for table in result.extras().values())]
    assert "buy-and-hold" not in "".join(shown) and "dated-weights" in result.verdict()
    assert "dated-weights" not in rcl.backtest_strategy(RUN, weights[:1]).verdict()


def test_a_model_without_the_figures_that_strategies_need_is_named():
    run = rcl.validate(RUN.forecasts.query("model == 'net'").drop(columns="vol"), RUN.prices, challengers="none")
    with pytest.raises(rcl.DataError, match="net gives no vol"):
        rcl.backtest_strategy(run)
    with pytest.raises(rcl.DataError, match="net gives no vol"):
        rcl.portfolio_risk(run, {"A": 1})


def test_the_command_prints_the_label_of_dated_weights(cli, tmp_path):
    RUN.prices.to_csv(tmp_path / "prices.csv", index=False)
    (tmp_path / "trend.csv").write_text("date,asset,weight\n2001-01-01,A,1\n2001-10-01,A,0.5\n")
    done = cli(
        "portfolio", "backtest", tmp_path / "prices.csv", "--weights", tmp_path / "trend.csv", "--models", "ewma"
    )
    assert "dated-weights" in done.out and "buy-and-hold" not in done.out
