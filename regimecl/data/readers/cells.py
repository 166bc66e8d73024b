"""The cells of one column, as an Arrow array of text or of typed values."""

from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regimecl.data.readers.words import MISSING
from regimecl.data.series import clean_name

Cells: TypeAlias = pa.ChunkedArray

_MARKS = pa.array([*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING), "NaN", "NaT"])
_SAMPLE = 400


def text_cells(texts: list[str]) -> Cells:
    return pa.chunked_array([texts], "string")


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def present(cells: Cells) -> Cells:
    """Text without outer spaces, and null in place of each mark for a missing value."""
    trimmed = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(trimmed, _MARKS), None, trimmed)


def sample(cells: Cells) -> Cells:
    """The first text cells that are not missing."""
    early = present(cells[:_SAMPLE]).drop_null()
    return early if 2 * len(early) >= _SAMPLE else present(cells).drop_null()[:_SAMPLE]


def matches(cells: Cells, pattern: str) -> np.ndarray:
    """Per cell, whether all of it matches."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


def distinct(cells: Cells) -> tuple[np.ndarray, Cells]:
    """Per cell an index into the distinct texts, and those texts in order of appearance, without outer spaces."""
    encoded = (cells if is_text(cells) else cells.cast("string")).fill_null("").dictionary_encode().combine_chunks()
    return np.asarray(encoded.indices), pc.utf8_trim_whitespace(pa.chunked_array([encoded.dictionary]))


def cell_text(value: object) -> str:
    """A typed cell as text. A fraction gets an exponent, so that no decimal style applies to it."""
    if not isinstance(value, float | np.floating | Decimal):
        return "" if value is None else str(value)
    number = float(value)
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.17e}"


def texts_of(values: pd.Series) -> list[str]:
    values = values.astype("string") if values.dtype.kind == "M" else values  # quicker than one by one
    return list(map(cell_text, values.astype(object).where(values.notna(), None)))


def cells_of(series: pd.Series) -> Cells:
    """Numbers and moments keep their type, and anything else becomes text."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        values = pd.Series([value[:200] if isinstance(value, str) else value for value in series.cat.categories])
        return cells_of(values).take(pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy()))
    if series.dtype.kind in "iufM" or isinstance(series.dtype, pd.StringDtype):
        return pa.table({"": series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series})[0]
    return text_cells(list(map(clean_name, texts_of(series))))


def quoted(cell: object) -> str:
    """A cell as a message shows it."""
    text = str(cell).strip()
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
