"""Delimited text as a grid of text cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regimecl.data.readers.cells import Cells, text_cells
from regimecl.data.readers.dates import date_form
from regimecl.data.readers.limits import check_shape
from regimecl.data.readers.numbers import are_numbers
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

LONGEST_LINE = 4 * 2**20

_MOST_RAGGED = 500_000
_HEAD_LINES = 200
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ENCODINGS = ["utf_8", "cp1252", "cp932", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
"""Those that are detected, the likeliest first. Prices hold too few letters to tell more code pages apart."""
_OTHER_FORMATS = {
    r"\Z": "it is empty, so it holds no prices; export it again",
    r"[^\0]*\0": "it is not text, gzip, zip, Excel or Parquet; save it as one of those, or give " + option("encoding"),
    r"(?i)\s*<(!doctype|html|\?xml|head|body|table)": "it is a web page or XML, perhaps from a failed download; save "
    "the prices as CSV",
    r'\s*(\[\s*)?(\{\s*"|\[\s*["\d])': "it is JSON, starting {!r}; save the prices as CSV",
}
"""By how the text starts."""


class Grid(NamedTuple):
    """Every row of a text file or a sheet, titles and footers included."""

    columns: list[Cells]
    form: str
    """The format, as told to the user."""
    sheet: str = ""
    delimiter: str = ""
    width: int = 0
    """The usual number of fields in a line of text."""
    other_widths: Mapping[int, int] = {}
    """By row, the number of fields where it is not the usual one."""
    cut_short: bool = False
    """Whether the text stops in the middle of its last row."""
    guessed_code_page: str = ""

    def rows(self, count: int | None = None) -> list[list[str]]:
        """The first rows or all, without outer spaces in their cells."""
        columns = (map(str.strip, cells[:count].to_pylist()) for cells in self.columns)
        return list(map(list, zip(*columns, strict=True)))


def columns_of(rows: Iterable[list[str]]) -> list[Cells]:
    return [text_cells(list(texts)) for texts in zip_longest(*rows, fillvalue="")]


def line_ends(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def text_grid(contents: bytes, settings: DataSettings) -> Grid:
    """Split text into cells, detecting its encoding and its delimiter."""
    marked = contents.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))
    encoding = _detected_encoding(contents) if marked or not settings.encoding else settings.encoding
    try:
        text = contents.decode(encoding).replace("\ufeff", "").encode().rstrip(b"\x1a\x00")
    except UnicodeError:
        raise DataError(f"it is not text in {encoding}; export it again, or give {option('encoding')}") from None
    lines = _first_lines(text)
    start = "".join(lines)
    for pattern, fault in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise DataError(fault.format(" ".join(start.split())[:80]))
    delimiter = _delimiter(lines)
    form = f"{encoding.upper().replace('_', '-')} text split at {_DELIMITERS.get(delimiter, 'spaces')}"
    if delimiter == " ":
        text = re.sub(rb"[ \t]+", b"\t", re.sub(rb"(?m)^ +| +(?=\r|$)", b"", text))
        delimiter = "\t"
    elif f'{delimiter} "' in start:
        text = re.sub(rb'(?<=[%b]) +(?=")' % delimiter.encode(), b"", text)
    width = usual_width(len(row) for row in _split(_first_lines(text), delimiter) if any(row))
    line_count = line_ends(text)
    finished = text.endswith((b"\n", b"\r"))
    check_shape(line_count - finished, width, settings)
    columns, ragged = _parse(text, delimiter, width)
    last = len(columns[0]) - 1
    if last < line_count - finished:
        _refuse_open_quote(columns, delimiter)
    cut_short = ragged.get(last, width) < width and last - 1 not in ragged and not finished
    code_page = encoding if encoding.startswith("cp") and not settings.encoding else ""
    return Grid(columns, form, "", delimiter, width, ragged, cut_short, code_page)


def usual_width(widths: Iterable[int]) -> int:
    """The commonest, but for rows of one field, which are titles."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (width > 1, counts[width], width), default=1)


def _detected_encoding(contents: bytes) -> str:
    """The library's cleanest reading, or the likeliest of equals.

    Its own `best` takes `Value (£)` and UTF-8's `Päätös` for Japanese, and chardet does so with `Eröffnung;Schluß`.
    """
    if contents.isascii() and b"\0" not in contents:
        return "utf_8"
    from charset_normalizer import from_bytes  # slow to import

    # To the library, rows of figures and signs look like a mess, so its threshold is far above the usual 0.2.
    matches = from_bytes(contents, threshold=3, cp_isolation=_ENCODINGS)
    chaos = {match.encoding: round(match.chaos, 1) for match in matches}
    return "utf_8" if "utf_8" in chaos else min(_ENCODINGS, key=lambda name: chaos.get(name, np.inf))


def _first_lines(text: bytes) -> list[str]:
    lines = io.StringIO(text[:LONGEST_LINE].decode(errors="ignore"), newline=None)
    return list(islice(filter(str.strip, lines), _HEAD_LINES))


def _split(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    try:
        return [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    except csv.Error:
        raise DataError("it cannot be split into rows; look for a quote that is never closed") from None


def _delimiter(lines: list[str]) -> str:
    """The one that yields the most dates and numbers."""
    if declared := re.match(r'"?sep=([\t;|,])', lines[0]):
        return declared[1]
    lines = [line[:400] for line in lines[:30] + lines[30:][-30:]]
    splits = {mark: [row for row in _split(lines, mark) if len(row) > 1] for mark in _DELIMITERS}

    def score(mark: str) -> tuple[int, int]:
        cells = [cell.strip() for row in splits[mark] for cell in row]
        return sum(map(bool, map(date_form, cells))) + are_numbers(text_cells(cells)).sum(), len(splits[mark])

    def dated(rows: Iterable[list[str]]) -> int:
        return sum(len(row) > 1 and bool(date_form(row[0].strip())) for row in rows)

    best = max(splits, key=score)
    spaced = dated(map(str.split, lines))
    by_spaces = (best == "," and spaced > len(lines) / 2 > dated(splits[best])) or (spaced and not splits[best])
    return " " if by_spaces else best


def _parse(text: bytes, delimiter: str, width: int) -> tuple[list[Cells], dict[int, int]]:
    """All rows as columns, and the number of fields in each row that does not have `width`."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip" if len(odd) <= _MOST_RAGGED else "error"

    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * LONGEST_LINE),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, "string"), check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise DataError(
            f"a quote is never closed, or over {_MOST_RAGGED:,} rows do not have the {width} fields of the first ones; "
            "correct that, or split the file"
        ) from None
    if not odd:
        return table.columns, {}
    rows = _split(odd.values(), delimiter)
    count = len(table) + len(odd)
    widest = max(2 * width + 8, 2**20 // count)  # however wide one row is, the grid stays in proportion to the text
    ragged = pa.table({str(place): cells for place, cells in enumerate(columns_of(row[:widest] for row in rows))})
    order = np.append(np.delete(np.arange(count), list(odd)), list(odd)).argsort(kind="stable")
    table = pa.concat_tables([table, ragged], promote_options="default").take(order)
    return [cells.fill_null("") for cells in table.columns], dict(zip(odd, map(len, rows), strict=True))


def _refuse_open_quote(columns: list[Cells], delimiter: str) -> None:
    for cells in columns:
        swallowing = pc.match_substring_regex(cells, rf"[\r\n][^\r\n]*\d\s*[{delimiter}]\s*\W?\d")
        if row := pc.index(swallowing, True).as_py() + 1:
            raise DataError(f"a quote in row {row} is never closed and swallows the rows below it; remove it")
