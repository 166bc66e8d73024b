"""Rows that are no sessions are dropped, spikes only on request, and a run says so."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.readers.sources import inspect_prices, inspect_sequel
from regimecl.data.series import DateRange, histories_in
from regimecl.settings import Settings
from tests.data.histories import assert_holds, bars
from tests.markets import QUICK, closes

HISTORY = bars()[["close"]]
DAY = HISTORY.index[40]
FROM_SUNDAY = HISTORY.shift(-1, freq="D")


def times(factor, history=HISTORY, day=DAY):
    return history.mul(np.where(history.index == day, factor, 1), axis="index")


@pytest.mark.parametrize("factor", [1.3, 0.75])
def test_a_spike_is_warned_of_and_has_a_repair(factor):
    for repair, severity, right in (((), "warning", times(factor)), ("spikes", "repaired", HISTORY.drop(DAY))):
        reading = inspect_prices(times(factor), repair=repair)
        assert [(one.severity, one.kind, one.date) for one in reading.findings] == [(severity, "spike", DAY.date())]
        assert_holds(reading.prices, right, ["close"])


def filled(history):
    return history.asfreq("D").ffill()


def with_stubs(history):
    return pd.concat([history, HISTORY[HISTORY.index.day_of_week == 4][:-1].shift(2, freq="D") * 1.0003]).sort_index()


HOLIDAYS = HISTORY.drop(pd.to_datetime(["2008-07-04", "2008-09-01"]))
NO_SESSIONS = {
    "Sunday bars": (with_stubs(HISTORY), HISTORY),
    "Sunday bars after a holiday": (with_stubs(HOLIDAYS), HOLIDAYS),
    "filled weekends": (filled(HISTORY), HISTORY),
    "filled holidays": (filled(HOLIDAYS), HOLIDAYS),
    "filled from Friday": (filled(FROM_SUNDAY), FROM_SUNDAY),
    "filled of late": (pd.concat([HISTORY[:70], filled(HISTORY[70:])]), HISTORY),
    "filled Saturdays and Sunday bars": (filled(with_stubs(HISTORY)), HISTORY),
}


@pytest.mark.parametrize(("faulty", "right"), NO_SESSIONS.values(), ids=NO_SESSIONS)
def test_rows_that_are_no_sessions_are_left_out_whatever_comes_later(faulty, right):
    reading = inspect_prices(faulty)
    assert {(one.severity, one.kind) for one in reading.findings} == {("repaired", "weekend")}
    assert_holds(reading.prices, right, ["close"])
    for day in faulty.index[-25:]:
        assert_holds(inspect_prices(faulty[:day]).prices, right[:day], ["close"])


@pytest.mark.parametrize("name", ["Sunday bars", "filled weekends", "filled holidays"])
def test_a_short_feed_is_judged_with_the_earlier_history(name):
    faulty, right = NO_SESSIONS[name]
    for end in range(len(faulty) - 25, len(faulty)):
        feed, held = faulty[end - 7 : end + 1], rcl.read_prices(right[: faulty.index[end - 1]])
        [earlier] = histories_in(held, DateRange())
        days = inspect_sequel([feed], Settings(), {"asset": earlier}.get).prices["date"]
        assert days.tolist() == right[days.iloc[0] : feed.index[-1]].index.tolist()
        assert days.iloc[0] <= held["date"].iloc[-1]


def test_a_short_feed_in_another_unit_has_no_split_where_it_joins():
    [earlier] = histories_in(rcl.read_prices(HISTORY[:-2]), DateRange())
    feed = 2 * HISTORY.assign(pre_close=HISTORY["close"].shift())[-7:]
    reading = inspect_sequel([feed], Settings(), {"asset": earlier}.get)
    assert reading.findings == ()
    assert_holds(reading.prices, feed, ["close"])


def test_a_known_exchanges_calendar_tells_a_holiday_from_an_unchanged_session():
    right = HOLIDAYS.mask((HOLIDAYS.index == DAY)[:, None]).ffill()
    assert_holds(rcl.read_prices(filled(right), market="us"), right, ["close"])


def test_a_frozen_feed_and_a_thin_market_keep_their_unchanged_sessions():
    frozen = HISTORY.copy()
    frozen.iloc[-8:] = frozen.iloc[-9]
    assert "frozen" in [one.kind for one in inspect_prices(filled(frozen)).findings]
    thin = HISTORY.mask(np.arange(80)[:, None] % 3 == 1).ffill()
    assert_holds(inspect_prices(filled(thin)).prices, thin, ["close"])


@pytest.mark.parametrize(
    "history",
    [
        HISTORY.set_axis(pd.date_range("2008-06-02", periods=80)),
        HISTORY.set_axis(pd.date_range("2008-06-02", periods=81).drop("2008-06-07")),
        HISTORY.set_axis(pd.date_range("2008-06-02", periods=80)).mask(np.arange(80)[:, None] == 5).ffill(),
        FROM_SUNDAY,
        closes(("SP500", "JPM", "BAC"), "2008", "2020"),
    ],
    ids=[
        "a week of seven days",
        "one Saturday missing",
        "one unchanged",
        "Sunday to Thursday",
        "the whipsaws of 2008 and 2020",
    ],
)
def test_real_sessions_are_left_alone(history):
    assert inspect_prices(history, repair="spikes,weekends").findings == ()


def test_dates_that_skip_a_weekday_for_saturday_are_asked_about():
    late = HISTORY.shift(1, freq="D")
    assert "none on a Monday" in inspect_prices(late).refusals[0].message
    assert_holds(rcl.read_prices(late, midnight="ends"), HISTORY, ["close"])
    assert_holds(rcl.read_prices(late, midnight="starts"), late, ["close"])


OIL = closes(("KO",), "2007", "2009")
OIL.loc[["2008-04-21", "2009-06-01"]] = -36.98
SETTINGS = QUICK | {"challengers": "none", "methods": "base"}


def test_dropped_days_reach_the_run_and_its_report(cli, tmp_path):
    times(1.6, OIL, "2007-05-01").to_csv(tmp_path / "oil.csv")
    call = "backtest", tmp_path / "oil.csv", "--methods", "base", "--challengers", "none", "--out", tmp_path / "run"
    assert cli(*call, "--repair", "drop").code == 0
    repair, warning, *_ = (notice for notice in rcl.load_run(tmp_path / "run").notices if notice.startswith("KO, "))
    assert repair.startswith("KO, 2008-04-21: the price is -36.98") and "2009-06-01" in repair
    assert warning.startswith("KO, 2007-05-01") and "undone" in warning
    assert "KO, 2008-04-21: the price is -36.98" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_they_travel_with_a_frame_as_far_as_its_assets_and_days_do():
    def told(prices, **options):
        return sum("-36.98" in notice for notice in rcl.backtest(prices, config=SETTINGS, **options).notices)

    prices = rcl.read_prices(OIL, closes(("JPM",), "2007", "2009"), repair="drop")
    assert told(prices) == 1
    assert told(prices, until="2008-03") == told(prices[prices["asset"] == "JPM"]) == 0
