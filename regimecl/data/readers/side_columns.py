"""The columns that give no prices: what they state about the closes, and which rows they pick out."""

import re
import zlib

import numpy as np
import pyarrow.compute as pc

from regimecl.data.readers.cells import Cells, distinct, is_text, matches, sample
from regimecl.data.readers.columns import UNUSED, Column
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.readers.words import bare, role
from regimecl.data.series import SideColumn, SideKind, currency_code

_KINDS: dict[str, SideKind] = {
    "split": "split",
    "factor": "factor",
    "distribution": "distribution",
    "return": "return",
    "other": "change",
    "": "unknown",
}
"""By the role of a column's label."""
_CONTRACT_LABEL = re.compile(
    "(front|active|price|futures?)?(contract|contrat|contrato|kontrakt|expiry|expiration|delivery(?=month)|合约|限月)"
    "(month|date|code|name|symbol|id|代码)?"
)
_CONTRACT = r"[A-Z0-9]{1,4} ?[FGHJKMNQUVXZ](?:\d\d?|20\d\d)(?: \w+)?"
_RATIO = r"^\s*(?P<new>[\d.]+)\s*(?:[:/]|-?for-?)\s*(?P<old>[\d.]+)\s*$"


def side_numbers(
    roles: dict[str, Column], spare: list[Column], dates: list[Column], decimal: str | None
) -> dict[SideColumn, np.ndarray]:
    """Those that may show a move of the closes to be no return. Adjusted closes have none."""
    own = {roles[key]: key for key in ("split", "factor", "distribution", "return", "currency") if key in roles}
    found = {}
    for column in () if "adjusted close" in roles else (*own, *spare):
        name = column.name
        cells = column.cells
        known = own.get(column, role(name))
        like_contracts = column.kind == "text" and matches(sample(cells), _CONTRACT).all()
        if known == "currency" or like_contracts or _CONTRACT_LABEL.fullmatch(bare(name)):
            found[SideColumn(name, "contract")] = _identities(cells, known == "currency")
        elif known in ("split", "factor") and is_text(cells) and matches(cells, _RATIO).any():  # written as 5:4
            new, old = (_floats(part, ".") for part in pc.extract_regex(cells, _RATIO).flatten())
            found[SideColumn(name, "factor")] = np.where(np.isnan(new), _floats(cells, decimal), new / old)
        elif known in _KINDS and column.kind == "number" and column not in dates:
            found[SideColumn(name, _KINDS[known])] = _floats(cells, decimal)
        if column in own and column.use == UNUSED:
            column.use = "checked against"
    return found


def selector(spare: list[Column], stamps: np.ndarray, rows: np.ndarray) -> str:
    """If an asset's `rows` repeat a date and a column tells them apart, its commonest value as `Series=EQ`."""
    if not spare:
        return ""
    unique, days = np.unique(stamps, return_inverse=True)
    for column in spare if len(unique) < len(rows) else ():
        codes, values = distinct(column.cells.take(rows))
        if len(values) <= len(rows) / 3 and len(np.unique(days * len(values) + codes)) == len(rows):
            return f"{column.name}={values[int(np.bincount(codes).argmax())]}"
    return ""


def _identities(cells: Cells, of_currencies: bool) -> np.ndarray:
    """For each cell a number that is the same in any file, or NaN if it is empty."""
    codes, texts = distinct(cells)
    names = map(currency_code, texts.to_pylist()) if of_currencies else texts.to_pylist()
    return np.array([zlib.crc32(name.encode()) if name else np.nan for name in names], float)[codes]


def _floats(cells: Cells, decimal: str | None) -> np.ndarray:
    values = parse_numbers(cells, decimal).values
    return np.where(np.isinf(values), np.nan, values)
