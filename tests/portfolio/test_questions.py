"""What-ifs, shocks, desks, and why the number moved."""

import json

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.portfolio.books import PLAIN, normal_returns, prices_of, rows, run_of, world

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")
BOOK = [
    {"asset": "A", "position": 2e6, "currency": "EUR", "desk": "Equity"},
    {"asset": "B", "quantity": -20, "multiplier": 100, "type": "future", "desk": "Equity"},
    {"asset": "Y", "dv01": 1500, "desk": "Rates"},
]
OPTIONS = {"currency": "USD", "capital": 5e6}


@pytest.fixture(scope="module")
def risk():
    return rcl.portfolio_risk(world(), rows(*BOOK), **OPTIONS, start="2002")


@pytest.mark.parametrize("horizon", [1, 10])
def test_a_what_if_gives_the_figures_of_the_book_after_the_trades(horizon):
    run, options = world(), OPTIONS | {"horizon": horizon}
    trades = [{"asset": "A", "position": 1e8, "currency": "JPY"}, {"asset": "Y", "dv01": -2500}]
    tried = rcl.portfolio_risk(run, rows(*BOOK), what_if=rows(*trades), **options).to_dict()
    after = rcl.portfolio_risk(run, rows(*BOOK, *trades), **options).figures
    assert tried["what_if"] == pytest.approx(
        after | {"incremental_var_99": after["var_99"] - tried["var_99"]}, rel=1e-6
    )
    assert tried["currency"]["what_if"]["es_975"] == pytest.approx(5e6 * after["es_975"], rel=1e-6)


def test_closing_a_position_takes_off_its_incremental_var_and_keeps_its_terms(risk):
    for place, trade in enumerate([{"position": -2e6}, {"quantity": 20}, {"dv01": -1500}]):
        closed = risk.what_if(rows({"asset": BOOK[place]["asset"].lower(), **trade}))
        assert closed["incremental_var_99"] == pytest.approx(-risk.positions["incremental_var_99"][place], rel=1e-6)
    assert risk.positions[["es_975", "var_99"]].sum().to_dict() == pytest.approx(
        {name: risk.figures[name] for name in ("es_975", "var_99")}
    )


def test_a_trade_takes_the_terms_of_the_line_that_it_names(caplog):
    shares = {"asset": "A", "type": "stock", "quantity": 8000, "currency": "JPY", "desk": "Cash"}
    future = {"asset": "A", "type": "future", "quantity": -5, "multiplier": 50, "value (USD)": 7, "desk": "Hedge"}
    bought = {"asset": "B", "value (USD)": 2e4, "currency": "EUR"}
    risk = rcl.portfolio_risk(world(), rows(shares, future, bought), **OPTIONS)
    price = world().prices.query("asset == 'A'")["close"].iloc[-1]
    for place, trade in [
        (0, {"asset": "A", "quantity": -8000, "type": "stock", "price": price}),
        (1, {"asset": "A", "quantity": 5, "desk": "Hedge"}),
        (2, {"asset": "B", "value": "-$20000", "trader": "me"}),
    ]:
        closed = risk.what_if(rows(trade))["incremental_var_99"]
        assert closed == pytest.approx(-risk.positions["incremental_var_99"][place], rel=1e-6)
    assert "not used: 'trader'" in caplog.text
    assert risk.what_if({"A": 0}) == risk.figures | {"incremental_var_99": 0}
    with pytest.raises(rcl.DataError, match="holds A on different terms"):
        risk.what_if(rows({"asset": "A", "quantity": -4000}))


@pytest.mark.parametrize(("own", "reporting"), [("EUR", "JPY"), ("JPY", "EUR")])
def test_a_derived_cross_can_be_shocked_by_its_name(own, reporting):
    risk = rcl.portfolio_risk(world(150), rows({"asset": "A", "position": 1e6, "currency": own}), currency=reporting)
    for shocks in (f"{own}{reporting} -10%".lower(), f"USDJPY +3%, {own}{reporting} -10%"):
        assert risk.shock(shocks)["loss"] == pytest.approx(0.1)


def test_a_desk_has_the_figures_and_exceptions_of_a_book_of_its_own(risk):
    for desk, positions in (("Equity", BOOK[:2]), ("Rates", BOOK[2:])):
        alone = rcl.portfolio_risk(world(), rows(*positions).drop(columns="desk"), **OPTIONS, start="2002")
        year = alone.history.query("model == 'net'").dropna()[-250:]
        counts = {f"exceptions_{level}": (-year["simple_return"] > year[f"var_{level}"]).sum() for level in (99, 975)}
        wanted = alone.figures | counts | {"days": 250, "within_limits": True}
        assert risk.to_dict()["desks"][desk] == pytest.approx(wanted, rel=1e-5)
        assert alone.desks.empty and counts["exceptions_975"] > 0


def test_a_desk_with_too_many_exceptions_is_beyond_basels_limits():
    returns = normal_returns(800)
    returns.loc[560::18, "B"] = -0.05 * 1.1 ** np.arange(14)
    book = rows({"asset": "A", "weight": 0.5, "desk": "Calm"}, {"asset": "B", "weight": 0.5, "desk": "Wild"})
    risk = rcl.portfolio_risk(run_of(prices_of(returns), 0.01, PLAIN), book, start="2004")
    assert risk.desks["within_limits"].to_dict() == {"Calm": True, "Wild": False}
    assert risk.exceptions["zone"] == "red"


def test_a_shock_revalues_the_book(risk):
    euro, future = risk.positions["weight"][:2]
    wanted = {"A": euro * (1 - 0.9 * 0.98), "B": 0, "Y": 1500 * 50 / 5e6}
    for shocks in ("a -10%, yields +50 bp; EURUSD: -2,0 %", {"A": -0.1, "Y": 0.5, "EURUSD": "-2%"}):
        assert risk.shock(shocks)["parts"] == pytest.approx(wanted)
    followed = risk.shock("A-10%", follow=True)
    assert followed["moves"]["B"] == pytest.approx(0.9**0.6 - 1, rel=0.2) and abs(followed["moves"]["Y"]) < 0.1
    assert followed["parts"]["B"] == pytest.approx(-future * followed["moves"]["B"])


@pytest.mark.parametrize(
    ("shocks", "cause"),
    [
        ("A", "cannot be read"),
        ("AA -1%", "did you mean 'A'"),
        ("Y +1%", "in bp"),
        ("A -10", "-10% or -0.1"),
        ("A +10", "add %"),
        ("yields +50", "add bp"),
    ],
)
def test_a_shock_that_is_unclear_is_refused(risk, shocks, cause):
    with pytest.raises(rcl.SettingsError, match=cause):
        risk.shock(shocks)


@pytest.mark.parametrize("horizon", [1, 10])
def test_the_parts_of_a_change_lead_from_the_last_sessions_var_to_todays(horizon):
    prices = prices_of(normal_returns(500))
    days = pd.DatetimeIndex(prices["date"].unique())
    vol = pd.DataFrame(0.01, days, ["A", "B"])
    vol.iloc[-1] = 0.013
    book = pd.DataFrame({"date": days[[0, -1]], "asset": "A", "position": [1e6, 2e6]})
    run = run_of(prices, vol)
    now, then = (rcl.portfolio_risk(run, book, horizon=horizon, until=day).to_dict() for day in days[[-1, -2]])
    change = now["currency"]["change"]
    assert change["previous_var_99"] == pytest.approx(then["currency"]["var_99"], rel=1e-6)
    assert sum(change["parts"].values()) == pytest.approx(now["currency"]["var_99"] - then["currency"]["var_99"])
    assert now["change"]["parts"] == pytest.approx({cause: part / 2e6 for cause, part in change["parts"].items()})
    assert now["change"]["previous_var_99"] == pytest.approx(change["previous_var_99"] / 2e6)
    parts = now["currency"]["change"]["parts"]
    assert parts["positions"] == pytest.approx(then["currency"]["var_99"])
    assert parts["volatilities"] == pytest.approx(0.3 * 2 * then["currency"]["var_99"], rel=0.06)
    assert json.dumps(now, allow_nan=False)


def test_a_horizon_that_was_not_forecast_is_refused():
    with pytest.raises(rcl.SettingsError, match="no saved forecasts of 5 days; choose from 1 and 10"):
        rcl.portfolio_risk(world(), {"A": 1}, horizon=5)
    with pytest.raises(rcl.SettingsError, match="no number of sessions"):
        rcl.portfolio_risk(world(), {"A": 1}, horizon=0)


def test_the_previous_var_of_undated_quantities_is_that_days_own():
    run, book = world(200), rows(*BOOK)
    now, then = (rcl.portfolio_risk(run, book, until=day, currency="USD") for day in run.prices["date"].iloc[[-1, -2]])
    assert now.change["previous_var_99"] * now.capital == pytest.approx(then.figures["var_99"] * then.capital, rel=1e-9)
    assert now.change["previous_capital"] == pytest.approx(then.capital, rel=1e-9)
