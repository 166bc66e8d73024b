"""The columns that give no prices: what they state about the closes, and which rows they pick out."""

import numpy as np
import pyarrow.compute as pc

from regimecl.errors import DataError, suggestion
from regimecl.market.series import SideColumn
from regimecl.readers.cells import Column, distinct, is_text
from regimecl.readers.header import RawTable
from regimecl.readers.layout import Feed
from regimecl.readers.numbers import parse_numbers
from regimecl.readers.words import fold, role
from regimecl.settings.data import DataSettings, option

_MOST_COLUMNS = 20
_MAY_STATE_RETURNS = (None, "other", "factor", "adjusted close", "return")
_RATIO = r"^\s*(?P<new>[\d.]+)\s*(?:[:/]|-?for-?)\s*(?P<old>[\d.]+)\s*$"


class Sidelines:
    """Those of one feed. Among several feeds, a column is its own only if the header says so."""

    def __init__(self, table: RawTable, feed: Feed, alone: bool) -> None:
        self.table, self.factor = table, feed.roles.get("factor")
        taken = {*feed.roles.values(), *table.dates}
        spare = [place for place in range(len(table.columns)) if place not in taken] if alone else []
        self.places = [place for place in spare if table.kinds[place] != "empty"][:_MOST_COLUMNS]

    def numbers(self, decimal: str | None) -> dict[SideColumn, np.ndarray]:
        found = {}
        for place in self.places if self.factor is None else [self.factor, *self.places]:
            roles, column = {role(row[place]) for row in self.table.header} - {None}, self.table.columns[place]
            is_factor = place == self.factor or "factor" in roles
            if is_factor or (self.table.kinds[place] == "number" and roles <= {*_MAY_STATE_RETURNS}):
                values = _ratios(column, decimal) if is_factor and is_text(column) else _floats(column, decimal)
                found[SideColumn(f"the column {self.table.label(place)}", is_factor)] = values
        return found

    def selector(self, stamps: np.ndarray, rows: np.ndarray) -> str:
        """If an asset's `rows` repeat a date and a column tells them apart, its commonest value as `Series=EQ`."""
        if not self.places or len((days := np.unique(stamps, return_inverse=True))[0]) == len(stamps):
            return ""
        for place in self.places:
            codes, values = distinct(self.table.columns[place].take(rows))
            if len(values) <= len(rows) / 3 and len(np.unique(days[1] * len(values) + codes)) == len(rows):
                label = next((row[place] for row in reversed(self.table.header) if row[place]), str(place + 1))
                return f"{label}={values[int(np.bincount(codes).argmax())].as_py().strip()}"
        return ""


def wanted_rows(table: RawTable, settings: DataSettings, notices: list[str]) -> np.ndarray | bool:
    """Per row, whether it meets the setting `where`."""
    conditions: dict[str, set[str]] = {}
    for name, _, value in (condition.partition("=") for condition in settings.where):
        conditions.setdefault(name.strip(), set()).add(value.strip())
    wanted: np.ndarray | bool = True
    for name, values in conditions.items():
        labels = enumerate(zip(*table.header, map(str, range(1, len(table.columns) + 1)), strict=True))
        place = next((place for place, cells in labels if fold(name) in map(fold, cells)), None)
        if place is None:
            notices.append(f"it has no column {name!r} for {option('where')}, so all its rows were read")
            continue
        codes, cells = distinct(table.columns[place])
        texts = [cell.strip() for cell in cells.to_pylist()]
        if not (met := np.isin(list(map(fold, texts)), list(map(fold, values)))).any():
            hint = suggestion(min(values), texts[:_MOST_COLUMNS])
            raise DataError(f"no row has {min(values)!r} under {name!r} for {option('where')}; {hint}")
        wanted &= met[codes]
    return wanted


def _floats(column: Column, decimal: str | None) -> np.ndarray:
    values = parse_numbers(column, decimal, lambda mark: mark).values
    return np.where(np.isinf(values), np.nan, values)


def _ratios(column: Column, decimal: str | None) -> np.ndarray:
    """A split may be written as 5:4."""
    parts = pc.extract_regex(column, _RATIO)
    ratios = _floats(pc.struct_field(parts, "new"), ".") / _floats(pc.struct_field(parts, "old"), ".")
    return np.where(np.isnan(ratios), _floats(column, decimal), ratios)
