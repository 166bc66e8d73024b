import json

import numpy as np
import pandas as pd
import pytest

from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.errors import DataError
from regimecl.evaluation.challengers import gjr_fit
from regimecl.evaluation.challengers.forecasts import Challenge, walk_challengers
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.tails.filtered import Tails
from regimecl.settings import CHALLENGERS, GARCH, load_settings
from tests.markets import closes, long_prices


def with_ranges(wide):
    prices = long_prices(wide)
    reach = np.exp(0.003 + np.log(prices["close"]).groupby(prices["asset"]).diff().abs().fillna(0))
    return Panel.of(prices.assign(high=prices["close"] * reach, low=prices["close"] / reach))


def walk(wide, **config):
    return walk_challengers(with_ranges(wide), load_settings({"warmup_years": 2} | config))


def assert_same(walked, expected, query, rtol=0):
    for name in expected:
        tables = [challengers[name].forecasts.query(query).reset_index(drop=True) for challengers in (walked, expected)]
        assert len(tables[0])
        pd.testing.assert_frame_equal(*tables, check_exact=False, rtol=rtol, atol=0)


def assert_sound(table):
    assert np.isfinite(table.select_dtypes("float")).all(axis=None)
    assert (table["vol"] > 0).all()
    assert (table["var_975"] > 0).all()
    assert (table[["var_99", "es_975"]].min(axis=1) >= table["var_975"]).all()


@pytest.fixture(scope="module")
def wide():
    wide = closes()
    wide.loc[:"2008-03-02", "KO"] = np.nan
    return wide


@pytest.fixture(scope="module")
def walked(wide):
    return walk(wide)


@pytest.fixture
def fitted(monkeypatch):
    """The number of returns in every GJR fit that is made."""
    made, real = [], gjr_fit._estimate
    monkeypatch.setattr(gjr_fit, "_estimate", lambda unit, last: made.append(len(unit)) or real(unit, last))
    return made


@pytest.mark.parametrize("name", CHALLENGERS)
def test_every_day_after_the_warm_up_is_forecast(wide, walked, name):
    table = walked[name].forecasts
    risk = [name + side for side in ("", "_up") for name in ("var_99", "var_975", "es_975")]
    assert list(table) == ["model", "asset", "date", "horizon", "mean", "vol", *risk, "suspect"]
    assert set(table["model"]) == {name}
    for horizon in (1, 10):
        dates = table[table["horizon"] == horizon].groupby("asset")["date"].agg(list)
        assert dates["SP500"] == dates["JPM"] == list(wide["2007-01-03":].index)
        assert dates["KO"] == list(wide["KO"].dropna().index[60:])
    assert_sound(table)


@pytest.mark.parametrize("name", CHALLENGERS)
def test_the_pit_agrees_with_the_breaches(wide, walked, name):
    table = walked[name].forecasts.assign(pit=walked[name].pit).set_index("date")
    for (asset, horizon), rows in table.groupby(["asset", "horizon"]):
        outcome = np.log(wide[asset]).diff(horizon).shift(-horizon).reindex(rows.index)
        clear = (rows["pit"] - 0.025).abs() > 0.01
        assert rows["pit"].isna().tolist() == outcome.isna().tolist()
        assert (rows["pit"] < 0.025)[clear].tolist() == (outcome < -rows["var_975"])[clear].tolist()


@pytest.mark.parametrize("day", ["2007-01-03", "2007-12-31", "2008-01-02", "2008-04-01", "2008-05-28", "2008-10-10"])
def test_later_prices_change_no_forecast(wide, walked, day):
    assert_same(walk(wide[:day]), walked, f"date <= '{day}'")
    changed = wide[: pd.Timestamp(day) + pd.DateOffset(months=4)].copy()
    later = changed.index > day
    changed[later] *= np.random.default_rng(0).lognormal(0, 0.05, changed[later].shape)
    assert_same(walk(changed), walked, f"date <= '{day}'")


def test_later_prices_change_no_forecast_under_monthly_refits(wide):
    config = {"challengers": "gjr-fhs", "garch": {"refit": "monthly"}}
    monthly = walk(wide[:"2007-08"], **config)
    assert_same(walk(wide[:"2007-04-02"], **config), monthly, "date <= '2007-04-02'")
    moved = monthly["gjr-fhs"].forecasts.compare(walk(wide[:"2007-08"])["gjr-fhs"].forecasts)
    assert monthly["gjr-fhs"].forecasts["date"][moved.index].min() == pd.Timestamp("2007-02-01")


@pytest.mark.parametrize("day", ["2007-01-03", "2008-01-02", "2008-10-01", "2008-10-15"])
def test_another_markets_bar_changes_no_forecast_of_that_day(wide, walked, day):
    changed = wide[:day].copy()
    changed.loc[day, "JPM"] *= 0.7
    assert_same(walk(changed), walked, f"date <= '{day}' and asset != 'JPM'")


def test_a_later_listing_changes_nothing_before_it(wide, walked):
    assert_same(walk(wide[["SP500", "JPM"]]), walked, "date < '2008-05-28'")


def test_a_young_listing_is_reported(wide, walked):
    days = wide["KO"].dropna().index[60:241]
    assert walked["gjr-fhs"].notices == [
        f"gjr-fhs on KO, between {days[0]:%F} and {days[-1]:%F}: "
        "there were under 240 returns, so typical parameters stood in"
    ]


def test_a_price_that_rarely_moves_gets_a_stand_in_and_a_notice():
    wide = closes(["JPM"], "2002", "2006")
    wide = wide.where(np.random.default_rng(0).random(wide.shape) < 0.25).ffill().dropna()
    challenger = walk(wide, challengers="gjr-fhs")["gjr-fhs"]
    one_day = challenger.forecasts.query("horizon == 1")
    assert "a fit by normal likelihood stood in" in challenger.notices[0]
    assert 0.5 < one_day["vol"].mean() / np.log(wide["JPM"]["2004":]).diff().std() < 2
    assert one_day["es_975"].max() < 0.3


def test_when_no_fit_converges_typical_parameters_stand_in(monkeypatch):
    monkeypatch.setattr(gjr_fit, "search", lambda *_, **__: (-np.inf, gjr_fit.TYPICAL.scaled(np.nan)))
    challenger = walk(closes(["SP500"]), challengers="gjr-fhs")["gjr-fhs"]
    assert "did not converge and a normal one failed too" in challenger.notices[0]
    assert_sound(challenger.forecasts)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_histories_and_settings_give_sound_figures():
    wide = closes(["SP500", "JPM", "KO", "GE", "PG"], "2005", "2006")
    wide.loc[:"2005-09", "JPM"] = 30.0
    wide["KO"] = np.exp(np.arange(len(wide)) / 1000)
    wide.loc["2005-05":, "GE"] = np.nan
    wide.loc[:"2006-11", "PG"] = np.nan
    risk = {"horizons": [5, 60], "var_levels": [0.9, 0.999], "es_levels": [0.9, 0.99]}
    for challenger in walk(wide, warmup_years=0.5, risk=risk).values():
        table = challenger.forecasts
        assert set(table["asset"]) == {"SP500", "JPM", "KO"}
        assert_sound(table)
        for rising in (["var_90", "var_975", "var_99", "var_999"], ["var_90", "es_90", "es_975", "es_99"]):
            assert (np.diff(table[rising]) >= -1e-15).all()


def test_a_history_without_sixty_returns_is_refused():
    with pytest.raises(DataError, match="60 returns"):
        walk(closes(["SP500"]).iloc[::30])


def gjr(wide, fits, **config):
    """As a store's night does it, which brings the fits of earlier ones."""
    panel, settings = screen(with_ranges(wide)), load_settings({"warmup_years": 2} | config)
    terms = Challenge(settings, panel.warmup_end(None, settings.warmup_years), fits)
    return {GARCH: RunningGjr(Tails(settings)).advance(terms, panel, np.ones(len(panel.days), bool), whole=None)}


def test_the_cache_saves_fits_and_changes_no_figure(wide, walked, fitted):
    fits = {}
    gjr(wide[:"2008"], fits)
    before = set(fitted)
    fitted.clear()
    fits = json.loads(json.dumps(fits))
    assert_same(walked, gjr(wide, fits), "vol > 0")
    assert fitted
    assert before.isdisjoint(fitted)
    fitted.clear()
    assert_same(walked, gjr(wide * 0.37, fits), "vol > 0", rtol=1e-12)
    assert not fitted


def test_a_revision_is_refitted_from_its_day_on(wide, fitted):
    fits, revised = {}, wide.copy()
    gjr(wide, fits)
    fitted.clear()
    revised.loc["2008-06-02", "JPM"] *= 1.001
    cached = gjr(revised, fits)
    assert fitted == [960, len(wide[:"2008"]) - 1]
    assert_same(walk(revised), cached, "vol > 0")


def test_the_cache_does_not_serve_other_settings(wide):
    fits, config = {}, {"warmup_years": 2.5, "risk": {"horizons": [5]}}
    gjr(wide, fits)
    assert_same(walk(wide, **config), gjr(wide, fits, **config), "vol > 0")


@pytest.mark.slow
def test_on_the_sample_the_models_rank_as_expected_and_hold_their_coverage():
    wide = closes(["SP500", "JPM", "KO", "XOM"], "1990", "2022")
    panel = Panel.of(long_prices(wide))
    shown = panel.days >= panel.warmup_end(None, 4)
    outcomes, qlike = panel.outcomes(1), {}
    for name, challenger in walk_challengers(panel, load_settings(warmup_years=4)).items():
        table = challenger.forecasts.query("horizon == 1")
        qlike[name] = np.nanmean(outcomes.variance[shown] / table["vol"] ** 2 + 2 * np.log(table["vol"]))
        assert not challenger.notices
        assert 0.008 < np.mean(outcomes.total[shown] < -table["var_99"]) < (0.015 if name == "historical" else 0.012)
    assert max(qlike["gjr-fhs"], qlike["har"]) < qlike["ewma"] < qlike["historical"]
