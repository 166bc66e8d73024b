"""A table of prices as its columns, each of which knows its labels and what its cells are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from regimecl.data.readers.cells import Cells, is_text, quoted, sample
from regimecl.data.readers.dates import Dates, parse_dates
from regimecl.data.readers.numbers import are_numbers
from regimecl.data.readers.words import Meaning, meaning, role
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings

UNUSED = "not used:"

_PLAIN_NUMBERS = re.compile(r"(?:\d+\.\d+,){7}\d+\.\d+")


class NoTableError(DataError):
    """Nothing here looks like prices, which in a workbook is no fault of a single sheet."""


@dataclass(eq=False)
class Column:
    number: int
    """Its place from the left, from 1."""
    header: list[str]
    """The cells above it, from the top. There is at least one, which may be empty."""
    cells: Cells
    settings: DataSettings
    first_row: int = 1
    """The number that its first cell's row has in the file."""
    label: str = ""
    """The cell of the header that says what it holds, once the layout has chosen that."""
    use: str = UNUSED
    """What the user is told of it, such as `closes from`; nothing if it is empty."""

    def __str__(self) -> str:
        """As a message names it."""
        parts = dict.fromkeys(filter(None, self.header[-3:]))
        return quoted(" / ".join(parts)) if parts else f"column {self.number}"

    def cell(self, row: int) -> str:
        """One of its cells, as a message names it."""
        return f"{quoted(self.cells[int(row)].as_py())} in row {row + self.first_row} under {self}"

    @property
    def name(self) -> str:
        """What an option may call it."""
        return next(filter(None, reversed(self.header)), str(self.number))

    @property
    def meaning(self) -> Meaning:
        return meaning(self.label)

    @property
    def role(self) -> str:
        return role(self.label)

    @cached_property
    def kind(self) -> str:
        """`number`, `text`, `time` or `empty`, going by a sample of its cells."""
        cells = self.cells
        if not is_text(cells):
            typed = "time" if pa.types.is_temporal(cells.type) else "number"
            return "empty" if cells.null_count == len(cells) else typed
        if _PLAIN_NUMBERS.fullmatch(",".join(map(str, cells[-8:].to_pylist()))):  # far quicker, in a wide table
            return "number"
        numeric = are_numbers(sample(cells))
        return "empty" if not len(numeric) else "number" if np.mean(numeric) >= 0.4 else "text"

    @cached_property
    def dates(self) -> Dates:
        return parse_dates(self.cells, self.settings)


class RawTable(NamedTuple):
    columns: list[Column]
    dates: list[Column]
    """Those that hold dates, the likeliest first."""
    form: str
    delimiter: str = ""
    faults: Mapping[int, str] = {}
    """By row, why it cannot be trusted if it turns out to hold a date."""
