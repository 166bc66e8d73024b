"""Implied volatility, events and a desk's own series: what the model makes of them, and that none looks ahead."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.covariates import AFTER_CLOSE, ANY_TIME, BEFORE_OPEN, IMPLIED, LONG_AGO, RESULTS, covariate_table
from regimecl.model.forecasting.saving import read_model, write_model
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.inputs.names import series_inputs
from regimecl.model.tails.table import KEYS
from regimecl.settings import load_settings
from tests.markets import QUICK, long_prices, option_market

CLOSES, VOLS, CALENDAR = option_market()
PRICES, DAYS = long_prices(CLOSES, "exchange"), CLOSES.index
SETTINGS = QUICK | {"data": {"events": "given as a table"}, "risk": {"horizons": [1, 5, 10]}}
DESK = {"outside": {"desk": {"source": "given as a table", "lag_days": 0}}}


def daily(name, wide):
    return wide.rename_axis(columns="asset").stack().rename("value").reset_index().assign(name=name)


def events(timing=BEFORE_OPEN, shift=0, known=LONG_AGO):
    dates = CALENDAR["date"] + pd.offsets.BDay(shift)
    return CALENDAR[["asset"]].assign(name=RESULTS, date=dates, known=known, value=timing)


def walked(*parts, prices=PRICES, **changes):
    settings = load_settings(SETTINGS, **changes)
    return Walk(settings, prices, covariates=covariate_table(parts)).run().forecasts


def vols(forecasts, horizon=1):
    return forecasts[forecasts["horizon"] == horizon].pivot(index="date", columns="asset", values="vol")


def loss(forecasts, closes=CLOSES):
    ratio = (np.log(closes).diff().shift(-1) ** 2 / vols(forecasts) ** 2).dropna().to_numpy()
    return np.mean(ratio - np.log(ratio) - 1)


def around_results(forecasts, horizon=1):
    """A's volatility from 6 sessions before its later results to 2 after, over that of the first of those."""
    vol = vols(forecasts, horizon)["A"]
    rows = vol.index.get_indexer(CALENDAR.query("asset == 'A'")["date"])[-10:-1]
    paths = np.log(vol.to_numpy())[rows[:, None] + np.arange(-6, 3)]
    return dict(zip(range(-6, 3), np.exp((paths - paths[:, :1]).mean(axis=0)), strict=True))


@cache
def on_prices():
    return walked()


@pytest.mark.parametrize(
    ("timing", "shift"), [(BEFORE_OPEN, 0), (AFTER_CLOSE, -1), (ANY_TIME, 0), (ANY_TIME, -1), (BEFORE_OPEN, 1)]
)
def test_an_event_lifts_the_sessions_that_hold_it_and_no_others(timing, shift):
    forecasts = walked(events(timing, shift), methods=["base"])
    day, week = around_results(forecasts), around_results(forecasts, 5)
    # These results happened to move 2.7 times as much as other days.
    assert 2.2 < day.pop(-1) < 3.2 and all(0.8 < ratio < 1.35 for ratio in day.values())
    assert all(1.25 < week[row] < 1.8 for row in range(-5, 0)) and week[0] < 1.2


def test_an_event_after_a_holiday_is_forecast_on_the_session_before():
    closes = CLOSES.drop(pd.Timestamp("2008-01-21"))[:"2008-01-18"]  # the Monday was a holiday in New York
    tuesday = pd.DataFrame({"name": [RESULTS], "asset": "A", "date": pd.Timestamp("2008-01-22"), "value": BEFORE_OPEN})
    vol = vols(walked(tuesday.assign(known=LONG_AGO), prices=long_prices(closes, "us"), methods=["base"]))["A"]
    assert vol.iloc[-1] > 1.8 * vol.iloc[-2]


def test_implied_volatility_helps_at_once_and_fades_out_when_it_stops():
    assert loss(walked(daily(IMPLIED, VOLS / 100), events())) < loss(walked(events())) < loss(on_prices()) - 0.03
    plain = vols(walked(methods=["base"]))
    gap = np.log(vols(walked(daily(IMPLIED, VOLS[700:1000] / 100), methods=["base"])) / plain).abs()
    assert not gap[: DAYS[699]].any(axis=None) and gap[DAYS[710] : DAYS[740]].mean(axis=None) > 0.03
    assert gap[DAYS[1030] :].mean(axis=None) < 0.01


def test_the_learner_finds_what_no_base_can_know():
    """The series is a sign that flips from week to week, and says whether the next days will be wild."""
    random, days = np.random.default_rng(0), pd.bdate_range("2010", periods=1500, name="date")
    sign = pd.DataFrame(random.choice([-1.0, 1.0], (300, 6)).repeat(5, axis=0), days, list("ABCDEF"))
    closes = np.exp((0.01 * 1.6 ** sign.shift().fillna(0) * random.normal(size=sign.shape)).cumsum())
    series = daily("outside.desk", 40 - 7 * sign + random.normal(size=sign.shape))
    forecasts = walked(
        series,
        prices=long_prices(closes, "us"),
        methods=["si+agem+replay", "base"],
        training={"steps": 12, "batch": 128},
        **DESK,
    )
    default, base = (loss(own[own["date"] >= "2013"], closes) for _, own in forecasts.groupby("model", sort=False))
    assert default < base - 0.08


def every_series(announced):
    market = daily(IMPLIED, VOLS[["A"]] / 100).assign(asset="", market="elsewhere")
    own, desk = daily(IMPLIED, VOLS[["B"]].drop(DAYS[640:660])[300:] / 100), daily("outside.desk", VOLS[::5])
    return covariate_table([market, own, desk, events(ANY_TIME, known=CALENDAR["date"] - pd.Timedelta(announced, "D"))])


def test_pieces_that_know_nothing_later_give_the_figures_of_one_walk(tmp_path):
    """Each piece gets only what was known by its end, and only the last month of that."""
    settings, table = load_settings(SETTINGS, **DESK), every_series(announced=4)
    whole, state, parts, start = Walk(settings, PRICES[PRICES["date"] <= DAYS[760]], None, table), None, [], DAYS[0]
    for end in DAYS[[400, 428, 429, 430, 431, 432, 645, 650, 700, 760]]:
        known = table[(table["known"] <= end) & (table["date"] >= start - pd.Timedelta(30, "D"))]
        last = Walk(settings, PRICES[PRICES["date"].between(start, end)], state, known)
        parts.append(last.run().forecasts)
        write_model(tmp_path / "state", last.state.to_plain())
        state, start = ModelState.from_plain(settings, last.state.model_spec, read_model(tmp_path / "state")), end
    found, expected = (each.sort_values(KEYS, ignore_index=True) for each in (pd.concat(parts), whole.run().forecasts))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    pd.testing.assert_frame_equal(last.changes(), whole.changes(), check_exact=True)


def test_a_series_that_begins_later_changes_no_earlier_forecast():
    late = walked(daily(IMPLIED, VOLS[900:] / 100), events(known=DAYS[900]))
    pd.testing.assert_frame_equal(vols(late)[: DAYS[899]], vols(on_prices())[: DAYS[899]], rtol=1e-6, atol=0)


def test_an_event_that_is_announced_afterwards_changes_nothing():
    prices, late = PRICES[PRICES["date"] < DAYS[400]], events(known=CALENDAR["date"] + pd.offsets.BDay(2))
    found, expected = (walked(*parts, prices=prices, methods=["base"])["vol"] for parts in ([late], []))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(("asset", "market", "lag"), [("A", "", 0), ("", "exchange", 0), ("", "elsewhere", 1)])
def test_an_implied_volatility_counts_from_its_own_close_or_in_another_market_from_the_next(asset, market, lag):
    prices, quotes = PRICES[PRICES["date"] < DAYS[300]], daily(IMPLIED, VOLS[["A"]] / 100)
    leap = quotes.assign(value=quotes["value"] * np.where(quotes["date"] >= DAYS[290], 1.5, 1))
    before, after = (
        vols(walked(each.assign(asset=asset, market=market), prices=prices, methods=["base"]), 10)["A"]
        for each in (quotes, leap)
    )
    assert (before != after).idxmax() == DAYS[290 + lag]


def test_the_causes_of_a_change_name_the_series():
    eve = DAYS[DAYS.get_loc(CALENDAR.query("asset == 'A'")["date"].iloc[8]) - 1]
    leap = VOLS[:eve].copy()
    leap.loc[eve, "B"] *= 1.5
    table = covariate_table([daily(IMPLIED, leap / 100), events()])
    walk = Walk(load_settings(SETTINGS), PRICES[PRICES["date"] <= eve], None, table)
    walk.run()
    causes = walk.changes().query("horizon == 1").set_index("asset").drop(columns=["model", "date", "horizon"])
    assert causes.idxmax(axis=1).to_dict() == {"A": "events", "B": "implied"}


@pytest.mark.parametrize("method", ["si+agem+replay", "vcl", "ewc"])
def test_a_saved_model_takes_on_a_series(method, tmp_path):
    VOLS.to_csv(source := tmp_path / "desk.csv")
    rcl.Forecaster(method, config=QUICK).fit(CLOSES[:600]).save(tmp_path / "model")
    plain, model = (rcl.Forecaster.load(tmp_path / "model") for _ in range(2))
    with pytest.raises(rcl.SettingsError, match="seed: a fitted model can take on new series"):
        model.update(CLOSES[:601], config={"seed": 1})
    model.update(CLOSES[:601], config={"outside": {"desk": {"source": str(source), "lag_days": 0}}})
    np.testing.assert_allclose(model.forecast()["vol"], plain.update(CLOSES[:601]).forecast()["vol"], rtol=0.06)
    model.save(tmp_path / "model")
    learner = rcl.Forecaster.load(tmp_path / "model").update(CLOSES[600:900])._model.state.learners[method]
    assert learner.model.matrices(learner.weights)[0][..., -len(series_inputs("outside.desk")) :].abs().max() > 0.01


def test_a_calendar_that_joins_with_one_new_day_lifts_the_eve_as_it_would_with_the_whole_history(tmp_path):
    CALENDAR.to_csv(source := tmp_path / "results.csv", index=False)
    eve = DAYS.get_loc(CALENDAR.query("asset == 'A'")["date"].iloc[8]) - 1
    alone, whole = (
        rcl.Forecaster("base", config=QUICK)
        .fit(CLOSES[:eve])
        .update(CLOSES[first : eve + 1], config={"data": {"events": str(source)}})
        .forecast()["vol"]
        for first in (eve, 0)
    )
    np.testing.assert_allclose(alone, whole, rtol=0.3)


def test_a_market_that_is_named_with_its_series_reads_it_on_the_same_day(tmp_path):
    VOLS["A"].rename("VIX").to_csv(source := tmp_path / "VIX.csv")
    config = {"data": {"market": "us", "implied": str(source)}}
    expected = rcl.Forecaster("base", config=QUICK | config).fit(CLOSES[:400]).forecast()
    model = rcl.Forecaster("base", config=QUICK).fit(CLOSES[:400]).update(CLOSES[:400], config=config)
    np.testing.assert_allclose(model.forecast()["vol"], expected["vol"], rtol=1e-4)


def test_a_backtest_says_what_each_series_added(tmp_path):
    CALENDAR.to_csv(tmp_path / "results.csv", index=False)
    run = rcl.backtest(
        CLOSES[:700], challengers="ewma", config=QUICK | {"data": {"events": str(tmp_path / "results.csv")}}
    )
    without = run.forecasts.query("model == 'without events'")["vol"]
    assert run.ablations == ["without events"] and set(run.gains()["source"]) == {"events"}
    np.testing.assert_array_equal(without, rcl.backtest(CLOSES[:700], challengers=[], config=QUICK).forecasts["vol"])
