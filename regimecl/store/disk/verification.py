"""Finding damage in a store: all of it at once, or a part each night. It only reads, and may run beside a night."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from regimecl.errors import DataError
from regimecl.store.database.cells import CRC
from regimecl.store.database.connection import Database
from regimecl.store.database.file import STORE
from regimecl.store.disk.folder import StoreFolder

ROWS_A_NIGHT, ROWS_PER_ASSET = 25_000, 100
"""A night checks about so many rows of each table, and so many more for each asset, however long the history is."""
_ROWS_PER_BLOB = 200
"""A row that holds a whole file counts as so many."""


def damage(folder: StoreFolder) -> list[str]:
    """A line for each file or table that is not as it was written."""
    STORE.read_manifest(folder.path)
    faults = list[str]()
    with _noted(faults):
        db, files = folder.read_checking_files()
        faults += [f"{name} is damaged or missing" for name in files]
        _check_structure(db)
        for table in _tables(db):
            with _noted(faults):
                db.check(table)
    return faults


def check_in_turn(db: Database) -> None:
    """Raise if tonight's share of the database is damaged. A short table is checked whole, and a long one in parts.

    The turn moves on only with a good night, so damage that is found once fails every night until it is mended.
    """
    turn = db.value("SELECT count(*) FROM nights WHERE outcome != 'failed'")
    budget = ROWS_A_NIGHT + ROWS_PER_ASSET * len(db.assets)
    parts = {table: _parts(db, table, budget) for table in _tables(db)}
    if turn % max(map(len, parts.values())) == 0:
        _check_structure(db)
    for table, own in parts.items():
        db.check(table, *own[turn % len(own)])
        if len(own) > 1 and turn % len(own) == 0:
            db.check_count(table)


def _parts(db: Database, table: str, budget: int) -> list[tuple[Any, ...]]:
    """The arguments of `Database.check` for each part of a table. Together the parts cover every key."""
    columns, by_asset = db.columns(table), table in ("bars", "ledger")
    if not columns:
        return [()]
    rows = db.rows_in(table) if by_asset else db.value(f'SELECT max(rowid) FROM "{table}"') or 0
    count = math.ceil(rows * (_ROWS_PER_BLOB if "BLOB" in columns.values() else 1) / budget)
    if count <= 1:
        return [()]
    key, keys = ("asset", sorted(db.assets)) if by_asset else ("rowid", range(1, rows + 1))
    step = math.ceil(len(keys) / count)
    bounds = ["" if by_asset else -math.inf, *keys[step::step], b""]  # SQLite sorts a blob after any other value
    return [(f"{key} >= ? AND {key} < ?", *pair) for pair in pairwise(bounds)]


@contextmanager
def _noted(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        faults.append(str(error))


def _check_structure(db: Database) -> None:
    if (result := db.value("PRAGMA integrity_check(1)")) != "ok":
        raise db.damage(" ".join(result.split()))


def _tables(db: Database) -> list[str]:
    """Those that have checksums, and those that should be there."""
    tables = [name for (name,) in db.run("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if "row_counts" not in tables:
        raise db.damage("it has no table row_counts")
    counted = [name for (name,) in db.run("SELECT name FROM row_counts")]
    return sorted({*(table for table in tables if table + CRC in db.columns(table)), *counted})
