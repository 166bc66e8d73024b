"""How large a file may be."""

from regimecl.errors import DataError
from regimecl.settings.data import DataSettings

_CELLS_PER_ROW = 10


def check_limit(count: int, limit: int, unit: str, setting: str = "max_rows") -> None:
    if count > limit:
        raise DataError(
            f"too large: it holds more than {limit:,} {unit}; split it, or raise the setting data.{setting}"
        )


def check_shape(rows: int, columns: int, settings: DataSettings) -> None:
    check_limit(rows, settings.max_rows, "rows")
    check_limit(columns, settings.max_columns, "columns", "max_columns")
    check_limit(rows * columns, _CELLS_PER_ROW * settings.max_rows, "cells")
