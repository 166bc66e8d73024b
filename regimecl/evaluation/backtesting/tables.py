"""A run's tables: their names and columns, and their Parquet files, from which one asset can be read alone."""

import io
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regimecl.data.covariates import TYPES
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.changes import OF_THE_NET
from regimecl.io.dtypes import TEXT

DATE = "datetime64[us]"

LARGE = ("forecasts", "pit", "prices")
VALIDATION = (
    "scores",
    "tests",
    "pooled",
    "breaches",
    "pit_histogram",
    "daily_losses",
    "comparisons",
    "confidence_set",
    "latest",
)

COLUMNS = {
    "regimes": {"state": TEXT, "start": DATE, "end": DATE, "detected": DATE},
    "crises": {"name": TEXT, "start": DATE, "end": DATE, "pinned": DATE, "named": "bool"},
    "retention": {"model": TEXT, "after": "int64", "regime": "int64", "loss": "float64", "trained": "bool"},
    "crisis_losses": {
        "model": TEXT,
        "crisis": TEXT,
        "date": DATE,
        "loss": "float64",
        "trained": "bool",
        "source": TEXT,
    },
    "updates": {
        "model": TEXT,
        "date": DATE,
        "reason": TEXT,
        "rows": "int64",
        "steps": "int64",
        "projected": "float64",
        "gate": TEXT,
        "kept": "float64",
        "worst_crisis": TEXT,
        "worst_ratio": "float64",
        "surprised": "bool",
    },
    "attribution": {"model": TEXT, "asset": TEXT, "date": DATE, "horizon": "int64"}
    | dict.fromkeys(OF_THE_NET, "float64"),
    "memory": {"model": TEXT, "asset": TEXT, "date": DATE, "crisis": TEXT, "role": TEXT},
    "base_memory": {"model": TEXT, "crisis": TEXT, "role": TEXT, "rows": "int64"},
    "covariates": TYPES,
}
_SMALLEST_ROW_GROUP = 2048


def typed(name: str, frame: pd.DataFrame | None) -> pd.DataFrame:
    """`frame` with the types of the table `name`. One with no rows gets all its columns, so readers need no guard."""
    types = COLUMNS[name]
    if frame is None or frame.empty:
        frame = pd.DataFrame(columns=list(types))
    return frame.astype({column: kind for column, kind in types.items() if column in frame}).reset_index(drop=True)


def memory_tables(exemplars: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`memory`, which is the user's own days, and `base_memory`, which counts the rows that came from the base."""
    own = exemplars["asset"].notna()
    inherited = exemplars[~own].groupby(["model", "crisis", "role"], sort=False).size()
    return {"memory": exemplars[own].reset_index(drop=True), "base_memory": inherited.reset_index(name="rows")}


def parquet_bytes(frame: pd.DataFrame, *, by_asset: bool = False) -> bytes:
    """`by_asset` lets a reader fetch one asset without the others."""
    table = pa.Table.from_pandas(frame, preserve_index=False if by_asset else None)
    sink = io.BytesIO()
    starts = np.flatnonzero(frame["asset"] != frame["asset"].shift()) if by_asset else np.zeros(1, int)
    starts = starts[np.diff(starts // _SMALLEST_ROW_GROUP, prepend=-1) > 0]
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(sink, table.schema, use_dictionary=repeating, write_page_checksum=True) as writer:
        for first, last in pairwise([*starts, len(frame)]):
            writer.write_table(table[first:last])
    return sink.getvalue()


class StoredTable:
    """A file of a run, checked now and read when it is needed."""

    def __init__(self, path: Path, size: int | None = None) -> None:
        self._path = path.absolute()
        self._stamp = self._current_stamp()
        if size not in (None, self._stamp[0]):
            raise self._damaged(f"it has {self._stamp[0]} bytes, not {size}")

    def read(self, **equal_to: str | int) -> pd.DataFrame:
        """The whole table, or the rows whose columns have the given values."""
        if self._current_stamp() != self._stamp:
            raise DataError(f"{self._path} has changed since the run was loaded; load it again")
        filters = [(name, "==", value) for name, value in equal_to.items()] or None
        try:
            table = pq.read_table(self._path, filters=filters, partitioning=None, page_checksum_verification=True)
            return table.to_pandas(split_blocks=True, self_destruct=True)
        except (OSError, ValueError, pa.ArrowException) as error:
            raise self._damaged(str(error).splitlines()[0]) from None

    def _current_stamp(self) -> tuple[int, int]:
        try:
            status = self._path.stat()
        except OSError as error:
            raise self._damaged(error.strerror) from None
        return status.st_size, status.st_mtime_ns

    def _damaged(self, cause: str | None) -> DataError:
        return DataError(f"{self._path} is damaged or missing ({cause}); restore it, or run the backtest again")
