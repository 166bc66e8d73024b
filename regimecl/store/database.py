"""A store's SQLite database, read whole and replaced whole.

A reader holds a private copy in memory, so it takes no lock, writes nothing and sees one night or the next, even on a
full or read-only disk. SQLite has no checksum of its own, so the header's `user_version` carries one.
"""

import datetime as dt
import io
import json
import sqlite3
import weakref
import zlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, Self

import pandas as pd

_CHECKSUM = slice(60, 64)
_DATES = ("date", "start", "end", "detected", "pinned", "as_of", "last_price", "last_forecast", "finished")
_TYPES = {
    **dict.fromkeys(("late", "backfill", "named", "surprised"), "bool"),
    **dict.fromkeys(("version", "parent"), "Int64"),
    **dict.fromkeys(("night", "horizon"), "int64"),
    **dict.fromkeys(("model", "asset", "series", "kind", "message", "name"), "str"),
    **dict.fromkeys(("open", "high", "low", "close", "value", "realised_return", "worst_ratio"), "float64"),
}


class Database:
    """Changes stay in memory until the folder commits `to_bytes()`."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        weakref.finalize(self, self._connection.close)

    @classmethod
    def blank(cls) -> Self:
        db = cls()
        db._connection.executescript((files("regimecl.store") / "schema.sql").read_text(encoding="utf-8"))
        return db

    @classmethod
    def from_bytes(cls, contents: bytes) -> Self:
        """Raises ValueError unless these are bytes that `to_bytes` gave."""
        if contents[_CHECKSUM] != _checksum(contents):
            raise ValueError("it does not match its checksum")
        db = cls()
        db._connection.deserialize(contents)
        return db

    def to_bytes(self) -> bytes:
        contents = self._connection.serialize()
        return contents[: _CHECKSUM.start] + _checksum(contents) + contents[_CHECKSUM.stop :]

    def run(self, query: str, *values: Any) -> list[sqlite3.Row]:
        return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """The first cell of the result, or None."""
        row = self._connection.execute(query, values).fetchone()
        return None if row is None else row[0]

    def frame(self, query: str, *values: Any) -> pd.DataFrame:
        """The result, each column with the type that its name has everywhere."""
        cursor = self._connection.cursor()
        cursor.row_factory = None
        rows = cursor.execute(query, values).fetchall()
        frame = pd.DataFrame(rows, columns=[column[0] for column in cursor.description])
        types = _TYPES | dict.fromkeys(_DATES, "datetime64[us]")
        return frame.astype({name: types[name] for name in frame if name in types})

    def run_each(self, query: str, frame: pd.DataFrame) -> None:
        """Run `query` with each row of `frame` as its values."""
        columns = [_cells(column) for _, column in frame.items()]
        with self._connection:
            self._connection.execute("BEGIN")
            self._connection.executemany(query, zip(*columns, strict=True))

    def append(self, table: str, frame: pd.DataFrame) -> None:
        self.run_each(_insertion(table, list(frame)), frame)

    def replace(self, table: str, frame: pd.DataFrame) -> None:
        self.run(f"DELETE FROM {table}")
        self.append(table, frame)

    def get_metadata(self, key: str, default: Any = None) -> Any:
        text = self.value("SELECT json FROM remembered WHERE key = ?", key)
        return default if text is None else json.loads(text)

    def set_metadata(self, key: str, value: Any) -> None:
        if self.get_metadata(key) != value:
            self.run("REPLACE INTO remembered VALUES (?, ?)", key, json.dumps(value))

    @property
    def changes(self) -> int:
        """Rows written since it was read."""
        return self._connection.total_changes

    @property
    def next_night(self) -> int:
        return self.value("SELECT count(*) + 1 FROM nights")

    @property
    def as_of(self) -> str | None:
        return self.value("SELECT as_of FROM nights ORDER BY night DESC")

    @property
    def version(self) -> int | None:
        """The version that serves."""
        return self.value("SELECT version FROM nights ORDER BY night DESC")

    @property
    def failed(self) -> bool:
        """Whether the last `retrain` did."""
        return self.value("SELECT outcome FROM nights WHERE command = 'retrain' ORDER BY night DESC") == "failed"

    def close_night(
        self, command: str, outcome: str, reason: str, seconds: float, notices: Sequence[str] = (), **moved: Any
    ) -> None:
        """Log a night. `moved` gives its `as_of`, `version` and `forecasts` where it changed them."""
        row = {"as_of": self.as_of, "version": self.version, "forecasts": 0} | moved
        row |= {"command": command, "outcome": outcome, "reason": _encodable(reason), "notices": json.dumps(notices)}
        row |= {"finished": f"{dt.datetime.now(dt.UTC):%Y-%m-%dT%H:%M:%S}", "seconds": round(seconds, 2)}
        self.run(_insertion("nights", list(row)), *row.values())


def packed(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd")


def unpacked(contents: bytes, **options: Any) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(contents), **options)


def _insertion(table: str, columns: list[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _cells(column: pd.Series) -> list[Any]:
    values = column.dt.strftime("%Y-%m-%d") if column.dtype.kind == "M" else column
    return values.astype(object).where(column.notna(), None).tolist()


def _encodable(text: str) -> str:
    """A message may quote a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()


def _checksum(contents: bytes) -> bytes:
    view = memoryview(contents)
    return zlib.crc32(view[_CHECKSUM.stop :], zlib.crc32(view[: _CHECKSUM.start])).to_bytes(4)
