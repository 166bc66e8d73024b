"""A store's SQLite database. Each `Database` is one transaction, so a reader sees one night or the next.

It is in write-ahead mode, in which a night and its readers never wait for each other.
"""

import io
import json
import sqlite3
import time
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import pandas as pd

from regimecl.errors import DataError, StoreBusyError
from regimecl.store import clock
from regimecl.store.database.cells import CRC, Cells, cells_of_frame, cells_of_rows, checksums, frame_of_cells

APPLICATION_ID = int.from_bytes(b"rgcl")
FORMAT_VERSION = 3
"""Both stand in the file's header."""

STATE_TABLES = ("assets", "attribution", "regimes", "crises", "files", "remembered")
"""Their rows are replaced. All others only grow, but for the counts of rows and for a revised book."""

_ROWS_AT_ONCE = 8192
"""So few that their Python objects stay in the processor's cache."""
_UNWRITABLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")
_CORRUPT = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_COLUMN_TYPES = {"floating": "REAL", "integer": "INTEGER", "boolean": "INTEGER", "empty": ""}


class Database:
    """Nothing counts until `commit`. A failure of the disk is an OSError, and damage is a DataError.

    Attributes:
        path: The file as errors name it. For a scratch copy, that is the original.
        folder: Where the files lie that the database lists.
        scratch: The owner of that folder, if it is temporary.
        sound_files: The names and checksums of the large files that this transaction has checked.
    """

    def __init__(self, path: Path, options: str = "mode=ro") -> None:
        self.path = path
        self.folder = path.parent
        self.scratch: object = None
        self.sound_files: set[object] = set()
        self._added = Counter[str]()
        self._began = time.monotonic()
        self._open = ExitStack()
        with self._explained():
            address = f"{path.as_uri()}?{options}"
            self._connection = sqlite3.connect(address, isolation_level=None, check_same_thread=False, uri=True)
        self._open.callback(self._connection.close)
        self.close = weakref.finalize(self, self._open.close)

    @classmethod
    def blank(cls, path: Path, mode: str = "rwc") -> Self:
        """A new, empty database. It is nobody else's until it takes its name, so it needs no journal."""
        db = cls(path, f"mode={mode}")
        schema = (files("regimecl.store") / "schema.sql").read_text("utf-8")
        with db._explained():
            db._connection.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {FORMAT_VERSION}; BEGIN; {schema}"
            )
        return db

    @classmethod
    def for_reading(cls, path: Path, options: str = "mode=ro") -> Self:
        db = cls(path, options)
        db.run("BEGIN")
        db.run("SELECT count(*) FROM sqlite_master")  # the snapshot is taken at the first read
        return db

    @classmethod
    def for_writing(cls, path: Path) -> Self:
        # The last connection to close would delete the log's two files, without which a user who may only read cannot
        # query. So one that is read-only, and deletes nothing, outlasts it.
        keeper = cls(path)
        db = cls(path, "mode=rw")
        keeper.run("SELECT count(*) FROM sqlite_master")
        db._open.callback(keeper.close)
        db._open.callback(db._connection.close)  # again, as the last callback runs first
        db.run("PRAGMA synchronous = FULL")
        db.run("BEGIN IMMEDIATE")
        return db

    def commit(self) -> None:
        """With each table's count of rows, by which `verify` finds one that was lost."""
        for table in sorted({*self._added, *STATE_TABLES}):
            self.insert("row_counts", name=table, rows=self.rows_in(table))
        self._added.clear()
        self.run("COMMIT")
        with suppress(OSError, StoreBusyError):  # the log is emptied as far as it can be without waiting for a reader
            self.run("PRAGMA busy_timeout = 0")
            self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def seal(self) -> None:
        """Finish a `blank` one, so that its file can take its name."""
        self.commit()
        self.run("PRAGMA journal_mode = WAL")
        self.close()

    def copy_to(self, path: Path) -> None:
        """Copy the file as this transaction sees it."""
        copy = Database(path, "mode=rwc")
        with copy._explained():
            self._connection.backup(copy._connection)
        copy.run("PRAGMA journal_mode = WAL")
        copy.close()

    def run(self, query: str, *values: Any) -> list[Any]:
        """The result as rows that can be read by place or by name. They are not checked."""
        with self._explained():
            cursor = self._connection.execute(query, values)
            cursor.row_factory = sqlite3.Row
            return cursor.fetchall()

    def column(self, query: str, *values: Any) -> list[Any]:
        """The first column of the result."""
        return [row[0] for row in self.run(query, *values)]

    def value(self, query: str, *values: Any) -> Any:
        """The first cell of the result, or None."""
        return next(iter(self.column(query, *values)), None)

    def frame(self, query: str, *values: Any) -> pd.DataFrame:
        """The result, each column with the type that its name has everywhere. Whole rows are checked."""
        return pd.concat(self.frames(query, *values), ignore_index=True)

    def frames(self, query: str, *values: Any) -> Iterator[pd.DataFrame]:
        """As `frame`, in one or more pieces of which none is large."""
        try:
            yield from map(frame_of_cells, self.cells(query, *values))
        except ValueError as error:  # a damaged cell, where the query leaves out the checksum
            raise self.damage(error) from None

    def cells(self, query: str, *values: Any) -> Iterator[Cells]:
        """The result in pieces. A column of checksums is compared with the others, and left out."""
        with self._explained():
            cursor = self._connection.execute(query, values)
            names = [column[0] for column in cursor.description]
            rows = cursor.fetchmany(_ROWS_AT_ONCE)
            while True:
                cells = cells_of_rows(rows, names)
                for name in names:
                    if name.endswith(CRC) and (cells.pop(name) != checksums(cells)).any():
                        raise self.damage(f"a row of {name.removesuffix(CRC)} does not match its checksum")
                yield cells
                if not (rows := cursor.fetchmany(_ROWS_AT_ONCE)):
                    return

    def append(self, table: str, frame: pd.DataFrame) -> None:
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            self.write(table, cells_of_frame(frame[start : start + _ROWS_AT_ONCE]))

    def insert(self, table: str, **row: Any) -> None:
        self.write(table, cells_of_rows([list(row.values())], list(row)))

    def write(self, table: str, cells: Cells) -> None:
        """Add rows, each with its checksum."""
        names = ", ".join(f'"{name}"' for name in cells)
        query = f"INSERT INTO {table} ({table}{CRC}, {names}) VALUES (?{', ?' * len(cells)})"
        self._added[table] += self._run_each(query, cells, list(cells))

    def update(self, table: str, rows: pd.DataFrame, columns: Sequence[str], keys: Sequence[str]) -> None:
        """Change some `columns` of whole `rows`, which their `keys` identify."""
        query = f"UPDATE {table} SET {table}{CRC} = ?, {' = ?, '.join(columns)} = ? WHERE {' = ? AND '.join(keys)} = ?"
        self._run_each(query, cells_of_frame(rows), [*columns, *keys])

    def delete(self, table: str, condition: str, *values: Any) -> None:
        self.run(f"DELETE FROM {table} WHERE {condition}", *values)
        self._added[table] -= self.value("SELECT changes()")

    def replace(self, table: str, frame: pd.DataFrame) -> None:
        """Make a frame the table's only rows. Nothing is written if they are already."""
        if checksums(cells_of_frame(frame)).tolist() != self.column(f"SELECT {table}{CRC} FROM {table} ORDER BY rowid"):
            self.delete(table, "true")
            self.append(table, frame)

    def columns(self, table: str) -> dict[str, str]:
        """Their declared types, by name. There are none if there is no such table."""
        return dict(self.run("SELECT name, type FROM pragma_table_info(?)", table))

    def make_room(self, table: str, frame: pd.DataFrame) -> None:
        """Give a table, new or not, whichever of the frame's columns it lacks."""
        self.run(f"CREATE TABLE IF NOT EXISTS {table} ({table}{CRC} INTEGER)")
        for name in frame.columns.difference(list(self.columns(table)), sort=False):
            kind = _COLUMN_TYPES.get(pd.api.types.infer_dtype(frame[name]), "TEXT")
            self.run(f'ALTER TABLE {table} ADD COLUMN "{name}" {kind}')

    def get_metadata(self, key: str, default: Any = None) -> Any:
        value = json.loads(self.value("SELECT json FROM remembered WHERE key = ?", key) or "null")
        return default if value is None else value

    def set_metadata(self, key: str, value: Any) -> None:
        if self.get_metadata(key) != value:
            self.insert("remembered", key=key, json=json.dumps(value))

    def rows_in(self, table: str) -> int:
        """How many rows were written to a table and not replaced. A long one is not counted for that."""
        if table in STATE_TABLES:
            return self.value(f"SELECT count(*) FROM {table}")
        return self.value("SELECT coalesce(max(rows), 0) FROM row_counts WHERE name = ?", table) + self._added[table]

    def check_whole(self, table: str) -> None:
        """Raise if the table is known to lack its oldest rows."""
        if file := self.get_metadata(f"lost {table}"):
            raise DataError(
                f"{self.path.parent / file} is damaged or missing; restore it from any backup, as it never changes, "
                "and run `regimecl retrain`"
            )

    def damage(self, cause: object) -> DataError:
        return DataError(f"{self.path} is damaged or unreadable ({cause}); restore a backup")

    @property
    def changes(self) -> int:
        """Rows written in this transaction."""
        return self._connection.total_changes

    @property
    def assets(self) -> list[str]:
        """In their sources' order."""
        return self.column("SELECT asset FROM assets ORDER BY rowid")

    @property
    def next_night(self) -> int:
        return self.value("SELECT coalesce(max(night), 0) + 1 FROM nights")

    @property
    def as_of(self) -> str | None:
        return self.value("SELECT as_of FROM nights ORDER BY night DESC LIMIT 1")

    @property
    def version(self) -> int | None:
        """The version that serves."""
        return self.value("SELECT version FROM nights ORDER BY night DESC LIMIT 1")

    @property
    def lineage(self) -> list[int]:
        """The version that serves, then its parent, and so on. A rollback has undone all others."""
        query = """
            WITH RECURSIVE line(version) AS (VALUES (?) UNION SELECT parent FROM versions JOIN line USING (version))
            SELECT version FROM line WHERE version NOTNULL ORDER BY version DESC
        """
        return self.column(query, self.version)

    def close_night(self, command: str, outcome: str, reason: str, notices: Sequence[str] = (), **moved: Any) -> None:
        """Log this transaction as a night. `moved` gives what it changed, such as `as_of` or `version`."""
        seconds = round(time.monotonic() - self._began, 2)
        self.insert(
            "nights",
            night=self.next_night,
            finished=f"{clock.now():%Y-%m-%dT%H:%M:%S}",
            command=command,
            outcome=outcome,
            reason=reason.encode(errors="replace").decode(),  # it may quote a file name that is not UTF-8
            notices=json.dumps(notices),
            **{"as_of": self.as_of, "version": self.version, "forecasts": 0, "seconds": seconds} | moved,
        )

    def _run_each(self, query: str, cells: Cells, names: list[str]) -> int:
        """Run it on each row's checksum and named cells, and count the changes. SQLite takes NaN for an empty cell."""
        rows = zip(checksums(cells).tolist(), *(cells[name].tolist() for name in names), strict=True)
        with self._explained():
            return self._connection.executemany(query, rows).rowcount

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")  # text that cannot be decoded has none
            if name.startswith(_UNWRITABLE):
                raise OSError(str(error)) from None
            if name.startswith("SQLITE_BUSY"):
                raise StoreBusyError(f"another program is writing to {self.path}; close it, and try again") from None
            if name.startswith(_CORRUPT):
                raise self.damage(error) from None
            raise


def packed(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd")


def unpacked(contents: bytes) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(contents))
