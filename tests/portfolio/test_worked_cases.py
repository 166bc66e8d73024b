"""Figures worked by hand. Only volatilities are forecast here, so each scenario is a past day, rescaled to them."""

import numpy as np
import pytest

import regimecl as rcl
from tests.portfolio.books import PLAIN, rows, without_tails, world

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")
RUN = without_tails(world(config=PLAIN))
CLOSES = RUN.prices.pivot(index="date", columns="asset", values="close")
VOL = RUN.forecasts.query("horizon == 1").groupby("asset")["vol"].last()
LAST, MOVES = CLOSES.iloc[-1], np.log(CLOSES.drop(columns="Y")).assign(Y=CLOSES["Y"]).diff()[2:]


def rescaled(moves, horizon=1):
    return (moves - moves.mean()) / moves.std(ddof=0) * VOL * np.sqrt(horizon)


CHANGE = rescaled(MOVES)
GROWTH = np.exp(CHANGE)


def money(*positions, **options):
    return rcl.portfolio_risk(RUN, rows(*positions), **{"currency": "USD"} | options).to_dict()["currency"]


def assert_losses(figures, gains):
    """Of 599 days, VaR is the sixth worst, and ES the mean of the worst 14.975."""
    worst = -np.sort(gains)
    assert figures["var_99"] == pytest.approx(worst[5], rel=1e-6)
    assert figures["es_975"] == pytest.approx((worst[:14].sum() + 0.975 * worst[14]) / 14.975, rel=1e-6)
    assert sum(figures["components"].values()) == pytest.approx(figures["es_975"])
    assert sum(figures["var_components"].values()) == pytest.approx(figures["var_99"])


def test_a_yen_position_is_converted_and_loses_when_the_dollar_rises():
    figures, dollars = money({"asset": "A", "position": 260e6, "currency": "JPY"}), 260e6 / LAST["USDJPY"]
    gains = dollars * (GROWTH["A"] / GROWTH["USDJPY"] - 1)
    assert_losses(figures, gains)
    tail = gains.sort_values().index[:15]
    from_the_yen = -np.average(dollars * (1 / GROWTH["USDJPY"][tail] - 1), weights=[1] * 14 + [0.975])
    assert figures["components"]["USDJPY"] == pytest.approx(from_the_yen, rel=1e-6)


def test_a_cross_is_derived_from_two_rates():
    figures = money({"asset": "A", "position": 1e6, "currency": "EUR"}, currency="JPY")
    yen = 1e6 * LAST["EURUSD"] * LAST["USDJPY"]
    assert_losses(figures, yen * (GROWTH["A"] * GROWTH["EURUSD"] * GROWTH["USDJPY"] - 1))
    assert list(figures["components"]) == ["A", "EURJPY"]


def test_a_quantity_of_a_rate_is_long_one_currency_and_short_the_other():
    dollars = 1e6 * LAST["USDJPY"] * (GROWTH["USDJPY"] - 1) / (LAST["USDJPY"] * GROWTH["USDJPY"])
    assert_losses(money({"asset": "USDJPY", "quantity": 1e6}), dollars)


def test_a_short_future_loses_on_a_rise_and_has_no_currency_risk_on_its_notional():
    future = {"asset": "B", "quantity": 3, "multiplier": 50, "side": "short"}
    assert_losses(money(future), -150 * LAST["B"] * (GROWTH["B"] - 1))
    in_euros = -150 * LAST["B"] * (GROWTH["B"] - 1) * LAST["EURUSD"] * GROWTH["EURUSD"]
    assert_losses(money(future | {"currency": "EUR", "type": "FUT"}), in_euros)


@pytest.mark.parametrize("dv01", [800, -800])
def test_a_dv01_loses_its_amount_on_each_basis_point(dv01):
    assert CLOSES["Y"].min() < 0
    assert_losses(money({"asset": "Y", "dv01": dv01}), -dv01 * 100 * CHANGE["Y"])


def test_a_quantity_of_a_level_gains_its_change():
    assert_losses(money({"asset": "Y", "quantity": 2, "multiplier": 1000}), 2000 * CHANGE["Y"])


def test_foreign_cash_has_only_currency_risk():
    figures = money({"asset": "EUR cash", "position": 1e6, "currency": "EUR"}, {"asset": "Cash", "position": 5e6})
    assert_losses(figures, 1e6 * LAST["EURUSD"] * (GROWTH["EURUSD"] - 1))


def test_a_currency_hedge_and_a_trade_between_desks_are_perfect_hedges():
    cash = {"asset": "EUR", "position": 1e6, "currency": "EUR", "desk": "Treasury"}
    figures = money(cash, {"asset": "EURUSD", "quantity": -1e6, "desk": "FX"})
    assert (figures["var_99"], figures["vol"]) == pytest.approx((0, 0), abs=1e-6)
    assert figures["desks"]["FX"]["var_99"] == pytest.approx(money({"asset": "EURUSD", "quantity": -1e6})["var_99"])


def test_a_holding_without_prices_moves_as_its_proxy_and_is_marked():
    risk = rcl.portfolio_risk(RUN, rows({"asset": "IPO", "position": 1e6, "proxy": "A"}))
    assert_losses(risk.to_dict()["currency"], 1e6 * (GROWTH["A"] - 1))
    assert risk.to_dict()["proxies"] == {"IPO": "A"} and "IPO has too few prices" in " ".join(risk.notices)


def test_ten_days_are_ten_real_days_without_their_drift():
    figures = money({"asset": "A", "position": 1e6}, {"asset": "Y", "dv01": 500}, horizon=10)
    moves = rescaled(MOVES.rolling(10).sum().dropna(), 10)
    gains = 1e6 * np.expm1(moves["A"]) - 50_000 * moves["Y"]
    assert figures["var_99"] == pytest.approx(-np.sort(gains)[5], rel=1e-6)


def test_the_backtest_of_a_yen_position_converts_it_too():
    risk = rcl.portfolio_risk(
        RUN, rows({"asset": "A", "weight": 1, "currency": "JPY"}), currency="USD", start="2003-04"
    )
    gains, day_before = np.expm1(MOVES["A"] - MOVES["USDJPY"]), risk.history.query("model == 'net'").iloc[-2]
    then = rescaled(MOVES[:-1])
    assert day_before["var_99"] == pytest.approx(-np.sort(np.expm1(then["A"] - then["USDJPY"]))[5], rel=1e-4)
    assert day_before["simple_return"] == pytest.approx(gains.iloc[-1])


def test_the_worst_year_is_found_by_search():
    found, gains = money({"asset": "A", "position": 1e6})["stressed_es"], 1e6 * CLOSES["A"].pct_change().dropna()

    def es(start):
        worst = -np.sort(gains[start : start + np.timedelta64(364, "D")])
        return np.average(worst, weights=np.clip(0.025 * len(worst) - np.arange(len(worst)), 0, 1))

    years = {f"{day:%Y-%m-%d}": es(day) for day in gains[: gains.index[-1] - np.timedelta64(364, "D")].index}
    assert found["es_975"] == pytest.approx(max(years.values())) == years[found["start"]]
    assert np.datetime64(found["end"]) - np.datetime64(found["start"]) > 360


def test_other_systems_get_the_scenarios_and_their_covariance():
    positions = rows({"asset": "A", "position": 3e6}, {"asset": "B", "position": -1e6})
    risk = rcl.portfolio_risk(world(config=PLAIN), positions)
    gains, covariance, weights = risk.scenario_pnl(), risk.covariance(), np.array([0.75, -0.25])
    assert list(gains) == list(covariance) == list(covariance.index) == ["A", "B"]
    assert -np.sort(gains.sum(axis=1))[5] == pytest.approx(risk.figures["var_99"])
    assert np.sqrt(weights @ covariance @ weights) == pytest.approx(risk.figures["vol"])
