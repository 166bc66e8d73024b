"""A checksum per row, since SQLite would serve a flipped bit as a figure. It is part of the store's format."""

import zlib

import numpy as np
import pandas as pd

CRC = "_crc"
"""Follows the table's name."""


def checksums(cells: pd.DataFrame) -> np.ndarray:
    """Of rows that hold numbers, text and bytes. An empty cell adds nothing, so a new column changes no checksum."""
    total = np.zeros(len(cells), np.uint64)
    for name, column in cells.items():
        mixed = (_bits(column) + np.uint64(zlib.crc32(str(name).encode()))) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        total += np.where(column.isna(), np.uint64(0), mixed)
    return (total >> np.uint64(33)).astype(np.int64)


def _bits(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return (column.to_numpy(float, na_value=np.nan) + 0.0).view(np.uint64)  # SQLite keeps no negative zero
    codes, distinct = pd.factorize(column)
    return np.array([*map(_cell_bits, distinct.tolist()), 0], np.uint64)[codes]


def _cell_bits(cell: object) -> int:
    if isinstance(cell, str | bytes):
        return zlib.crc32(cell.encode() if isinstance(cell, str) else cell)
    return int((np.array(cell, float) + 0.0).view(np.uint64))
