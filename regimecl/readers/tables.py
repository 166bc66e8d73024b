"""Small tables that users write, such as weights or a list of regimes, read as leniently as prices are."""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.io.spreadsheet import unescaped
from regimecl.market.series import clean_name
from regimecl.readers.cells import Column, cell_text, quoted, text_column
from regimecl.readers.dates import parse_dates
from regimecl.readers.files import read_file
from regimecl.readers.numbers import parse_numbers
from regimecl.settings.data import DataSettings

UNNAMED = "unnamed"
"""The name of a first column that has none, such as the index that pandas writes."""


def read_table(
    path: str | os.PathLike[str],
    settings: DataSettings | None = None,
    is_header: Callable[[list[str]], bool] | None = None,
) -> pd.DataFrame:
    """The text cells under a file's header, with lower-case column names and the file's row numbers as the index.

    Titles above the header and empty rows are left out. An empty cell is an empty string. The header is the first
    row that `is_header`, or else the one that looks most like it.
    """
    try:
        contents = read_file(Path(path), settings or DataSettings())
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    if isinstance(contents, pd.DataFrame):
        cells = contents.astype(object).where(contents.notna(), None).map(cell_text)
        sheets = [[list(map(str, contents.columns)), *cells.to_numpy().tolist()]]
    else:
        sheets = [grid.head(len(grid.columns[0])) for grid in contents if grid.columns]
    rows = max(sheets, key=lambda rows: sum(sum(map(bool, row)) > 1 for row in rows), default=[])
    filled = {number: row for number, row in enumerate(rows, start=1) if any(row)}
    if not filled:
        raise DataError(f"{path}: it is empty; export it again")
    sizes = Counter(sum(map(bool, row)) for row in filled.values())
    usual = max(sizes, key=lambda size: (size > 1, sizes[size], size))
    known = (number for number, row in filled.items() if is_header and is_header(row))
    top = next(known, None) or _header_row(filled, usual)
    header = [clean_name(cell).lower() for cell in filled[top]]
    body = {number: row for number, row in filled.items() if number > top}
    if is_header and not header[0] and any(row[0] for row in body.values()):
        header[0] = UNNAMED
    last = max(place for place, name in enumerate(header) if name)
    for number, row in body.items():
        if any(row[last + 1 :]):
            raise DataError(f"{path}: row {number} has more fields than the header; quote numbers that hold a comma")
    names = [name for name in header if name]
    if len(set(names)) < len(names):
        raise DataError(f"{path}: two columns are called {Counter(names).most_common(1)[0][0]!r}; rename one")
    texts = [[unescaped(cell) for name, cell in zip(header, row, strict=True) if name] for row in body.values()]
    table = pd.DataFrame(texts, index=list(body), columns=names, dtype=TEXT)
    table.attrs["delimiter"] = "" if isinstance(contents, pd.DataFrame) else contents[0].delimiter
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

    `large` numbers, such as sums of money, hardly have three decimals. So 15,000 is taken for thousands, and 15.000
    is ambiguous, unless the file's delimiter says that a point marks its decimals.
    """

    def by_habit(separator: str) -> str | None:
        if large and cells.attrs.get("delimiter") != ",":
            return None if separator == "," or cells.attrs.get("delimiter") == ";" else "."
        return "." if large or separator == "." else None

    values = parse_numbers(_column(cells), settings.decimal if settings else None, by_habit).values
    _refuse(cells, np.isinf(values), "a number")
    return pd.Series(values, index=cells.index, name=cells.name)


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
