"""Highs and lows that cover the next return are found from the past alone, and dropped."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.readers.sources import inspect_prices, read_prices
from tests.data.histories import assert_holds, round_the_clock
from tests.markets import QUICK

TURNS_BAD = round_the_clock(900, late_from=400)


def dropped(prices):
    return np.flatnonzero(prices["high"].isna())


@pytest.mark.parametrize("seed", range(5))
def test_they_are_dropped_within_a_quarter_and_for_as_long_as_it_lasts(seed):
    history = round_the_clock(900, late_from=400, seed=seed)
    reading = inspect_prices(history)
    first = dropped(reading.prices)[0]
    assert 400 < first < 463 and dropped(reading.prices).tolist() == list(range(first, 900))
    assert [(one.severity, one.date) for one in reading.findings if one.kind == "look_ahead"] == [
        ("repaired", history.index[first].date())
    ]
    assert_holds(reading.prices, history, ["close"])


@pytest.mark.parametrize("seed", range(5))
def test_a_file_that_has_the_fault_throughout_loses_them_before_its_first_forecast(seed):
    assert dropped(read_prices(round_the_clock(200, late_from=0, seed=seed)))[0] <= 60


def stretched(history, share, days=1.0, both_ways=False):
    """With the range of some days stretched to cover a share of the next move."""
    close, chosen = history["close"], np.random.default_rng(0).random(len(history)) < days
    step = share * chosen * close.diff().shift(-1).fillna(0)
    up, down = (step.abs(), -step.abs()) if both_ways else (step, step)
    return history.assign(high=np.maximum(history["high"], close + up), low=np.minimum(history["low"], close + down))


@pytest.mark.parametrize(
    ("stretch", "within"), [((1,), 60), ((0.5,), 150), ((0.25,), 200), ((1, 0.3), 300), ((1, 1, True), 300)], ids=str
)
def test_ranges_that_hold_a_part_of_the_next_move_are_dropped_too(stretch, within):
    history = stretched(round_the_clock(700, late_from=700), *stretch)
    whole = read_prices(history)
    first = dropped(whole)[0]
    assert first <= within and dropped(whole).tolist() == list(range(first, 700))
    for rows in (first, first + 1):
        pd.testing.assert_frame_equal(read_prices(history[:rows]), whole[:rows])


def test_honest_ranges_stay_even_where_the_close_bounces_between_bid_and_ask():
    history = round_the_clock(20_000, late_from=20_000)
    assert_holds(read_prices(history), history)
    half_spread = np.random.default_rng(1).choice([-0.004, 0.004], len(history))
    thin = history * [1, 1.004, 0.996, 1]
    thin["close"] *= 1 + half_spread
    assert_holds(read_prices(thin), thin)


def test_ranges_that_are_centred_on_the_close_stay():
    close = (100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 5000).cumsum())).round(4)
    bars = pd.DataFrame(
        {"high": close * 1.01, "low": close * 0.99, "close": close}, pd.bdate_range("2000", periods=5000)
    )
    assert not len(dropped(read_prices(bars.round(4))))


@pytest.mark.parametrize("seed", range(5))
def test_a_later_day_changes_nothing_before_it(seed):
    history = round_the_clock(900, late_from=400, seed=seed)
    whole = read_prices(history)
    first = dropped(whole)[0]
    for rows in (399, first, first + 1, 700):
        pd.testing.assert_frame_equal(read_prices(history[:rows]), whole[:rows])


@pytest.mark.parametrize("late_until", [180, 500])
def test_they_return_once_the_source_is_mended_and_a_second_reading_changes_nothing(late_until):
    once = read_prices(round_the_clock(1400, late_from=100, late_until=late_until))
    assert len(dropped(once)) > 200 and once["high"][-300:].notna().all()
    pd.testing.assert_frame_equal(read_prices(once), once)


def test_a_backtest_gains_nothing_from_them_and_says_what_was_dropped():
    history = round_the_clock(900, late_from=0)

    def loss(prices):
        run = rcl.backtest(prices, "base", challengers=[], start="2005", config=QUICK)
        vol = run.forecasts.query("horizon == 1").set_index("date")["vol"]
        ratio = (np.log(history["close"]).diff().shift(-1) / vol).dropna() ** 2
        return (ratio - np.log(ratio) - 1).mean(), run.notices

    (with_ranges, notices), (without, _) = loss(history), loss(history["close"])
    assert with_ranges == pytest.approx(without, rel=0.01)
    assert any("foretell the next return" in notice for notice in notices)


def night(store, prices):
    return store.retrain(prices, config=QUICK | {"gate": {"tolerance": 100}})


@pytest.mark.parametrize("first_night", [420, 600])
def test_a_store_that_is_fed_a_few_days_at_a_time_drops_the_same_ranges(tmp_path, first_night):
    store = rcl.Store(tmp_path)
    night(store, TURNS_BAD[:first_night])
    for end in (first_night + 25, first_night + 50):
        night(store, TURNS_BAD[end - 30 : end])
    assert dropped(store.prices()).tolist() == dropped(read_prices(TURNS_BAD[:end])).tolist() != []
    assert "revision" not in set(store.events()["kind"])
    assert store.events()["message"].str.contains("foretell").sum() == 1


def test_a_store_that_holds_such_ranges_gives_them_up_and_goes_on(tmp_path, monkeypatch):
    store = rcl.Store(tmp_path)
    with monkeypatch.context() as unchecked:
        unchecked.setattr(
            "regimecl.data.checks.ranges.looks_ahead", lambda history, _: np.zeros(len(history.close), bool)
        )
        night(store, TURNS_BAD[:800])
    assert not len(dropped(store.prices()))
    assert night(store, TURNS_BAD[:805])["outcome"] == "published"
    assert dropped(store.prices()).tolist() == dropped(read_prices(TURNS_BAD[:805])).tolist()
