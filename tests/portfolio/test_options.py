"""Options and limits in a book's risk."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import regimecl as rcl
from regimecl.errors import DataError, SettingsError
from tests.portfolio.books import normal_returns, prices_of, rows, run_of

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")
DAYS = 500


def market(implied=True, config=None, until=None):
    """A and B, which end at 100 on a Monday. A's implied volatility ends at 20%, and rises as A falls."""
    returns = normal_returns(DAYS)
    prices = prices_of(returns)
    prices["close"] *= 100 / prices.groupby("asset")["close"].transform("last")
    if implied:
        path = np.append(0, (-5 * np.log1p(returns["A"])).ewm(alpha=0.1, adjust=False).mean() * 10)
        prices.loc[prices["asset"] == "A", "implied_vol"] = 0.2 * np.exp(path - path[-1])
    return run_of(prices[prices["date"] <= (until or prices["date"].max())], 0.01, config)


RUN = market()
TODAY = RUN.prices["date"].max()
CLOSES, IMPLIED = (RUN.prices.query("asset == 'A'").set_index("date")[name] for name in ("close", "implied_vol"))
SHARES = {"asset": "A", "type": "stock", "quantity": 1000}


def option(kind, quantity, strike=100, days=30, asset="A", **more):
    terms = {"strike": strike, "expiry": TODAY + pd.Timedelta(days=days), "quantity": quantity, "multiplier": 100}
    return {"asset": asset, "type": kind, **terms, **more}


def straddle(quantity=-10, **terms):
    return [option("call", quantity, **terms), option("put", quantity, **terms)]


def risk_of(*positions, run=RUN, **options):
    return rcl.portfolio_risk(run, rows(*positions), **options)


def straddle_price(spot, vol, days, strike=100):
    width = vol * np.sqrt(days / 365)
    d = np.log(spot / strike) / width + width / 2
    return spot * (2 * norm.cdf(d) - 1) - strike * (2 * norm.cdf(d - width) - 1)


def pnl(risk):
    return risk.scenario_pnl().sum(axis=1) * risk.capital


@pytest.fixture(scope="module")
def short():
    return risk_of(*straddle())


@pytest.fixture(scope="module")
def shares():
    return risk_of(SHARES)


@pytest.mark.parametrize(("days", "beta"), [(30, 1), (120, 0.5)])
def test_each_scenario_moves_the_spot_the_volatility_and_the_clock(shares, days, beta):
    spots = 100 + pnl(shares) / 1000
    vols = 0.2 * (IMPLIED / IMPLIED.shift())[spots.index] ** beta
    expected = -1000 * (straddle_price(spots, vols, days - 1) - straddle_price(100, 0.2, days))
    assert pnl(risk_of(*straddle(days=days))).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)


@pytest.mark.parametrize(("horizon", "days", "left"), [(1, 30, 29), (10, 200, 186), (10, 5, 0)])
def test_put_call_parity_holds_in_every_scenario(horizon, days, left):
    options = {"horizon": horizon, "config": {"portfolio": {"rate": 0.05, "dividend_yields": {"A": 0.02}}}}
    spots, terms = 100 + pnl(risk_of(SHARES, **options)) / 1000, {"days": days, "strike": 97, "exercise": "european"}

    def forward(spot, days):
        return spot * np.exp(-0.02 * days / 365) - 97 * np.exp(-0.05 * days / 365)

    synthetic = pnl(risk_of(option("call", 10, **terms), option("put", -10, **terms), **options))
    assert synthetic.to_numpy() == pytest.approx(1000 * (forward(spots, left) - forward(100, days)), abs=1e-6)


@pytest.mark.parametrize(("kind", "strike", "days"), [("call", 103, 2), ("put", 90, 30), ("put", 40, 3)])
def test_a_long_option_never_loses_more_than_its_value(kind, strike, days):
    risk = risk_of(option(kind, 10, strike, days), horizon=10)
    assert -pnl(risk).min() <= risk.options["value"].item() * (1 + 1e-12) and risk.figures["var_99"] <= 1


def test_a_protective_put_lowers_the_var(shares):
    protected = risk_of(SHARES, option("put", 10, 98))
    assert protected.to_dict()["currency"]["var_99"] < 0.7 * shares.to_dict()["currency"]["var_99"]
    assert protected.components["es_975"].sum() == pytest.approx(protected.figures["es_975"])


def test_the_markets_series_moves_an_option_but_does_not_value_it(tmp_path, short):
    IMPLIED.rename("VIX").to_csv(tmp_path / "vix.csv")
    wide, config = RUN.prices.drop(columns="implied_vol"), {"data": {"implied": [str(tmp_path / "vix.csv")]}}
    options = {"run": wide, "model": "ewma", "config": config | {"warmup_years": 1}}
    with pytest.raises(DataError, match="A in row 0 has no volatility"):
        risk_of(*straddle(), **options)
    by_market = pnl(risk_of(*straddle(implied_vol=0.2), **options))
    own = pnl(risk_of(*straddle(), run=RUN.prices, model="ewma", config={"warmup_years": 1}))
    # Its market is not known, so its last close may have come after the asset's.
    assert np.isclose(by_market, own).tolist() == (own.index < TODAY).tolist()


def test_without_a_series_the_forecast_stands_in(short):
    prices = RUN.prices.drop(columns="implied_vol")
    run = run_of(prices, pd.DataFrame({"A": IMPLIED / 20, "B": 0.01}))
    risk = risk_of(*straddle(implied_vol=0.2), run=run)
    assert pnl(risk).to_numpy() == pytest.approx(
        pnl(risk_of(*straddle(), run=run_of(RUN.prices, pd.DataFrame({"A": IMPLIED / 20, "B": 0.01})))).to_numpy()
    )
    assert "no implied series for A" in " ".join(risk.notices) and "implied series" not in " ".join(short.notices)


def test_a_shock_moves_prices_and_volatilities(short):
    def loss(spot, vol):
        return pytest.approx(1000 * (straddle_price(spot, vol, 30) - straddle_price(100, 0.2, 30)) / short.capital)

    for shock in (
        "A -10%, vol +15",
        "A -10%; A vol +15 points, vol +1",
        {"A": -0.1, "vol": 15},
        {"A": -0.1, "vol": 0.15},
    ):
        assert short.shock(shock)["loss"] == short.shock(shock, follow=True)["loss"] == loss(90, 0.35)
    assert short.shock("vol -5", follow=True)["loss"] == loss(100, 0.15) and short.shock("B vol +9")["loss"] == 0
    assert short.shock("A -3%", follow=True)["loss"] > 1.3 * short.shock("A -3%")["loss"]
    with pytest.raises(SettingsError, match="give points"):
        short.shock("vol +15%")


def test_the_worst_year_revalues_on_the_days_as_they_were(short):
    days = CLOSES.index.to_series().diff().dt.days
    prices = straddle_price(100 * CLOSES / CLOSES.shift(), 0.2 * IMPLIED / IMPLIED.shift(), 30 - days)
    year = (prices / straddle_price(100, 0.2, 30) - 1)[short.stressed_es["start"] : short.stressed_es["end"]]
    assert year.nlargest(7).mean() < short.stressed_es["es_975"] < year.nlargest(6).mean()


def test_greeks_are_money_by_underlying_and_desk():
    risk = risk_of(SHARES | {"desk": "Cash"}, *straddle(desk="Vol"), {"asset": "B", "quantity": 5, "desk": "Cash"})
    greeks = risk.greeks.fillna("").set_index("desk")

    def value(spot=100.0, vol=0.2, days=30.0):
        return -1000 * straddle_price(spot, vol, days)

    expected = {
        "delta": (value(100.01) - value(99.99)) / 2e-4,
        "gamma": (value(100.01) - 2 * value() + value(99.99)) / 1e-6,
        "vega": (value(vol=0.2001) - value(vol=0.1999)) * 50,
        "theta": (value(days=29.99) - value(days=30.01)) * 50,
    }
    assert list(greeks.index) == ["", "Cash", "Vol"] and set(greeks["asset"]) == {"A"}
    assert greeks.loc["Vol", list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert greeks.loc["", "delta"] == pytest.approx(100_000 + expected["delta"])


def test_a_trade_in_options_is_the_book_with_it_and_can_close_one():
    held, capital = [SHARES, *straddle(implied_vol=0.3)], {"capital": 1e6}
    risk, put = risk_of(*held, **capital), option("put", 5, 95, asset="B", price=1.0)
    for trades, after in [
        ([put], [*held, put]),
        ([SHARES], [*held, SHARES]),
        ([{key: each[key] for key in each.keys() - {"multiplier"}} for each in straddle(10)], [SHARES]),
    ]:
        figures = risk.what_if(rows(*trades))
        assert figures.pop("incremental_var_99") and figures == pytest.approx(risk_of(*after, **capital).figures)


def test_a_change_has_the_options_causes(short):
    parts, before = short.change["parts"], risk_of(*straddle(), run=market(until=CLOSES.index[-2]))
    assert short.change["previous_var_99"] * short.capital == pytest.approx(before.figures["var_99"] * before.capital)
    assert sum(parts.values()) == pytest.approx(short.figures["var_99"] - short.change["previous_var_99"])
    assert parts["time_decay"] != 0 != parts["implied_volatility"]


def test_a_dated_book_is_revalued_each_day_and_drops_what_has_expired():
    opened, expiry = CLOSES.index[[-20, -5]]
    strike, dated = round(CLOSES[opened]), {"date": opened}
    risk = risk_of(*straddle(expiry=expiry, strike=strike, **dated), SHARES | dated, capital=1e6, start=opened)
    left = (expiry - CLOSES.index).days.to_numpy()
    values = 1000 * (CLOSES - straddle_price(CLOSES, IMPLIED, np.maximum(left, 1e-9), strike))
    expected = values.diff().shift(-1).where(left > 0, 1000 * CLOSES.diff().shift(-1))[opened:]
    history = risk.history.query("model == 'net'")
    assert history["simple_return"].to_numpy() * 1e6 == pytest.approx(expected.to_numpy(), nan_ok=True)
    assert risk.options.empty and "expired, and left out from then on" in " ".join(risk.notices)


def test_a_new_quote_marks_the_days_pnl():
    first, second = CLOSES.index[-3:-1]
    risk = risk_of(
        *straddle(date=first, implied_vol=0.2), *straddle(date=second, implied_vol=0.5), capital=1e6, start=first
    )
    before, after = (
        straddle_price(CLOSES[day], vol, 30 + (TODAY - day).days) for day, vol in ((first, 0.2), (second, 0.5))
    )
    assert risk.history["simple_return"].iloc[0] * 1e6 == pytest.approx(-1000 * (after - before))


def test_no_later_price_or_volatility_changes_a_days_figures():
    cut = CLOSES.index[-8]
    book = [*straddle(date=CLOSES.index[-30]), option("put", 3, asset="B", date=CLOSES.index[-30], implied_vol=0.3)]
    whole, then = (
        risk_of(*book, run=run, start="2002").history.query("model == 'net'") for run in (RUN, market(until=cut))
    )
    assert whole["var_99"][: len(then)].to_numpy() == pytest.approx(then["var_99"].to_numpy(), rel=1e-4)


def test_many_options_are_backtested_only_when_asked():
    left, asked = (risk_of(*straddle(), start=start) for start in (None, "2002-09"))
    assert left.figures == asked.figures and len(left.history) == 1 < len(asked.history)
    assert left.exceptions["days"] == 0 and "only if --start" in " ".join(left.notices)


def test_strategies_refuse_options():
    with pytest.raises(DataError, match="is an option"):
        rcl.backtest_strategy(RUN, rows(*straddle()))


DESKS = [SHARES | {"desk": "Cash"}, option("put", -10, desk="Vol"), {"asset": "B", "quantity": 100, "desk": "Cash"}]


def limited(**limits):
    return {"portfolio": {"limits": limits}}


@pytest.mark.parametrize("horizon", [1, 10])
def test_limits_are_on_the_one_day_var_in_money(horizon):
    money = risk_of(*DESKS).to_dict()["currency"]
    risk = risk_of(*DESKS, horizon=horizon, config=limited(book=1e4, Vol=500))
    limits = json.loads(json.dumps(risk.to_dict()))["limits"]
    assert limits["book"] == pytest.approx(
        {"var_limit": 1e4, "var_99": money["var_99"], "use": money["var_99"] / 1e4, "exceeded": False}
    )
    assert limits["Vol"]["var_99"] == pytest.approx(money["desks"]["Vol"]["var_99"]) and limits["Vol"]["exceeded"]
    assert risk.notices[0].startswith("Vol is over its VaR limit")


def test_a_what_if_says_which_limit_it_would_exceed():
    config, trade = limited(book=1e5, Cash=4000, Vol=4000), {"asset": "B", "quantity": 2000}
    risk = risk_of(*DESKS, config=config, what_if=rows(trade))
    after, tried = risk_of(*DESKS, trade | {"desk": "Cash"}, config=config), risk.to_dict()["what_if"]["limits"]
    assert not risk.limits["exceeded"].any() and [name for name in tried if tried[name]["exceeded"]] == ["Cash"]
    assert [row["var_99"] for row in tried.values()] == pytest.approx(after.limits["var_99"].tolist())
    assert risk.questions["question"].str.contains("Cash, which then EXCEEDS").any()


def test_a_limit_needs_its_desk_and_money():
    with pytest.raises(SettingsError, match="no desk 'Vola'; did you mean 'Vol'"):
        risk_of(*DESKS, config=limited(Vola=1))
    with pytest.raises(SettingsError, match="give --capital"):
        rcl.portfolio_risk(RUN, {"A": 1}, config=limited(book=1))
    flat = risk_of(*DESKS, {"asset": "B", "quantity": 0, "desk": "Flat"}, config=limited(Flat=1))
    assert flat.limits["use"].item() == 0


def test_days_that_are_valued_side_by_side_get_the_same_figures(monkeypatch):
    in_turn = risk_of(SHARES, *straddle(), start="2002").history
    monkeypatch.setattr("regimecl.portfolio.risk.walk.THREADED_FACTORS", 0)
    assert len(in_turn) > 100
    pd.testing.assert_frame_equal(risk_of(SHARES, *straddle(), start="2002").history, in_turn, check_exact=True)
