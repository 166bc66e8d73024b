"""Spikes and weekend rows are warned of, dropped on request, and then shown in a run."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.readers.sources import inspect_prices
from tests.market.histories import assert_holds, bars
from tests.markets import QUICK, closes

HISTORY = bars()[["close"]]
DAY = HISTORY.index[40]
FRIDAYS = HISTORY[HISTORY.index.day_of_week == 4][:-1]
FROM_SUNDAY = HISTORY.shift(-1, freq="D")


def times(factor, history=HISTORY, day=DAY):
    return history.mul(np.where(history.index == day, factor, 1), axis="index")


@pytest.mark.parametrize(
    ("faulty", "kind", "repair", "day", "right"),
    [
        (times(1.3), "spike", "spikes", DAY, HISTORY.drop(DAY)),
        (times(0.75), "spike", "spikes", DAY, HISTORY.drop(DAY)),
        (pd.concat([HISTORY, FRIDAYS.shift(2, freq="D") * 1.0003]), "weekend", "weekends", "2008-06-08", HISTORY),
        (HISTORY.asfreq("D").ffill(), "weekend", "weekends", "2008-06-07", HISTORY),
        (FROM_SUNDAY.asfreq("D").ffill(), "weekend", "weekends", "2008-06-06", FROM_SUNDAY),
    ],
    ids=["spike up", "spike down", "Sunday bars", "filled weekends", "filled from Friday"],
)
def test_each_is_warned_of_and_has_a_repair(faulty, kind, repair, day, right):
    for options, severity, expected in (({}, "warning", faulty.sort_index()), ({"repair": repair}, "repaired", right)):
        reading = inspect_prices(faulty, **options)
        assert [(one.severity, one.kind, one.date) for one in reading.findings] == [
            (severity, kind, pd.Timestamp(day).date())
        ]
        assert_holds(reading.prices, expected, ["close"])


@pytest.mark.parametrize(
    "history",
    [
        HISTORY.set_axis(pd.date_range("2008-06-02", periods=80)),
        HISTORY.set_axis(pd.date_range("2008-06-02", periods=81).drop("2008-06-07")),
        FROM_SUNDAY,
        closes(("SP500", "JPM", "BAC"), "2008", "2020"),
    ],
    ids=["a week of seven days", "one Saturday missing", "Sunday to Thursday", "the whipsaws of 2008 and 2020"],
)
def test_real_sessions_are_left_alone(history):
    assert inspect_prices(history, repair="spikes,weekends").findings == ()


def test_dates_that_skip_a_weekday_for_saturday_are_warned_of():
    [finding] = inspect_prices(HISTORY.shift(1, freq="D")).findings
    assert finding.kind == "date" and "none on a Monday" in finding.message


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
