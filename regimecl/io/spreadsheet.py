"""CSV output in which a user's text stays text, even when a spreadsheet opens it."""

import re
from functools import lru_cache

import pandas as pd

# Apostrophes count too, so that escaping can be undone exactly.
_FORMULA = re.compile(r"['\s]*[=+\-@]|'*[\t\r\n]")


def escaped(text: str) -> str:
    """`text` behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    """The inverse of `escaped`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """The columns of `frame`, without its index, as UTF-8: ISO dates, and floats that read back exactly."""
    safe = frame.copy(deep=False)
    header = [_cell(str(name)) for name in frame.columns]
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            cells = [_cell(cell) if isinstance(cell, str) else cell for cell in column.to_numpy(object)]
            safe.isetitem(place, pd.Series(cells, frame.index, object))
    return safe.to_csv(index=False, header=header, lineterminator="\n").encode("utf-8", "replace")


@lru_cache(maxsize=2**15)
def _cell(text: str) -> str:
    """The writer quotes a line feed but not a bare carriage return, after which a formula could start a new row."""
    return escaped(re.sub(r"\r\n?", "\n", text))
