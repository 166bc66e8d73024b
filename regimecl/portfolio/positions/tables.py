"""The tables of positions in a file, which may also hold titles, other accounts, trades and other sheets."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from regimecl.data.readers.tables import Rows, check_fields, labels_of, read_sheets, read_table, rows_of
from regimecl.data.readers.words import CURRENCIES
from regimecl.errors import DataError
from regimecl.io.atomic import PathLike
from regimecl.portfolio.currencies import is_rate
from regimecl.portfolio.positions.columns import NAMES, UNNAMED, columns_of, has_positions
from regimecl.portfolio.positions.headings import is_heading
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

_NUMBER = re.compile(r"(?:[A-Z]{3} |[A-Z]{1,2}\$)?\W*\d[\d\W]*(?:e[-+]\d+|[A-Z]{3})?")
_OF_TRADES = re.compile(r"(trade|settle\w*|pay) ?date|trade ?price|transaction ?(type|date)|proceeds|commission")
_HELD_SECTION = re.compile(r"(?i).*position(s|en)|.*holdings|post|forex balances")


@dataclass(eq=False)
class Table:
    """A header, in lower case, and the rows up to the next one."""

    labels: list[str]
    rows: Rows = field(default_factory=dict)
    title: str = ""
    sheet: str = ""
    """Its name, which messages give if there are `several_sheets`."""
    several_sheets: bool = False
    delimiter: str | None = None
    """Empty for a workbook, and None for what is no file."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        return cls(labels_of(list(frame.columns)), rows_of(frame.replace([np.inf, -np.inf], np.nan)))

    def name_of(self, row: int) -> int | str:
        """What messages call a row."""
        return f"{row} of sheet {self.sheet!r}" if self.several_sheets else row


def tables_in(
    path: PathLike, data: DataSettings, mapping: Mapping[str, str], priced: Container[str], notices: list[str]
) -> list[Table]:
    sheets, delimiter = read_sheets(path, data)
    tables = []
    for sheet, rows in sheets.items():
        for table in _tables(_of_statement(rows), mapping):
            table.sheet = sheet
            table.several_sheets = len(sheets) > 1
            table.delimiter = delimiter
            tables.append(table)
    held = [table for table in tables if has_positions(columns_of(table.labels, mapping))]
    held = [table for table in held if not _lists_trades(table, mapping)] or held
    if not held:
        return [Table.of(read_table(path, data))]  # whose header is then named as the fault
    others = {table: f"row {table.name_of(min(table.rows))}" for table in tables if table not in held and table.rows}
    known = {cell for table in held for row in table.rows.values() for cell in row} if others else set()
    for table, place in others.items():
        if not _lists_trades(table, mapping) and _may_hold_more(table, known, mapping, priced):
            raise DataError(
                f"the table in {place} may be of positions, but its columns are not known; label them asset and "
                "quantity, value or weight, or remove the table"
            )
    if others:
        notices.append(f"left out, as not of positions: the table from {listed(others.values())}")
    for table in held:
        _complete_labels(table)
        check_fields(table.labels, table.rows)
    return held


def _of_statement(rows: Rows) -> Rows:
    """A statement starts each row with its section and `Header`, `Data` or `Total`. Only positions are kept."""
    marks = {number: set(map(str.lower, row[:2])) for number, row in rows.items()}
    if not any("header" in pair and pair - {"header"} == below - {"data"} for pair, below in pairwise(marks.values())):
        return rows
    kept = [
        number
        for number, pair in marks.items()
        if pair & {"header", "data"} and any(map(_HELD_SECTION.fullmatch, pair))
    ]
    if not kept:
        raise DataError("it is a statement with no section of open positions; export it again with that section")
    return {number: rows[number][2:] for number in kept}


def _tables(rows: Rows, mapping: Mapping[str, str]) -> list[Table]:
    """What stands above the first header is a table only if there is no header."""
    tables = [Table([])]
    for number, row in rows.items():
        above = tables[-1].rows
        if labels := _as_header(row, mapping):
            titles = []
            while above and sum(map(bool, above[max(above)])) == 1:
                titles.append("".join(above.popitem()[1]))
            tables.append(Table(labels, title=max(titles, key=is_heading, default="")))
        else:
            above[number] = row
    return tables[1:] or tables


def _as_header(row: list[str], mapping: Mapping[str, str]) -> list[str]:
    """The labels of a row that has no number and two labels that we know."""
    if row != ["", "0"] and (not any(row) or any(map(_NUMBER.fullmatch, row))):
        return []
    labels = labels_of(row)
    columns = columns_of(filter(None, labels), mapping)
    if not labels[0] and all(column.role not in NAMES for column in columns):
        labels[0] = UNNAMED
        return labels if has_positions(columns_of(filter(None, labels), mapping)) else []
    known = {column.role for column in columns} | set(filter(_OF_TRADES.search, labels))
    return labels if len(known) > 1 or ("asset" in known and any(labels[1:]) and columns[0].label == labels[0]) else []


def _lists_trades(table: Table, mapping: Mapping[str, str]) -> bool:
    """Holdings may have a date of trade too, but trades have no market value."""
    valued = any(column.role in ("position", "weight") for column in columns_of(table.labels, mapping))
    titled = (table.title or table.sheet).lower() in ("trades", "transactions", "dividends", "orders", "activity")
    return titled or (any(map(_OF_TRADES.search, table.labels)) and not valued)


def _may_hold_more(table: Table, known: set[str], mapping: Mapping[str, str], priced: Container[str]) -> bool:
    """Whether a table that is not read has quantities, or figures for assets that no other table has."""
    places = {column.role: table.labels.index(column.label) for column in columns_of(table.labels, mapping)}
    rows = [row for row in table.rows.values() if any(map(_NUMBER.fullmatch, row))]
    has_others = "asset" in places and known.isdisjoint(row[places["asset"]] for row in rows)
    if rows and ("quantity" in places or has_others):
        return True
    return any(cell in priced and cell not in known and not is_rate(cell) for row in rows for cell in row)


def _complete_labels(table: Table) -> None:
    """One label may span two columns, a currency and a sum. Labels that we do not know may be repeated."""
    labels = table.labels
    for place, label in enumerate(labels):
        if label and labels[place + 1 : place + 2] == [""] and "currency" not in labels:
            first, second = ({row[at].lower() for row in table.rows.values()} - {""} for at in (place, place + 1))
            if first and second and first <= CURRENCIES:
                labels[place : place + 2] = "currency", label
        elif label and label in labels[:place] and not columns_of([label], {}):
            labels[place] = f"{label} {place + 1}"
