"""Columns of numbers in any regional style, with the decimal mark decided once per column."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regimecl.data.readers.cells import Cells, is_text, matches, present, quoted
from regimecl.data.readers.words import CURRENCIES
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

_CURRENCY = rf"(?i:[a-z]{{0,2}}\p{{Sc}}|{'|'.join(sorted(CURRENCIES))}|zł|kč|kr\.?|fr\.?|rs\.?|p|円|元)"
_TIDYING = (
    (r'^=?"(.*)"$|^\x27', r"\1"),
    (r"[\x{2212}\x{2013}]", "-"),
    (rf"^([-+(]?) ?{_CURRENCY} ?", r"\1"),
    (rf" ?(?:{_CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"[ \x27\x{2019}](\d{3})", r"\1"),
    (r"^\+ ?|^(-) ", r"\1"),
)
_EXPONENT = r"[eE][-+]?\d+"
_SCIENTIFIC = rf"-?\d\.\d+{_EXPONENT}"
_STYLES = {
    mark: rf"-?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d\d)*(?:[{group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    rf"(?:{_EXPONENT})?"
    for mark, group in (".,", ",.")
}
_EITHER = r"-?[1-9]\d{0,2}[.,]\d{3}"
_PROVES_POINT = re.compile(rf"(?!{_EITHER}$)-?\d+\.\d+")
_MISSING_CODES = (-99.99, -999.0)
"""What files of returns write for a missing one."""


class Numbers(NamedTuple):
    values: np.ndarray
    """NaN where a cell is missing, and infinite where it is not a number."""
    mark: str | None = None
    """The decimal mark, if the cells were text."""
    percent: bool = False
    """Whether cells had a percent sign; those have been divided by 100."""

    def as_shown(self) -> np.ndarray:
        """A yield of 2.5% is 2.5, so that a basis point is 0.01 with or without the sign."""
        return (self.values * 100).round(12) if self.percent else self.values


def parse_numbers(cells: Cells, decimal: str | None, elsewhere: Callable[[str], str | None] = str) -> Numbers:
    """The cells as floats. If they fit both styles, `elsewhere` is given their separator and asked for the mark."""
    if not is_text(cells):
        return Numbers(np.asarray(cells.cast("float64", safe=False)))
    if decimal != "," and (plain := _plain(cells, elsewhere) or _plain(present(cells), elsewhere)):
        return plain
    cells = present(cells)
    bare = _bare(cells)
    percent = matches(cells, r".*%\)?")
    mark = decimal or _mark_of(bare) or _settled(bare, elsewhere)
    return Numbers(_floats(bare, mark) / np.where(percent, 100, 1), mark, bool(percent.any()))


def decimal_mark(cells: Cells) -> str | None:
    """The mark that these cells prove, if any: 1,36 proves a comma, and 1,378 nothing."""
    return _mark_of(_bare(cells))


def are_numbers(cells: Cells) -> np.ndarray:
    """Per text cell, whether it is a number in either style."""
    return matches(_bare(pc.utf8_trim_whitespace(cells)), "|".join(_STYLES.values()))


def _plain(cells: Cells, elsewhere: Callable[[str], str | None]) -> Numbers | None:
    """The fast way, for a column that Arrow can read as it is and in which a point clearly marks decimals."""
    first = cells.drop_null()[:20]
    try:
        first.cast("float64")  # a long column is slow to fail
        numbers = Numbers(np.asarray(cells.cast("float64")), ".")
    except pa.ArrowInvalid:
        return None
    if any(map(_PROVES_POINT.fullmatch, first.to_pylist())):
        return numbers
    points = pc.match_substring(cells, ".")
    return numbers if not pc.any(points).as_py() or (pc.all(points).as_py() and elsewhere(".") == ".") else None


def _bare(cells: Cells) -> Cells:
    """Without currencies, percent signs and the spaces between thousands."""
    if matches(cells.drop_null(), r"-?[\d.,]+").all():
        return cells
    # A footnote's superscript must not be normalised into a digit.
    cells = pc.utf8_normalize(pc.replace_substring_regex(cells, r"\p{No}", "?"), "NFKC")
    for pattern, replacement in _TIDYING:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _mark_of(bare: Cells) -> str | None:
    bare = bare.filter(~matches(bare, _SCIENTIFIC))
    point = matches(bare, _STYLES["."])
    comma = matches(bare, _STYLES[","])
    return None if (point == comma).all() else "." if point.sum() >= comma.sum() else ","


def _settled(bare: Cells, elsewhere: Callable[[str], str | None]) -> str:
    either = matches(bare, _EITHER)
    if not either.any():
        return "."
    example = bare[int(either.argmax())].as_py()
    separator, other = (".", ",") if "." in example else (",", ".")
    as_decimals = np.abs(_floats(bare, separator))
    plain = as_decimals[~either & np.isfinite(as_decimals) & (as_decimals > 0)]
    if len(plain):  # 919 beside 1.378 means thousands, and 2 beside 1.378 does not
        times = np.median(plain) / np.median(as_decimals[either])
        if times > 100 or times < 10:
            return other if times > 100 else separator
    if mark := elsewhere(separator):
        return mark
    raise DataError(
        f"numbers such as {quoted(example)} are ambiguous, as {separator!r} may mark decimals or thousands; "
        f"give the decimal mark with {option('decimal')}"
    )


def _floats(bare: Cells, mark: str) -> np.ndarray:
    plain = pc.replace_substring(pc.replace_substring(bare, "," if mark == "." else ".", ""), mark, ".")
    readable = pc.if_else(matches(bare, _SCIENTIFIC), bare, pc.if_else(matches(bare, _STYLES[mark]), plain, "inf"))
    return np.where(bare.is_null(), np.nan, readable.cast("float64"))


def as_simple_returns(numbers: Numbers, settings: DataSettings) -> np.ndarray:
    """Fractions, from whatever `settings.values` says the numbers are."""
    if settings.values == "pnl" and settings.capital:
        return numbers.values / settings.capital
    values = np.where(np.isin(numbers.values, _MISSING_CODES), np.nan, numbers.values)
    if settings.values == "log":
        return np.expm1(values)
    return values / 100 if settings.values == "percent" and not numbers.percent else values
