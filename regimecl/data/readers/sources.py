"""Prices from files, folders, the sample, Yahoo Finance or pandas objects, as one checked frame."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.checks.cautions import note_oddities
from regimecl.data.checks.findings import Extract, Finding, Reading
from regimecl.data.checks.implied import as_fractions
from regimecl.data.checks.inspection import Inspection, RefusedError, concatenated
from regimecl.data.checks.rates import refuse_rate
from regimecl.data.checks.sequence import checked
from regimecl.data.covariates import IMPLIED_VOL
from regimecl.data.panel import NEVER
from regimecl.data.readers.grouping import grouped
from regimecl.data.readers.loading import SAMPLE, expanded, load, name_of
from regimecl.data.readers.naming import told_apart
from regimecl.data.readers.notices import said_unasked, with_notices
from regimecl.data.readers.yahoo import Yahoo
from regimecl.data.series import DateRange, PriceSeries, frame_of, is_laid_out
from regimecl.errors import DataError, RegimeclError, blaming, suggestion
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.data import option
from regimecl.settings.dates import DateLike, last_day

log = logging.getLogger(__name__)

Earlier = Callable[[str], PriceSeries | None]

_ASSET = attrgetter("asset")


def read_prices(*sources: Any, config: Config = None, until: DateLike = None, **options: Any) -> pd.DataFrame:
    """Checked daily prices with the columns date, asset, open, high, low, close and market.

    Lesser faults are logged as warnings, and travel in the frame's `attrs` to the notices of a backtest.

    Args:
        *sources: Files, folders, `"sample"` (the default), `"yahoo:TICKER"`, open files or pandas objects.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        until: The last day that is read. Later ones are cut before anything is checked.
        **options: The settings of the table `[data]`, such as `date_order="dmy"` or `repair="drop"`.

    Returns:
        A row per asset and session, in the source's own unit. Assets come in source order, each by date. Prices are
        adjusted where the source allows, and never filled in. A further column, `is_level`, is there if `levels` names
        an asset that moves by differences, `currency` if a source names one, and `implied_vol`, as a fraction, if a
        source has that column.

    Raises:
        DataError: For prices that cannot be trusted.
        SourceError: If Yahoo cannot be reached.

    Example:
        >>> pd.Series({"2024-01-02": 101.5, "2024-01-03": 102.0}, name="Close").to_csv("acme.csv", index_label="Date")
        >>> rcl.read_prices("acme.csv")[["date", "asset", "close"]]
                date asset  close
        0 2024-01-02  acme  101.5
        1 2024-01-03  acme  102.0
    """
    reading = inspect_prices(*sources, config=config, until=until, **options)
    prices = with_notices(reading)
    for line in said_unasked(reading):
        log.warning(line)
    return prices


def inspect_prices(*sources: Any, config: Config = None, until: DateLike = None, **options: Any) -> Reading:
    """What `read_prices` finds, without raising or logging, so that one fault leaves the other assets standing."""
    return inspect_sequel(sources or [SAMPLE], load_settings(config, until=until, data=options))


def sample_prices() -> pd.DataFrame:
    """Adjusted closes of the S&P 500 and 19 US stocks, 1990 to 2022, for tests and examples only.

    Example:
        >>> rcl.sample_prices()["asset"].nunique()
        20
    """
    return as_prices(None)


def as_prices(
    prices: Any, settings: Settings | None = None, until: DateLike = None, earlier: Earlier = lambda _: None
) -> pd.DataFrame:
    """Anything that `read_prices` takes or gives, as the frame that it gives; None stands for the sample.

    The same checks apply, and the earlier of `until` and `settings.until`. A warning is logged once per process.
    """
    settings = settings or Settings()
    last = min(filter(None, (last_day(until), settings.until)), default=None)
    sources = expanded(SAMPLE if prices is None else prices)
    reading = inspect_sequel(sources, settings.model_copy(update={"until": last}), earlier, not is_laid_out(prices))
    accepted = with_notices(reading, *(one for one in sources if isinstance(one, pd.DataFrame)))
    for line in said_unasked(reading):
        warn_once(line)
    return accepted


def read_series(source: Any, settings: Settings, implied: bool = False) -> list[PriceSeries]:
    """Each series that a source names, even if it begins after `until`. It may be zero, negative, flat or not daily.

    Of a source that has both closes and implied volatilities, `implied` chooses the second.
    """
    # The prices' `midnight = "ends"` would date a series from another source a day before it was known.
    own = {"values": "prices", "columns": (), "where": (), "midnight": settings.data.midnight and "starts"}
    data = settings.data.model_copy(update=own)
    with np.errstate(all="ignore"):
        loaded = [load(one, DateRange(until=settings.until), data, Yahoo()) for one in expanded(source)]
    for one in loaded:
        for line in (*(f"{one.source}: {notice}" for notice in one.notices), *one.findings):
            warn_once(str(line))
    chosen = (series for one in loaded for series in (implied and one.implied) or one.histories or one.implied)
    with blaming(name_of(source)):
        return [_by_day(pieces, strict=True) for pieces in grouped(chosen, _ASSET).values()]


def _by_day(pieces: list[PriceSeries], strict: bool = False) -> PriceSeries:
    """The last value of each day. If `strict`, it must be a number, and the day's only one."""
    series = concatenated(pieces, pieces[0]).in_order()
    repeated = np.diff(series.days, append=NEVER) == 0
    if strict and (faulty := np.isinf(series.close) | (repeated & (series.close != np.roll(series.close, -1)))).any():
        fault = "the value is not a number, or there are several; correct the source"
        raise DataError(f"{series.asset}, {series.day(int(faulty.argmax()))}: {fault}")
    return replace(series, stamps=series.midnights).where(~repeated)


def _with_implied(prices: pd.DataFrame, quotes: dict[str, list[PriceSeries]]) -> pd.DataFrame:
    if not quotes:
        return prices
    values = pd.concat({name: as_fractions(_by_day(own)) for name, own in quotes.items()})
    values = values.reindex(pd.MultiIndex.from_frame(prices[["asset", "date"]]))
    return prices.assign(**{IMPLIED_VOL: values.to_numpy()})


@lru_cache(maxsize=1024)
def warn_once(line: str) -> None:
    log.warning(line)


@np.errstate(all="ignore")  # bad prices are found by their results, and reported
def inspect_sequel(
    sources: Sequence[Any], settings: Settings, earlier: Earlier = lambda _: None, oddities: bool = True
) -> Reading:
    """`inspect_prices` of sources that may hold only the last days of each asset's `earlier` history."""
    read = []
    failures = {}
    yahoo = Yahoo()
    sources = expanded(sources)
    data = settings.data
    window = DateRange(data.since, settings.until)
    skipping = "skip" in data.repair
    for source in sources:
        try:
            read.append(load(source, window, data, yahoo))
        except RegimeclError as error:
            if skipping and isinstance(error, DataError) and len(sources) > 1:
                notice = f"left out by the repair `skip`: {error}"
                read.append(Extract([], "left out", [notice], source=name_of(source)))
            else:
                failures[name_of(source)] = error
    read = told_apart(read, merging=not {"keep-first", "keep-last"}.isdisjoint(data.repair))
    findings = [finding for loaded in read for finding in loaded.findings]
    pieces = grouped((history for loaded in read for history in loaded.priced), _ASSET)
    histories = []
    for asset, parts in pieces.items():
        inspection = Inspection(asset, data, settings.store, partial(earlier, asset))
        with contextlib.suppress(RefusedError):
            history = checked(parts, inspection)
            if oddities:
                refuse_rate(history, inspection)
                note_oddities(history, inspection)
            histories.append(history)
        findings += inspection.findings
    if oddities and not failures:
        findings += _unknown_levels(data.levels, list(pieces))
    if histories and skipping:  # an asset can be left out only where others are sound
        findings = [_passed_over(one) if one.severity == "refused" else one for one in findings]
    prices = _with_implied(frame_of(histories), grouped((one for loaded in read for one in loaded.implied), _ASSET))
    return Reading(prices, tuple(loaded.origin for loaded in read), tuple(findings), failures)


def _unknown_levels(levels: Sequence[str], assets: list[str]) -> list[Finding]:
    known = set(map(str.casefold, assets))
    return [
        Finding(name, None, "warning", "rate", f"{option('levels')} names it, but no source has it; {hint}")
        for name in levels
        if name.casefold() not in known and (hint := suggestion(name, assets))
    ]


def _passed_over(refusal: Finding) -> Finding:
    return replace(refusal, severity="repaired", message=f"left out by the repair `skip`, as {refusal.message}")
