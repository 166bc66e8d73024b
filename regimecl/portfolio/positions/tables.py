"""The tables of positions in a file, which may also hold titles, other accounts, trades and other sheets."""

import os
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from regimecl.data.readers.tables import read_sheets, read_table
from regimecl.data.readers.words import CURRENCIES
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.currencies import is_rate
from regimecl.portfolio.positions.columns import NAMES, UNNAMED, columns_of, has_positions
from regimecl.portfolio.positions.kinds import is_heading
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

_NUMBER = re.compile(r"(?:[A-Z]{3} |[A-Z]{1,2}\$)?\W*\d[\d\W]*(?:e[-+]\d+|[A-Z]{3})?")
_OF_TRADES = re.compile(r"(trade|settle\w*|pay) ?date|trade ?price|transaction ?(type|date)|proceeds|commission")
_HELD_SECTION = re.compile(r"(?i).*position(s|en)|.*holdings|post|forex balances")


class Table(NamedTuple):
    cells: pd.DataFrame
    """With lower-case labels. The index is what messages call each row."""
    title: str = ""
    sheet: str = ""


@dataclass
class _Block:
    """A header and the rows up to the next one, by their numbers."""

    labels: list[str]
    title: str
    sheet: str
    rows: dict[int, list[str]] = field(default_factory=dict)


def tables_in(
    path: str | os.PathLike[str], data: DataSettings | None, mapping: Mapping[str, str], priced: Container[str]
) -> tuple[list[Table], list[str]]:
    """The tables, and notices of what was left out."""
    sheets, delimiter = read_sheets(path, data)
    blocks = [block for sheet, rows in sheets.items() for block in _blocks(_of_statement(rows), sheet, mapping)]
    held = [block for block in blocks if has_positions(columns_of(block.labels, mapping))]
    held = [block for block in held if not _lists_trades(block, mapping)] or held
    if not held:
        return [Table(read_table(path, data))], []  # whose header is then named as the fault
    others = [block for block in blocks if block not in held and block.rows]
    others += [
        _Block([], "", sheet, dict(enumerate(rows, start=1)))
        for sheet, rows in sheets.items()
        if all(block.sheet != sheet for block in blocks) and rows
    ]
    known = {cell for block in held for row in block.rows.values() for cell in row}
    for block in others:
        if not _lists_trades(block, mapping) and _may_hold_more(block, known, mapping, priced):
            raise DataError(
                f"the table in {_place(block)} may be of positions, but its columns are not known; label them asset "
                "and quantity, value or weight, or remove the table"
            )
    tables = [Table(_frame(block, delimiter, len(sheets) > 1), block.title, block.sheet) for block in held]
    return tables, [f"left out, as not of positions: the table from {listed(map(_place, others))}"] if others else []


def _of_statement(rows: list[list[str]]) -> list[list[str]]:
    """A statement starts each row with its section and `Header`, `Data` or `Total`. Only positions are kept."""
    marks = [{cell.lower() for cell in row[:2]} for row in rows]
    if not any(pair - {"header"} == below - {"data"} != pair for pair, below in pairwise(marks)):
        return rows
    kept = [pair & {"header", "data"} and any(map(_HELD_SECTION.fullmatch, pair)) for pair in marks]
    if not any(kept):
        raise DataError("it is a statement with no section of open positions; export it again with that section")
    return [row[2:] if keep else [] for row, keep in zip(rows, kept, strict=True)]


def _blocks(rows: list[list[str]], sheet: str, mapping: Mapping[str, str]) -> Iterator[_Block]:
    block = _Block([], "", sheet)
    for number, row in enumerate(rows, start=1):
        if labels := _as_header(row, mapping):
            titles = []
            while block.rows and sum(map(bool, block.rows[next(reversed(block.rows))])) == 1:
                titles.append("".join(block.rows.popitem()[1]))
            if block.labels:
                yield block
            block = _Block(labels, max(titles, key=is_heading, default=""), sheet)
        elif any(row):
            block.rows[number] = row
    if block.labels:
        yield block


def _as_header(row: list[str], mapping: Mapping[str, str]) -> list[str]:
    """The labels of a row that has no number and two labels that we know."""
    if row != ["", "0"] and (not any(row) or any(map(_NUMBER.fullmatch, row))):
        return []
    labels = [clean_name(cell).lower() for cell in row]
    columns = columns_of(filter(None, labels), mapping)
    if not labels[0] and all(column.role not in NAMES for column in columns):
        labels[0] = UNNAMED
        return labels if has_positions(columns_of(filter(None, labels), mapping)) else []
    known = {column.role for column in columns} | set(filter(_OF_TRADES.search, labels))
    return labels if len(known) > 1 or ("asset" in known and any(labels[1:]) and columns[0].label == labels[0]) else []


def _lists_trades(block: _Block, mapping: Mapping[str, str]) -> bool:
    """Holdings may have a date of trade too, but trades have no market value."""
    roles = {column.role for column in columns_of(block.labels, mapping)}
    titled = (block.title or block.sheet).lower() in ("trades", "transactions", "dividends", "orders", "activity")
    return titled or (any(map(_OF_TRADES.search, block.labels)) and roles.isdisjoint(["position", "weight"]))


def _may_hold_more(block: _Block, known: set[str], mapping: Mapping[str, str], priced: Container[str]) -> bool:
    """Whether a table that is not read has quantities, or figures for assets that no other table has."""
    places = {column.role: block.labels.index(column.label) for column in columns_of(block.labels, mapping)}
    rows = [row for row in block.rows.values() if any(map(_NUMBER.fullmatch, row))]
    if rows and (
        "quantity" in places or ("asset" in places and known.isdisjoint(row[places["asset"]] for row in rows))
    ):
        return True
    return any(cell in priced and cell not in known and not is_rate(cell) for row in rows for cell in row)


def _place(block: _Block) -> str:
    return f"row {min(block.rows)}" + (f" of sheet {block.sheet!r}" if block.sheet else "")


def _frame(block: _Block, delimiter: str, name_sheet: bool) -> pd.DataFrame:
    labels, rows = list(block.labels), block.rows
    for place, label in enumerate(labels[:-1]):
        # One label may span two columns, a currency and a sum.
        if label and not labels[place + 1] and "currency" not in labels:
            first, second = ([row[at].lower() for row in rows.values() if row[at]] for at in (place, place + 1))
            if first and second and CURRENCIES.issuperset(first):
                labels[place : place + 2] = "currency", label
    last = max(place for place, label in enumerate(labels) if label)
    for number, row in rows.items():
        if any(row[last + 1 :]):
            raise DataError(f"row {number} has more fields than the header; quote numbers that hold a comma")
    for place, label in enumerate(labels):
        if label and label in labels[:place]:
            if columns_of([label], {}):
                raise DataError(f"two columns are called {label!r}; rename one")
            labels[place] = f"{label} {place + 1}"
    index = [f"{number} of sheet {block.sheet!r}" if name_sheet else number for number in rows]
    frame = pd.DataFrame(list(rows.values()), index, labels, dtype=TEXT).drop(columns="", errors="ignore")
    frame.attrs["delimiter"] = delimiter
    return frame
