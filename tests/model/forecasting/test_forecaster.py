import json

import numpy as np
import pandas as pd
import pytest
import torch

import regimecl as rcl
from regimecl.model.forecasting import walk
from tests.markets import QUICK, closes, long_prices

PRICES = closes(start="2007", until="2009")


def fitted(method=None, until="2008-06-30", prices=PRICES, **settings):
    return rcl.Forecaster(method, config=QUICK | settings).fit(prices, until=until)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize("method", ["si+agem+replay", "vcl+agem", "surprise-ewc", "joint"])
def test_fit_save_load_and_update_equal_one_fit_and_a_backtest(method, tmp_path):
    model = fitted(method)
    for day in ("2008-09-18", "2008-09-19", "2008-09-19", "2009-04-30", "2009-12-31"):
        model.save(tmp_path / "model")
        model = rcl.Forecaster.load(tmp_path / "model").update(PRICES, until=day)
    assert_same(model.forecast(PRICES), fitted(method, until=None).forecast(PRICES))
    forecasts = rcl.backtest(PRICES, [method], challengers=[], start="2009-12-31", config=QUICK).forecasts
    assert_same(model.forecast(), forecasts)


def test_the_seed_decides_the_numbers_and_global_generators_do_not():
    first = fitted(seed=1).forecast()
    torch.manual_seed(99)
    np.random.seed(99)
    assert_same(fitted(seed=1).forecast(), first)
    assert not fitted(seed=2).forecast().equals(first)


def test_the_unit_and_the_names_of_prices_change_no_forecast():
    other = (PRICES * [1000, 0.01, 7]).set_axis(["z", "y", "x"], axis=1)
    figures = ["vol", "var_99", "es_975"]
    np.testing.assert_allclose(fitted(prices=other).forecast()[figures], fitted().forecast()[figures], rtol=1e-5)


def test_other_horizons_and_levels_are_ordered_and_not_scaled_by_a_root():
    risk = {"horizons": [5, 10], "var_levels": [0.95, 0.995], "es_levels": [0.99]}
    forecast = fitted(risk=risk, until="2008-10-15").forecast().query("asset == 'SP500'").set_index("horizon")
    assert list(forecast.index) == [1, 5, 10]
    assert (forecast[["var_95", "var_975", "var_99", "var_995"]].diff(axis=1).iloc[:, 1:] > 0).all(axis=None)
    assert (forecast["es_99"] > forecast["var_99"]).all()
    assert forecast.loc[10, "vol"] != pytest.approx(np.sqrt(10) * forecast.loc[1, "vol"], rel=0.005)
    assert 0.03 < forecast.loc[1, "vol"] < 0.08, "mid-October 2008 moved about 5% a day"


def test_recall_uses_todays_weights_and_learns_nothing():
    model = fitted(until="2009-12-31")
    before = model.forecast()
    past = model.recall(PRICES, start="2008-09", until="2008-09")
    assert (past["date"].min(), past["date"].max()) == (pd.Timestamp("2008-09-02"), pd.Timestamp("2008-09-30"))
    assert not np.allclose(past["vol"][past["date"] == "2008-09-30"], fitted(until="2008-09-30").forecast()["vol"])
    assert_same(model.recall(PRICES, start="2009-12-31"), before)
    assert_same(model.forecast(), before)


def test_a_late_listing_is_forecast_after_60_returns_and_a_shut_market_keeps_its_last_forecast():
    prices = PRICES.copy()
    prices.loc[:"2008-03-31", "KO"] = np.nan
    prices.loc["2008-08-01", "JPM"] = np.nan
    sixtieth = prices["KO"].dropna().index[60]
    model = fitted(prices=prices, until=sixtieth - pd.Timedelta(days=1))
    assert set(model.forecast()["asset"]) == {"SP500", "JPM"}
    assert set(model.update(prices, until=sixtieth).forecast()["asset"]) == {"SP500", "JPM", "KO"}
    dates = model.update(prices, until="2008-08-01").forecast().groupby("asset")["date"].max().astype(str)
    assert dates.to_dict() == {"SP500": "2008-08-01", "JPM": "2008-07-31", "KO": "2008-08-01"}


def test_an_interrupted_update_leaves_the_model_as_it_was(monkeypatch):
    model = fitted()
    with monkeypatch.context() as patch:
        patch.setattr(walk.Walk, "finish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            model.update(PRICES)
    assert_same(model.update(PRICES).forecast(), fitted(until=None).forecast())


def test_an_update_takes_the_new_days_alone_or_with_any_before_them():
    expected = fitted().update(PRICES, until="2008-08-04").forecast()
    day_by_day = fitted().update(PRICES["2008-07":"2008-07-30"])
    for day in ("2008-07-31", "2008-08-01", "2008-08-04"):
        day_by_day.update(PRICES[day:day])
    pd.testing.assert_frame_equal(day_by_day.forecast(), expected, check_exact=True)
    pd.testing.assert_frame_equal(fitted().update(PRICES["2008":"2008-08-04"] * 3).forecast(), expected, rtol=1e-5)


def test_newer_prices_give_the_newer_forecast_and_leave_the_model_alone():
    model = fitted()
    before, newer = model.forecast(), model.forecast(PRICES[:"2008-10-15"])
    pd.testing.assert_frame_equal(model.forecast(), before, check_exact=True)
    pd.testing.assert_frame_equal(newer, model.update(PRICES, until="2008-10-15").forecast(), check_exact=True)
    assert set(newer["date"]) == {pd.Timestamp("2008-10-15")} and (newer["var_99"] > 1.5 * before["var_99"]).all()


def test_a_revised_past_needs_the_whole_history_and_then_counts(caplog):
    model, misprinted = fitted(), PRICES.copy()
    misprinted.loc["2008-06-27", "KO"] *= 1.05
    with pytest.raises(rcl.DataError, match=r"SP500 starts on 2008-01-02.*whole history, as KO's past returns differ"):
        model.update(misprinted["2008":])
    clean, revised = (fitted().update(prices, until="2008-07-01").forecast() for prices in (PRICES, misprinted))
    assert (revised["vol"] > 1.2 * clean["vol"])[(clean["asset"] == "KO") & (clean["horizon"] == 1)].all()
    caplog.clear()
    with pytest.raises(rcl.SettingsError, match="walked to 2008-06-30"):
        model.update(PRICES, until="2008-03")
    model.update(PRICES * 3, until="2008-07")
    assert "differ" not in caplog.text
    revised = PRICES.copy()
    revised.loc["2008-02-01", "KO"] *= 1.1
    model.update(revised, until="2008-08")
    assert "KO: past returns differ" in caplog.text


def test_a_corrected_last_close_counts_although_no_new_day_comes_with_it():
    known, misprinted = PRICES[:"2008-06-30"], PRICES.copy()
    misprinted.loc["2008-06-30", "KO"] *= 0.95
    model, clean = fitted(prices=misprinted), fitted().forecast()
    assert (model.forecast()["vol"] / clean["vol"]).max() > 1.5
    pd.testing.assert_frame_equal(model.forecast(known), clean, rtol=0.01)
    pd.testing.assert_frame_equal(model.update(known).forecast(), clean, rtol=0.01)


def test_a_revised_history_that_stops_short_is_refused_as_the_next_return_would_span_the_gap():
    revised = PRICES[:"2008-06-13"].copy()
    revised.loc["2008-06-02", "KO"] *= 1.1
    with pytest.raises(rcl.DataError, match="end on 2008-06-13, and the model has walked to 2008-06-30"):
        fitted().update(revised)


def test_a_few_new_rows_bring_no_ranges_to_an_asset_that_has_had_none():
    bars = long_prices(PRICES["2008-07-01":"2008-07-03"])
    ranged = bars.assign(high=bars["close"] * 1.05, low=bars["close"] / 1.05)
    assert_same(fitted().update(ranged).forecast(), fitted().update(bars).forecast())


def test_the_settings_until_only_says_where_a_fit_stops():
    model = rcl.Forecaster(config=QUICK | {"until": "2008-03"})
    assert model.fit(PRICES).as_of == pd.Timestamp("2008-03-31")
    assert model.update(PRICES, until="2008-04").recall(PRICES)["date"].max() == pd.Timestamp("2008-04-30")
    assert model.fit(PRICES, until="2008-05").as_of == pd.Timestamp("2008-05-30")


def test_missing_assets_are_pointed_out(caplog):
    fitted().recall(PRICES[["SP500", "KO"]], start="2008-06")
    assert "the prices lack JPM" in caplog.text


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rcl.Forecaster("si+agme"), rcl.SettingsError, "unknown method 'agme'; did you mean 'agem'"),
        (lambda: rcl.Forecaster("joint+si"), rcl.SettingsError, "a reference stands alone"),
        (lambda: rcl.Forecaster().forecast(PRICES), rcl.SettingsError, "call fit first"),
        (lambda: rcl.Forecaster(base="none").fit(PRICES), rcl.DataError, "too little history.*warmup_years"),
        (lambda: rcl.Forecaster().fit(PRICES[:60]), rcl.DataError, "too little history.*60 returns"),
        (lambda: rcl.Forecaster(lead="JMP").fit(PRICES), rcl.SettingsError, "did you mean 'JPM'"),
        (lambda: fitted(prices=PRICES.assign(KO=5.0)), rcl.DataError, "KO"),
        (lambda: fitted().update(PRICES[["KO", "JPM"]]), rcl.DataError, "lack SP500, the asset that"),
        (lambda: fitted().recall(PRICES["2008":]), rcl.DataError, "whole history"),
        (lambda: fitted().recall(PRICES, start="2030"), rcl.DataError, "no day to recall"),
    ],
)
def test_a_wrong_call_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_damaged_or_newer_model_is_refused_and_a_foreign_folder_is_not_replaced(tmp_path):
    model, folder = fitted(), tmp_path / "model"
    model.save(folder)
    with pytest.raises(rcl.SettingsError, match="left alone"):
        model.save(tmp_path)
    arrays = folder / "arrays.safetensors"
    arrays.write_bytes(arrays.read_bytes()[:-1] + b"\x7f")
    with pytest.raises(rcl.DataError, match="checksum"):
        rcl.Forecaster.load(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(rcl.DataError, match="upgrade"):
        rcl.Forecaster.load(folder)


@pytest.mark.parametrize(("lag", "first_changed"), [(0, "2008-06-10"), (1, "2008-06-11"), (4, "2008-06-16")])
def test_an_outside_series_reaches_forecasts_only_after_its_lag(lag, first_changed, tmp_path):
    def forecasts(series):
        series.rename("close").to_csv(tmp_path / "spread.csv")
        outside = {"spread": {"source": str(tmp_path / "spread.csv"), "lag_days": lag}}
        return rcl.backtest(PRICES, challengers=[], until="2008-06", config=QUICK | {"outside": outside}).forecasts

    spread = np.log(PRICES["SP500"]).diff().rolling(5).std().dropna() - 0.01
    before, after = forecasts(spread), forecasts(spread + 0.02 * (spread.index >= "2008-06-10"))
    assert before["date"][before["vol"] != after["vol"]].min() == pd.Timestamp(first_changed)
