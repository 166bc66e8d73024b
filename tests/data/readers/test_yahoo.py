"""The real yfinance against canned replies. The live service is never asked."""

import json
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance as yf

from regimecl import DataError, SettingsError, SourceError, Store
from regimecl.data.readers import yahoo as module
from regimecl.data.readers.covariates import inspect_covariates
from regimecl.data.readers.sources import inspect_prices, read_prices
from regimecl.data.series import DateRange, currencies_in
from regimecl.settings import load_settings
from regimecl.settings.data import DataSettings
from tests.data.histories import assert_holds, bars
from tests.store.desk import FIRST_NIGHT, PRICES, SETTINGS

HISTORY = bars()
NEW_YORK = {"exchangeTimezoneName": "America/New_York", "exchangeName": "NMS", "instrumentType": "EQUITY"}
ERROR = json.dumps({"chart": {"result": None, "error": {"code": "Error", "description": "No data found"}}})
DAYS = HISTORY.index.strftime("%Y-%m-%d")


class CannedYahoo(requests.Session):
    """Answers with `history`, unless `failure` is "offline" or an HTTP status. `session` is the current one's day."""

    def __init__(self):
        super().__init__()
        self.history, self.adjustment, self.exchange = HISTORY, 1.0, NEW_YORK
        self.failure, self.charts, self.waits = None, [], []
        self.splits, self.session, self.last_trade, self.null_volume = {}, HISTORY.index[-1], None, None
        self.error, self.start = ERROR, None
        self.cookies.jar = self.cookies  # older releases of yfinance expect a session of curl_cffi

    def request(self, method, url, params=None, **_):
        reply = requests.Response()
        reply.url, reply.status_code, body = url, 200, "crumb"
        if self.failure == "offline":
            raise requests.ConnectionError("canned")
        if "/v8/finance/chart/" in url:
            self.charts.append(unquote(url.rsplit("/", 1)[1]))
            reply.status_code = self.failure or 200
            self.start = params.get("period1", self.start)
            body = self.error if self.failure else json.dumps(self.chart()).replace("NaN", "null")
        elif "/v7/finance/quote" in url:
            body = json.dumps({"quoteResponse": {"result": []}})
        reply._content = body.encode()
        return reply

    def chart(self):
        def at(day, hours):
            return int((day + pd.Timedelta(hours=hours)).tz_localize(self.exchange["exchangeTimezoneName"]).timestamp())

        last = self.session
        session = {"start": at(last, 8), "end": at(last, 16), "gmtoffset": 0, "timezone": "X"}
        meta = {
            "currency": "USD",
            **self.exchange,
            "validRanges": ["max"],
            "currentTradingPeriod": {"regular": session},
            "regularMarketTime": at(self.last_trade or last, 16),
        }
        volume = [1 if abs(close) > 0 else self.null_volume for close in self.history["close"]]
        quote = {**self.history.to_dict("list"), "volume": volume}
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


def test_vix_is_the_implied_volatility_of_new_yorks_market(yahoo):
    prices = read_prices("yahoo:SPY")
    yahoo.history = HISTORY / 50
    yahoo.exchange = {"exchangeTimezoneName": "America/Chicago", "exchangeName": "CXI", "instrumentType": "INDEX"}
    table, notices = inspect_covariates(load_settings(data={"implied": "yahoo:^VIX"}), prices)
    assert (set(table["asset"]), set(table["market"]), notices) == ({""}, {"us"}, [])
    np.testing.assert_allclose(table["value"], HISTORY["close"] / 5000)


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
    assert set(prices["market"]) == {"JPX"}


def test_the_currency_is_kept_and_pence_are_not_pounds(yahoo):
    yahoo.exchange = NEW_YORK | {"exchangeTimezoneName": "Europe/London", "exchangeName": "LSE", "currency": "GBp"}
    assert currencies_in(read_prices("yahoo:A")) == currencies_in(cached(yahoo)) == {"A": "GBp"}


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
        *((status, SourceError, f"broken reply .HTTP {status}", [1, 2]) for status in (401, 500, 503)),
        (404, DataError, "unknown symbol", []),
    ],
)
@pytest.mark.parametrize("body", [ERROR, "<html>"], ids=["json", "html"])
def test_each_failure_has_its_own_message_and_is_not_remembered(yahoo, failure, error, cause, waits, body):
    yahoo.failure, yahoo.error = failure, body
    with pytest.raises(error, match=f"yahoo:A: .*{cause}"):
        read_prices("yahoo:A")
    assert yahoo.waits == waits
    assert yf.config.debug.hide_exceptions
    yahoo.failure = None
    assert_holds(read_prices("yahoo:A"), HISTORY)


def test_a_yfinance_without_its_private_names_still_downloads_and_fails_in_words(yahoo, monkeypatch):
    monkeypatch.delattr(yf, "data")
    assert_holds(read_prices("yahoo:A"), HISTORY)
    yahoo.failure = 500
    with pytest.raises(SourceError, match=r"yfinance failed .* check the symbol and the connection"):
        read_prices("yahoo:B")


@pytest.mark.parametrize("failure", [429, 503])
def test_a_service_that_is_down_is_not_asked_for_every_ticker(yahoo, failure):
    read_prices("yahoo:T19")
    yahoo.failure, yahoo.charts = failure, []
    reading = inspect_prices(*(f"yahoo:T{number}" for number in range(20)))
    assert set(yahoo.charts) == {"T0", "T1"} and yahoo.waits == [1, 2]
    assert list(map(type, reading.failures.values())) == [SourceError] * 19
    assert_holds(reading.prices, HISTORY)
    assert "stale cache" in stale(reading)


def test_unknown_symbols_do_not_stop_the_others(yahoo):
    yahoo.failure = 404
    inspect_prices("yahoo:A", "yahoo:B", "yahoo:C")
    assert set(yahoo.charts) == {"A", "B", "C"}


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


def test_a_listed_split_is_applied_only_if_the_prices_lack_it(yahoo):
    yahoo.splits = {HISTORY.index[20]: 2.0, HISTORY.index[60]: 1.25}
    yahoo.history = pd.concat([HISTORY[:60] * 1.25, HISTORY[60:]])
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.prices, HISTORY)
    assert [(one.kind, str(one.date)) for one in reading.findings] == [("adjustment", DAYS[60])]


def splits(until=None):
    history = module.download("A", DateRange(until=until), DataSettings(), module.Yahoo()).histories[0]
    return pd.Series(*history.beside.values(), history.stamps).dropna().to_dict()


def test_splits_are_listed_and_cached_and_end_with_the_window(yahoo):
    assert splits() == {}
    listed = yahoo.splits = {HISTORY.index[20]: 4.0, HISTORY.index[60]: 0.1}
    assert splits() == listed
    yahoo.failure = "offline"
    assert splits() == listed
    assert splits(HISTORY.index[59].date()) == {HISTORY.index[20]: 4.0}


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


@pytest.mark.parametrize(("failure", "code"), [("offline", 5), (500, 5), (404, 3)])
def test_only_an_unknown_symbol_is_bad_data_also_once_yfinance_knows_it(yahoo, cli, tmp_path, failure, code):
    read_prices("yahoo:A", cache_dir=str(tmp_path / "elsewhere"))
    yahoo.failure = failure
    assert cli("prices", "yahoo:A").code == cli("prices", "yahoo:B").code == code


def test_history_starts_on_a_fixed_day_before_1970(yahoo):
    yahoo.history = bars(start="1927-12-30")
    assert_holds(read_prices("yahoo:^GSPC"), yahoo.history)
    assert yahoo.start == pd.Timestamp("1900-01-01").timestamp()


def spoilt(rows, factor, history=HISTORY):
    history = history.copy()
    history.iloc[rows] *= factor
    return history


def stale(reading):
    return " ".join(finding.message for finding in reading.findings if finding.kind == "stale")


def cached(yahoo, **options):
    """What the cache holds."""
    yahoo.failure = "offline"
    return read_prices("yahoo:A", **options)


@pytest.mark.parametrize("null", [np.nan, 0])
def test_a_finished_session_without_prices_is_stale_until_it_is_filled(yahoo, null):
    yahoo.history = spoilt(79, null)
    for _ in range(2):
        reading = inspect_prices("yahoo:A", cache_minutes=60)
        assert_holds(reading.accepted(), HISTORY[:79])
        assert DAYS[79] in stale(reading)
    assert not stale(inspect_prices("yahoo:A", until=DAYS[78]))
    yahoo.history = HISTORY
    reading = inspect_prices("yahoo:A", cache_minutes=60)
    assert_holds(reading.accepted(), HISTORY)
    assert not stale(reading) and not reading.notices


def test_a_null_session_is_asked_for_again_though_the_cache_reaches_past_it(yahoo):
    yahoo.history = spoilt(77, np.nan)
    read_prices("yahoo:A")
    yahoo.history = HISTORY
    assert_holds(read_prices("yahoo:A", until=DAYS[77]), HISTORY[:78])


def test_a_live_quote_neither_hides_a_null_session_nor_doubles_a_day(yahoo, monkeypatch):
    yahoo.history = pd.concat([HISTORY, HISTORY[-1:].shift(freq="8h")])
    assert_holds(read_prices("yahoo:B"), HISTORY)
    monkeypatch.setattr(module, "_now", lambda: pd.Timestamp(f"{DAYS[79]} 16:00", tz="UTC"))
    yahoo.history = spoilt(78, np.nan)
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.accepted(), HISTORY[:78])
    assert DAYS[78] in stale(reading)
    yahoo.history = spoilt(79, np.nan)
    assert not stale(inspect_prices("yahoo:A"))


@pytest.mark.parametrize(
    ("row", "reply", "is_stale", "is_noted"),
    [
        (79, {"last_trade": HISTORY.index[78]}, False, True),
        (79, {"last_trade": HISTORY.index[78], "null_volume": 500}, True, False),
        (77, {}, False, True),
        (20, {}, False, False),
        (79, {"session": HISTORY.index[79] + pd.Timedelta(days=12)}, False, False),
    ],
    ids=["holiday", "traded", "passed", "old", "delisted"],
)
def test_other_null_rows_do_not_fail_every_night(yahoo, row, reply, is_stale, is_noted):
    vars(yahoo).update(reply, history=spoilt(row, np.nan))
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.accepted(), HISTORY.drop(DAYS[row]))
    assert (bool(stale(reading)), DAYS[row] in str(reading.notices)) == (is_stale, is_noted)


def test_a_night_with_a_null_session_fails_or_publishes_with_a_notice(yahoo, cli, tmp_path):
    def serve(day, null=True):
        history = pd.DataFrame({"close": PRICES["SP500"][:day]}).reindex(columns=HISTORY.columns)
        yahoo.history, yahoo.session = spoilt(-1, np.nan if null else 1, history), pd.Timestamp(day)

    store = Store(tmp_path / "store")
    serve(FIRST_NIGHT, null=False)
    store.retrain("yahoo:A", config=SETTINGS)
    serve("2009-06-11")
    assert cli("retrain", "--store", tmp_path / "store", "--until", "2019").code == 5
    assert store.status()["stale"] and "2009-06-11" in store.status()["reason"]
    serve("2009-06-12")
    status = store.retrain(until="2019")
    assert (status["outcome"], status["as_of"]) == ("published", "2009-06-11")
    assert "no prices yet for 2009-06-12" in status["notices"][0]
    assert cli("retrain", "--store", tmp_path / "store", "--until", "2019").code == 5
    serve("2009-06-12", null=False)
    status = store.retrain(until="2019")
    assert (status["as_of"], status["stale"], status["notices"]) == ("2009-06-12", False, [])


@pytest.mark.parametrize("rows", [[40], [20, 60]])
def test_a_withdrawn_bar_leaves_the_cache(yahoo, rows):
    read_prices("yahoo:A")
    yahoo.history = HISTORY.drop(DAYS[rows])
    assert f"withdrawn {DAYS[rows[0]]}" in inspect_prices("yahoo:A").notices[0]
    assert_holds(cached(yahoo), yahoo.history)


@pytest.mark.parametrize("rows", [[40, 41], [20, 40, 60], [0, 40], [40, 79]], ids=str)
def test_a_truncated_or_holey_reply_loses_nothing(yahoo, rows):
    listed = yahoo.splits = {HISTORY.index[40]: 4.0}
    read_prices("yahoo:A")
    yahoo.history, yahoo.adjustment = HISTORY.drop(DAYS[rows]), 0.5
    assert "were kept" in inspect_prices("yahoo:A").notices[0]
    assert_holds(cached(yahoo), HISTORY * 0.5)
    assert splits() == listed


@pytest.mark.parametrize(
    ("rows", "factor"),
    [(40, 0), (0, -1), (79, np.nan), (79, 0.01), (slice(50), 100), (slice(30, None), 100), (40, [0, 0, np.nan, 1])],
    ids=str,
)
def test_a_bad_bar_does_not_replace_a_good_one(yahoo, rows, factor):
    read_prices("yahoo:A")
    yahoo.history, yahoo.adjustment, yahoo.null_volume = spoilt(rows, factor), 0.9, 1
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.accepted(), HISTORY * 0.9)
    assert not stale(reading) and len(reading.notices) == 1
    assert_holds(cached(yahoo), HISTORY * 0.9)


@pytest.mark.parametrize(
    ("row", "factor", "options"),
    [(0, 100, {}), (40, 0, {"until": DAYS[79]}), (79, 0.01, {"until": DAYS[79]}), (40, -1, {"cache_minutes": 60})],
)
def test_a_bad_cached_bar_is_healed(yahoo, row, factor, options):
    yahoo.history, yahoo.null_volume = spoilt(row, factor), 1
    assert inspect_prices("yahoo:A").refusals
    yahoo.history = HISTORY
    assert_holds(read_prices("yahoo:A", **options), HISTORY)
    assert_holds(cached(yahoo), HISTORY)


def test_a_bad_cached_bar_that_turns_null_is_withdrawn(yahoo):
    yahoo.history = spoilt(40, 100)
    assert inspect_prices("yahoo:A").refusals
    yahoo.history = spoilt(40, np.nan)
    assert_holds(read_prices("yahoo:A"), HISTORY.drop(DAYS[40]))


def test_a_correction_or_a_restatement_by_100_is_taken(yahoo):
    read_prices("yahoo:A")
    yahoo.history = spoilt(40, 1.01) * 100
    reading = inspect_prices("yahoo:A")
    assert_holds(reading.accepted(), yahoo.history)
    assert not reading.notices


def test_a_real_negative_price_reaches_the_checks(yahoo):
    oil = spoilt(70, -0.5)
    yahoo.history = oil[:70]
    read_prices("yahoo:A")
    for yahoo.history, yahoo.failure in ((oil, None), (oil, None), (oil[:60], None), (oil, "offline")):
        [refusal] = inspect_prices("yahoo:A").refusals
        assert (refusal.kind, str(refusal.date)) == ("nonpositive", DAYS[70])
    assert not stale(inspect_prices("yahoo:A", until=DAYS[75], repair="drop"))


def test_a_cache_of_release_1_is_read(yahoo, tmp_path):
    old = HISTORY.copy()
    old.attrs = {"format": 1, "market": "us", "fetched": "2008-09-20T00:00:00+00:00"}
    (tmp_path / "cache" / "yahoo").mkdir(parents=True)
    old.to_parquet(tmp_path / "cache" / "yahoo" / "A.parquet", write_page_checksum=True)
    assert_holds(cached(yahoo), HISTORY)
    yahoo.failure, yahoo.history = None, HISTORY[50:]
    assert_holds(read_prices("yahoo:A"), HISTORY)
