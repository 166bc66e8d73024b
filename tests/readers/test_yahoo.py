"""The real yfinance against canned replies. The live service is never asked."""

import json
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance as yf

from regimecl import DataError, SettingsError, SourceError
from regimecl.market.series import DateRange
from regimecl.readers import yahoo as module
from regimecl.readers.sources import inspect_prices, read_prices
from regimecl.settings.data import DataSettings
from tests.market.histories import assert_holds, bars

HISTORY = bars()
NEW_YORK = {"exchangeTimezoneName": "America/New_York", "exchangeName": "NMS", "instrumentType": "EQUITY"}
NOT_FOUND = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found"}}}


class CannedYahoo(requests.Session):
    """Answers with `history`, unless `failure` is "offline" or an HTTP status."""

    def __init__(self):
        super().__init__()
        self.history, self.adjustment, self.exchange = HISTORY, 1.0, NEW_YORK
        self.failure, self.charts, self.waits = None, [], []
        self.splits = {}

    def request(self, method, url, **_):
        reply = requests.Response()
        reply.url, reply.status_code, body = url, 200, "crumb"
        if self.failure == "offline":
            raise requests.ConnectionError("canned")
        if "/v8/finance/chart/" in url:
            self.charts.append(unquote(url.rsplit("/", 1)[1]))
            reply.status_code = self.failure or 200
            body = {200: json.dumps(self.chart()), 404: json.dumps(NOT_FOUND)}.get(reply.status_code, "failed")
        elif "/v7/finance/quote" in url:
            body = json.dumps({"quoteResponse": {"result": []}})
        reply._content = body.encode()
        return reply

    def chart(self):
        def at(day, hours):
            return int((day + pd.Timedelta(hours=hours)).tz_localize(self.exchange["exchangeTimezoneName"]).timestamp())

        last = HISTORY.index[-1]
        session = {"start": at(last, 8), "end": at(last, 16), "gmtoffset": 0, "timezone": "X"}
        meta = {
            **self.exchange,
            "currency": "USD",
            "validRanges": ["max"],
            "currentTradingPeriod": {"regular": session},
        }
        quote = {**self.history.to_dict("list"), "volume": [1] * len(self.history)}
        adjusted = [{"adjclose": (self.history["close"] * self.adjustment).tolist()}]
        stamps = [at(day, 8) for day in self.history.index]
        result = {"meta": meta, "timestamp": stamps, "indicators": {"quote": [quote], "adjclose": adjusted}}
        splits = [{"date": at(day, 8), "numerator": ratio, "denominator": 1} for day, ratio in self.splits.items()]
        result["events"] = {"splits": dict(enumerate(splits))}
        return {"chart": {"result": [result], "error": None}}


@pytest.fixture
def yahoo(monkeypatch, tmp_path, tmp_path_factory):
    canned = CannedYahoo()
    yf.set_tz_cache_location(str(tmp_path_factory.mktemp("yfinance")))
    monkeypatch.setattr(yf.data.YfData(), "_session", canned)
    monkeypatch.setattr(module.platformdirs, "user_cache_dir", lambda name: tmp_path / "cache")
    monkeypatch.setattr(module, "sleep", canned.waits.append)
    return canned


def test_prices_are_adjusted_and_new_york_joins_the_samples_market(yahoo):
    yahoo.adjustment = 0.9
    prices = read_prices("yahoo:^gspc")
    assert_holds(prices, HISTORY * 0.9)
    assert (set(prices["asset"]), set(prices["market"]), set(yahoo.charts)) == ({"^GSPC"}, {"us"}, {"^GSPC"})
    assert yf.config.debug.hide_exceptions


def test_tokyo_keeps_its_own_dates_and_market(yahoo):
    yahoo.exchange = {"exchangeTimezoneName": "Asia/Tokyo", "exchangeName": "JPX", "instrumentType": "EQUITY"}
    prices = read_prices("yahoo:7203.T")
    assert_holds(prices, HISTORY)
    assert set(prices["market"]) == {"jpx"}


@pytest.mark.parametrize(("clock", "days"), [("07:00", 79), ("12:00", 79), ("16:05", 79), ("17:00", 80), ("23:30", 80)])
def test_todays_bar_counts_once_its_session_has_ended(yahoo, monkeypatch, clock, days):
    now = pd.Timestamp(f"{HISTORY.index[-1]:%Y-%m-%d} {clock}", tz="America/New_York").tz_convert("UTC")
    monkeypatch.setattr(module, "_now", lambda: now)
    assert_holds(read_prices("yahoo:A"), HISTORY[:days])


@pytest.mark.parametrize(
    ("failure", "error", "cause", "waits"),
    [
        ("offline", SourceError, "offline", [1, 2]),
        (429, SourceError, "throttling", [1, 2]),
        (500, SourceError, "broken reply", [1, 2]),
        (404, DataError, "unknown symbol", []),
    ],
)
def test_each_failure_has_its_own_message_and_is_not_remembered(yahoo, failure, error, cause, waits):
    yahoo.failure = failure
    with pytest.raises(error, match=f"yahoo:A: .*{cause}"):
        read_prices("yahoo:A")
    assert yahoo.waits == waits
    assert yf.config.debug.hide_exceptions
    yahoo.failure = None
    assert_holds(read_prices("yahoo:A"), HISTORY)


def test_a_passing_failure_is_waited_out(yahoo, monkeypatch):
    yahoo.failure = 429
    monkeypatch.setattr(module, "sleep", lambda seconds: setattr(yahoo, "failure", None))
    assert_holds(read_prices("yahoo:A"), HISTORY)


@pytest.mark.parametrize(("failure", "days"), [("offline", 80), (429, 80), (404, 80), (None, 0), (None, 60)])
def test_a_failed_empty_or_shorter_reply_leaves_the_cache_and_says_so(yahoo, caplog, failure, days):
    read_prices("yahoo:A")
    yahoo.failure, yahoo.history = failure, HISTORY[:days]
    assert_holds(read_prices("yahoo:A"), HISTORY)
    assert "stale cache" in caplog.text
    yahoo.failure = "offline"
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.accepted(), HISTORY)
    assert [finding.kind for finding in reading.findings] == ["stale"]


@pytest.mark.parametrize("start", [0, 50])
def test_restated_history_is_joined_on_returns(yahoo, start):
    yahoo.history = HISTORY[:60]
    read_prices("yahoo:A")
    yahoo.history, yahoo.adjustment = HISTORY[start:], 0.5
    assert_holds(read_prices("yahoo:A"), HISTORY * 0.5)


def test_a_reply_that_cannot_be_joined_is_not_appended(yahoo):
    yahoo.history = HISTORY[:60]
    read_prices("yahoo:A")
    yahoo.history, yahoo.adjustment = HISTORY[70:], 0.5
    assert_holds(read_prices("yahoo:A"), HISTORY[:60])


def test_the_cache_answers_alone_if_it_is_recent_or_reaches_until(yahoo):
    read_prices("yahoo:A")
    yahoo.charts.clear()
    assert_holds(read_prices("yahoo:A", until=HISTORY.index[50]), HISTORY[:51])
    assert_holds(read_prices("yahoo:A", cache_minutes=60), HISTORY)
    assert not yahoo.charts


def test_splits_are_listed_and_cached_and_end_with_the_window(yahoo):
    def splits(until=None):
        return module.download("A", DateRange(until=until), DataSettings()).splits

    assert splits().empty and isinstance(splits().index, pd.DatetimeIndex)
    listed = yahoo.splits = {HISTORY.index[20]: 4.0, HISTORY.index[60]: 0.1}
    assert splits().to_dict() == listed
    yahoo.failure = "offline"
    assert splits().to_dict() == listed
    assert splits(HISTORY.index[59].date()).to_dict() == {HISTORY.index[20]: 4.0}


def test_a_damaged_or_unwritable_cache_costs_no_prices(yahoo, tmp_path, caplog):
    read_prices("yahoo:A")
    cached = tmp_path / "cache" / "yahoo" / "A.parquet"
    cached.write_bytes(cached.read_bytes()[:500])
    assert_holds(read_prices("yahoo:A", cache_minutes=60), HISTORY)
    assert_holds(read_prices("yahoo:A", cache_dir=str(cached)), HISTORY)
    assert "cannot write the cache" in caplog.text


def test_yahoos_prices_are_checked_like_any_others(yahoo):
    yahoo.history = HISTORY.mul(np.where(np.arange(80) == 40, 100, 1), axis="index")
    with pytest.raises(DataError, match=r"A, 2008-07-28: .*switch of units"):
        read_prices("yahoo:A")


@pytest.mark.parametrize("symbol", ["", "..", "A/../B", "A?x=1", "A B", "A#"])
def test_a_symbol_cannot_change_the_address(yahoo, symbol):
    with pytest.raises(SettingsError, match="not a Yahoo symbol"):
        read_prices(f"yahoo:{symbol}")
    assert not yahoo.charts


def test_an_unreachable_source_exits_5(yahoo, cli):
    yahoo.failure = "offline"
    assert cli("prices", "yahoo:A").code == 5
