"""Stores of format 1, which kept their first night in Parquet files and rewrote their database whole.

Reading one and migrating one are the same copy into a database of today's format: a scratch one, or one that stays.
"""

import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing

import numpy as np
import pandas as pd

from regimecl.store import extras
from regimecl.store.database import Database, unpacked

SPARE, FIRST = "spare.sqlite", "first/"
FIRST_PRICES, BACKFILL = f"{FIRST}prices.parquet", f"{FIRST}ledger.parquet"
_CHECKSUM = slice(60, 64)


def copy_database(contents: bytes, db: Database) -> None:
    """Raises ValueError unless `contents` is a sound database of format 1."""
    view = memoryview(contents)
    if contents[_CHECKSUM] != zlib.crc32(view[_CHECKSUM.stop :], zlib.crc32(view[: _CHECKSUM.start])).to_bytes(4):
        raise ValueError("it does not match its checksum")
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
    db.run("DELETE FROM remembered WHERE key = 'fits'")  # a cache, which has its own table now
    for row in db.run("SELECT * FROM extras ORDER BY as_of"):
        extras.lay_open(db, row["name"], row["as_of"], unpacked(row["parquet"]))


def absorb(db: Database, name: str, contents: Callable[[], bytes]) -> None:
    """Move one of the first night's files into the database, if it is still listed."""
    if not db.run("SELECT 1 FROM files WHERE path = ?", name):
        return
    rows = unpacked(contents())
    if name == BACKFILL:
        db.append("ledger", rows.assign(suspect=False).sort_values("asset", kind="stable"))
    else:
        db.append("bars", rows.assign(night=db.value("SELECT min(night) FROM nights WHERE as_of NOTNULL")))
        _withdraw_replaced_days(db)
    db.run("DELETE FROM files WHERE path = ?", name)


def _withdraw_replaced_days(db: Database) -> None:
    """A night's bars replaced all that was held from their first day on, and so withdrew the days that they lacked."""
    query = """
        SELECT DISTINCT patch.night, held.asset, held.date
        FROM (SELECT asset, night, min(date) AS start FROM bars GROUP BY asset, night) AS patch
        JOIN bars AS held ON held.asset = patch.asset AND held.date >= patch.start AND held.night < patch.night
        WHERE NOT EXISTS (SELECT 1 FROM bars WHERE asset = held.asset AND date = held.date AND night = patch.night)
    """
    db.append("bars", db.frame(query))
