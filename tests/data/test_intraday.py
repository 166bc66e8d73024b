"""Intraday bars become one bar for each session, on the session's own clock."""

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.sources import read_prices
from tests.data.histories import assert_holds

DAYS = pd.bdate_range("2023-02-27", periods=20, name="date").as_unit("us")  # New York's summer starts on 12 March


def trading(first, last, days=DAYS):
    """Hourly bars that start from `first` to `last` hours after each day's midnight, and the daily bars of those."""
    hours = np.arange(first, last + 1)
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.002, len(days) * len(hours)).cumsum())
    first = np.append(100, close[:-1]) * 1.0001
    bars = {
        "open": first,
        "high": np.maximum(first, close) + 0.1,
        "low": np.minimum(first, close) - 0.1,
        "close": close,
    }
    sessions = days.repeat(len(hours))
    hourly = pd.DataFrame(bars, sessions + pd.to_timedelta(np.tile(hours, len(days)), "h"))
    return hourly, daily(hourly, sessions)


def daily(hourly, sessions):
    return hourly.groupby(sessions).agg({"open": "first", "high": "max", "low": "min", "close": "last"})


def in_utc(hourly, zone):
    return hourly.tz_localize(zone).tz_convert("UTC")


HOURS = {"shares": (9, 15), "futures": (-6, 16), "currencies": (-7, 16), "from Monday": (0, 23), "night": (21, 28)}


@pytest.mark.parametrize("hours", HOURS.values(), ids=HOURS)
def test_the_weekend_shows_the_sessions_and_an_unfinished_one_waits(hours):
    hourly, right = trading(*hours)
    assert_holds(read_prices(hourly[::-1]), right)
    assert_holds(read_prices(hourly[:-2]), right[:-1])
    right.iloc[0, :3] = np.nan
    assert_holds(read_prices(hourly[2:]), right)


def test_a_market_that_never_shuts_has_calendar_days():
    hourly, right = trading(0, 23, pd.date_range("2023-02-27", periods=20).as_unit("us"))
    assert_holds(read_prices(hourly.tz_localize("UTC")), right)
    assert_holds(read_prices(hourly.shift(1, freq="h"), midnight="ends"), right)


def test_lone_prices_give_a_range():
    hourly, _ = trading(10, 16)
    right = hourly["close"].groupby(hourly.index.normalize()).agg(high="max", low="min", close="last")
    assert_holds(read_prices(hourly["close"]), right, list(right))


@pytest.mark.parametrize(("hours", "zone"), [((-6, 16), "America/New_York"), ((10, 16), "America/Adak")])
def test_utc_times_that_spill_into_the_weekend_need_their_zone(hours, zone):
    hourly, right = trading(*hours)
    with pytest.raises(DataError, match="--timezone"):
        read_prices(in_utc(hourly, zone))
    assert_holds(read_prices(in_utc(hourly, zone), timezone=zone), right)


def test_new_yorks_close_is_at_four_whatever_trades_later():
    hourly, _ = trading(4, 19)
    regular = hourly.between_time("09:00", "15:00")
    assert_holds(read_prices(hourly), daily(regular, regular.index.normalize()))


def test_what_trades_after_the_end_that_is_named_belongs_to_the_next_session():
    hourly, _ = trading(8, 21)
    prices = read_prices(hourly, session_end="17:00")
    assert_holds(prices, hourly.at_time("17:00").set_axis(DAYS), ["close"])
    assert prices["high"][5] == hourly["2023-03-03 18:00":"2023-03-06 17:00"]["high"].max()


def test_a_few_days_round_the_clock_are_asked_about():
    hourly, right = trading(-6, 16, DAYS[1:4])
    with pytest.raises(DataError, match="--session-end"):
        read_prices(hourly)
    assert_holds(read_prices(hourly, session_end="17:00"), right)


def test_a_roll_among_them_is_no_return():
    hourly, right = trading(-6, 16)
    later = hourly.index >= "2023-03-08 12:00"
    prices = read_prices(hourly.mul(np.where(later, 1.03, 1), axis="index").assign(contract=np.where(later, "M", "H")))
    np.testing.assert_allclose(prices["close"].pct_change(), right["close"].pct_change().drop("2023-03-08"))
