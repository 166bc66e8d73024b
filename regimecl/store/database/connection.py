"""A store's SQLite database. Each `Database` is one transaction, so a reader sees one night or the next.

It is in write-ahead mode, in which a night and its readers, whoever they are, never wait for each other.
"""

import io
import json
import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from regimecl.errors import DataError, StoreBusyError
from regimecl.io.dtypes import TEXT
from regimecl.store import clock
from regimecl.store.database.checksums import CRC, checksums

APPLICATION_ID = int.from_bytes(b"rgcl")
FORMAT_VERSION = 3
"""Both stand in the file's header."""
_SCHEMA = files("regimecl.store") / "schema.sql"

STATE_TABLES = ("assets", "attribution", "regimes", "crises", "files", "remembered")
"""Their rows are replaced. All others only grow, but for the UNCOUNTED and for a revised book."""
UNCOUNTED = ("fits", "row_counts")

_ROWS_AT_ONCE = 50_000
_DATES = ("date", "start", "end", "detected", "pinned", "as_of", "last_price", "last_forecast", "finished")
_TYPES = {
    **dict.fromkeys(_DATES, "datetime64[us]"),
    **dict.fromkeys(("late", "backfill", "named", "surprised", "suspect"), "bool"),
    **dict.fromkeys(("version", "parent"), "Int64"),
    **dict.fromkeys(("night", "horizon"), "int64"),
    **dict.fromkeys(("model", "asset", "series", "kind", "message", "name"), TEXT),
    **dict.fromkeys(("open", "high", "low", "close", "value", "realised_return", "pit", "worst_ratio"), "float64"),
}
_ARROW_TYPES = dict.fromkeys(("model", "asset", "date"), pa.large_string())
_UNWRITABLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")
_CORRUPT = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Database:
    """Nothing counts until `commit`. A failure of the disk is an OSError, and damage is a DataError."""

    def __init__(self, path: Path, options: str = "mode=ro") -> None:
        self.path = self._named = path
        self._added = Counter[str]()
        with self._explained():
            address = f"{path.as_uri()}?{options}"
            self._connection = sqlite3.connect(address, isolation_level=None, check_same_thread=False, uri=True)
        self._connection.row_factory = sqlite3.Row
        self._open = ExitStack()
        self._open.callback(self._connection.close)
        self.close = weakref.finalize(self, self._open.close)

    @classmethod
    def blank(cls, path: Path, schema: Traversable = _SCHEMA, version: int = FORMAT_VERSION) -> Self:
        """A new, empty database. It is nobody else's until it takes its name, so it needs no journal."""
        db = cls(path, "mode=rwc")
        with db._explained():
            header = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
            db._connection.executescript(f"PRAGMA journal_mode = OFF; {header} BEGIN; {schema.read_text('utf-8')}")
        return db

    def stand_in_for(self, original: Path, owner: object) -> None:
        """Mark this as a scratch copy: errors name the `original`, and the `owner` of its files lives as long."""
        self._named, self._owner = original, owner

    def begin_reading(self) -> Self:
        self.run("BEGIN")
        self.run("SELECT count(*) FROM sqlite_master")  # the snapshot is taken at the first read
        return self

    @classmethod
    def for_writing(cls, path: Path) -> Self:
        """The last connection to close would delete the log's two files, without which a user who may only read
        cannot query. So one that is read-only, and deletes nothing, outlasts it."""
        keeper = Database(path)
        keeper.run("SELECT count(*) FROM sqlite_master")
        db = cls(path, "mode=rw")
        db._open.callback(keeper.close)
        db._open.callback(db._connection.close)  # again, as the last callback runs first
        db.run("PRAGMA synchronous = FULL")
        db.run("BEGIN IMMEDIATE")
        return db

    def commit(self) -> None:
        """With each table's count of rows, by which `check` finds one that was lost."""
        counts = {table: self.rows_in(table) for table in (*self._added, *STATE_TABLES)}
        self.append("row_counts", pd.DataFrame({"name": list(counts), "rows": list(counts.values())}))
        self._added.clear()
        self.run("COMMIT")

    def checkpoint(self) -> None:
        """Empty the log into the database, as far as that can be done without waiting for a reader."""
        with suppress(OSError, StoreBusyError):
            self.run("PRAGMA busy_timeout = 0")
            self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def rows_in(self, table: str) -> int:
        """How many rows were written to a table and not replaced. A long one is not counted for that."""
        if table in STATE_TABLES:
            return self.value(f"SELECT count(*) FROM {table}")
        return (self.value("SELECT rows FROM row_counts WHERE name = ?", table) or 0) + self._added[table]

    def seal(self) -> None:
        """Finish a `blank` one, so that its file can take its name."""
        self.commit()
        self.run("PRAGMA journal_mode = WAL")
        self.close()

    def copy_to(self, path: Path) -> None:
        """As this transaction sees it."""
        copy = Database(path, "mode=rwc")
        with copy._explained():
            self._connection.backup(copy._connection)
        copy.run("PRAGMA journal_mode = WAL")
        copy.close()

    def run(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """The first cell of the result, or None."""
        with self._explained():
            row = self._connection.execute(query, values).fetchone()
        return None if row is None else row[0]

    def frame(self, query: str, *values: Any) -> pd.DataFrame:
        """The result, each column with the type that its name has everywhere. Whole rows are checked."""
        return pd.concat(map(_typed, self._pieces(query, *values)), ignore_index=True)

    def figures(self, query: str, *values: Any) -> pd.DataFrame:
        """As `frame`, at half the cost, as it infers no type: all but `model`, `asset` and `date` must be numbers."""
        return pd.concat(self.pieces_of_figures(query, *values), ignore_index=True)

    def pieces_of_figures(self, query: str, *values: Any) -> Iterator[pd.DataFrame]:
        for rows, names in self._batches(query, *values):
            kinds = pa.struct([(name, _ARROW_TYPES.get(name, pa.float64())) for name in names])
            try:
                piece = pa.RecordBatch.from_struct_array(pa.array(rows, kinds))
                days = np.asarray(piece["date"].cast(pa.timestamp("us")))
            except pa.ArrowException as error:
                raise self.damage(error) from None
            yield _typed(self._checked(piece.to_pandas()).assign(date=days))

    def _pieces(self, query: str, *values: Any) -> Iterator[pd.DataFrame]:
        for rows, names in self._batches(query, *values):
            yield self._checked(pd.DataFrame.from_records(rows, columns=names))

    def _batches(self, query: str, *values: Any) -> Iterator[tuple[list[tuple[Any, ...]], list[str]]]:
        """Rows and their columns' names. There is at least one batch, and none is large."""
        with self._explained():
            cursor = self._connection.cursor()
            cursor.row_factory = None
            names = [column[0] for column in cursor.execute(query, values).description]
            yield cursor.fetchmany(_ROWS_AT_ONCE), names
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield rows, names

    def run_each(self, query: str, frame: pd.DataFrame) -> None:
        """Run `query` with each row of `frame` as its values."""
        columns = (column.astype(object).where(column.notna(), None).tolist() for _, column in _cells(frame).items())
        with self._explained():
            self._connection.executemany(query, zip(*columns, strict=True))

    def append(self, table: str, frame: pd.DataFrame) -> None:
        names = ", ".join(f'"{name}"' for name in (*frame, table + CRC))
        query = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * (frame.shape[1] + 1))})"
        before = self.changes
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            self.run_each(query, self.signed(table, frame[start : start + _ROWS_AT_ONCE]))
        if table not in UNCOUNTED:
            self._added[table] += self.changes - before

    def insert(self, table: str, **row: Any) -> None:
        self.append(table, pd.DataFrame([row], dtype=object))

    def delete(self, table: str, condition: str, *values: Any) -> None:
        before = self.changes
        self.run(f"DELETE FROM {table} WHERE {condition}", *values)
        self._added[table] -= self.changes - before

    def replace(self, table: str, frame: pd.DataFrame) -> None:
        self.run(f"DELETE FROM {table}")
        self.append(table, frame)

    def signed(self, table: str, frame: pd.DataFrame) -> pd.DataFrame:
        """Whole rows of a table as its cells, with their checksum."""
        cells, kinds = _cells(frame), self.columns(table)
        as_read = cells.astype({name: float for name in cells if kinds[name] in ("INTEGER", "REAL")})
        return cells.assign(**{table + CRC: checksums(as_read)})

    def columns(self, table: str) -> dict[str, str]:
        """Their declared types, by name. There are none if there is no such table."""
        return {row["name"]: row["type"] for row in self.run("SELECT * FROM pragma_table_info(?)", table)}

    def make_room(self, table: str, frame: pd.DataFrame) -> None:
        """Give a table, new or not, whichever of the frame's columns it lacks."""
        self.run(f"CREATE TABLE IF NOT EXISTS {table} ({table}{CRC} INTEGER)")
        kinds = {"floating": "REAL", "integer": "INTEGER", "boolean": "INTEGER", "empty": ""}
        for name in frame.columns.difference(list(self.columns(table)), sort=False):
            kind = kinds.get(pd.api.types.infer_dtype(frame[name]), "TEXT")
            self.run(f'ALTER TABLE {table} ADD COLUMN "{name}" {kind}')

    def get_metadata(self, key: str, default: Any = None) -> Any:
        text = self.value("SELECT json FROM remembered WHERE key = ?", key)
        return default if text is None else json.loads(text)

    def set_metadata(self, key: str, value: Any) -> None:
        if self.get_metadata(key) != value:
            self.insert("remembered", key=key, json=json.dumps(value))

    def check(self, table: str, where: str = "", *values: Any) -> None:
        """Raise unless each row matches its checksum, and none is lost. With `where`, only those rows are checked."""
        query = f'SELECT * FROM "{table}" WHERE {where or "true"}'
        found = sum(map(len, self._pieces(query, *values))) if self.columns(table) else 0
        if not where:
            self.check_count(table, found)

    def check_count(self, table: str, found: int) -> None:
        """Raise unless a table had so many rows at the last commit."""
        counted = self.value("SELECT rows FROM row_counts WHERE name = ?", table) or 0
        if table not in UNCOUNTED and found != counted:
            raise self.damage(f"{table} has {found:,} rows, and should have {counted:,}")

    def damage(self, cause: object) -> DataError:
        return DataError(f"{self._named} is damaged or unreadable ({cause}); restore a backup")

    @property
    def changes(self) -> int:
        """Rows written in this transaction."""
        return self._connection.total_changes

    @property
    def assets(self) -> list[str]:
        """In their sources' order."""
        return [row["asset"] for row in self.run("SELECT asset FROM assets ORDER BY rowid")]

    @property
    def next_night(self) -> int:
        return self.value("SELECT coalesce(max(night), 0) + 1 FROM nights")

    @property
    def as_of(self) -> str | None:
        return self.value("SELECT as_of FROM nights ORDER BY night DESC")

    @property
    def version(self) -> int | None:
        """The version that serves."""
        return self.value("SELECT version FROM nights ORDER BY night DESC")

    @property
    def lineage(self) -> list[int]:
        """The version that serves, then its parent, and so on. A rollback has undone all others."""
        parents, line = dict(map(tuple, self.run("SELECT version, parent FROM versions"))), [self.version]
        while line[-1]:
            line.append(parents[line[-1]])
        return list(filter(None, line))

    @property
    def failed(self) -> bool:
        """Whether the last `retrain` did."""
        return self.value("SELECT outcome FROM nights WHERE command = 'retrain' ORDER BY night DESC") == "failed"

    def close_night(
        self, command: str, outcome: str, reason: str, seconds: float, notices: Sequence[str] = (), **moved: Any
    ) -> None:
        """Log a night. `moved` gives its `as_of`, `version` and `forecasts` where it changed them."""
        row = {"night": self.next_night, "as_of": self.as_of, "version": self.version, "forecasts": 0} | moved
        row |= {"command": command, "outcome": outcome, "reason": _encodable(reason), "notices": json.dumps(notices)}
        self.insert("nights", **row, finished=f"{clock.now():%Y-%m-%dT%H:%M:%S}", seconds=round(seconds, 2))

    def _checked(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name in [name for name in frame if name.endswith(CRC)]:
            if not np.array_equal(frame.pop(name), checksums(frame)):
                raise self.damage(f"a row of {name.removesuffix(CRC)} does not match its checksum")
        return frame

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")  # text that cannot be decoded has none
            if name.startswith(_UNWRITABLE):
                raise OSError(str(error)) from None
            if name.startswith("SQLITE_BUSY"):
                raise StoreBusyError(f"another program is writing to {self.path}; close it, and try again") from None
            if name.startswith(_CORRUPT) and not isinstance(error, sqlite3.ProgrammingError):
                raise self.damage(error) from None
            raise


def packed(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd")


def unpacked(contents: bytes, **options: Any) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(contents), **options)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: _TYPES[name] for name in frame if name in _TYPES})


def _cells(frame: pd.DataFrame) -> pd.DataFrame:
    """With days as text."""
    days = {}
    for name in frame.select_dtypes("datetime"):
        codes, distinct = pd.factorize(frame[name])
        days[name] = distinct.strftime("%Y-%m-%d").array.take(codes, allow_fill=True)
    return frame.assign(**days)


def _encodable(text: str) -> str:
    """A message may quote a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()
