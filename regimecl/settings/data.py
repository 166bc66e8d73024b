"""How prices are read and repaired."""

import codecs
import os
import re
import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from regimecl.schema import Section, comma_separated, must, one_or_more
from regimecl.settings.dates import FirstDay

Repair = Literal[
    "rescale",
    "keep-jumps",
    "keep-first",
    "keep-last",
    "drop",
    "daily",
    "adjust",
    "spikes",
    "weekends",
    "keep-prices",
    "skip",
]


def _as_text(source: Any) -> Any:
    """`none` takes back a source that a settings file or a store names."""
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    return "" if isinstance(source, str | None) and source in (None, "none") else source


def _is_encoding(name: str) -> bool:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        return False
    return True


_Column = Annotated[str, BeforeValidator(lambda name: str(name) if isinstance(name, int) else name)]
_Condition = Annotated[str, must(lambda text: "=" in text, "{} names no value; write it like Series=EQ")]
_Zone = Annotated[
    str,
    must(lambda name: name in zoneinfo.available_timezones(), "unknown time zone {}; write it like America/New_York"),
]
_Time = Annotated[
    str,
    must(
        re.compile(r"([01]?\d|2[0-3]):[0-5]\d").fullmatch,
        "{} is no time of day; write it like 17:00, or 23:59 for calendar days",
    ),
    AfterValidator(lambda time: time.zfill(5)),
]
_Encoding = Annotated[str, must(_is_encoding, "unknown encoding {}; write it like cp1250 or utf-16")]
_Source = Annotated[str, BeforeValidator(_as_text)]
_Sources = Annotated[tuple[_Source, ...], AfterValidator(lambda sources: tuple(filter(None, sources)))]


class DataSettings(Section):
    columns: tuple[_Column, ...] = ()
    """The columns that hold the closes, by name or by number from 1; found from the header by default."""
    where: tuple[_Condition, ...] = ()
    """Read only the rows in which a column has a value, as in `Series=EQ`. Values for one column are alternatives."""
    values: Literal["prices", "returns", "percent", "log", "pnl"] = "prices"
    """What files hold: prices, simple daily returns as fractions or in percent, log returns, or daily P&L."""
    capital: PositiveFloat | None = None
    """What a day's P&L is a return on, in the same currency."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Settles dates such as 01/02/03; decided once per column by default."""
    decimal: Literal[".", ","] | None = None
    """Settles numbers such as 1,378; decided once per column by default."""
    timezone: _Zone | None = None
    """The exchange's zone, such as `Asia/Tokyo`, in which Unix and UTC times become dates."""
    midnight: Literal["starts", "ends"] | None = None
    """Whether a price stamped 00:00 belongs to the day that starts then, or closes the day that ends."""
    session_end: _Time | None = None
    """The last minute of a session in intraday bars, such as `17:00`; told from the weekend's break by default."""
    encoding: _Encoding | None = None
    """The encoding of text files that have no byte-order mark; detected by default."""
    sheet: str | None = None
    """The sheet of a workbook to read; every sheet that holds prices by default."""
    since: FirstDay | None = None
    """First day that is read."""
    market: str | None = None
    """The market of all assets that would otherwise be markets of their own. They must close at the same time."""
    markets: dict[str, str] = {}
    """The market of single assets, by name. It beats the source and `market`."""
    levels: tuple[str, ...] = ()
    """Assets that move by differences and may be zero or negative: yields, spreads, oil. Their forecasts are in the
    series' own unit."""
    implied: _Sources = ()
    """Sources of annual implied volatility: files, folders or `yahoo:^VIX`. A series named after an asset is that
    asset's, and any other is the market's."""
    events: _Source = ""
    """A file of scheduled events, with the column `date` and any of `asset`, `event`, `timing` and `announced`."""
    repair: tuple[Repair, ...] = ()
    """What to do about a fault in the prices. The message that refuses them names the repairs that apply."""
    max_rows: PositiveInt = 50_000_000
    """The most rows, and the most closes, that one file may hold once unpacked."""
    max_columns: PositiveInt = 30_000
    """The most columns that one file may have."""
    cache_dir: str | None = None
    """Where Yahoo's replies are kept; the user's cache folder by default."""
    cache_minutes: NonNegativeFloat = 0
    """How long a cached reply is used without asking Yahoo again."""
    retries: int = Field(2, ge=0, le=8)
    """Further attempts after Yahoo fails, 1, 2, 4... seconds apart."""

    _listed = field_validator("columns", "where", "implied", mode="before")(one_or_more)
    _split = field_validator("repair", "levels", mode="before")(comma_separated)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.values == "pnl" and self.capital is None:
            raise ValueError("P&L needs the capital that it was earned on; give --capital (data.capital)")
        for pair in ({"rescale", "keep-jumps"}, {"keep-first", "keep-last"}):
            if pair <= set(self.repair):
                raise ValueError(f"the repairs {' and '.join(sorted(pair))} exclude each other; choose one")
        return self


def option(name: str, value: str = "") -> str:
    """How a message names a reader option: as the flag of `regimecl prices`, and as the setting for other commands."""
    flag = "column" if name == "columns" else name.replace("_", "-")
    return f"--{flag}{value and ' '}{value} (setting data.{name})"
