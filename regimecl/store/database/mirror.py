"""A Parquet mirror of the bars and forecasts that can no longer change, as SQL takes seconds per million rows.

It only saves time. A reader takes what it holds and asks the database for the rest, or for everything if a file fails.
ADBC takes four times as long over a whole ledger, and DuckDB must download its reader of SQLite. Neither would see a
night's rows before its commit.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regimecl.errors import DataError
from regimecl.io.atomic import sync
from regimecl.store.database.connection import Database
from regimecl.store.database.files import sha256_of

log = logging.getLogger(__name__)

MIRROR = "mirror/"
FEWEST_ROWS = 250_000
"""A table gets another file once it has grown by so many."""

_FINAL_BEFORE = {
    "bars": "SELECT asset, date(last_price, '+1 day') FROM assets WHERE last_price NOTNULL",
    "ledger": "SELECT asset, min(date) FROM ledger INDEXED BY ledger_open WHERE realised_return ISNULL GROUP BY asset",
}
"""By table, each asset's first day that is not mirrored. Its last forecast is open, and none is put before it."""


class Mirror(NamedTuple):
    files: Mapping[str, str | None] = {}
    """With their SHA-256. Parquet's own checksums leave out the footer, where one wrong bit can lose a column."""
    since: Mapping[str, str] = {}
    """Per asset, a day before which the files lack no row."""
    night: int = 0
    """Up to this night they lack no row at all. It stays 0 for the ledger."""
    seen: int = 0
    """The table's rows when the last file was written."""


def rows(
    db: Database, table: str, since: Mapping[str, str], columns: Sequence[str] = (), **equal_to: Any
) -> pd.DataFrame:
    """The rows of some assets, each `since` a day or from its start (""). Only those of one day keep their order."""
    db.check_whole(table)
    pays = not any(since.values()) and len(since) > len(db.assets) / 20
    mirror = _mirror_of(db, table) if pays else Mirror()
    if any(sha256_of(db.folder / name) != digest for name, digest in mirror.files.items() - db.sound_files):
        log.warning(f"{db.folder / MIRROR} is damaged, so reading is slow; delete it, and new prices remake it")
        mirror = Mirror()
    db.sound_files.update(mirror.files.items())
    wanted = [("asset", "in", list(since)), *((name, "=", value) for name, value in equal_to.items())]
    spans = {asset: [mirror.since.get(asset, day), "9999"] for asset, day in since.items()}
    files = (db.folder / name for name in mirror.files)
    held = (pq.read_table(file, columns=columns or None, filters=wanted, pre_buffer=False) for file in files)
    pieces = chain(held, _from_database(db, table, mirror, spans, columns, **equal_to))
    # Another release of pandas may have written text in another type.
    return pa.concat_tables(pieces, promote_options="permissive").to_pandas(split_blocks=True, self_destruct=True)


def keep_up(db: Database) -> None:
    """Give each table that has grown enough another file, which counts from the night's commit."""
    for table, query in _FINAL_BEFORE.items():
        mirror = _mirror_of(db, table)
        name = f"{MIRROR}{table}-{db.next_night}.parquet"
        if db.rows_in(table) - mirror.seen < FEWEST_ROWS:
            continue
        until = dict(db.run(query))
        spans = {asset: [mirror.since.get(asset, ""), day] for asset, day in until.items()}
        with suppress(DataError):  # whoever reads the damaged row is told of it, and the night stands
            _write(db.folder / name, _from_database(db, table, mirror, spans))
            files = {**mirror.files, name: sha256_of(db.folder / name)}
            night = db.next_night * (table == "bars")
            db.set_metadata(
                MIRROR + table, Mirror(files, {**mirror.since, **until}, night, db.rows_in(table))._asdict()
            )


def note_changes(db: Database, first_days: Mapping[str, str]) -> None:
    """Tonight adds bars of these assets, from these days on."""
    if mirror := db.get_metadata(MIRROR + "bars"):
        mirror["since"] = {asset: min(day, first_days.get(asset, day)) for asset, day in mirror["since"].items()}
        db.set_metadata(MIRROR + "bars", mirror)


def unused_files(db: Database) -> set[Path]:
    used = {db.folder / name for table in _FINAL_BEFORE for name in _mirror_of(db, table).files}
    return set(db.folder.glob(f"{MIRROR}*-*.parquet")) - used


def _mirror_of(db: Database, table: str) -> Mirror:
    """An empty one if a file is gone, as in a backup."""
    mirror = Mirror(**db.get_metadata(MIRROR + table, {}))
    return mirror if all((db.folder / name).is_file() for name in mirror.files) else Mirror()


def _from_database(
    db: Database, table: str, mirror: Mirror, spans: dict[str, list[str]], columns: Sequence[str] = (), **equal_to: Any
) -> Iterator[pa.Table]:
    """The rows that the mirror lacks, of each asset from the first day of its span to before the second."""
    query = f"""
        SELECT {", ".join(columns) or f"{table}.*"} FROM json_each(?) AS span CROSS JOIN {table}
        ON asset = span.key AND date >= json_extract(span.value, '$[0]') AND date < json_extract(span.value, '$[1]')
        WHERE {" = ? AND ".join([*equal_to, "night > ?"])}
    """
    pieces = db.frames(query, json.dumps(spans), *equal_to.values(), mirror.night)
    return (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)


def _write(file: Path, pieces: Iterator[pa.Table]) -> None:
    file.parent.mkdir(exist_ok=True)
    first = next(pieces)
    with pq.ParquetWriter(file, first.schema, use_dictionary=["model", "asset", "date", "horizon", "night"]) as writer:
        writer.write_table(first)
        while some := list(islice(pieces, 16)):
            for row_group in _row_groups(pa.concat_tables(some)):
                writer.write_table(row_group)
    sync(file)


def _row_groups(rows: pa.Table) -> list[pa.Table]:
    """Each model and horizon has its own, so that a reader of one skips the others."""
    kinds = [name for name in ("model", "horizon") if name in rows.column_names]
    return [*map(rows.take, rows.select(kinds).to_pandas().groupby(kinds).indices.values())] if kinds else [rows]
