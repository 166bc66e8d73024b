"""A Parquet mirror of the bars and forecasts that can no longer change, as SQL takes seconds per million rows.

It only saves time. A reader takes what it holds and asks the database for the rest, or for everything if a file fails.
ADBC reads the same rows at a quarter of the speed. Neither it nor DuckDB would see a night's rows before its commit.
"""

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import reduce
from itertools import chain, islice
from operator import and_
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regimecl.data.panel import NEVER
from regimecl.errors import DataError
from regimecl.io.atomic import sync
from regimecl.store.database.connection import Database
from regimecl.store.database.files import sha256_of

log = logging.getLogger(__name__)

MIRROR = "mirror/"
FEWEST_ROWS = 250_000
"""A table gets another file once it has grown by so many."""

Table = Literal["bars", "ledger"]
TABLES: tuple[Table, ...] = ("bars", "ledger")


@dataclass
class Mirror:
    """Of the ledger it holds each asset's rows before `since`, and of the bars all rows up to `night`."""

    table: Table
    files: dict[str, str | None] = field(default_factory=dict)
    """With their SHA-256. Parquet's own checksums leave out the footer, where one wrong bit can lose a column."""
    since: dict[str, str] = field(default_factory=dict)
    """Per asset, a day that no row precedes which the files lack."""
    night: int = 0
    seen: int = 0
    """The table's rows when the last file was written."""

    @classmethod
    def of(cls, db: Database, table: Table) -> Self:
        """An empty one if a file is gone, as in a backup."""
        mirror = cls(table, **db.get_metadata(MIRROR + table, {}))
        return mirror if all((db.folder / name).is_file() for name in mirror.files) else cls(table)

    def rows(self, db: Database, assets: Collection[str], columns: Sequence[str] = (), **equal_to: Any) -> pd.DataFrame:
        """All history of `assets`, with all columns by default. Only the rows of one day keep their order."""
        db.check_whole(self.table)
        if not self.is_sound(db):
            log.warning(f"{db.folder / MIRROR} is damaged, so reading is slow; delete it, and a night remakes it")
            return Mirror(self.table).rows(db, assets, columns, **equal_to)
        wanted = {"asset": list(assets)} | {name: [value] for name, value in equal_to.items()}
        held = [piece for name in self.files for piece in _read(db.folder / name, columns, wanted)]
        rest = self._rest(db, dict.fromkeys(assets, str(NEVER)), columns, equal_to)
        whole = pa.concat_tables([*held, *rest], promote_options="default")
        del held
        return whole.to_pandas(split_blocks=True, self_destruct=True)

    def extend(self, db: Database) -> None:
        """The new file counts from the night's commit."""
        if self.table == "ledger":  # an asset's last forecast is always open, and none is ever put before it
            query = "SELECT asset, min(date) FROM ledger INDEXED BY ledger_open WHERE realised_return ISNULL GROUP BY 1"
        else:
            query = "SELECT asset, date(last_price, '+1 day') FROM assets WHERE last_price NOTNULL"
        until, name = dict(db.run(query)), f"{MIRROR}{self.table}-{db.next_night}.parquet"
        _write(db.folder / name, self._rest(db, until, (), {}))
        self.files[name] = sha256_of(db.folder / name)
        self.since, self.seen = self.since | until, db.rows_in(self.table)
        self.night = db.next_night * (self.table == "bars")
        self.save(db)

    def is_sound(self, db: Database) -> bool:
        return all(sha256_of(db.folder / name) == digest for name, digest in self.files.items())

    def save(self, db: Database) -> None:
        db.set_metadata(MIRROR + self.table, {key: value for key, value in asdict(self).items() if key != "table"})

    def _rest(
        self, db: Database, until: Mapping[str, str], columns: Sequence[str], equal_to: Mapping[str, Any]
    ) -> Iterator[pa.Table]:
        """The rows that the files lack, of the assets in `until` and before their day there."""
        query = f"""
            SELECT {", ".join(columns) or f"{self.table}.*"} FROM json_each(?) AS span CROSS JOIN {self.table}
            ON asset = span.key AND date >= json_extract(span.value, '$[0]') AND date < json_extract(span.value, '$[1]')
            WHERE night > ? {"".join(f" AND {name} = ?" for name in equal_to)}
        """
        spans = {asset: [self.since.get(asset, ""), day] for asset, day in until.items()}
        for piece in db.frames(query, json.dumps(spans), self.night, *equal_to.values()):
            yield pa.Table.from_pandas(piece, preserve_index=False)


def keep_up(db: Database) -> None:
    """Once a night has published."""
    trained = db.run("SELECT 1 FROM updates WHERE night = ?", db.next_night)
    for mirror in (Mirror.of(db, table) for table in TABLES):
        if trained and not mirror.is_sound(db):  # an ordinary night reads nothing that grows with the store
            mirror = Mirror(mirror.table)
        if db.rows_in(mirror.table) - mirror.seen >= FEWEST_ROWS:
            with suppress(DataError):  # whoever reads the damaged row is told of it, and the night stands
                mirror.extend(db)


def note_changes(db: Database, first_days: Mapping[str, str]) -> None:
    """Tonight adds bars of these assets, from these days on."""
    if db.get_metadata(MIRROR + "bars"):
        mirror = Mirror.of(db, "bars")
        mirror.since |= {asset: min(day, mirror.since.get(asset, "")) for asset, day in first_days.items()}
        mirror.save(db)


def unused_files(db: Database) -> set[Path]:
    used = {db.folder / name for table in TABLES for name in Mirror.of(db, table).files}
    return {*db.folder.glob(f"{MIRROR}*-*.parquet")} - used


def _read(file: Path, columns: Sequence[str], wanted: Mapping[str, Collection[Any]]) -> Iterator[pa.Table]:
    """Piece by piece, so that the rows which are not wanted never fill the memory."""
    with pq.ParquetFile(file, pre_buffer=False) as stored:
        chosen = reduce(and_, (pc.field(name).isin(values) for name, values in wanted.items()))
        names = [name for name in stored.schema_arrow.names if not columns or name in columns]
        for number in range(stored.num_row_groups):
            yield stored.read_row_group(number, list({*names, *wanted})).filter(chosen).select(names)


def _write(file: Path, pieces: Iterator[pa.Table]) -> None:
    file.parent.mkdir(exist_ok=True)
    first = next(pieces)
    repeating = [each.name for each in first.schema if not pa.types.is_floating(each.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        pieces = chain([first], pieces)
        while row_group := list(islice(pieces, 16)):
            writer.write_table(pa.concat_tables(row_group))
    sync(file)
