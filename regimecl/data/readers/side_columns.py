"""The columns that give no prices: what they state about the closes, and which rows they pick out."""

import re
import zlib
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from regimecl.data.readers.cells import Column, distinct, is_text, matches, sample
from regimecl.data.readers.header import RawTable
from regimecl.data.readers.layout import Feed
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.readers.words import fold, role
from regimecl.data.series import SideColumn, SideKind, currency_code
from regimecl.errors import DataError, suggestion
from regimecl.settings.data import DataSettings, option

_MOST_COLUMNS = 20
_KINDS: dict[str | None, SideKind] = {
    "split": "split",
    "factor": "factor",
    "distribution": "distribution",
    "return": "change",
    "other": "change",
    None: "unknown",
}
"""By the role of a column's label."""
_CONTRACT_LABEL = re.compile(
    "(front|active|price|futures?)?(contract|contrat|contrato|kontrakt|expiry|expiration|delivery(?=month)|合约|限月)"
    "(month|date|code|name|symbol|id|代码)?"
)
_CONTRACT = r"[A-Z0-9]{1,4} ?[FGHJKMNQUVXZ](?:\d\d?|20\d\d)(?: \w+)?"
_RATIO = r"^\s*(?P<new>[\d.]+)\s*(?:[:/]|-?for-?)\s*(?P<old>[\d.]+)\s*$"


class SideColumns:
    """Those of one feed. Among several feeds, a column is its own only if the header says so."""

    def __init__(self, table: RawTable, feed: Feed, alone: bool) -> None:
        self.table, self.roles = table, feed.roles
        spare = [place for place in range(len(table.columns)) if place not in feed.roles.values()] if alone else []
        self.places = [place for place in spare if table.kinds[place] != "empty"][:_MOST_COLUMNS]

    def numbers(self, decimal: str | None) -> dict[SideColumn, np.ndarray]:
        """Those that may show a move of the closes to be no return. Adjusted closes have none."""
        found: dict[SideColumn, np.ndarray] = {}
        own = [self.roles[key] for key in ("split", "factor", "distribution", "currency") if key in self.roles]
        for place in [] if "adjusted close" in self.roles else [*own, *self.places]:
            column, name = self.table.columns[place], self._name(place)
            known = next((key for key, at in self.roles.items() if at == place), role(name))
            if known == "currency" or self._names_contracts(place):
                found[SideColumn(name, "contract")] = _identities(column, currency_code if known == "currency" else str)
            elif known in ("split", "factor") and is_text(column) and matches(column, _RATIO).any():
                found[SideColumn(name, "factor")] = _ratios(column, decimal)
            elif known in _KINDS and self.table.kinds[place] == "number" and place not in self.table.dates:
                found[SideColumn(name, _KINDS[known])] = _floats(column, decimal)
        return found

    def _name(self, place: int) -> str:
        return next((row[place] for row in reversed(self.table.header) if row[place]), str(place + 1))

    def _names_contracts(self, place: int) -> bool:
        """By its label, or by cells such as ESZ24."""
        column = self.table.columns[place]
        if _CONTRACT_LABEL.fullmatch(re.sub(r"[\W_]", "", fold(self._name(place)))):
            return True
        return self.table.kinds[place] == "text" and is_text(column) and all(matches(sample(column), _CONTRACT))

    def selector(self, stamps: np.ndarray, rows: np.ndarray) -> str:
        """If an asset's `rows` repeat a date and a column tells them apart, its commonest value as `Series=EQ`."""
        if not self.places or len((days := np.unique(stamps, return_inverse=True))[0]) == len(stamps):
            return ""
        for place in self.places:
            codes, values = distinct(self.table.columns[place].take(rows))
            if len(values) <= len(rows) / 3 and len(np.unique(days[1] * len(values) + codes)) == len(rows):
                return f"{self._name(place)}={values[int(np.bincount(codes).argmax())].as_py().strip()}"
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


def _identities(column: Column, spelling: Callable[[str], str | None]) -> np.ndarray:
    """For each cell a number that is the same in any file, or NaN if it is empty."""
    codes, cells = distinct(column)
    texts = [spelling(cell.strip()) for cell in cells.to_pylist()]
    return np.array([zlib.crc32(text.encode()) if text else np.nan for text in texts], float)[codes]


def _floats(column: Column, decimal: str | None) -> np.ndarray:
    values = parse_numbers(column, decimal, lambda mark: mark).values
    return np.where(np.isinf(values), np.nan, values)


def _ratios(column: Column, decimal: str | None) -> np.ndarray:
    """A split may be written as 5:4."""
    parts = pc.extract_regex(column, _RATIO)
    ratios = _floats(pc.struct_field(parts, "new"), ".") / _floats(pc.struct_field(parts, "old"), ".")
    return np.where(np.isnan(ratios), _floats(column, decimal), ratios)
