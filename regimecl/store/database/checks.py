"""Finding damage in the database: all of it at once, or a share each night."""

import math
from collections.abc import Iterator
from typing import Any

from regimecl.errors import DataError
from regimecl.store.database.cells import CRC
from regimecl.store.database.connection import Database

BYTES_A_NIGHT = 5_000_000
"""A night checks about so much of the database, however long the history is."""
BYTES_PER_ASSET = 15_000
"""And so much more for each asset."""


def faults(db: Database) -> Iterator[str]:
    """A line for each table that is not as it was written. Raises if the file's structure is damaged."""
    _check_structure(db)
    for table in _tables(db):
        try:
            check_table(db, table)
        except DataError as error:
            yield str(error)


def check_in_turn(db: Database) -> None:
    """Raise if tonight's share of any table is damaged. Each round of nights begins with the structure and the counts.

    The turn moves on only with a good night, so damage that is found once fails every night until it is mended.
    """
    size = db.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    assets = db.assets
    turns = math.ceil(size / (BYTES_A_NIGHT + BYTES_PER_ASSET * len(assets)))
    turn = db.value("SELECT count(*) FROM nights WHERE outcome != 'failed'") % turns
    if turn == 0:
        _check_structure(db)
    for table in _tables(db):
        if turn == 0 or not db.columns(table):
            _check_count(db, table)
        last = f'SELECT coalesce(max(rowid), 0) + 1 FROM "{table}"'
        key, keys = (
            ("asset", ["", *sorted(assets)]) if table in ("bars", "ledger") else ("rowid", range(db.value(last)))
        )
        bounds = [*(keys[len(keys) * each // turns] for each in range(turns)), b""]  # SQLite sorts a blob last
        check_rows(db, table, f"{key} >= ? AND {key} < ?", *bounds[turn : turn + 2])


def check_table(db: Database, table: str) -> None:
    """Raise unless each row matches its checksum, and none has been lost since the last commit."""
    _check_count(db, table)
    check_rows(db, table)


def check_rows(db: Database, table: str, where: str = "true", *values: Any) -> None:
    for _ in db.cells(f'SELECT * FROM "{table}" WHERE {where}', *values):
        pass


def _check_count(db: Database, table: str) -> None:
    if not db.columns(table):
        raise db.damage(f"{table} has gone")
    found = db.value(f'SELECT count(*) FROM "{table}"')
    expected = db.value("SELECT rows FROM row_counts WHERE name = ?", table) or 0
    if found != expected and table != "row_counts":
        raise db.damage(f"{table} has {found:,} rows, and should have {expected:,}")


def _check_structure(db: Database) -> None:
    if (result := db.value("PRAGMA integrity_check(1)")) != "ok":
        raise db.damage(" ".join(result.split()))


def _tables(db: Database) -> list[str]:
    """Those that have checksums, and those that should have rows."""
    _check_count(db, "row_counts")
    query = """
        SELECT own.name FROM sqlite_master AS own, pragma_table_info(own.name) AS field
        WHERE own.type = 'table' AND field.name = own.name || ?
        UNION SELECT name FROM row_counts WHERE rows
    """
    return db.column(query, CRC)
