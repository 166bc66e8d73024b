"""The tables of positions in a file, which may also hold titles, other accounts, trades and other sheets."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.market.series import clean_name
from regimecl.portfolio.positions.columns import UNNAMED, columns_of, has_positions
from regimecl.portfolio.positions.kinds import is_heading
from regimecl.readers.tables import read_sheets, read_table
from regimecl.readers.words import CURRENCIES
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

_NUMBER = re.compile(r"[^\w]*\d[\d\W]*")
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
    path: str | os.PathLike[str], data: DataSettings | None, mapping: Mapping[str, str]
) -> tuple[list[Table], list[str]]:
    """The tables, and notices of what was left out."""
    sheets, delimiter = read_sheets(path, data)
    blocks = [block for sheet, rows in sheets.items() for block in _blocks(_of_statement(rows), sheet, mapping)]
    held = [block for block in blocks if has_positions(columns_of(block.labels, mapping))]
    held = [block for block in held if not _lists_trades(block)] or held
    if not held:
        return [Table(read_table(path, data))], []  # whose header is then named as the fault
    others = [block for block in blocks if block not in held and block.rows]
    _refuse_lost_holdings(held, [block for block in others if not _lists_trades(block)], mapping)
    left = [f"the table in {_place(block)}" for block in others if block.sheet in {each.sheet for each in held}]
    left += [f"sheet {sheet!r}" for sheet in sheets if sheet not in {block.sheet for block in held}]
    tables = [Table(_frame(block, delimiter, len(sheets) > 1), block.title, block.sheet) for block in held]
    return tables, [f"left out, as not of positions: {listed(left)}"] if left else []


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
    if not labels[0] and all(column.role not in ("asset", "description") for column in columns):
        labels[0] = UNNAMED
        return labels if has_positions(columns_of(filter(None, labels), mapping)) else []
    known = {column.role for column in columns} | set(filter(_OF_TRADES.search, labels))
    return labels if len(known) > 1 or ("asset" in known and any(labels[1:]) and columns[0].label == labels[0]) else []


def _lists_trades(block: _Block) -> bool:
    return any(map(_OF_TRADES.search, block.labels))


def _refuse_lost_holdings(held: list[_Block], others: list[_Block], mapping: Mapping[str, str]) -> None:
    """A table with figures for assets that no other has may be of holdings, under labels that we do not know."""
    known = {cell for block in held for row in block.rows.values() for cell in row}
    for block in others:
        for column in columns_of(block.labels, mapping):
            names = {
                row[block.labels.index(column.label)] for row in block.rows.values() if any(map(_NUMBER.fullmatch, row))
            }
            if column.role == "asset" and names and known.isdisjoint(names - {""}):
                raise DataError(
                    f"the table in {_place(block)} lists {listed(sorted(names))} with no amount that is known; "
                    "label its column quantity, value or weight, or remove the table"
                )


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
    if twice := [label for label, count in Counter(labels).items() if label and count > 1]:
        raise DataError(f"two columns are called {twice[0]!r}; rename one")
    index = [f"{number} of sheet {block.sheet!r}" if name_sheet else number for number in rows]
    frame = pd.DataFrame(list(rows.values()), index, labels, dtype=TEXT).drop(columns="", errors="ignore")
    frame.attrs["delimiter"] = delimiter
    return frame
