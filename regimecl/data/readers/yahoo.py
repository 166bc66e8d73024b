"""Daily bars from Yahoo Finance, through yfinance."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import platformdirs

from regimecl.data.checks.findings import Extract, Finding
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.readers.yahoo_cache import Quotes, is_sound, load, merged, save
from regimecl.data.series import FIELDS, DateRange, PriceSeries, SideColumn, currency_code
from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

PREFIX = "yahoo:"

_SYMBOL = re.compile(r"\^?[A-Z0-9][A-Z0-9.=&_-]{0,31}")  # yfinance puts it into the address unchecked
_CHART = "https://query2.finance.yahoo.com/v8/finance/chart/"
_START = -2_208_988_800  # 1900 in Unix time; yfinance's "max" is a window of 99 years that slides
_SETTLING = pd.Timedelta(minutes=20)  # the closing auction, and Yahoo's delay
_TIMEOUT_SECONDS = 30
_MOST_OUTAGES = 2


class _OutageError(SourceError):
    """Yahoo is unreachable, throttles or answers with an error, so another ticker would hardly fare better."""


class Yahoo:
    """The service during one reading. Once it has failed for two tickers in a row, it is not asked again."""

    def __init__(self) -> None:
        self._outages: list[str] = []

    def quotes(self, symbol: str, retries: int) -> Quotes:
        if len(self._outages) >= _MOST_OUTAGES:
            raise SourceError(self._outages[-1])
        earlier = self._outages
        self._outages = []
        try:
            return _with_retries(symbol, 0 if earlier else retries)
        except _OutageError as error:
            self._outages = [*earlier, str(error)]
            raise SourceError(str(error)) from None


def download(ticker: str, window: DateRange, settings: DataSettings, yahoo: Yahoo) -> Extract:
    """A ticker's whole adjusted history up to its last finished session, from Yahoo or failing that the cache.

    The cache answers alone if it reaches `until` or is younger than `cache_minutes`, unless the days wanted hold a bad
    bar, or a recent null one that may have been a session. Yahoo may fill such a day in hours later, so until a later
    day has prices they count as stale.
    """
    symbol = ticker.strip().upper()
    if not _SYMBOL.fullmatch(symbol):
        raise SettingsError(f"{ticker!r} is not a Yahoo symbol; write it like yahoo:AAPL or yahoo:^GSPC")
    folder = Path(settings.cache_dir or platformdirs.user_cache_dir("regimecl")).expanduser()
    path = folder / "yahoo" / f"{quote(symbol, safe='')}.parquet"
    cached = load(path)

    def covers(quotes: Quotes) -> bool:
        return window.until is not None and quotes.last_day >= window.until

    def result(quotes: Quotes, origin: str, stale: str = "", notices: Sequence[str] = ()) -> Extract:
        bars = quotes.bars.dropna(subset="close")
        blank = _dated(quotes.blank, window)
        days = bars.index.to_numpy("datetime64[us]")
        splits = {SideColumn("Stock Splits", "past split"): _dated(quotes.splits, window).reindex(days).to_numpy()}
        history = PriceSeries(symbol, days, bars.to_numpy().T, quotes.market, beside=splits, currency=quotes.currency)
        awaited = blank.index[(blank > 0) & (blank.index > bars.index[-1])]
        if len(awaited) and not stale:
            missing = listed(awaited.astype(str))
            stale = f"Yahoo has no prices yet for {missing}, though trading is over; try again later"
        passed = [f"Yahoo lists {day:%Y-%m-%d} without prices; it was left out" for day in blank.index.drop(awaited)]
        description = f"adjusted closes from {origin} on {quotes.fetched[:16].replace('T', ' ')} UTC"
        findings = [Finding(symbol, None, "warning", "stale", stale)] if stale else []
        return Extract([history.where(window.holds(days))], description, (*notices, *passed), findings=findings)

    if cached:
        young = 0 <= (_now() - pd.Timestamp(cached.fetched)).total_seconds() < 60 * settings.cache_minutes
        answer = result(cached, "the cache, filled")
        settled = is_sound(pd.Series(answer.histories[0].close)) and not _dated(cached.blank, window).any()
        if settled and (young or covers(cached)):
            return answer
    try:
        reply = yahoo.quotes(symbol, settings.retries)
        quotes, notices = merged(reply, cached) if cached else (reply, [])
    except RegimeclError as error:
        if cached is None:
            raise
        stale = f"using a stale cache that ends on {cached.last_day}, because {error}"
        return answer if covers(cached) else result(cached, "the cache, filled", stale)
    ends_early = reply.last_day < quotes.last_day and not covers(quotes)
    stale = f"Yahoo's reply ends on {reply.last_day}, so later days are from a stale cache"
    return result(quotes, "Yahoo Finance, fetched", stale if ends_early else "", notices + save(quotes, path))


def _dated(values: Mapping[str, float], window: DateRange) -> pd.Series:
    series = pd.Series(list(values.values()), np.array(list(values), "datetime64[us]"), float).sort_index()
    return series[window.holds(series.index.to_numpy())]


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _with_retries(symbol: str, retries: int) -> Quotes:
    for attempt in range(retries):
        with contextlib.suppress(SourceError):
            return _fetch(symbol)
        sleep(2**attempt)
    return _fetch(symbol)


def _fetch(symbol: str) -> Quotes:
    import yfinance as yf  # slow to import, and rarely needed

    hidden = yf.config.debug.hide_exceptions
    yf.config.debug.hide_exceptions = False
    with contextlib.suppress(AttributeError):  # no public call does this, and without it a retry meets the same failure
        yf.data.YfData.cache_get.cache_clear()  # it remembers failures too
    try:
        ticker = yf.Ticker(symbol)
        reply = ticker.history(
            start=_START,
            interval="1d",
            prepost=False,
            actions=True,
            auto_adjust=True,
            back_adjust=False,
            repair=False,  # its results depend on the day that it runs
            keepna=True,
            rounding=False,
            timeout=_TIMEOUT_SECONDS,
        )
        return _quotes(reply.rename(columns=str.lower), ticker.get_history_metadata())
    except Exception as error:  # the transport's own errors, and whatever a broken reply causes
        raise _failure(symbol, error) from None
    finally:
        yf.config.debug.hide_exceptions = hidden


def _failure(symbol: str, error: Exception) -> RegimeclError:
    """yfinance blames the symbol for a server's error and hides the HTTP status, so Yahoo is asked once more."""
    import yfinance as yf

    throttled = _OutageError("Yahoo is throttling requests (rate limit); wait some minutes and try again")
    if isinstance(error, yf.exceptions.YFRateLimitError):
        return throttled
    query = {"period1": _START, "period2": int(_now().timestamp()), "interval": "1d"}
    try:
        status = yf.data.YfData().get(_CHART + symbol, query, _TIMEOUT_SECONDS).status_code
    except yf.exceptions.YFRateLimitError:
        return throttled
    except (AttributeError, TypeError):  # the name is private, and may go or change
        return SourceError(f"yfinance failed ({type(error).__name__}); check the symbol and the connection")
    except Exception:
        return _OutageError("Yahoo is unreachable, so you may be offline; check the connection or proxy")
    if status == 404:
        return DataError(f"Yahoo has no prices for {symbol}: an unknown symbol, or delisted; check it")
    kind, cause = (_OutageError, f"HTTP {status}") if status >= 400 else (SourceError, type(error).__name__)
    return kind(f"Yahoo sent an empty or broken reply ({cause}); try again later")


def _quotes(reply: pd.DataFrame, about: Any) -> Quotes:
    """The rows of finished days, on the exchange's own dates."""
    now = _now().tz_convert(reply.index.tz)
    end = about.get("currentTradingPeriod", {}).get("regular", {}).get("end", now)
    session = (end - pd.Timedelta(seconds=1)).date()
    first_open = now.date()
    if now < end + _SETTLING:
        first_open = min(session, now.date() + pd.Timedelta(days=1))
    elif session == now.date():
        first_open += pd.Timedelta(days=1)
    rows = reply.tz_localize(None)
    rows = rows.set_axis(rows.index.normalize().as_unit("us"))[rows.index < pd.Timestamp(first_open)]
    null = rows["close"].isna() | ((rows["close"] == 0) & (rows["volume"] == 0))
    if null.all():
        raise ValueError("no prices")
    # Holidays come as null rows too, but without volume and after the last trade.
    last_trade = (about.get("regularMarketTime") or now).date()
    recent = rows["volume"][null & (rows.index >= pd.Timestamp(session) - pd.Timedelta(days=LONGEST_HOLIDAY_DAYS))]
    blank = {f"{day:%Y-%m-%d}": bool(volume or day.date() <= last_trade) for day, volume in recent.items()}
    splits = {f"{day:%Y-%m-%d}": ratio for day, ratio in rows["stock splits"].items() if 0 < ratio < np.inf}
    bars = rows[list(FIELDS)].astype(float).mask(null, axis="index")
    return Quotes(bars, _market(about), _now().isoformat(), splits, blank, currency_code(about.get("currency") or ""))


def _market(about: Any) -> str:
    """New York's stock exchanges close together, and with the sample. Any other exchange is a market of its own."""
    zone = about.get("exchangeTimezoneName")
    exchange = about.get("exchangeName")
    cash = about.get("instrumentType") in ("EQUITY", "ETF", "INDEX", "MUTUALFUND") and exchange != "NYB"
    return "us" if cash and zone == "America/New_York" else str(exchange or zone)
