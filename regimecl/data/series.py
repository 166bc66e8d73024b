"""One asset's rows as arrays, and the way from a frame to them and back."""

import datetime as dt
import hashlib
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from regimecl.data.covariates import IMPLIED_VOL
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT

FIELDS = ("open", "high", "low", "close")
COLUMNS = ("date", "asset", *FIELDS, "market")
IS_LEVEL = "is_level"
"""A further column, there only if some asset moves by differences."""
CURRENCY = "currency"
"""A further column, there only if a source names some asset's currency: `USD`, `EUR`, or `GBp` for pence."""
CLOSE_ONLY = np.array([[np.nan], [np.nan], [np.nan], [1]])
"""Times closes, it gives bars that have nothing else."""

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


SideKind = Literal["split", "past split", "factor", "distribution", "return", "contract", "change", "unknown"]


class SideColumn(NamedTuple):
    """A column that gives no price, but may have something to say of one."""

    name: str
    kind: SideKind
    """What its label says it holds. A `split` is new shares for an old one, and a `past split` one that the closes are
    said to reflect. A `factor` may be either way round, a `contract` is a number for what each row prices, and a
    `change` is any other known figure, such as a previous close."""

    @property
    def label(self) -> str:
        return f"the column {self.name!r}"


@dataclass(frozen=True)
class PriceSeries:
    asset: str
    stamps: np.ndarray
    """`datetime64[us]`; before the checks, in any order and perhaps with a time of day."""
    bars: np.ndarray
    """Open, high, low and close, a row for each. NaN is missing; infinity is a cell that was no number."""
    market: str = ""
    is_growth: bool = False
    """Whether each close is one plus its day's return, until the checks have compounded them."""
    unreadable: str = ""
    """Where the first close that was no number stands."""
    beside: dict[SideColumn, np.ndarray] = field(default_factory=dict)
    """The source's other numbers for each row, until the checks have used them."""
    selector: str = ""
    """Where dates repeat and a column tells their rows apart, its commonest value, as `Series=EQ`."""
    is_level: bool = False
    """Whether it moves by differences, as a yield does, and not by ratios."""
    currency: str | None = None
    """What its last close is quoted in, if the source says so."""
    in_percent: bool = False
    """Whether the source wrote its closes with a percent sign."""

    @property
    def close(self) -> np.ndarray:
        return self.bars[3]

    @property
    def moves(self) -> np.ndarray:
        """From each close to the next: the log return, or a level's difference."""
        return np.diff(self.close if self.is_level else np.log(self.close))

    @property
    def days(self) -> np.ndarray:
        return self.stamps.astype("datetime64[D]")

    @property
    def midnights(self) -> np.ndarray:
        return self.days.astype("datetime64[us]")

    @property
    def weekdays(self) -> np.ndarray:
        return weekday(self.days)

    def day(self, row: int) -> dt.date:
        return self.stamps[row].astype("datetime64[D]").item()

    def gaps(self) -> np.ndarray:
        """Calendar days from each row to the next."""
        return np.diff(self.days).astype(int)

    def take(self, rows: np.ndarray | slice) -> Self:
        beside = {column: values[rows] for column, values in self.beside.items()}
        return replace(self, stamps=self.stamps[rows], bars=self.bars[:, rows], beside=beside)

    def shifted(self, steps: np.ndarray) -> Self:
        """With each of `moves` less its step. The last bar stays as it is."""
        shift = np.append(steps, 0)[::-1].cumsum()[::-1]
        return replace(self, bars=self.bars + shift if self.is_level else self.bars * np.exp(shift))

    def where(self, keep: np.ndarray) -> Self:
        return self if keep.all() else self.take(keep)

    def in_order(self) -> Self:
        ordered = (self.stamps[1:] >= self.stamps[:-1]).all()
        return self if ordered else self.take(np.argsort(self.stamps, kind="stable"))


@dataclass(frozen=True)
class DateRange:
    """The days that are read, both ends included."""

    since: dt.date | None = None
    until: dt.date | None = None

    def holds(self, stamps: np.ndarray) -> np.ndarray:
        first = np.datetime64(self.since or dt.date.min, "us")
        return (stamps >= first) & (stamps < np.datetime64(self.until or dt.date.max, "us") + np.timedelta64(1, "D"))


def clean_name(name: object) -> str:
    """A name without outer spaces or anything that would steer a terminal."""
    return _CONTROLS.sub(" ", unicodedata.normalize("NFC", str(name))).strip()


def rows_of_each(codes: np.ndarray, count: int) -> list[np.ndarray | slice]:
    """For each code below `count`, the rows that have it, in their order."""
    spans = zip([0, *(ends := np.cumsum(np.bincount(codes, minlength=count)).tolist())], ends, strict=False)
    if (codes[1:] >= codes[:-1]).all():
        return [slice(start, end) for start, end in spans]
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort on small integers
    return [order[start:end] for start, end in spans]


def is_laid_out(prices: object) -> bool:
    """Whether `prices` has the columns and types that `frame_of` gives."""
    if not isinstance(prices, pd.DataFrame):
        return False
    if tuple(name for name in prices.columns if name not in (IS_LEVEL, CURRENCY, IMPLIED_VOL)) != COLUMNS:
        return False
    types = prices.dtypes
    return isinstance(types["date"], np.dtype) and types["date"].kind == "M" and (types[list(FIELDS)] == "f8").all()


def histories_in(prices: pd.DataFrame, window: DateRange) -> list[PriceSeries]:
    """The assets of a frame that `is_laid_out`."""
    codes, names = pd.factorize(prices["asset"])
    stamps = prices["date"].to_numpy("datetime64[us]")
    bars = np.array([prices[name].to_numpy() for name in FIELDS])
    if (unplaced := (codes < 0) | np.isnat(stamps)).any():
        raise DataError(f"row {unplaced.argmax() + 1} of the prices has no date or no asset; fill it in or drop it")
    keep = window.holds(stamps) & ~np.isnan(bars[3])
    markets = prices["market"].array
    levels = levels_in(prices)
    histories = []
    currencies = currencies_in(prices)
    for name, rows in zip(names, rows_of_each(codes, len(names)), strict=True):
        market = markets[rows.start if isinstance(rows, slice) else rows[0]]
        market = "" if pd.isna(market) else clean_name(market)
        history = PriceSeries(
            clean_name(name),
            stamps[rows],
            bars[:, rows],
            market,
            is_level=name in levels,
            currency=currencies.get(name),
        )
        histories.append(history.where(keep[rows]))
    return histories


def levels_in(prices: pd.DataFrame) -> frozenset[str]:
    """The assets that move by differences."""
    return frozenset(prices["asset"][prices[IS_LEVEL].eq(True)].unique() if IS_LEVEL in prices else ())


def with_levels(prices: pd.DataFrame, levels: Collection[str]) -> pd.DataFrame:
    return prices.assign(**{IS_LEVEL: prices["asset"].isin(levels)}) if levels else prices


def currencies_in(prices: pd.DataFrame) -> dict[str, str]:
    """The currency of each asset whose source names one."""
    return prices.groupby("asset", sort=False)[CURRENCY].last().dropna().to_dict() if CURRENCY in prices else {}


def with_currencies(prices: pd.DataFrame, currencies: Mapping[str, str]) -> pd.DataFrame:
    """With the column `currency`, unless no asset has one. It is missing for the assets that have none."""
    return prices.assign(**{CURRENCY: prices["asset"].map(currencies).astype(TEXT)}) if currencies else prices


def currency_code(text: str) -> str | None:
    """A currency in capitals, or as `GBp` and `ZAc` for pence and South African cents. None if it is no code."""
    minor_units = {"GBp": "GBp", "GBX": "GBp", "ZAC": "ZAc", "ZAX": "ZAc"}
    code = minor_units.get(text) or minor_units.get(text.upper(), text.upper())
    return code if re.fullmatch("[A-Za-z]{3}|USD[TC]", code) else None


def frame_of(histories: list[PriceSeries]) -> pd.DataFrame:
    """Checked histories as the frame that every other part takes."""
    sizes = [len(history.stamps) for history in histories]
    bars = np.concatenate([np.empty((4, 0)), *(history.bars for history in histories)], axis=1)
    assets = [history.asset for history in histories]
    markets = [history.market for history in histories]
    names = pd.array(assets, TEXT).repeat(sizes)
    columns = {
        "date": np.concatenate([np.empty(0, "datetime64[us]"), *(history.stamps for history in histories)]),
        "asset": names,
        **dict(zip(FIELDS, bars, strict=True)),
        "market": names.copy() if markets == assets else pd.array(markets, TEXT).repeat(sizes),
    }
    prices = with_levels(pd.DataFrame(columns, copy=False), [each.asset for each in histories if each.is_level])
    return with_currencies(prices, {each.asset: each.currency for each in histories if each.currency})


def overview(prices: pd.DataFrame) -> pd.DataFrame:
    """By asset: `market`, `first` and `last` day, the count of `days`, and the last `close`."""
    dates = {"first": ("date", "first"), "last": ("date", "last"), "days": ("date", "size")}
    return prices.groupby("asset", sort=False).agg(market=("market", "first"), **dates, close=("close", "last"))


def prices_hash(prices: pd.DataFrame) -> str:
    """SHA-256 of the prices' values, which does not depend on the file that they came from."""
    digest = hashlib.sha256()
    for name in prices.columns.intersection(COLUMNS).sort_values():
        column = prices[name]
        if name == "date":
            values = column.to_numpy("datetime64[D]").astype("<i8")
        elif name in ("asset", "market"):
            codes, names = pd.factorize(column)
            digest.update("\0".join(names).encode())
            values = codes.astype("<i8")
        else:
            values = column.fillna(0).to_numpy("<f8")
        digest.update(values.tobytes())
    digest.update("\0".join(sorted(levels_in(prices))).encode())
    return digest.hexdigest()


def weekday(days: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (days.astype(int) + 3) % 7
