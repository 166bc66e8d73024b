"""Columns between pandas and SQLite, and each row's checksum, without which a flipped bit would pass for a figure.

Cells are NumPy arrays by column name. Most of a night's tables have a few rows, where pandas would cost ten times more.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from regimecl.io.dtypes import TEXT

Cells = dict[str, np.ndarray]
"""Each column holds numbers, or else objects with None for an empty cell. Days are ISO text."""

CRC = "_crc"
"""A table's checksums are in the column of its name with this ending."""

_DAYS = ("date", "start", "end", "detected", "pinned", "as_of", "last_price", "last_forecast", "finished")
_TYPES = {
    **dict.fromkeys(("late", "backfill", "named", "surprised", "suspect", "stored"), "bool"),
    **dict.fromkeys(("model", "asset", "kind", "message", "name", "crisis", "source", "worst_crisis"), TEXT),
    "version": "Int64",
    "parent": "Int64",
    "night": "int64",
    "horizon": "int64",
}


def cells_of_rows(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Cells:
    """A column that is wholly empty holds NaN."""
    table = np.array(rows, dtype=object).reshape(-1, len(names))
    return {name: _narrowed(column) for name, column in zip(names, table.T, strict=True)}


def cells_of_frame(frame: pd.DataFrame) -> Cells:
    return {str(name): _plain(column) for name, column in frame.items()}


def frame_of_cells(cells: Cells) -> pd.DataFrame:
    """Each column has the type that its name has everywhere."""
    return pd.DataFrame({name: _typed(name, column) for name, column in cells.items()}, copy=False)


def checksums(cells: Cells) -> np.ndarray:
    """One for each row. They are part of the format. An empty cell adds nothing, so a new column changes none."""
    total: Any = 0
    for name, column in cells.items():
        mixed = (_bits(column) + zlib.crc32(name.encode())) * 0x9E3779B97F4A7C15
        total += (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 * pd.notna(column)
    return (total >> 33).astype(int)


def _narrowed(column: np.ndarray) -> np.ndarray:
    if infer_dtype(column, skipna=False) == "integer":
        return column.astype(int)
    is_numeric = infer_dtype(column) in ("floating", "integer", "mixed-integer-float", "empty")
    return column.astype(float) if is_numeric else column


def _plain(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        codes, days = pd.factorize(column.to_numpy("datetime64[D]"))
        return np.array([*np.datetime_as_string(days).tolist(), None], dtype=object)[codes]
    is_native = isinstance(column.dtype, np.dtype) and column.dtype != object
    return column.to_numpy() if is_native else column.to_numpy(object, na_value=None)


def _typed(name: str, column: np.ndarray) -> Any:
    if name in _DAYS:
        codes, days = pd.factorize(column)
        return np.array([*days, None], "datetime64[us]")[codes]
    return pd.Series(column, dtype=_TYPES[name]) if name in _TYPES else column


def _bits(column: np.ndarray) -> np.ndarray:
    if column.dtype != object:
        return (column.astype(float) + 0.0).view(np.uint64)  # SQLite keeps no negative zero
    codes, distinct = pd.factorize(column)
    return np.array([*map(_cell_bits, distinct), 0], np.uint64)[codes]


def _cell_bits(cell: object) -> int:
    if isinstance(cell, str | bytes):
        return zlib.crc32(cell.encode() if isinstance(cell, str) else cell)
    return int(_bits(np.array(cell, float)))
