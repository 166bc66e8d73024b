"""A rival that one odd day breaks would flatter the net. Each fault shows when the guards are off."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from regimecl.challengers.forecasts import walk_challengers
from regimecl.challengers.jumps import screen
from regimecl.market.panel import Panel
from regimecl.portfolio.coverage import own_garch
from regimecl.settings import CHALLENGERS, load_settings, saved_settings
from tests.markets import closes, long_prices

CLEAN = closes(["KO"], "2003", "2007")["KO"]
DAY = 520
FIGURES = ["vol", "var_99", "es_975"]


def misprinted(factor, days=1):
    prices = CLEAN.copy()
    prices.iloc[DAY : DAY + days] *= factor
    return prices


def peg():
    returns = np.random.default_rng(3).normal(size=len(CLEAN))
    returns *= np.append(np.full(DAY, 3e-4), 0.004 + 0.012 * 0.95 ** np.arange(len(CLEAN) - DAY))
    returns[DAY] = np.log(0.85)
    return pd.Series(np.exp(returns.cumsum()), CLEAN.index)


def one_day(prices, challengers=CHALLENGERS, robust=True):
    """By challenger, the forecasts of each day of `prices`. Ranges reach from the last close, as a misprint's do."""
    bars = long_prices(prices.to_frame("X"))
    ends = [bars["close"], bars["close"].shift().bfill()]
    bars = bars.assign(high=1.0001 * np.maximum(*ends), low=np.minimum(*ends) / 1.0001)
    settings = load_settings(challengers=challengers, garch={"robust": robust})
    walked = walk_challengers(Panel.of(bars), settings).items()
    return {name: out.forecasts.query("horizon == 1").set_index("date").reindex(prices.index) for name, out in walked}


@cache
def clean():
    return one_day(CLEAN)


def breaches(prices, forecasts):
    return (np.log(prices).diff().shift(-1) < -forecasts["var_99"]).iloc[DAY : DAY + 250].sum()


@pytest.mark.parametrize(("factor", "days"), [(5.8, 1), (0.1, 1), (100, 3), (0.5, len(CLEAN))])
def test_a_bad_print_or_a_split_is_forgotten_within_months(factor, days):
    for name, forecasts in one_day(misprinted(factor, days)).items():
        if name != "historical" or days <= 3:  # which takes a jump that lasts for a real one
            ratios = (forecasts[FIGURES] / clean()[name][FIGURES]).iloc[DAY + 100 :]
            assert ratios.median().between(0.85, 1.4).all(), name


def test_unguarded_a_bad_print_lasts_for_years():
    for name, forecasts in one_day(misprinted(0.1), robust=False).items():
        assert (forecasts["es_975"] / clean()[name]["es_975"]).iloc[DAY + 100 :].median() > 2, name


def test_when_a_peg_breaks_var_rises_at_once_and_holds():
    prices = peg()
    for name, forecasts in one_day(prices, ["gjr-fhs", "har", "ewma"]).items():
        assert forecasts["var_99"].iloc[DAY] > 0.03, name
        assert breaches(prices, forecasts) <= 7, name
        assert forecasts["vol"].iloc[DAY + 250 :].median() == pytest.approx(0.004, rel=0.2), name
    unguarded = one_day(prices, ["gjr-fhs"], robust=False)["gjr-fhs"]
    assert unguarded["var_99"].iloc[DAY] < 0.002 and breaches(prices, unguarded) > 7


def test_historical_simulation_keeps_a_real_jump_whole():
    guarded, plain = (one_day(peg(), ["historical"], robust)["historical"] for robust in (True, False))
    assert (guarded[FIGURES] / plain[FIGURES]).iloc[DAY + 10 :].stack().between(0.95, 1.05).all()


def test_a_suspension_does_not_mislead_later_fits():
    returns = np.log(CLEAN).diff().fillna(0)
    returns.iloc[260:DAY] = 0
    vol = one_day(np.exp(returns.cumsum()), ["gjr-fhs"])["gjr-fhs"]["vol"]
    assert (vol / clean()["gjr-fhs"]["vol"])["2006":].median() == pytest.approx(1, abs=0.07)


def test_a_books_own_garch_is_guarded_too():
    days = CLEAN.index.to_numpy().astype("datetime64[D]")[1:]
    spoilt, sound = (
        own_garch(days, prices.pct_change().to_numpy()[1:], 1, load_settings())[0]
        for prices in (misprinted(5.8), CLEAN)
    )
    assert (spoilt / sound).iloc[DAY + 100 :].median().between(0.85, 1.4).all()


@pytest.mark.parametrize("prices", [misprinted(0.1), misprinted(100, 3), peg()], ids=["print", "stuck", "peg"])
def test_no_forecast_knows_whether_a_jump_will_be_undone(prices):
    whole = one_day(prices.iloc[: DAY + 20])
    for last in (DAY, DAY + 1, DAY + 2, DAY + 3):
        for name, forecasts in one_day(prices.iloc[: last + 1]).items():
            pd.testing.assert_frame_equal(forecasts, whole[name].iloc[: last + 1], check_exact=True)


def test_screening_is_causal_whatever_the_jumps():
    random = np.random.default_rng(0)
    for _ in range(20):
        prints = random.choice([0, 1, -3], 120, p=[0.9, 0.05, 0.05]) * random.lognormal(0, 0.2, 120)
        returns = np.diff(prints) + random.normal(0, 0.001, 119) * (random.random(119) < 0.7)
        whole = screen(returns)
        for size in range(60, 119):
            part = screen(returns[:size])
            for name in part._fields:
                if name != "mended" or not part.doubtful[-1]:
                    np.testing.assert_array_equal(getattr(part, name), getattr(whole, name)[:size], name)


def test_ordinary_days_and_coarse_ticks_are_left_alone():
    ticks = np.random.default_rng(0).choice([-0.01, 0, 0.01], 2000, p=[0.002, 0.996, 0.002])
    for returns in (np.diff(np.log(CLEAN.to_numpy())), ticks, np.zeros(100)):
        screened = screen(returns)
        assert np.array_equal(screened.capped, returns) and not screened.jump_variance.any()


def test_what_release_1_saved_stays_unguarded_and_shares_no_fit():
    panel, fits = Panel.of(long_prices(misprinted(0.1).to_frame("X"))), {}
    then = saved_settings({"challengers": ["gjr-fhs"], "garch": {"refit": "yearly"}})
    now = load_settings(then, garch={"robust": True})
    assert not then.garch.robust
    walk_challengers(panel, then, fits)
    pd.testing.assert_frame_equal(*(walk_challengers(panel, now, cache)["gjr-fhs"].forecasts for cache in (fits, {})))
