"""Options' prices and Greeks, against QuantLib."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.options import as_options

TODAY = ql.Date(6, 3, 2020)


def random_options(count=300, **terms):
    random = np.random.default_rng(0)
    table = {
        "sign": random.choice([-1, 1], count),
        "spot": 100.0,
        "strike": random.uniform(50, 160, count),
        "days": random.integers(1, 900, count),
        "implied_vol": random.uniform(0.05, 1.2, count),
        "rate": random.uniform(-0.01, 0.08, count),
        "dividend_yield": random.uniform(0, 0.06, count),
    }
    return as_options(pd.DataFrame(table | terms))


def in_quantlib(option, future):
    ql.Settings.instance().evaluationDate = TODAY
    count, spot = ql.Actual365Fixed(), ql.QuoteHandle(ql.SimpleQuote(option["spot"]))
    rate, carry = (
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, option[n], count)) for n in ("rate", "dividend_yield")
    )
    vol = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), option["implied_vol"], count))
    process = ql.BlackProcess(spot, rate, vol) if future else ql.BlackScholesMertonProcess(spot, carry, rate, vol)
    payoff = ql.PlainVanillaPayoff(int(option["sign"]), option["strike"])
    theirs = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + int(option["days"])))
    theirs.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    return theirs.NPV(), theirs.delta(), theirs.gamma(), theirs.vega(), theirs.theta()


@pytest.mark.parametrize("future", [False, True])
def test_european_prices_and_greeks_are_quantlibs(future):
    options = random_options()
    if future:
        options["dividend_yield"] = options["rate"]
    ours = np.column_stack([pricing.price(options), *pricing.greeks(options).values()])
    assert np.abs(ours - [in_quantlib(option, future) for option in options]).max() < 1e-8


def test_an_american_option_never_falls_below_its_intrinsic_value():
    european, american = random_options(), random_options(american=True)
    intrinsic = np.maximum(american["sign"] * (100 - american["strike"]), 0)
    floored, greeks = pricing.price(european) < intrinsic, pricing.greeks(american)
    assert floored.any() and (pricing.price(american) == np.maximum(pricing.price(european), intrinsic)).all()
    assert (greeks["delta"][floored] == american["sign"][floored]).all() and not greeks["vega"][floored].any()


def test_an_option_past_its_expiry_pays_off():
    options = random_options(days=3)
    assert pricing.price(options, np.log(1.1), elapsed=14) == pytest.approx(
        np.maximum(options["sign"] * (110 - options["strike"]), 0)
    )


def test_a_price_gives_back_its_volatility_or_none():
    options = random_options()
    options = options[pricing.greeks(options)["vega"] > 0.01]
    assert pricing.implied_vol(options, pricing.price(options)) == pytest.approx(options["implied_vol"], abs=1e-9)
    call = random_options(1, sign=1, strike=80.0, rate=0.0, dividend_yield=0.0).repeat(3)
    assert np.isnan(pricing.implied_vol(call, np.array([19.9, 20.0, 101.0]))).tolist() == [True, False, True]
