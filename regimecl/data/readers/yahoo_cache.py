"""What Yahoo has said of one ticker, kept so that a bad reply cannot spoil it and a good one mends it."""

import datetime as dt
import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from regimecl.data.checks.refusals import UNIT_SWITCH
from regimecl.data.series import FIELDS
from regimecl.errors import SourceError
from regimecl.io.atomic import write_file
from regimecl.wording import listed

_FORMAT = 1
_MOST_WITHDRAWN = 2


class Quotes(NamedTuple):
    bars: pd.DataFrame
    """Adjusted open, high, low and close on a date index. In a reply, a day listed without prices is NaN."""
    market: str
    fetched: str
    """When, in ISO form."""
    splits: Mapping[str, float] = {}
    blank: Mapping[str, bool] = {}
    """Recent finished days that are listed without prices, and whether each may have been a session."""
    currency: str | None = None

    @property
    def last_day(self) -> dt.date:
        return self.bars.index[-1].date()


def is_sound(close: pd.Series) -> bool:
    """Whether all closes are positive and in one unit."""
    return bool((_units(close) == 0).all())


def merged(reply: Quotes, cached: Quotes) -> tuple[Quotes, list[str]]:
    """The reply, with the cached bars that it lacks or spoils, and notices of what was kept or withdrawn.

    Adjusted history is restated, so the kept bars are joined on returns. A day or two that are gone from between days
    with prices were withdrawn, and any larger hole is a fault. A bad bar with no good one to stand in for it reaches
    the checks, as oil's negative close of April 2020 must.
    """
    old, new = cached.bars["close"].align(reply.bars["close"].dropna())
    factors = (new / old).where((old > 0) & (new > 0))
    if factors.isna().all():
        raise SourceError("Yahoo's reply shares no day with the cache, so the two cannot be joined; try again later")
    agreed = np.log(factors).abs().idxmin()
    old_unit, new_unit = (unit - unit[agreed] for unit in (_units(old), _units(new)))
    factors = factors.where(old_unit == new_unit).bfill().ffill()

    # A null in place of a good bar is a passing fault; in place of a bad one it is a correction.
    absent = old.notna() & ~old.index.isin(reply.bars.index)
    lacking = absent | (new.isna() & (old_unit != 0))
    in_a_hole = absent & (new.shift(1).isna() | new.shift(-1).isna())
    withdrawn = lacking & (lacking.sum() <= _MOST_WITHDRAWN and not in_a_hole.any())
    poorer = ((cached.bars > 0).sum(axis=1) - (reply.bars > 0).sum(axis=1)).reindex(old.index) > 0
    kept = ~withdrawn & (new.isna() | ((old_unit == 0) & ((new_unit != 0) | poorer)))

    days = old.index[kept]
    bars = pd.concat([reply.bars.drop(days, errors="ignore"), cached.bars.loc[days].mul(factors[days], axis="index")])
    # yfinance moves the split of an absent day to the row before it.
    whole = reply.bars.index.difference(old.index[absent.shift(-1, fill_value=False)])
    splits = {day: ratio for day, ratio in cached.splits.items() if day not in whole}
    splits |= {day: ratio for day, ratio in reply.splits.items() if day in whole}
    blank = {day: session for day, session in reply.blank.items() if day not in days}
    told = {
        "Yahoo's reply lacked or spoilt {}; the cache's prices were kept": days,
        "Yahoo has withdrawn {}, so the cache has dropped it too": old.index[withdrawn],
    }
    currency = reply.currency or cached.currency
    notices = [text.format(listed(days.astype(str))) for text, days in told.items() if len(days)]
    return reply._replace(bars=bars.sort_index(), splits=splits, blank=blank, currency=currency), notices


def _units(close: pd.Series) -> pd.Series:
    """The power of ten by which each close's unit differs from the first's; NaN for what is no positive price."""
    steps = np.log10(close[(close > 0) & (close < np.inf)]).diff()
    return steps.where(steps.abs() >= np.log10(UNIT_SWITCH), 0).round().cumsum().reindex(close.index)


def load(path: Path) -> Quotes | None:
    """The cached quotes; a damaged file counts as none."""
    with suppress(OSError, KeyError, TypeError, ValueError, pa.ArrowException):
        bars = pd.read_parquet(io.BytesIO(path.read_bytes()), page_checksum_verification=True)
        about = bars.attrs
        bars.attrs = {}
        if about.pop("format") == _FORMAT and len(bars):
            return Quotes(bars[list(FIELDS)], **about)
    return None


def save(quotes: Quotes, path: Path) -> list[str]:
    """Replace the cached file in one step; gives a notice if that fails."""
    about = quotes._asdict()
    bars = about.pop("bars").dropna(subset="close")
    bars.attrs = {"format": _FORMAT, **about}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, bars.to_parquet(write_page_checksum=True))
    except OSError as error:
        return [f"cannot write the cache {path}: {error.strerror}; set data.cache_dir to a writable folder"]
    return []
