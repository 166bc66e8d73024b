import re
from pathlib import Path

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

from regimecl.data import calendars
from regimecl.data.calendars import EVERY_DAY, WEEKDAYS, Calendar

SCHEDULES = Path(__file__).parents[2] / "apps/schedule"


@pytest.mark.parametrize(
    ("day", "market", "closes", "utc", "guessed"),
    [
        ("2024-03-07", "us", {}, "2024-03-08 21:00", False),
        ("2024-03-08", "US", {}, "2024-03-11 20:00", False),  # over a weekend, into summer time
        ("2024-03-28", "nyse", {}, "2024-04-01 20:00", False),  # Good Friday
        ("2024-11-27", "us", {}, "2024-11-29 18:00", False),  # Thanksgiving, and a half day
        ("2024-03-28", "lse", {}, "2024-04-02 15:30", False),
        ("2024-12-30", "JPX", {}, "2025-01-06 06:30", False),
        ("2024-12-30", "jpx", {}, "2025-01-06 06:30", False),
        ("2024-03-28", "CME", {}, "2024-04-02 04:00", False),
        ("2024-07-01", "ccy", {}, "2024-07-02 23:00", True),
        ("2024-03-07", "us", {"US": "13:15 Asia/Tokyo"}, "2024-03-08 04:15", False),
        ("2024-03-28", "ftse", {"ftse": "xlon"}, "2024-04-02 15:30", False),
        ("2024-03-07", "unheard of", {}, "2024-03-09 00:00", True),
        ("2099-03-05", "SHH", {}, "2099-03-07 00:00", True),  # beyond the holidays that are recorded
    ],
)
def test_the_next_session_follows_the_markets_holidays_and_clock(day, market, closes, utc, guessed):
    session = Calendar.of("A", market, WEEKDAYS, closes, None).session_after(day)
    assert (session.close, session.may_be_holiday) == (pd.Timestamp(utc, tz="UTC"), guessed)


def test_a_share_is_not_taken_for_the_exchange_of_its_name():
    assert Calendar.of("LSE", "LSE", WEEKDAYS, {}, None) == Calendar()
    assert Calendar.of("LSE", "LSE", WEEKDAYS, {}, "XNYS").exchange == "XNYS"


def test_an_asset_that_trades_every_day_has_no_holiday_in_any_market():
    session = Calendar.of("BTC", "us", EVERY_DAY, {}, "XNYS").session_after("2024-03-28")
    assert session == ("2024-03-29", pd.Timestamp("2024-03-30", tz="UTC"), False)


def test_every_exchange_has_a_calendar():
    assert set(calendars._MARKETS) <= set(exchange_calendars.get_calendar_names(include_aliases=False))


@pytest.mark.parametrize("day", ["2024-01-16", "2024-07-16"])
@pytest.mark.parametrize(
    ("market", "wait"), [("us", "4h"), *((market, "20min") for market in ("JPX", "LSE", "CME", "CCY", "CCC"))]
)
def test_the_shipped_schedules_run_within_six_hours_of_each_close(day, market, wait):
    """A fund's price comes hours after New York's close."""
    minute, hours = re.search(r"^(\d+) ([\d,]+) ", (SCHEDULES / "crontab").read_text(), re.MULTILINE).groups()
    assert f'"{minute} {hours} * * *"' in (SCHEDULES / "github-workflow.yml").read_text()
    assert f"*-*-* {hours}:{minute} UTC" in (SCHEDULES / "regimecl-nightly.timer").read_text()
    close = pd.Timestamp(Calendar.of("A", market, WEEKDAYS, {}, None).session_after(day).close)
    runs = [close.normalize() + pd.Timedelta(hours=int(hour), minutes=int(minute)) for hour in hours.split(",")]
    assert pd.Timedelta(wait) <= min((run - close) % pd.Timedelta(days=1) for run in runs) <= pd.Timedelta(hours=6)


def test_planned_sessions_know_holidays_by_rule_or_by_list_and_no_surprise():
    def is_session(exchange, day):
        planned = Calendar(exchange=exchange).sessions(np.datetime64("2012"), np.datetime64("2014"))
        return np.is_busday(day, busdaycal=planned)

    assert not is_session("XNYS", "2013-01-21") and not is_session("XSHG", "2013-02-12")
    assert is_session("XNYS", "2012-10-29")  # a hurricane closed it
