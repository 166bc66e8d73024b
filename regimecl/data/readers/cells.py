"""Columns of cells, as Arrow arrays of text or of typed values."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regimecl.data.readers.words import MISSING

Column: TypeAlias = pa.ChunkedArray

_MARKS = pa.array(sorted({form for mark in MISSING for form in (mark, mark.upper(), mark.title())} | {"NaN", "NaT"}))
_SAMPLE = 400


def text_column(cells: list[str]) -> Column:
    return pa.chunked_array([pa.array(cells, pa.string())])


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def present(column: Column) -> Column:
    """Text without outer spaces, and null in place of each mark for a missing value."""
    trimmed = pc.utf8_trim_whitespace(column)
    missing = pc.is_in(trimmed, _MARKS)
    return pc.if_else(missing, None, trimmed) if pc.any(missing).as_py() else trimmed


def sample(column: Column) -> Column:
    """The first cells of a text column that are not missing."""
    early = present(column[:_SAMPLE]).drop_null()
    return early if 2 * len(early) >= min(_SAMPLE, len(column)) else present(column).drop_null()[:_SAMPLE]


def matches(column: Column, pattern: str) -> np.ndarray:
    """Per cell, whether all of it matches."""
    return np.asarray(pc.match_substring_regex(column, f"^(?:{pattern})$").fill_null(False))


def distinct(column: Column) -> tuple[np.ndarray, Column]:
    """Per cell an index into the distinct texts, and those texts in order of appearance."""
    texts = column if is_text(column) else column.cast(pa.string())
    encoded = texts.fill_null("").dictionary_encode().combine_chunks()
    return np.asarray(encoded.indices), pa.chunked_array([encoded.dictionary])


def cell_text(value: object) -> str:
    """A typed cell as text. A fraction gets an exponent, so that no decimal style applies to it."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else f"{value:.17e}"
    return "" if value is None else str(value)


def quoted(cell: object) -> str:
    """A cell as a message shows it."""
    text = str(cell).strip()
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
