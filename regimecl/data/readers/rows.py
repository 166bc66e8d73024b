"""Which rows of a table count, and the moment of each."""

import re

import numpy as np

from regimecl.data.readers.cells import distinct, matches
from regimecl.data.readers.columns import Column, NoTableError, RawTable
from regimecl.data.readers.dates import parse_clocks
from regimecl.data.readers.grouping import grouped
from regimecl.data.readers.layout import Block
from regimecl.data.readers.numbers import are_numbers
from regimecl.data.readers.words import fold, meaning, role
from regimecl.data.series import clean_name
from regimecl.errors import DataError, suggestion
from regimecl.settings.data import option

_STARTS_LIKE_A_DATE = r"(?s)\s*(?:\d+[-/.]\w+[-/.]\d|\d{8}).*"


def stamps_of(block: Block, notices: list[str]) -> np.ndarray:
    """A bar is often stamped with its start, but a snapshot at midnight is the close of the day before."""
    dates = block.date.dates
    roles = block.feeds[0].roles
    midnight = block.settings.midnight
    if np.isnat(stamps := dates.stamps).all():
        raise NoTableError(f"no prices found: {block.date.cell(0)} is not a date, nor is any cell below it")
    if "time" in block.shared:
        return stamps + parse_clocks(block.shared["time"].cells)
    if not (midnight or dates.timed):
        return stamps
    days = stamps.astype("datetime64[D]")
    if not midnight and np.sum(stamps > days) < 0.1 * len(days):
        mondays, saturdays = (np.is_busday(days, weekmask=day).sum() for day in ("Mon", "Sat"))
        if "snap" in str(block.date).lower() or (saturdays > 2 and not mondays):
            midnight = "ends"
            undo = option("midnight", "starts")
            notices.append(f"prices at 00:00 were taken for the closes of the day before, which {undo} prevents")
        elif saturdays > 2 and "price" in str(roles.get("close")).lower() and "high" not in roles:
            notices.append(f"if each price at 00:00 closes the day before, give {option('midnight', 'ends')}")
    return np.where(stamps == days, stamps - 1, stamps) if midnight == "ends" else stamps


def wanted_rows(columns: list[Column], where: tuple[str, ...], notices: list[str]) -> np.ndarray | bool:
    """Per row, whether it meets the conditions of the setting `where`."""
    wanted: np.ndarray | bool = True
    for name, conditions in grouped(where, lambda condition: condition.partition("=")[0].strip()).items():
        values = [condition.partition("=")[2].strip() for condition in conditions]
        column = next((one for one in columns if fold(name) in map(fold, [*one.header, str(one.number)])), None)
        if column is None:
            notices.append(f"it has no column {name!r} for {option('where')}, so all its rows were read")
            continue
        codes, cells = distinct(column.cells)
        texts = cells.to_pylist()
        if not (met := np.isin(list(map(fold, texts)), list(map(fold, values)))).any():
            hint = suggestion(values[0], texts[:20])
            raise DataError(f"no row has {values[0]!r} under {name!r} for {option('where')}; {hint}")
        wanted &= met[codes]
    return wanted


def check_rows(table: RawTable, block: Block, inside: np.ndarray, notices: list[str]) -> None:
    """Raises for a damaged row `inside` the days that are read, and for a price without a date beside such a row."""
    date = block.date
    for row, fault in table.faults.items():
        if inside[row]:
            raise DataError(f"row {row + date.first_row} {fault}")
    if not (undated := np.isnat(date.dates.stamps)).any():
        return
    rows = np.flatnonzero(undated)
    dated = np.flatnonzero(~undated)
    below = np.searchsorted(dated, rows)
    neighbours = dated.take([below - 1, below], mode="clip")
    rows = rows[inside[neighbours].any(axis=0)]
    cells = date.cells.take(rows).cast("string").fill_null("")
    values = (column.cells.take(rows).cast("string") for feed in block.feeds for column in feed.roles.values())
    priced = np.any(list(map(are_numbers, values)), axis=0)
    for place in np.flatnonzero(matches(cells, r"\W*\pL[^\d]*")).tolist():
        if role(cells[place].as_py()) == "date":
            _check_repeated_header(table.columns, int(rows[place]))
            priced[place] = False
    footer = (rows > dated[-1]) & ~matches(cells, r"\s*\d[^\pL]*")
    for row in rows[(priced & ~footer) | matches(cells, _STARTS_LIKE_A_DATE)]:
        raise DataError(f"{date.cell(row)} is not a date; correct or remove the row")
    notices += [f"row {row + date.first_row} has no date and was taken for a footer" for row in rows[priced][:1]]


def _check_repeated_header(columns: list[Column], row: int) -> None:
    cells = {column: clean_name(column.cells[row].as_py()).casefold() for column in columns}
    repeats = all(cell in map(str.casefold, column.header) for column, cell in cells.items())
    if not repeats and any(meaning(cells[one]).role or re.fullmatch(r"[^\d\s]+", cells[one]) for one in columns[1:]):
        raise DataError(f"row {row + columns[0].first_row} starts a second table; save each in a file of its own")
