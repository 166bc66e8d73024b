"""Where the table is: its header rows, its body and its columns of dates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from regimecl.data.readers.cells import cells_of, present, quoted, text_cells
from regimecl.data.readers.columns import Column, NoTableError, RawTable
from regimecl.data.readers.dates import date_form
from regimecl.data.readers.grid import Grid
from regimecl.data.readers.numbers import are_numbers
from regimecl.data.readers.words import meaning, role
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings

_HEAD_ROWS = 250
_HEADER_ROWS = 8
_DATE, _TIME, _QUALIFIED, _UNLABELLED = range(0, 4000, 1000)
"""The ranks of labels above dates."""
_GARBLED = re.compile(r"[\x80-\xff\uff61-\uff9f]{3}")


def table_in(grid: Grid, settings: DataSettings) -> RawTable:
    """The table among a grid's titles and notes."""
    head = grid.rows(_HEAD_ROWS if len(grid.columns) < 200 else _HEAD_ROWS // 4)
    dated = _date_columns(zip(*head, strict=True))
    if not dated:
        if any(list(map(date_form, row)).count("text") > max(3, len(row) / 2) for row in head[:10]):
            raise DataError("its dates run across a row; transpose it so that each date has a row of its own")
        opening = " ".join(next(filter(any, head), ""))
        raise NoTableError(f"no prices found: no column holds dates (it starts {quoted(opening)}); check the export")
    start = _first_body_row(head, *next(iter(dated.items())))
    rows = _header_rows(head, start)
    header = [[clean_name(unescaped(cell)) for cell in head[row]] for row in rows] or [[""] * len(grid.columns)]
    if grid.guessed_code_page and _is_garbled(header[-1]):
        raise DataError(f"its header makes no sense ({quoted(' '.join(header[-1]))})")
    fields = max((grid.other_widths.get(row, grid.width) for row in rows), default=grid.width)
    if fields == grid.width - 1 and list(dated) == [0] and role(header[-1][0]) not in ("date", "time"):
        header, fields = [["", *row[:-1]] for row in header], grid.width  # R leaves the row names unlabelled
    columns = [
        Column(place + 1, [row[place] for row in header], cells[start:], settings, start + 1)
        for place, cells in enumerate(grid.columns)
    ]
    faults = {
        row: "has more fields than the header; is a number with a comma in it missing its quotes?"
        for column in (columns[fields:] if grid.delimiter else ())
        for row in np.flatnonzero(present(column.cells).is_valid()).tolist()
    }
    if grid.cut_short:
        faults[len(columns[0].cells) - 1] = "stops in the middle, as if the file were cut short; export it again"
    return RawTable(columns, [columns[place] for place in dated], grid.form, grid.delimiter, faults)


def _is_garbled(labels: list[str]) -> bool:
    """Whether foreign letters stand among no known label, or in runs that no Western word has."""
    foreign = " ".join(label for label in labels if not label.isascii() and not meaning(label).role)
    return bool(foreign and (_GARBLED.search(foreign) or not any(map(role, labels))))


def table_of(frame: pd.DataFrame, form: str, settings: DataSettings) -> RawTable:
    """A frame as a table, with its index as the first columns."""
    frame = frame.set_axis(["price"], axis="columns") if frame.columns.equals(pd.RangeIndex(1)) else frame
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    index = [(level.name, level.to_series()) for level in levels if level.name or level.dtype.kind not in "iuf"]
    depth = frame.columns.nlevels
    columns: list[Column] = []
    for number, (label, values) in enumerate([*index, *frame.items()], start=1):
        header = [*[None] * depth, *(label if isinstance(label, tuple) else [label])][-depth:]
        columns.append(
            Column(number, [clean_name("" if at is None else at) for at in header], cells_of(values), settings)
        )
    heads = (one.header + one.cells[:20].cast("string").fill_null("").to_pylist() for one in columns)
    if frame.empty or not (dated := _date_columns(heads)):
        cause = "it is empty" if frame.empty else "neither its index nor a column holds dates"
        raise NoTableError(f"no prices found: {cause}; give closes on a date index, or columns date, asset and close")
    return RawTable(columns, [columns[place] for place in dated], form)


def heads_dates(labels: Iterable[str]) -> bool:
    return min(map(_label_rank, labels)) < _QUALIFIED


def _label_rank(label: str) -> int:
    """How surely a label heads the dates; lower is surer."""
    found = meaning("time" if label == "t" else label)
    if found.role not in ("date", "time"):
        return _UNLABELLED
    return found.rank + (_QUALIFIED if found.asset else _TIME if found.role == "time" else _DATE)


def _date_columns(columns: Iterable[Sequence[str]]) -> dict[int, list[int]]:
    """For each column of dates, the likeliest first, the rows that hold one. Numbers count if no dates are written."""
    written = []
    numbered = []
    for count, (place, cells) in enumerate(column for column in enumerate(columns) if any(column[1])):
        filled = list(filter(None, cells))
        if not any(map(date_form, filled[:: 1 + len(filled) // 16])):
            continue
        top = next((row for row, cell in enumerate(cells) if not cell[-1:].isdigit() and heads_dates([cell])), -1)
        forms = {row: date_form(cell) for row, cell in enumerate(cells) if row > top and cell}
        texts, numbers = ([row for row in forms if forms[row] == form] for form in ("text", "number"))
        usual = texts if 3 * len(texts) >= len(numbers) else numbers
        if not usual or 3 * len(usual) < sum(row >= usual[0] for row in forms):
            continue
        dated = sorted(texts + numbers)
        rank = min(map(_label_rank, cells[: dated[0]]), default=_UNLABELLED)
        candidate = len(dated) == 1, rank, place, dated
        if usual is texts or rank < _TIME:
            written.append(candidate)
        elif top >= 0 or _look_like_dates([cells[row] for row in numbers], leftmost=not count):
            numbered.append(candidate)
    return {place: dated for *_, place, dated in sorted(written or numbered)}


def _look_like_dates(cells: list[str], leftmost: bool) -> bool:
    """Whether unlabelled numbers read like 20240131, or come first and rise or fall steadily, as prices do not."""
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell) for cell in cells):
        return True
    rising = np.diff([float(cell.replace(",", ".")) for cell in cells]) >= 0
    return leftmost and len(rising) > 0 and not 0.1 < rising.mean() < 0.9


def _first_body_row(head: list[list[str]], column: int, dated: list[int]) -> int:
    """The first dated row with a number, or above it any rows that continue the body, well or badly."""
    labels = [row for row, cells in enumerate(head) if role(cells[column]) == "date"]
    if dated[0] - 1 in labels:
        return dated[0]

    def has_number(row: int) -> bool:
        return any(are_numbers(text_cells(head[row][:column] + head[row][column + 1 :])))

    start = next(filter(has_number, dated), dated[0])
    for row in reversed(range(start)):
        cell = head[row][column]
        headed = row > min(labels, default=start)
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
        elif not any(head[row]) and any(any(head[below][1:]) for below in rows):
            labelled = any(role(cell) for below in rows for cell in head[below])
            if labelled or not any("date" in map(role, above) for above in head[:row]):
                break
    return sorted(rows[:_HEADER_ROWS])
