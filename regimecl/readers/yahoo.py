"""Daily bars from Yahoo Finance, through yfinance, with a cache that a bad reply cannot spoil."""

import contextlib
import io
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import platformdirs
import pyarrow as pa

from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError
from regimecl.io.atomic import write_file
from regimecl.market.series import FIELDS, DateRange, PriceSeries
from regimecl.settings.data import DataSettings

PREFIX = "yahoo:"

_SYMBOL = re.compile(r"\^?[A-Z0-9][A-Z0-9.=&_-]{0,31}")  # yfinance puts it into the address unchecked
_SETTLING = pd.Timedelta(minutes=20)  # the closing auction, and Yahoo's delay
_TIMEOUT_SECONDS = 30
_CACHE_FORMAT = 1


@dataclass(frozen=True)
class Download:
    history: PriceSeries
    description: str
    stale: str = ""
    """Why the prices may be out of date, if they may."""
    notices: tuple[str, ...] = ()
    splits: pd.Series = field(default_factory=lambda: _dated({}))
    """The splits that Yahoo lists, as ratios (4.0 for 4:1) on a date index."""


@dataclass(frozen=True)
class _Quotes:
    bars: pd.DataFrame
    """Adjusted open, high, low and close on a date index."""
    market: str
    fetched: pd.Timestamp
    splits: dict[str, float]


def download(ticker: str, window: DateRange, settings: DataSettings) -> Download:
    """A ticker's whole adjusted history up to its last finished session, from Yahoo or failing that the cache."""
    symbol = ticker.strip().upper()
    if not _SYMBOL.fullmatch(symbol):
        raise SettingsError(f"{ticker!r} is not a Yahoo symbol; write it like yahoo:AAPL or yahoo:^GSPC")
    folder = Path(settings.cache_dir or platformdirs.user_cache_dir("regimecl")).expanduser()
    path = folder / "yahoo" / f"{quote(symbol, safe='')}.parquet"
    cached = _load(path)

    def result(quotes: _Quotes, origin: str, stale: str = "", notices: tuple[str, ...] = ()) -> Download:
        history = PriceSeries(
            symbol, quotes.bars.index.to_numpy("datetime64[us]"), quotes.bars.to_numpy().T, quotes.market
        )
        description = f"adjusted closes from {origin} on {quotes.fetched:%Y-%m-%d %H:%M} UTC"
        splits = _dated(quotes.splits)
        splits = splits[window.holds(splits.index.to_numpy())]
        return Download(history.where(window.holds(history.stamps)), description, stale, notices, splits)

    if cached:
        covered = window.until is not None and cached.bars.index[-1].date() >= window.until
        if covered or pd.Timedelta(0) <= _now() - cached.fetched < pd.Timedelta(minutes=settings.cache_minutes):
            return result(cached, "the cache, filled")
    try:
        reply = _with_retries(symbol, settings.retries)
        quotes = _merged(reply, cached) if cached else reply
    except RegimeclError as error:
        if cached is None:
            raise
        ends = f"{cached.bars.index[-1]:%Y-%m-%d}"
        return result(cached, "the cache, filled", f"using a stale cache that ends on {ends}, because {error}")
    notices = _save(quotes, path)
    if kept := len(quotes.bars) - len(reply.bars):
        notices += (f"Yahoo's reply lacked {kept} day(s) that the cache holds; those were kept",)
    ends_early = reply.bars.index[-1] < quotes.bars.index[-1]
    stale = f"Yahoo's reply ends on {reply.bars.index[-1]:%Y-%m-%d}, so later days are from a stale cache"
    return result(quotes, "Yahoo Finance, fetched", stale if ends_early else "", notices)


def _dated(values: dict[str, float]) -> pd.Series:
    return pd.Series(list(values.values()), pd.DatetimeIndex(list(values)).as_unit("us"), float).sort_index()


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _with_retries(symbol: str, retries: int) -> _Quotes:
    for attempt in range(retries):
        with contextlib.suppress(SourceError):
            return _fetch(symbol)
        sleep(2**attempt)
    return _fetch(symbol)


def _fetch(symbol: str) -> _Quotes:
    import yfinance as yf  # slow to import, and rarely needed

    hidden, yf.config.debug.hide_exceptions = yf.config.debug.hide_exceptions, False
    yf.data.YfData.cache_get.cache_clear()  # it remembers failures too
    try:
        ticker = yf.Ticker(symbol)
        reply = ticker.history(
            period="max",
            interval="1d",
            prepost=False,
            actions=True,
            auto_adjust=True,
            back_adjust=False,
            repair=False,  # its results depend on the day that it runs
            keepna=False,
            rounding=False,
            timeout=_TIMEOUT_SECONDS,
        )
        about = ticker.get_history_metadata()
        bars = _finished(reply.rename(columns=str.lower)[list(FIELDS)].dropna(subset="close").astype(float), about)
    except yf.exceptions.YFRateLimitError:
        raise SourceError("Yahoo is throttling requests (rate limit); wait some minutes and try again") from None
    except yf.exceptions.YFTickerMissingError:
        raise DataError(f"Yahoo has no prices for {symbol}: an unknown symbol, or delisted; check it") from None
    except Exception as error:  # the transport's own errors, and whatever a broken reply causes
        if isinstance(error, OSError) and not isinstance(error, json.JSONDecodeError):
            raise SourceError("Yahoo is unreachable, so you may be offline; check the connection or proxy") from None
        raise SourceError(f"Yahoo sent a broken reply ({type(error).__name__}); try again later") from None
    finally:
        yf.config.debug.hide_exceptions = hidden
    if bars.empty:
        raise SourceError(f"Yahoo sent an empty reply for {symbol}; try again later")
    splits = {f"{day:%Y-%m-%d}": ratio for day, ratio in reply["Stock Splits"].items() if 0 < ratio < np.inf}
    return _Quotes(bars, _market(about), _now(), splits)


def _finished(bars: pd.DataFrame, about: Any) -> pd.DataFrame:
    """Bars on the exchange's own dates, without a session that is still open."""
    if bars.empty:
        return bars
    now = _now().tz_convert(bars.index.tz)
    first_open = now.date()
    session = about.get("currentTradingPeriod", {}).get("regular", {})
    if isinstance(session.get("end"), pd.Timestamp):
        ends = (session["end"] - pd.Timedelta(seconds=1)).date()
        if now < session["end"] + _SETTLING:
            first_open = min(ends, now.date() + pd.Timedelta(days=1))
        elif ends == now.date():
            first_open += pd.Timedelta(days=1)
    days = bars.index.tz_localize(None).normalize().as_unit("us")
    return bars.set_axis(days)[days < pd.Timestamp(first_open)]


def _market(about: Any) -> str:
    """New York's stock exchanges close together, and with the sample. Any other exchange is a market of its own."""
    zone, exchange = about.get("exchangeTimezoneName"), about.get("exchangeName")
    cash = about.get("instrumentType") in ("EQUITY", "ETF", "INDEX", "MUTUALFUND") and exchange != "NYB"
    return "us" if cash and zone == "America/New_York" else str(exchange or zone).lower()


def _merged(reply: _Quotes, cached: _Quotes) -> _Quotes:
    """The reply with the cached days that it lacks. Adjusted history is restated, so those are joined on returns."""
    lacking = cached.bars.index.difference(reply.bars.index)
    if lacking.empty:
        return reply
    factors = (reply.bars["close"] / cached.bars["close"]).replace(np.inf, np.nan)
    factors = factors.where(factors > 0).bfill().ffill()
    if factors.isna().any():
        raise SourceError("Yahoo's reply shares no day with the cache, so the two cannot be joined; try again later")
    kept = cached.bars.loc[lacking].mul(factors[lacking], axis="index")
    return replace(reply, bars=pd.concat([reply.bars, kept]).sort_index(), splits=cached.splits | reply.splits)


def _load(path: Path) -> _Quotes | None:
    """The cached quotes; a damaged file counts as none."""
    try:
        bars = pd.read_parquet(io.BytesIO(path.read_bytes()), page_checksum_verification=True)
        about, bars.attrs = bars.attrs, {}
        if about["format"] == _CACHE_FORMAT and not bars.empty:
            return _Quotes(bars[list(FIELDS)], about["market"], pd.Timestamp(about["fetched"]), about.get("splits", {}))
    except (OSError, KeyError, ValueError, pa.ArrowException):
        pass
    return None


def _save(quotes: _Quotes, path: Path) -> tuple[str, ...]:
    """Replace the cached file in one step; gives a notice if that fails."""
    bars = quotes.bars.copy()
    bars.attrs = {"format": _CACHE_FORMAT, "market": quotes.market, "fetched": quotes.fetched.isoformat()}
    bars.attrs["splits"] = quotes.splits
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, bars.to_parquet(write_page_checksum=True))
    except OSError as error:
        return (f"cannot write the cache {path}: {error.strerror}; set data.cache_dir to a writable folder",)
    return ()
