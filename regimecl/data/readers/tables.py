"""Tables that users write, such as positions, events and forecasts, read as leniently as prices are."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.data.readers.cells import cells_of, quoted, texts_of
from regimecl.data.readers.dates import parse_dates
from regimecl.data.readers.files import read_file
from regimecl.data.readers.grid import usual_width
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.atomic import PathLike
from regimecl.io.dtypes import TEXT
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings

Rows = dict[int, list[str]]
"""The text cells of each row that has any, by its number."""


def read_sheets(path: PathLike, settings: DataSettings) -> tuple[dict[str, Rows], str]:
    """The rows of each sheet, by its name, and the delimiter of a text file."""
    contents = read_file(Path(path), settings)
    if isinstance(contents, pd.DataFrame):
        return {"": _numbered([map(str, contents.columns), *_texts(contents)])}, ""
    sheets = {grid.sheet: _numbered(map(unescaped, row) for row in grid.rows()) for grid in contents}
    if not any(sheets.values()):
        raise DataError("it is empty; export it again")
    return sheets, contents[0].delimiter


def rows_of(frame: pd.DataFrame) -> Rows:
    return _numbered(_texts(frame), first=0)


def _texts(frame: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    return zip(*(texts_of(values) for _, values in frame.items()), strict=True)


def _numbered(rows: Iterable[Iterable[str]], first: int = 1) -> Rows:
    """Without empty rows, and the fences of a table that was pasted from Markdown."""
    cleaned = (list(map(clean_name, row)) for row in rows)
    return {number: row for number, row in enumerate(cleaned, first) if "".join(row).strip("`")}


def read_table(path: PathLike, settings: DataSettings) -> pd.DataFrame:
    """The text cells under a file's header, with lower-case column names and the file's row numbers as the index.

    Titles above the header and empty rows are left out. An empty cell is an empty string.
    """
    sheets, _ = read_sheets(path, settings)
    rows = max(sheets.values(), key=lambda rows: (sum(_size(row) > 1 for row in rows.values()), len(rows)))
    top = _header_row(rows)
    labels = labels_of(rows[top])
    body = {number: row for number, row in rows.items() if number > top}
    check_fields(labels, body)
    return pd.DataFrame(body.values(), list(body), labels, TEXT).drop(columns="", errors="ignore")


def labels_of(row: list[str]) -> list[str]:
    return [clean_name(cell).lower() for cell in row]


def check_fields(labels: list[str], rows: Rows) -> None:
    """Raises if two columns have one label, or a row goes on beyond the last label."""
    for place, label in enumerate(labels):
        if label and label in labels[:place]:
            raise DataError(f"two columns are called {label!r}; rename one")
    width = max(place for place, label in enumerate(labels, start=1) if label)
    for number, row in rows.items():
        if any(row[width:]):
            raise DataError(f"row {number} has more fields than the header; quote numbers that hold a comma")


def _size(row: list[str]) -> int:
    return len(row) - row.count("")


def _header_row(rows: Rows) -> int:
    """The first full row of words, or one after an empty row, since details of the export may stand above."""
    usual = usual_width(map(_size, rows.values()))
    wide = [number for number, row in rows.items() if _size(row) >= min(usual, 2)]
    worded = [number for number in wide if not any(re.match(r"[-+(]?[.\d]", cell) for cell in rows[number])] or wide[:1]
    full = [number for number in worded if _size(rows[number]) >= usual]
    after_gap = [number for number in full[:4] if number - 1 not in rows and number + 1 in rows]
    return (after_gap[-1:] or full or worded)[0]


def numbers_of(cells: pd.Series, settings: DataSettings) -> pd.Series:
    """A column as floats, NaN where empty; `25%` is 0.25. Raises on any other text."""
    values = parse_numbers(cells_of(cells), settings.decimal, {".": "."}.get).values
    _refuse(cells[np.isinf(values)], "a number")
    return pd.Series(values, cells.index)


def dates_of(cells: pd.Series, settings: DataSettings) -> pd.Series:
    """A column as days, NaT where empty. Raises on any other text, and on an ambiguous order."""
    stamps = parse_dates(cells_of(cells), settings).stamps
    _refuse(cells[np.isnat(stamps)].dropna().loc[lambda texts: texts != ""], "a date")
    return pd.Series(stamps, cells.index).dt.normalize()


def _refuse(faulty: pd.Series, wanted: str) -> None:
    for row, cell in faulty.items():
        raise DataError(f"{quoted(cell)} in row {row} under {faulty.name!r} is not {wanted}")
