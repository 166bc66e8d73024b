"""Where the table is: its header rows, its body and its columns of dates."""

import numbers
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from regimecl.data.readers.cells import Column, cell_text, is_text, present, quoted, sample, text_column
from regimecl.data.readers.dates import Dates, date_form, parse_dates
from regimecl.data.readers.grid import Grid
from regimecl.data.readers.numbers import are_numbers
from regimecl.data.readers.words import meaning, role
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings

_HEAD_ROWS = 250
_HEADER_ROWS = 8
_UNLABELLED = (3, 0)
_GARBLED = re.compile(r"[\x80-\xff\uff61-\uff9f]{3}")
_PLAIN_NUMBERS = re.compile(r"(?:\d+\.\d+,){7}\d+\.\d+")


class NoTableError(DataError):
    """Nothing here looks like prices, which in a workbook is no fault of a single sheet."""


@dataclass(frozen=True)
class RawTable:
    header: list[list[str]]
    columns: list[Column]
    dates: list[int]
    """The columns that hold dates, the likeliest first."""
    form: str
    first_row: int = 1
    """The number that the first row of `columns` has in its file."""
    delimiter: str = ""
    faults: dict[int, str] = field(default_factory=dict)
    """By row, why it cannot be trusted if it turns out to hold a date."""
    _parsed: dict[int, Dates] = field(default_factory=dict, repr=False)

    def dates_in(self, column: int, settings: DataSettings) -> Dates:
        if column not in self._parsed:
            self._parsed[column] = parse_dates(self.columns[column], settings)
        return self._parsed[column]

    @cached_property
    def kinds(self) -> list[str]:
        """Per column `number`, `text` or `empty`, going by a sample of its cells."""
        return [_kind(column) for column in self.columns]

    def label(self, column: int) -> str:
        """A column as a message names it."""
        parts = dict.fromkeys(row[column] for row in self.header[-3:] if row[column])
        return quoted(" / ".join(parts)) if parts else f"column {column + 1}"


def table_in(grid: Grid) -> RawTable:
    """The table among a grid's titles and notes."""
    head = grid.head(_HEAD_ROWS if len(grid.columns) < 200 else _HEAD_ROWS // 4)
    found = _date_columns([list(cells) for cells in zip(*head, strict=True)])
    if not found:
        across = any(sum(date_form(cell) == "text" for cell in row) > max(3, len(row) / 2) for row in head[:10])
        if across:
            raise DataError("its dates run across a row; transpose it so that each date has a row of its own")
        opening = next((" ".join(row).strip() for row in head if any(row)), "")
        raise NoTableError(f"no prices found: no column holds dates (it starts {quoted(opening)}); check the export")
    dates = list(found)
    start = _first_body_row(head, dates[0], found[dates[0]])
    rows = _header_rows(head, start)
    header = [[clean_name(unescaped(cell)) for cell in head[row]] for row in rows]
    if grid.guessed_code_page and _is_garbled([cell for row in header[-1:] for cell in row]):
        raise DataError(f"its header makes no sense ({quoted(' '.join(header[-1]))})")
    fields = max((grid.other_widths.get(row, grid.width) for row in rows), default=grid.width)
    if header and fields == grid.width - 1 and dates == [0] and role(header[-1][0]) not in ("date", "time"):
        header, fields = [["", *row[:-1]] for row in header], grid.width  # R leaves the row names unlabelled
    columns = [column[start:] for column in grid.columns]
    faults = _misshapen_rows(grid, columns, fields) if grid.delimiter else {}
    return RawTable(header, columns, dates, grid.form, start + 1, grid.delimiter, faults=faults)


def _is_garbled(labels: list[str]) -> bool:
    """Whether foreign letters stand among no known label, or in runs that no Western word has."""
    foreign = [label for label in labels if not label.isascii() and not meaning(label)]
    return bool(foreign) and (not any(map(role, labels)) or any(map(_GARBLED.search, foreign)))


def table_of(frame: pd.DataFrame, form: str) -> RawTable:
    """A frame as a table, with its index as the first columns."""
    depth = frame.columns.nlevels
    labels = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])) and frame.shape[1] == 1:
        labels = [("price",)]
    values = [frame.iloc[:, place] for place in range(frame.shape[1])]
    for level, name in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        if name is not None or index.dtype.kind not in "iuf":
            labels.insert(0, (name,))
            values.insert(0, index.to_series())
    padded = [("",) * (depth - len(label)) + label[-depth:] for label in labels]
    header = [[clean_name("" if label[row] is None else label[row]) for label in padded] for row in range(depth)]
    columns = [_arrow(series) for series in values]
    ranks = {}
    for place, column in enumerate(columns):
        rank = min(label_rank(row[place]) for row in header)
        cells = sample(column[:_HEAD_ROWS].cast(pa.string()))[:20].to_pylist()
        forms = [date_form(cell) for cell in cells]
        if 2 * forms.count("text") > len(forms) or (rank < (2, 0) and 2 * forms.count("number") > len(forms)):
            ranks[place] = rank
    if not ranks or frame.empty:
        cause = "it is empty" if frame.empty else "neither its index nor a column holds dates"
        raise NoTableError(f"no prices found: {cause}; give closes on a date index, or columns date, asset and close")
    return RawTable(header, columns, sorted(ranks, key=ranks.__getitem__), form)


def _arrow(series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.CategoricalDtype):
        texts = _arrow(pd.Series([_shortened(value) for value in series.cat.categories]))
        return texts.take(pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy()))
    if series.dtype.kind in "iufM" or isinstance(series.dtype, pd.StringDtype):
        dense = series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series
        array = pa.array(dense, from_pandas=True)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    cells = series.astype(object).where(series.notna(), None)
    return text_column([clean_name(cell_text(_plain(cell))) for cell in cells])


def _shortened(value: object) -> object:
    return value[:200] if isinstance(value, str) else value


def _plain(cell: object) -> object:
    fraction = isinstance(cell, numbers.Number) and not isinstance(cell, numbers.Integral | complex)
    return float(cell) if fraction else cell  # type: ignore[arg-type]


def _kind(column: Column) -> str:
    if not is_text(column):
        kind = "text" if pa.types.is_temporal(column.type) else "number"
        return "empty" if column.null_count == len(column) else kind
    if _PLAIN_NUMBERS.fullmatch(",".join(cell or "" for cell in column[-8:].to_pylist())):
        return "number"
    cells = sample(column)
    return "empty" if not len(cells) else "number" if are_numbers(cells).mean() >= 0.4 else "text"


def label_rank(label: str) -> tuple[int, int]:
    """How surely a label heads the dates; lower is surer."""
    found = meaning(label)
    if label == "t":
        return (1, 99)
    if found is None or found.role not in ("date", "time"):
        return _UNLABELLED
    return (2 if found.asset else 1 if found.role == "time" else 0, found.rank)


def _date_columns(columns: list[list[str]]) -> dict[int, list[int]]:
    """For each column of dates, the likeliest first, the rows that hold one."""
    written, numbered = {}, {}
    leftmost = next((place for place, cells in enumerate(columns) if any(cells)), None)
    for place, cells in enumerate(columns):
        filled = [cell for cell in cells if cell]
        if not any(map(date_form, filled[:: 1 + len(filled) // 16])):
            continue
        labels = [row for row, cell in enumerate(cells) if cell[-1:].isalpha() or cell[-1:] in (">", ")")]
        top = next((row for row in labels if label_rank(cells[row]) < (2, 0)), -1)
        forms = {row: date_form(cell) for row, cell in enumerate(cells) if row > top and cell}
        form = "text" if 3 * list(forms.values()).count("text") >= list(forms.values()).count("number") else "number"
        dated = [row for row in forms if forms[row] == form]
        if not dated or 3 * len(dated) < sum(row >= dated[0] for row in forms):
            continue
        dated = [row for row in forms if forms[row]]
        rank = min((label_rank(cell) for cell in cells[: dated[len(dated) // 2]] if cell), default=_UNLABELLED)
        if form == "text" or rank < (1, 0):
            written[place] = (len(dated) == 1, rank, place), dated
        elif top >= 0 or _look_like_dates([cells[row] for row in dated], place == leftmost):
            numbered[place] = (len(dated) == 1, rank, place), dated
    found = written or numbered
    return {place: found[place][1] for place in sorted(found, key=lambda place: found[place][0])}


def _look_like_dates(cells: list[str], leftmost: bool) -> bool:
    """Whether unlabelled numbers read like 20240131, or come first and rise or fall steadily, as prices do not."""
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell) for cell in cells):
        return True
    rising = np.diff([float(cell.replace(",", ".")) for cell in cells if date_form(cell) == "number"]) >= 0
    return leftmost and len(rising) > 0 and not 0.1 < rising.mean() < 0.9


def _first_body_row(head: list[list[str]], column: int, dated: list[int]) -> int:
    """The first dated row with a number, or above it any rows that continue the body, well or badly."""
    if role(head[dated[0] - 1][column]) == "date" and dated[0] > 0:
        return dated[0]

    def has_number(row: int) -> bool:
        return bool(are_numbers(text_column(head[row][:column] + head[row][column + 1 :])).any())

    start = next((row for row in dated if has_number(row)), dated[0])
    for row in reversed(range(start)):
        cell = head[row][column]
        headed = any(role(above[column]) == "date" for above in head[:row])
        priced = any(re.fullmatch(r"[\d.,]+[.,]\d+", other) for other in head[row])
        if (
            row in dated
            or (cell[:1].isdigit() and (headed or has_number(row)))
            or (headed and priced and not role(cell))
        ):
            start = row
        elif any(head[row]):
            break
    return start


def _header_rows(head: list[list[str]], start: int) -> list[int]:
    """The rows above the body, up to an empty one. Notes and rules between header and body are passed over."""
    rows: list[int] = []
    for row in reversed(range(start)):
        cells = [cell for cell in head[row] if cell.strip("-=:_`")]
        if len(cells) > 1 or (cells and (rows or not head[row][0] or role(cells[0]))):
            rows.append(row)
        elif not any(head[row]) and any(sum(map(bool, head[above][1:])) for above in rows):
            labelled = any(role(cell) for above in rows for cell in head[above])
            if labelled or not any(role(cell) == "date" for above in head[:row] for cell in above):
                break
    return sorted(rows[:_HEADER_ROWS])


def _misshapen_rows(grid: Grid, body: list[Column], fields: int) -> dict[int, str]:
    faults = {}
    for column in body[fields:]:
        for row in np.flatnonzero(np.asarray(present(column).is_valid())).tolist():
            faults[row] = "has more fields than the header; is a number with a comma in it missing its quotes?"
    if grid.cut_short:
        faults[len(body[0]) - 1] = "stops in the middle, as if the file were cut short; export it again"
    return faults
