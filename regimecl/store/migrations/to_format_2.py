"""From format 1, which kept its first night in Parquet files and rewrote its database whole, to format 2."""

import sqlite3
import zlib
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.io.atomic import patiently
from regimecl.store.database.checksums import sha256_of
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.database.file import DATABASE

_SPARE, _FIRST_PRICES, _FIRST_LEDGER = "spare.sqlite", "first/prices.parquet", "first/ledger.parquet"
_CHECKSUM = slice(60, 64)
_PLAIN_TABLES = ("risk", "horizons", "components", "positions", "desks", "change", "stressed", "scores")


def converted(folder: Path, draft: Path) -> Database:
    """A new database of format 2 at `draft`, uncommitted, with all that the store holds."""
    contents = _checked_contents(folder)
    db = Database.blank(draft, files(__package__) / "format_2.sql", 2)
    with closing(sqlite3.connect(":memory:")) as old:
        old.deserialize(contents)
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table == "ledger":
                figures = [row[1] for row in old.execute("PRAGMA table_info(ledger)")]
                db.make_room(table, pd.DataFrame(np.ones((1, len(figures))), columns=figures))
            cursor = old.execute(f'SELECT * FROM "{table}"')
            while db.columns(table) and (rows := cursor.fetchmany(50_000)):
                cells = pd.DataFrame(rows, columns=[column[0] for column in cursor.description], dtype=object)
                db.append(table, cells.assign(suspect=False) if table == "ledger" else cells)
    db.run("DELETE FROM remembered WHERE key = 'fits'")  # a cache, which has its own table in format 2
    for name, as_of, parquet in db.run("SELECT name, as_of, parquet FROM extras ORDER BY as_of"):
        if name.removeprefix("portfolio_") in _PLAIN_TABLES:
            book = unpacked(parquet).assign(as_of=as_of)
            db.make_room(name, book[["as_of", *book.columns.drop("as_of")]])
            db.append(name, book)
    if (bars := _taken_file(db, folder, _FIRST_PRICES)) is not None:
        db.append("bars", bars.assign(night=db.value("SELECT min(night) FROM nights WHERE as_of NOTNULL")))
        _withdraw_replaced_days(db)
    return db


def absorb_first_ledger(db: Database, folder: Path) -> None:
    """Move the first night's forecasts into the database. Format 2 allowed them to stay in their file."""
    if (rows := _taken_file(db, folder, _FIRST_LEDGER)) is not None:
        db.append("ledger", rows.assign(suspect=False).sort_values("asset", kind="stable"))


def remove_spent_files(folder: Path) -> None:
    """Once their contents are committed. One that is open in another program goes on a later night."""
    for file in (folder / _SPARE, folder / _FIRST_PRICES, folder / _FIRST_LEDGER, folder / "first"):
        if file.exists():
            with suppress(OSError):
                file.rmdir() if file.is_dir() else file.unlink()


def _checked_contents(folder: Path) -> bytes:
    file = folder / DATABASE
    contents = patiently(file.read_bytes, file)
    view = memoryview(contents)
    if contents[_CHECKSUM] != zlib.crc32(view[_CHECKSUM.stop :], zlib.crc32(view[: _CHECKSUM.start])).to_bytes(4):
        raise DataError(
            f"{file} is damaged or unreadable (it does not match its checksum); restore a backup, or copy {_SPARE} "
            "over it if that lies beside it"
        )
    return contents


def _taken_file(db: Database, folder: Path, name: str) -> pd.DataFrame | None:
    """The rows of a file, which the database then no longer lists. None if it did not."""
    if not (digest := db.value("SELECT sha256 FROM files WHERE path = ?", name)):
        return None
    if sha256_of(folder / name) != digest:
        raise DataError(f"{folder / name} is damaged or missing; restore it from any backup, as it never changes")
    db.run("DELETE FROM files WHERE path = ?", name)
    return unpacked((folder / name).read_bytes())


def _withdraw_replaced_days(db: Database) -> None:
    """A night's bars replaced all that was held from their first day on, and so withdrew the days that they lacked."""
    query = """
        SELECT DISTINCT patch.night, held.asset, held.date
        FROM (SELECT asset, night, min(date) AS start FROM bars GROUP BY asset, night) AS patch
        JOIN bars AS held ON held.asset = patch.asset AND held.date >= patch.start AND held.night < patch.night
        WHERE NOT EXISTS (SELECT 1 FROM bars WHERE asset = held.asset AND date = held.date AND night = patch.night)
    """
    db.append("bars", db.frame(query))
