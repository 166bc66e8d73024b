"""A rival that one odd day breaks would flatter the net."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.portfolio.risk.coverage import own_garch
from regimecl.settings import CHALLENGERS, load_settings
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


def one_day(prices, challengers=CHALLENGERS, ranges=True):
    """By challenger, the forecasts of each day of `prices`. Ranges reach from the last close, as a misprint's do."""
    bars = long_prices(prices.to_frame("X"))
    ends = [bars["close"], bars["close"].shift().bfill()]
    if ranges:
        bars = bars.assign(high=1.0001 * np.maximum(*ends), low=np.minimum(*ends) / 1.0001)
    settings = load_settings(challengers=challengers)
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
        ratios = (forecasts[FIGURES] / clean()[name][FIGURES]).iloc[DAY + 100 :]
        assert (forecasts["var_99"] / clean()[name]["var_99"]).iloc[DAY:].max() < 4, name
        assert ratios.median().between(0.85, 1.4).all(), name


def test_a_small_print_that_the_next_session_undoes_is_forgotten_at_once():
    sound = one_day(CLEAN, fitted := ["gjr-fhs", "har", "ewma"], ranges=False)
    for name, forecasts in one_day(misprinted(1.05), fitted, ranges=False).items():
        ratios = forecasts["vol"] / sound[name]["vol"]
        assert ratios.iloc[DAY] > 1.2 and ratios.iloc[DAY + 1 : DAY + 30].max() < 1.1, name


def test_har_takes_no_results_day_for_a_storm(tmp_path):
    days, returns = CLEAN.index[30::63], np.log(CLEAN).diff().fillna(0)
    returns[days] = 0.055 * (-1) ** np.arange(len(days))
    pd.DataFrame({"date": days, "asset": "X", "timing": "before"}).to_csv(tmp_path / "results.csv", index=False)
    settings = load_settings(challengers="har", data={"events": str(tmp_path / "results.csv")})
    prices = long_prices(np.exp(returns.cumsum()).to_frame("X"))
    har = walk_challengers(Panel.of(prices), settings, covariates=read_covariates(settings, prices))["har"]
    vol = har.forecasts.query("horizon == 1").set_index("date")["vol"]
    before, eve, after = (vol.shift(lag)[days[8:]].mean() for lag in (2, 1, 0))
    assert eve > 3 * before and after < 1.2 * before


def test_when_a_peg_breaks_var_rises_within_days_and_holds():
    prices = peg()
    for name, forecasts in one_day(prices, ["gjr-fhs", "har", "ewma"]).items():
        assert forecasts["var_99"].iloc[DAY + 3] > 0.02, name
        assert breaches(prices, forecasts) <= 7, name
        assert forecasts["vol"].iloc[DAY + 250 :].median() == pytest.approx(0.004, rel=0.2), name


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
    prices = prices.iloc[DAY - 100 :]
    whole = one_day(prices.iloc[:130])
    for last in range(100, 104):
        for name, forecasts in one_day(prices.iloc[: last + 1]).items():
            pd.testing.assert_frame_equal(forecasts, whole[name].iloc[: last + 1], check_exact=True)
