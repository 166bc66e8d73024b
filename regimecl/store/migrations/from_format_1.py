"""Format 1 had no checksums of rows, rewrote its database whole, and kept its first night in Parquet files."""

import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd

from regimecl.errors import DataError
from regimecl.io.atomic import patiently
from regimecl.store.database import files
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.database.file import DATABASE, open_database
from regimecl.store.database.mirror import Mirror

FIRST = "first"
_PRICES, _LEDGER, _SPARE = "first/prices.parquet", "first/ledger.parquet", "spare.sqlite"
_CHECKSUM = slice(60, 64)
_PLAIN_TABLES = ("risk", "horizons", "components", "positions", "desks", "change", "stressed", "scores")


def checked_contents(folder: Path) -> bytes:
    file = folder / DATABASE
    contents = patiently(file.read_bytes, file)
    view = memoryview(contents)
    if contents[_CHECKSUM] != zlib.crc32(view[_CHECKSUM.stop :], zlib.crc32(view[: _CHECKSUM.start])).to_bytes(4):
        raise DataError(
            f"{file} is damaged or unreadable (it does not match its checksum); restore a backup, or copy {_SPARE} "
            "over it if that lies beside it"
        )
    return contents


def copy_tables(db: Database) -> None:
    """Into a blank database, from the old one in its folder."""
    with closing(sqlite3.connect(":memory:")) as old:
        old.deserialize(checked_contents(db.folder))
        figures = [row[1] for row in old.execute("PRAGMA table_info(ledger)")]
        db.make_room("ledger", pd.DataFrame(1.0, [0], figures))
        db.run("CREATE TABLE outside (night INTEGER, series TEXT, date TEXT, value REAL, outside_crc INTEGER)")
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            cursor = old.execute(f'SELECT * FROM "{table}"')
            while db.columns(table) and (rows := cursor.fetchmany(50_000)):
                cells = pd.DataFrame(rows, columns=[column[0] for column in cursor.description], dtype=object)
                db.append(table, cells.assign(suspect=False) if table == "ledger" else cells)
    db.delete("remembered", "key = 'fits'")  # a cache, which now has its own table
    for name, as_of, parquet in db.run("SELECT name, as_of, parquet FROM extras ORDER BY as_of"):
        if name.removeprefix("portfolio_") in _PLAIN_TABLES:
            book = unpacked(parquet).assign(as_of=as_of)
            db.make_room(name, book[["as_of", *book.columns.drop("as_of")]])
            db.append(name, book)


def take_in_first_night(db: Database) -> None:
    """Move its files' rows into the database. A damaged file is noted as lost, and is taken in once it is restored."""
    if (bars := _taken(db, _PRICES, "bars")) is not None:
        db.append("bars", bars.assign(night=db.value("SELECT min(night) FROM nights WHERE as_of NOTNULL")))
        _withdraw_replaced_days(db)
    if (rows := _taken(db, _LEDGER, "ledger")) is not None:
        db.append("ledger", rows.assign(suspect=False).sort_values("asset", kind="stable"))
        Mirror("ledger").save(db)


def remove_spent_files(folder: Path) -> None:
    """Once their contents are committed. One that is open in another program goes on a later night."""
    with closing(open_database(folder)) as db:
        lost = files.listed(db, FIRST)
    for name in (".draft", _SPARE, _PRICES, _LEDGER, FIRST):
        if name not in lost and (file := folder / name).exists():
            with suppress(OSError):
                file.rmdir() if file.is_dir() else file.unlink()


def _taken(db: Database, name: str, table: str) -> pd.DataFrame | None:
    """The rows of a sound file, which the database then no longer lists."""
    db.set_metadata(f"lost {table}", name if files.damaged(db, name) else None)
    if not files.are_sound(db, name):
        return None
    files.forget(db, name)
    return unpacked((db.folder / name).read_bytes())


def _withdraw_replaced_days(db: Database) -> None:
    """A night's bars replaced all that was held from their first day on, and so withdrew the days that they lacked."""
    query = """
        SELECT DISTINCT patch.night, held.asset, held.date
        FROM (SELECT asset, night, min(date) AS start FROM bars GROUP BY asset, night) AS patch
        JOIN bars AS held ON held.asset = patch.asset AND held.date >= patch.start AND held.night < patch.night
        WHERE NOT EXISTS (SELECT 1 FROM bars WHERE asset = held.asset AND date = held.date AND night = patch.night)
    """
    db.append("bars", db.frame(query))
