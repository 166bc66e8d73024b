"""Columns of dates in any style, with the order of day and month decided once per column."""

import datetime as dt
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regimecl.data.readers.cells import Column, distinct, is_text, matches, quoted, text_column
from regimecl.data.readers.words import DATE_FILLERS, MONTHS, fold
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_STAMP = (
    rf"^(?P<day>.*?)(?:[ T,_:]+(?P<clock>{CLOCK}|[0-2]\d[0-5]\d[0-5]\d) ?"
    r"(?P<zone>[A-Za-z]{0,5}(?:[-+]\d\d:?\d*)?)(?: ?[(\[].*[)\]])?)?$"
)
_PRICE = re.compile(r"-?\d{0,4}(?:[.,]\d*)?")
_UTC = r"Z|UTC|(?:UTC|GMT)?\+00:?0*"
_NUMBER = r"-?\d+(?:\.0*)?|\d{5}[.,]\d+|\d{9,}\.\d+|-?\d\.\d+[eE][-+]?\d+"
_BUDDHIST_YEAR = r"\b25\d\d(?=\b|\d{4}$)"  # Thailand's, for 1957 to 2056
_BUDDHIST = r".*[-/. ]25\d\d|25\d\d[-/.]\d\d?[-/.]\d\d?|25\d\d[01]\d[0-3]\d"
_NAT = np.datetime64("NaT", "us")
_SERIALS = (10_000, 80_000)  # 1927 to 2119
_EXCEL_EPOCH = -25_569
_UNIX_SECONDS = 5e9  # larger numbers are in a finer unit
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Dates:
    stamps: np.ndarray
    """`datetime64[us]` as written, whatever the offset beside it; NaT where a cell is no date."""
    style: str
    dotted: bool = False
    """Whether they are written like 31.01.2024, as in countries where a point may separate thousands."""
    midnights: bool = False
    """Whether they are written with a time, which is nearly always 00:00."""


@dataclass(frozen=True)
class _Day:
    """The three numbers of a date as written, and the orders that its form allows."""

    numbers: tuple[str, str, str]
    orders: tuple[str, ...]

    def read(self, order: str) -> dt.date | None:
        order = order if order in self.orders else self.orders[0]
        year, month, day = (self.numbers[order.index(part)] for part in "ymd")
        if len(year) not in (2, 4) or len(day) > 2 or (len(year) == 4 and year[0] == "0"):
            return None
        latest = dt.date.today().year + 1  # a two-digit year is the last one that is no later
        try:
            return dt.date(int(year) if len(year) == 4 else latest - (latest - int(year)) % 100, int(month), int(day))
        except ValueError:
            return None


def date_form(cell: str) -> str | None:
    """`text` if a cell is shaped like a date, `number` if it may be a serial, a Unix time or 20240131."""
    if _PRICE.fullmatch(cell):
        return None
    if re.fullmatch(_NUMBER, cell):
        size = abs(float(cell.replace(",", ".")))
        return "number" if _SERIALS[0] <= size < 1e19 or (len(cell) == 6 and cell.isdigit()) else None
    stamp = re.match(_STAMP, cell) if 5 < len(cell) < 80 else None
    return "text" if stamp and (_day_of(stamp["day"]) or re.fullmatch(r"\d{8}", stamp["day"])) else None


def parse_dates(column: Column, settings: DataSettings) -> Dates:
    """The cells as dates. Raises if day and month cannot be told apart."""
    if pa.types.is_temporal(column.type):
        zone = getattr(column.type, "tz", None)
        local = pc.local_timestamp(column) if zone else column
        stamps = np.asarray(local.cast(pa.timestamp("us"), safe=False))
        local = _localised(stamps, np.full(len(stamps), zone in ("UTC", "+00:00")), settings)
        return Dates(local, "typed dates", midnights=_at_midnight(local, bool(zone)))
    codes, cells = distinct(column if is_text(column) else column.cast(pa.string()))
    parts = pc.extract_regex(pc.utf8_trim_whitespace(cells), f"(?s){_STAMP}")
    days, clocks, zones = (pc.struct_field(parts, name) for name in ("day", "clock", "zone"))
    if buddhist := len(days) > 0 and matches(days, _BUDDHIST).mean() > 0.5:
        days = text_column([re.sub(_BUDDHIST_YEAR, _common_era, day or "", count=1) for day in days.to_pylist()])
    numeric = matches(days, _NUMBER)
    stamps, utc = np.full(len(cells), _NAT), matches(zones, _UTC)
    written = _written(days.filter(~numeric), settings.date_order)
    stamps[~numeric], style = written.stamps, written.style
    if numeric.any():
        stamps[numeric], kind = _numbered(days.filter(numeric))
        utc[numeric] |= kind == "Unix times"
        style = kind if numeric.mean() > 0.5 else style
    stamps = _localised(stamps + parse_clocks(clocks), utc, settings)
    midnights = _at_midnight(stamps, utc | matches(clocks, ".+"))
    return Dates(stamps[codes], f"{style} in the Buddhist era" if buddhist else style, written.dotted, midnights)


def with_midnights_placed(dates: Dates, label: str, price: str, settings: DataSettings, notices: list[str]) -> Dates:
    """A bar is often stamped with its start, but a snapshot at midnight is the close of the day before.

    `label` is that of the dates, and `price` that of the closes if they come without a range.
    """
    ends, days = settings.midnight == "ends", dates.stamps.astype("datetime64[D]")
    if settings.midnight is None and dates.midnights:
        mondays, saturdays = (np.is_busday(days, weekmask=day).sum() for day in ("Mon", "Sat"))
        if ends := "snap" in label.lower() or (saturdays > 2 and not mondays):
            undo = option("midnight", "starts")
            notices.append(f"prices at 00:00 were taken for the closes of the day before, which {undo} prevents")
        elif saturdays > 2 and "price" in price.lower():
            notices.append(f"if each price at 00:00 closes the day before, give {option('midnight', 'ends')}")
    if not ends:
        return dates
    return replace(dates, stamps=np.where(dates.stamps == days, dates.stamps - 1, dates.stamps))


def _common_era(year: re.Match[str]) -> str:
    return str(int(year[0]) - 543)


def _at_midnight(stamps: np.ndarray, timed: np.ndarray | bool) -> bool:
    return np.count_nonzero(timed & (stamps == stamps.astype("datetime64[D]"))) > 0.9 * np.sum(~np.isnat(stamps))


def parse_clocks(column: Column) -> np.ndarray:
    """Times of day such as 9:30, 4:00 PM or 093000 as `timedelta64[us]`; zero for anything else."""
    codes, cells = distinct(column)
    return np.array([_seconds(cell.strip().lower()) for cell in cells.to_pylist()], "m8[s]").astype("m8[us]")[codes]


def _seconds(clock: str) -> int:
    match = re.fullmatch(r"(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)? ?([ap]m)?", clock)
    if match is None:
        return 0
    hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return min(3600 * hour + 60 * int(match[2]) + int(match[3] or 0), 86_399)


def _day_of(text: str) -> _Day | None:
    if len(text) > 60 or re.search(r"[;|\t]", text) or re.fullmatch(r"[-+]?\d*[.,]\d*|[\d.]+,\d+|[\d,]+\.\d+", text):
        return None
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", fold(text))
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    words = [token for token in tokens if token not in numbers]
    if any(word not in MONTHS and word not in DATE_FILLERS for word in words) or any(len(n) > 4 for n in numbers):
        return None
    months = [str(MONTHS[word]) for word in words if word in MONTHS]
    sizes = [len(number) for number in numbers]
    orders: tuple[str, ...]
    if months and len(numbers) == 2:
        dashed = re.fullmatch(r"\d\d[-/][^\W\d]+[-/]\d\d", text)
        orders = ("ymd",) if sizes[0] == 4 else ("dmy", "ymd") if dashed else ("dmy",)
        return _Day((numbers[0], months[-1], numbers[1]), orders)
    if months and sizes == [4]:
        return _Day((numbers[0], months[-1], "1"), ("ymd",))
    if sizes == [4, 2] and re.fullmatch(r"\d{4}[-/M]\d\d", text):
        return _Day((numbers[0], numbers[1], "1"), ("ymd",))
    if len(numbers) != 3 or sizes[1] > 2 or 3 in sizes:
        return None
    orders = ("ymd",) if sizes[0] == 4 else ("dmy", "mdy") if sizes[2] == 4 else ("dmy", "mdy", "ymd")
    return _Day((numbers[0], numbers[1], numbers[2]), orders)


def _written(column: Column, order: str | None) -> Dates:
    codes, cells = distinct(column)
    if matches(cells, r"[1-9]\d{3}-\d\d-\d\d").all():
        iso = pd.to_datetime(cells.to_pylist(), format="%Y-%m-%d", errors="coerce")
        if iso.notna().all():  # before pandas 3, a far year fails here too
            return Dates(iso.to_numpy("datetime64[us]")[codes], "dates year first")
    texts = cells.to_pylist()
    days = [_day_of(text) for text in texts]
    open_ones = {text: day for text, day in zip(texts, days, strict=True) if day and len(day.orders) > 1}
    dotted = any(re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d+", text) for text in open_ones)
    if open_ones:
        order = order or _order_of(open_ones, dotted)
        _refuse_half_converted([day for day in days if day], order)
    stamps = np.array([day and day.read(order or "ymd") for day in days], "datetime64[D]").astype("datetime64[us]")
    named = not open_ones and any(day and day.orders == ("dmy",) for day in days)
    style = "dates with month names" if named else f"dates {_ORDERS[order if open_ones and order else 'ymd']}"
    return Dates(stamps[codes], style, dotted)


def _order_of(days: dict[str, _Day], dotted: bool) -> str:
    possible = [order for order in _ORDERS if any(order in day.orders for day in days.values())]
    readings = {order: [day.read(order) for day in days.values()] for order in possible}
    fewest = min(reading.count(None) for reading in readings.values())
    valid = {order: [day for day in reading if day] for order, reading in readings.items()}
    fitting = [order for order in possible if readings[order].count(None) == fewest]
    if fewest == len(days):
        return fitting[0]
    # Taking days for years scatters a history over decades. Nothing of the kind tells days from months:
    # twelve monthly prices read the wrong way round look like twelve daily ones.
    spans = {order: (max(valid[order]) - min(valid[order])).days for order in fitting}
    fitting = [order for order in fitting if spans[order] <= min(spans.values()) + 400]
    if "dmy" in fitting and (dotted or "mdy" not in possible):  # 01.02.03 and 01-Feb-03 have a customary order
        return "dmy"
    for other in fitting[1:]:
        for text, one, two in zip(days, readings[fitting[0]], readings[other], strict=True):
            if one != two:
                raise DataError(
                    f"the dates are ambiguous: {quoted(text)} may be {one} or {two}; "
                    f"settle it with {option('date_order', '|'.join(fitting))}"
                )
    return fitting[0]


def _refuse_half_converted(days: list[_Day], order: str) -> None:
    """A spreadsheet in another locale swaps day and month where it can, and leaves the other dates as text."""
    converted = [day.read("ymd") for day in days if day.orders == ("ymd",)]
    left = [day.read(order) for day in days if len(day.orders) > 1]
    if len(converted) > 2 and all(day and day.day <= 12 for day in converted) and all(d and d.day > 12 for d in left):
        raise DataError(
            "dates up to the 12th of a month are written one way and later ones another, so a spreadsheet has "
            "probably swapped their day and month; read the original download instead"
        )


def _numbered(cells: Column) -> tuple[np.ndarray, str]:
    numbers = np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
    padded = matches(cells, r"0\d{5}").any()  # 050602 is no serial
    typical = 100_000 if padded else np.median(np.abs(numbers))
    if typical < _SERIALS[1]:
        inside = (numbers >= 367) & (numbers < _SERIALS[1])
        return _stamps(np.where(inside, np.round((numbers + _EXCEL_EPOCH) * 86_400) * 1e6, np.nan)), "Excel serials"
    for digits, pattern in ((6, "%Y%m"), (6, "%y%m%d"), (8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 10 ** (digits - 1) <= typical < 10**digits:
            texts = [f"{number:0{digits}.0f}" for number in numbers]
            fitting = [text if len(text) == digits else "" for text in texts]
            read = pd.to_datetime(fitting, format=pattern, errors="coerce")
            if np.mean((read.year >= 1700) & (read.year < 2300)) > (0.5 if digits == 8 else 0.9):
                return read.to_numpy("datetime64[us]"), "dates year first"
    if np.abs(numbers).max() < 1e8:
        return np.full(len(numbers), _NAT), "numbers that are not dates"
    thousands = sum(np.abs(numbers) >= _UNIX_SECONDS * 1000.0**power for power in range(3))
    finest = np.max(thousands)
    if np.abs(numbers[thousands == finest]).min() / 1000.0**finest < 1e7:  # early 1970 looks like a coarser unit
        thousands = np.full(len(numbers), finest)
    return _stamps(np.round(numbers / 1000.0**thousands * 1e3) * 1e3), "Unix times"


def _stamps(microseconds: np.ndarray) -> np.ndarray:
    sane = np.abs(microseconds) < _UNIX_SECONDS * 1e6
    return np.where(sane, np.where(sane, microseconds, 0).astype("int64").astype("datetime64[us]"), _NAT)


def _localised(stamps: np.ndarray, utc: np.ndarray, settings: DataSettings) -> np.ndarray:
    """UTC times in the exchange's zone. A week that spills into UTC's weekend shows that the zone is needed."""
    if not utc.any():
        return stamps
    times = pd.DatetimeIndex(stamps)
    if times[utc].dropna().is_normalized:  # plain dates, dressed as midnights
        return stamps
    if settings.timezone:
        local = times.tz_localize("UTC").tz_convert(settings.timezone).tz_localize(None)
        return np.where(utc, local.to_numpy("datetime64[us]"), stamps)
    times = times[utc].dropna().unique()
    weekdays = times.day_of_week
    late_sundays, saturdays = times[(weekdays == 6) & (times.hour >= 11)], times[weekdays == 5]
    spans_a_weekend = times.max() > times.min().normalize() + pd.offsets.Week(weekday=5) + pd.Timedelta(days=1)
    early = late_sundays.normalize().nunique() > 0.05 * times.normalize().nunique() and not len(saturdays)
    late = len(saturdays) > 0 and saturdays.hour.max() < 11 and not (weekdays == 6).any()
    if spans_a_weekend and (early or late):
        example = (late_sundays if early else saturdays)[0]
        raise DataError(
            f"the times are in UTC and some fall on {example:%As, such as %Y-%m-%d %H:%M}, so their dates may be a day "
            f"{'early' if early else 'late'}; name the exchange's zone with {option('timezone')}"
        )
    return stamps
