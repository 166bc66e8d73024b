"""Columns of dates in any style, with the order of day and month decided once per column."""

import datetime as dt
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regimecl.data.readers.cells import Cells, distinct, matches, quoted, text_cells
from regimecl.data.readers.words import DATE_WORDS, MONTHS, fold
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_STAMP = (
    rf"(?s)^(?P<day>.*?)(?:[ T,_:]+(?P<clock>{CLOCK}|[0-2]\d[0-5]\d[0-5]\d) ?"
    r"(?P<zone>[A-Za-z]{0,5}(?:[-+]\d\d:?\d*)?)(?: ?[(\[].*[)\]])?)?$"
)
_PRICE = re.compile(r"-?\d{0,4}(?:[.,]\d*)?")
_NO_DAY = re.compile(r"(?s).{61,}|.*[;|\t].*|[-+]?\d*[.,]\d*|[\d.]+,\d+|[\d,]+\.\d+")
_ISO, _WORD, _DIGIT_RUN = map(re.compile, (r"[1-9]\d{3}-\d\d-\d\d", r"[^\W\d_]+", "[0-9]+"))
_UTC = r"Z|UTC|(?:UTC|GMT)?\+00:?0*"
_NUMBER = r"-?\d+(?:\.0*)?|\d{5}[.,]\d+|\d{9,}\.\d+|-?\d\.\d+[eE][-+]?\d+"
_BUDDHIST_YEAR = re.compile(r"\b25\d\d(?=\b|\d{4}$)")  # Thailand's, for 1957 to 2056
_BUDDHIST = r".*[-/. ]25\d\d|25\d\d[-/.]\d\d?[-/.]\d\d?|25\d\d[01]\d[0-3]\d"
_FIRST_SERIAL, _LAST_SERIAL = 10_000, 80_000  # 1927 to 2119
_EXCEL_EPOCH = -25_569
_UNIX_SECONDS = 5e9  # larger numbers are in a finer unit
_ORDERS = {"dmy": "dates day first", "mdy": "dates month first", "ymd": "dates year first"}
_DIGITS = {"%Y%m": 6, "%y%m%d": 6, "%Y%m%d": 8, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}


class Dates(NamedTuple):
    stamps: np.ndarray
    """`datetime64[us]` as written, whatever the offset beside it; NaT where a cell is no date."""
    style: str
    dotted: bool
    """Whether they are written like 31.01.2024, as in countries where a point may separate thousands."""
    timed: bool
    """Whether they are written with a time of day or a zone."""


def date_form(cell: str) -> str | None:
    """`text` if a cell is shaped like a date, `number` if it may be a serial, a Unix time or 20240131."""
    if _PRICE.fullmatch(cell):
        return None
    if re.fullmatch(_NUMBER, cell):
        large = _FIRST_SERIAL <= abs(float(cell.replace(",", "."))) < 1e19
        return "number" if large or re.fullmatch(r"\d{6}", cell) else None
    stamp = 5 < len(cell) < 80 and re.match(_STAMP, cell)
    return "text" if stamp and (_readings(stamp["day"]) or re.fullmatch(r"\d{8}", stamp["day"])) else None


def parse_dates(cells: Cells, settings: DataSettings) -> Dates:
    """The cells as dates. Raises if day and month cannot be told apart."""
    if pa.types.is_temporal(cells.type):
        zone = getattr(cells.type, "tz", None)
        stamps = np.asarray((pc.local_timestamp(cells) if zone else cells).cast("timestamp[us]", safe=False))
        utc = np.full(len(stamps), zone in ("UTC", "+00:00"))
        return Dates(_localised(stamps, utc, settings.timezone), "typed dates", False, bool(zone))
    codes, texts = distinct(cells)
    days, clocks, zones = pc.extract_regex(texts, _STAMP).flatten()
    if buddhist := 2 * matches(days, _BUDDHIST).sum() > len(days):
        days = text_cells([_BUDDHIST_YEAR.sub(lambda year: str(int(year[0]) - 543), day) for day in days.to_pylist()])
    numeric = matches(days, _NUMBER)
    utc = matches(zones, _UTC)
    dotted = bool(matches(days, r"\d\d?\. ?\d\d?\. ?\d+").any())
    stamps = np.empty(len(days), "datetime64[us]")
    stamps[~numeric], style = _written(days.filter(~numeric), settings.date_order, dotted)
    if numeric.any():
        stamps[numeric], kind = _numbered(days.filter(numeric))
        utc[numeric] |= kind == "Unix times"
        style = kind if numeric.mean() > 0.5 else style
    stamps = _localised(stamps + parse_clocks(clocks), utc, settings.timezone)
    if buddhist:
        style += " in the Buddhist era"
    return Dates(stamps[codes], style, dotted, 2 * (utc | matches(clocks, ".+")).sum() > len(days))


def parse_clocks(cells: Cells) -> np.ndarray:
    """Times of day such as 9:30, 4:00 PM or 093000 as `timedelta64`; zero for anything else."""
    codes, texts = distinct(cells)
    return np.array(list(map(_seconds, texts.to_pylist())), "timedelta64[s]")[codes]


def _seconds(clock: str) -> int:
    match = re.fullmatch(r"(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)? ?([ap]m)?", clock.lower())
    if match is None:
        return 0
    hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return min(3600 * hour + 60 * int(match[2]) + int(match[3] or 0), 86_399)


def _readings(text: str) -> list[str]:
    """A date's ISO form in each of the orders, or nothing if it has no such shape. It may be a day that does not exist.

    Where the shape rules an order out, as that of 2024/01/02 does, the first that it allows stands in.
    """
    if _ISO.fullmatch(text):
        return [text] * len(_ORDERS)
    words = _WORD.findall(folded := fold(text))
    numbers = _DIGIT_RUN.findall(folded)
    if _NO_DAY.fullmatch(text) or not DATE_WORDS.issuperset(words):
        return []
    named = [MONTHS[word] for word in words if word in MONTHS and len(numbers) < 3]
    numbers[1:1] = named[-1:]
    if len(numbers) == 2 and len(numbers[0]) == 4 and (named or re.fullmatch(r"\d{4}[-/M]\d\d", text)):
        numbers.append("1")
    if len(numbers) != 3:
        return []
    first, second, third = numbers
    found = [_iso(third, second, first), "" if named else _iso(third, first, second), _iso(first, second, third)]
    allowed = next(filter(None, found), "")
    return [iso or allowed for iso in found if allowed]


def _iso(year: str, month: str, day: str) -> str:
    """A year of two digits is the last such one up to next year."""
    if len(year) == 2:
        latest = dt.date.today().year + 1
        year = str(latest - (latest - int(year)) % 100)
    return f"{int(year)}-{month}-{day}" if len(year) == 4 and len(month) <= 2 and len(day) <= 2 else ""


def _written(cells: Cells, order: str | None, dotted: bool) -> tuple[np.ndarray, str]:
    year_first = matches(cells, r"[1-9]\d{3}\D.*")
    if year_first.all():
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast("date32")), _ORDERS["ymd"]
    codes, unique = distinct(cells)
    texts = unique.to_pylist()
    written = pd.DataFrame([_readings(text) or [""] * len(_ORDERS) for text in texts], texts, list(_ORDERS))
    readings = written.apply(pd.to_datetime, format="%Y-%m-%d", errors="coerce")
    order = order or _order_of(readings, dotted)
    days = readings[order].iloc[codes]
    # A spreadsheet in another locale swaps day and month where it can, and leaves the other dates as text.
    if 2 < year_first.sum() < days.count() and ((days.dt.day <= 12) == year_first).all():
        raise DataError(
            "dates up to the 12th of a month are written one way and later ones another, so a spreadsheet has "
            "probably swapped their day and month; read the original download instead"
        )
    return days.to_numpy(), _ORDERS["ymd" if year_first.mean() > 0.5 else order]


def _order_of(readings: pd.DataFrame, dotted: bool) -> str:
    """Of the `readings`, which have a column for each order and a row for each text."""
    fitting = readings.loc[:, readings.count() == readings.count().max()]
    # Taking days for years scatters a history over decades. Nothing of the kind tells days from months:
    # twelve monthly prices read the wrong way round look like twelve daily ones.
    spans = fitting.max() - fitting.min()
    first, *others = spans.index[~(spans > spans.min() + pd.Timedelta(days=400))]
    customary = first == "dmy" and (dotted or readings["dmy"].equals(readings["mdy"]))  # 01.02.03 and 01-Feb-03
    for other in () if customary else others:
        for text, one, two in readings[first].compare(readings[other]).itertuples():
            raise DataError(
                f"the dates are ambiguous: {quoted(text)} may be {one.date()} or {two.date()}; "
                f"settle it with {option('date_order', f'{first}|{other}')}"
            )
    return first


def _numbered(cells: Cells) -> tuple[np.ndarray, str]:
    numbers = np.asarray(pc.replace_substring(cells, ",", ".").cast("float64"))
    sizes = np.abs(numbers)
    typical = 100_000 if matches(cells, r"0\d{5}").any() else np.median(sizes)  # 050602 is no serial
    if typical < _LAST_SERIAL:
        seconds = np.round((numbers + _EXCEL_EPOCH) * 86_400)
        return _stamps(seconds, (numbers >= 367) & (numbers < _LAST_SERIAL)), "Excel serials"
    for pattern, digits in _DIGITS.items():
        if len(f"{typical:.0f}") == digits:
            texts = pd.Index([f"{number:0{digits}.0f}" for number in numbers])
            read = pd.to_datetime(texts.where(texts.str.len() == digits), format=pattern, errors="coerce")
            if np.mean((read.year >= 1700) & (read.year < 2300)) > (0.5 if digits == 8 else 0.9):
                return read.to_numpy("datetime64[us]"), _ORDERS["ymd"]
    units = 1000.0 ** np.digitize(sizes, _UNIX_SECONDS * 1000.0 ** np.arange(3))
    if (sizes / units)[units == units.max()].min() < 1e7:  # early 1970 looks like a coarser unit
        units = units.max()
    return _stamps(numbers / units, (sizes / units < _UNIX_SECONDS) & (sizes.max() >= 1e8)), "Unix times"


def _stamps(seconds: np.ndarray, sane: np.ndarray) -> np.ndarray:
    return np.where(sane, np.round(seconds * 1000), np.nan).astype("datetime64[ms]")


def _localised(stamps: np.ndarray, utc: np.ndarray, zone: str | None) -> np.ndarray:
    """UTC times in the exchange's zone. A week that spills into UTC's weekend shows that the zone is needed."""
    times = pd.DatetimeIndex(stamps[utc]).dropna().unique()
    if times.is_normalized:  # plain dates, dressed as midnights
        return stamps
    if zone:
        local = pd.DatetimeIndex(stamps, tz="UTC").tz_convert(zone).tz_localize(None)
        return np.where(utc, local.to_numpy("datetime64[us]"), stamps)
    saturdays, sundays = (times[times.day_of_week == day] for day in (5, 6))
    evenings = sundays[sundays.hour >= 11]
    early = saturdays.empty and evenings.normalize().nunique() > 0.05 * times.normalize().nunique()
    late = sundays.empty and saturdays.hour.max() < 11
    if (early or late) and times.max() > times.min().normalize() + pd.offsets.Week(weekday=5) + pd.Timedelta(days=1):
        raise DataError(
            f"the times are in UTC and some fall on {evenings.append(saturdays)[0]:%As, such as %Y-%m-%d %H:%M}, so "
            f"their dates may be a day {'early' if early else 'late'}; name the exchange's zone with "
            f"{option('timezone')}"
        )
    return stamps
