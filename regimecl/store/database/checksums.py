"""A checksum per file and per row, since SQLite would serve a flipped bit as a figure. They are part of the format."""

import hashlib
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

CRC = "_crc"
"""Follows the table's name."""


def sha256_of(file: Path) -> str | None:
    """None if it cannot be read."""
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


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
