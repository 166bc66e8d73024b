"""Small tables that users write, such as weights or a list of regimes, read as leniently as prices are."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.data.readers.cells import Column, cell_text, matches, quoted, text_column
from regimecl.data.readers.dates import parse_dates
from regimecl.data.readers.files import read_file
from regimecl.data.readers.numbers import decimal_mark, parse_numbers
from regimecl.data.series import clean_name
from regimecl.errors import DataError, blaming
from regimecl.io.dtypes import TEXT
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings


def read_sheets(
    path: str | os.PathLike[str], settings: DataSettings | None = None
) -> tuple[dict[str, list[list[str]]], str]:
    """The rows of text cells in each sheet, by its name, and the delimiter of a text file."""
    with blaming(path):
        contents = read_file(Path(path), settings or DataSettings())
    if isinstance(contents, pd.DataFrame):
        cells = contents.astype(object).where(contents.notna(), None).map(cell_text)
        return {"": [list(map(str, contents.columns)), *cells.to_numpy().tolist()]}, ""
    sheets = {
        grid.sheet: [list(map(unescaped, row)) for row in grid.head(len(grid.columns[0]))]
        for grid in contents
        if grid.columns
    }
    return sheets, contents[0].delimiter


def read_table(path: str | os.PathLike[str], settings: DataSettings | None = None) -> pd.DataFrame:
    """The text cells under a file's header, with lower-case column names and the file's row numbers as the index.

    Titles above the header and empty rows are left out. An empty cell is an empty string.
    """
    sheets, delimiter = read_sheets(path, settings)
    rows = max(sheets.values(), key=lambda rows: sum(sum(map(bool, row)) > 1 for row in rows), default=[])
    filled = {number: row for number, row in enumerate(rows, start=1) if any(row)}
    if not filled:
        raise DataError(f"{path}: it is empty; export it again")
    sizes = Counter(sum(map(bool, row)) for row in filled.values())
    usual = max(sizes, key=lambda size: (size > 1, sizes[size], size))
    top = _header_row(filled, usual)
    header = [clean_name(cell).lower() for cell in filled[top]]
    body = {number: row for number, row in filled.items() if number > top}
    last = max(place for place, name in enumerate(header) if name)
    for number, row in body.items():
        if any(row[last + 1 :]):
            raise DataError(f"{path}: row {number} has more fields than the header; quote numbers that hold a comma")
    names = [name for name in header if name]
    if len(set(names)) < len(names):
        raise DataError(f"{path}: two columns are called {Counter(names).most_common(1)[0][0]!r}; rename one")
    texts = [[cell for name, cell in zip(header, row, strict=True) if name] for row in body.values()]
    table = pd.DataFrame(texts, index=list(body), columns=names, dtype=TEXT)
    table.attrs["delimiter"] = delimiter
    return table


def _header_row(rows: dict[int, list[str]], usual: int) -> int:
    """The first full row of words, or one after an empty row, since details of the export may stand above."""
    wide = [number for number, row in rows.items() if sum(map(bool, row)) >= min(usual, 2)]
    worded = [number for number in wide if not any(re.match(r"[-+(]?[.\d]", cell) for cell in rows[number])] or wide[:1]
    full = [number for number in worded if sum(map(bool, rows[number])) >= usual]
    after_gap = [number for number in full[:4] if number - 1 not in rows and number + 1 in rows]
    return (after_gap[-1:] or full or worded)[0]


def numbers_of(cells: pd.Series, settings: DataSettings | None = None, large: bool = False) -> pd.Series:
    """A column of `read_table` as floats, NaN where empty; `25%` is 0.25. Raises on any other text.

    `large` numbers, such as sums of money, hardly have three decimals, and their neighbours say nothing of their size.
    So 15,000 and 15.000 follow the table's `attrs["decimal"]`, or else are read as in English, but for a file with
    semicolons, where they are ambiguous.
    """

    def by_habit(separator: str) -> str | None:
        return "." if (cells.attrs.get("delimiter") != ";" if large else separator == ".") else None

    column = _column(cells)
    mark: str | None = settings.decimal if settings else None
    if large and not mark and len(either := column.filter(matches(column, r"\D*\d{1,3}[.,]\d{3}\D*"))):
        mark = decimal_mark(column) or cells.attrs.get("decimal") or parse_numbers(either, None, by_habit).mark
    values = parse_numbers(column, mark, by_habit).values
    _refuse(cells, np.isinf(values), "a number")
    return pd.Series(values, index=cells.index, name=cells.name)


def decimal_mark_of(table: pd.DataFrame) -> str | None:
    """The mark that the text cells of these columns prove, if any."""
    return decimal_mark(text_column([cell for cell in table.to_numpy().ravel() if isinstance(cell, str)]))


def dates_of(cells: pd.Series, settings: DataSettings | None = None) -> pd.Series:
    """A column of `read_table` as days, NaT where empty. Raises on any other text, and on an ambiguous order."""
    stamps = parse_dates(_column(cells), settings or DataSettings()).stamps
    _refuse(cells, np.isnat(stamps) & (cells.fillna("") != "").to_numpy(), "a date")
    return pd.Series(stamps, index=cells.index, name=cells.name).dt.normalize()


def _column(cells: pd.Series) -> Column:
    return text_column([cell_text(cell) for cell in cells.astype(object).where(cells.notna(), None)])


def _refuse(cells: pd.Series, bad: np.ndarray, wanted: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise DataError(f"{quoted(cells.iloc[row])} in row {cells.index[row]} under {cells.name!r} is not {wanted}")
