"""Delimited text in any encoding, as a grid of text cells."""

import contextlib
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from regimecl.data.readers.cells import Column, text_column
from regimecl.data.readers.dates import date_form
from regimecl.data.readers.numbers import are_numbers
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

LONGEST_LINE = 4 * 2**20
CELLS_PER_ROW = 10
"""A file may hold this many cells for each row that `max_rows` allows."""

_MOST_RAGGED = 500_000
_HEAD_LINES = 200
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ENCODINGS = ["utf_8", "cp1252", "cp932", "utf_16_le", "utf_16_be"]
"""Those that are detected, the likeliest first. Prices hold too few letters to tell more code pages apart."""


@dataclass(frozen=True)
class Grid:
    """Every row of a text file or a sheet, titles and footers included."""

    columns: list[Column]
    form: str
    """The format, as told to the user."""
    sheet: str = ""
    delimiter: str = ""
    width: int = 0
    """The usual number of fields in a line of text."""
    other_widths: dict[int, int] = field(default_factory=dict)
    """By row, the number of fields where it is not the usual one."""
    cut_short: bool = False
    """Whether the text stops in the middle of its last row."""
    guessed_code_page: str = ""

    @classmethod
    def of_rows(cls, rows: list[list[str]], form: str, sheet: str = "") -> "Grid":
        return cls([text_column(list(cells)) for cells in zip_longest(*rows, fillvalue="")], form, sheet)

    def head(self, size: int) -> list[list[str]]:
        """The first rows, without outer spaces in their cells."""
        columns = [[cell.strip() for cell in column[:size].to_pylist()] for column in self.columns]
        return [list(row) for row in zip(*columns, strict=True)]


def too_large(what: str) -> DataError:
    return DataError(f"too large: it holds more than {what}; split it, or raise the setting data.max_rows")


def check_width(columns: int, settings: DataSettings) -> None:
    if columns > settings.max_columns:
        limit = f"the limit of {settings.max_columns:,} columns"
        raise DataError(f"too large: it has more than {limit}; split it, or raise the setting data.max_columns")


def line_ends(text: bytes) -> int:
    """Line feeds, or carriage returns if there are none. Several times faster than `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    end = ord("\n" if b"\n" in text else "\r")
    return sum(int(np.count_nonzero(codes[at : at + 2**18] == end)) for at in range(0, len(codes), 2**18))


def text_grid(contents: bytes, settings: DataSettings) -> Grid:
    """Split text into cells, detecting its encoding and its delimiter."""
    declared = identify_sig_or_bom(contents)[0] or settings.encoding
    encoding = declared or _detected_encoding(contents)
    text = _as_utf8(contents, encoding)
    lines = _first_lines(text)
    _refuse_other_formats("".join(lines))
    delimiter = _delimiter(lines)
    form = f"{encoding.upper().replace('_', '-')} text split at {_DELIMITERS.get(delimiter, 'spaces')}"
    if delimiter == " ":
        text, delimiter = re.sub(rb"(?m)^ +| +(?=\r|$)", b"", text), "\t"
        text = re.sub(rb"[ \t]+", b"\t", text)
    elif any(f'{delimiter} "' in line for line in lines):
        text = re.sub(rb'(?<=[%b]) +(?=")' % delimiter.encode(), b"", text)
    widths = Counter(len(row) for row in _split(_first_lines(text), delimiter) if any(row))
    width = max(widths, key=lambda size: (size > 1, widths[size], size), default=1)
    line_count = line_ends(text) + (not text.endswith((b"\n", b"\r")))
    check_width(width, settings)
    if width * line_count > CELLS_PER_ROW * settings.max_rows:
        raise too_large(f"{CELLS_PER_ROW * settings.max_rows:,} cells")
    columns, ragged = _parse(text, delimiter, width)
    rows = len(columns[0])
    if rows < line_count and b'"' in text:
        _refuse_open_quote(columns, delimiter)
    cut_short = ragged.get(rows - 1, width) < width and rows - 2 not in ragged and not text.endswith((b"\n", b"\r"))
    code_page = encoding if not declared and encoding.startswith("cp") else ""
    return Grid(columns, form, "", delimiter, width, ragged, cut_short, code_page)


def _detected_encoding(contents: bytes) -> str:
    """The library's cleanest reading, or of equally clean ones the likeliest. Valid UTF-8 is hardly ever chance."""
    # To the library, rows of figures and signs look like a mess, so its threshold is far above the usual 0.2.
    matches = from_bytes(contents[: 2**16] if contents.isascii() else contents, threshold=3, cp_isolation=_ENCODINGS)
    chaos = {name: round(match.chaos, 1) for match in matches for name in match.could_be_from_charset}
    return "utf_8" if "utf_8" in chaos else min(_ENCODINGS, key=lambda name: chaos.get(name, np.inf))


def _as_utf8(contents: bytes, encoding: str) -> bytes:
    try:
        return contents.decode(encoding).replace("\ufeff", "").encode().rstrip(b"\x1a\x00")
    except UnicodeError:
        raise DataError(f"it is not text in {encoding}; export it again, or give {option('encoding')}") from None


def _first_lines(text: bytes) -> list[str]:
    lines = io.StringIO(text[:LONGEST_LINE].decode(errors="ignore"), newline=None)
    return list(islice((line for line in lines if line.strip()), _HEAD_LINES))


def _refuse_other_formats(start: str) -> None:
    if not start:
        raise DataError("it is empty, so it holds no prices; export it again")
    if "\x00" in start:
        raise DataError(
            f"it is not text, gzip, zip, Excel or Parquet; save it as one of those, or give {option('encoding')}"
        )
    if re.match(r"(?i)\s*<(!doctype|html|\?xml|head|body|table)", start):
        raise DataError("it is a web page or XML, perhaps from a failed download; save the prices as CSV")
    if re.match(r'\s*(\[\s*)?(\{\s*"|\[\s*["\d])', start):
        raise DataError(f"it is JSON, starting {' '.join(start.split())[:80]!r}; save the prices as CSV")


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    rows = []
    for line in lines:
        with contextlib.suppress(csv.Error):
            rows.append(next(csv.reader([line], delimiter=delimiter), []))
    return rows


def _delimiter(lines: list[str]) -> str:
    """The one that yields the most dates and numbers."""
    if declared := re.match(r'"?sep=([\t;|,])', lines[0]):
        return declared[1]
    lines = [line[:400] for line in lines[:30] + lines[30:][-30:]]

    def score(delimiter: str) -> tuple[int, int]:
        rows = [row for row in _split(lines, delimiter) if len(row) > 1]
        cells = [cell.strip() for row in rows for cell in row]
        dates = sum(date_form(cell) is not None for cell in cells)
        return dates + int(are_numbers(text_column(cells)).sum()), len(rows)

    best = max(_DELIMITERS, key=score)
    spaced = [line.split() for line in lines]
    dated = sum(len(row) > 1 and date_form(row[0]) is not None for row in spaced)
    cut = sum(len(row) > 1 and date_form(row[0].strip()) is not None for row in _split(lines, best))
    return " " if (dated > len(lines) / 2 > cut and best == ",") or score(best)[1] == 0 < dated else best


def _parse(text: bytes, delimiter: str, width: int) -> tuple[list[Column], dict[int, int]]:
    """All rows as columns, and the number of fields in each row that does not have `width`."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip" if len(odd) <= _MOST_RAGGED else "error"

    names = [str(place) for place in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * LONGEST_LINE),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
        rows = [next(csv.reader(io.StringIO(line, newline=""), delimiter=delimiter), []) for line in odd.values()]
    except (pa.ArrowInvalid, csv.Error):
        if len(odd) > _MOST_RAGGED:
            fault = f"over {_MOST_RAGGED:,} rows do not have the {width} fields of the first ones"
            raise DataError(f"{fault}; give all rows the same fields, or split the file") from None
        raise DataError("it cannot be split into rows; look for a quote that is never closed") from None
    if not odd:
        return columns, {}
    # However wide one row is, the grid stays in proportion to the text.
    regular = len(columns[0])
    widest = min(max(width, *map(len, rows)), max(2 * width + 8, 2**20 // (regular + len(odd))))
    is_odd = np.zeros(regular + len(odd), bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, regular + is_odd.cumsum(), (~is_odd).cumsum()) - 1
    columns += [pa.chunked_array([pa.repeat("", regular)])] * (widest - width)
    for place, column in enumerate(columns):
        added = pa.array([row[place] if place < len(row) else "" for row in rows], pa.string())
        columns[place] = pa.chunked_array([*column.chunks, added]).cast(pa.large_string()).take(order)
    return columns, {number: len(row) for number, row in zip(odd, rows, strict=True)}


def _refuse_open_quote(columns: list[Column], delimiter: str) -> None:
    swallowed_row = rf"[\r\n][^\r\n]*\d\s*[{delimiter}]\s*\W?\d"
    for column in columns:
        if pc.any(pc.match_substring(column, delimiter)).as_py():
            row = pc.index(pc.match_substring_regex(column, swallowed_row), True).as_py()
            if row >= 0:
                raise DataError(f"a quote in row {row + 1} is never closed and swallows the rows below it; remove it")
