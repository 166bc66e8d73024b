"""Format 1 had no checksums of rows, rewrote its database whole, and kept its first night in Parquet files."""

import json
import zlib
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from regimecl.errors import DataError
from regimecl.io.atomic import patiently
from regimecl.store.database import files
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.database.file import DATABASE, open_database
from regimecl.store.database.mirror import MIRROR

FIRST = "first"
_PRICES = "first/prices.parquet"
_LEDGER = "first/ledger.parquet"
_SPARE = "spare.sqlite"
_CHECKSUM = slice(60, 64)
_PLAIN_TABLES = ("risk", "horizons", "components", "positions", "desks", "change", "stressed", "scores")


def replaced_days(table: str, key: str) -> str:
    """A query for the `night`, `key` and `date` of the days that each night withdrew from a table.

    A night's rows replaced all that was held from their first day on, and so withdrew the days that they lacked.
    """
    return f"""
        SELECT DISTINCT patch.night, held.{key}, held.date
        FROM (SELECT {key}, night, min(date) AS start FROM {table} GROUP BY {key}, night) AS patch
        JOIN {table} AS held ON held.{key} = patch.{key} AND held.date >= patch.start AND held.night < patch.night
        EXCEPT SELECT night, {key}, date FROM {table}
    """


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
    checked_contents(db.folder)
    db.run("CREATE TABLE outside (night INTEGER, series TEXT, date TEXT, value REAL, outside_crc INTEGER)")
    with closing(open_database(db.folder)) as old:
        db.make_room("ledger", pd.DataFrame(1.0, [0], list(old.columns("ledger"))))
        for table in filter(db.columns, old.column("SELECT name FROM sqlite_master WHERE type = 'table'")):
            for cells in old.cells(f'SELECT *{", false AS suspect" if table == "ledger" else ""} FROM "{table}"'):
                db.write(table, cells)
    if files.are_sound(db, files.STATE):
        _keep_held_out_rows(db)
    db.delete("remembered", "key = 'fits'")  # a cache
    for name, as_of, parquet in db.run("SELECT name, as_of, parquet FROM extras ORDER BY as_of"):
        if name.removeprefix("portfolio_") in _PLAIN_TABLES:
            book = unpacked(parquet).assign(as_of=as_of)
            db.make_room(name, book[["as_of", *book.columns.drop("as_of")]])
            db.append(name, book)


def take_in_first_night(db: Database) -> None:
    """Move its files' rows into the database. A damaged file is noted as lost, and is taken in once it is restored."""
    if (bars := _taken(db, _PRICES, "bars")) is not None:
        db.append("bars", bars.assign(night=db.value("SELECT min(night) FROM nights WHERE as_of NOTNULL")))
        db.append("bars", db.frame(replaced_days("bars", "asset")))
    if (rows := _taken(db, _LEDGER, "ledger")) is not None:
        db.append("ledger", rows.assign(suspect=False).sort_values("asset", kind="stable"))
        db.set_metadata(MIRROR + "ledger", None)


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


def _keep_held_out_rows(db: Database) -> None:
    """The gate has the only record of a crisis's loss at pinning, so later versions are scored on its rows.

    The state's files are read as that release wrote them, and without torch.
    """
    folder = db.folder / db.get_metadata("state")
    arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")
    text = (folder / "model.json").read_bytes()
    model = json.loads(text, object_hook=lambda tag: arrays[tag["tensor"]] if "tensor" in tag else tag.get("map", tag))
    [learner] = model["state"]["learners"]
    gate = learner["gate"]
    for number in np.unique(gate["crisis"]):
        own = gate["crisis"] == number
        rows = safetensors.numpy.save({name: column[own] for name, column in gate["samples"].items()})
        loss = 1 / float(gate["share"][own].sum())
        db.insert("test_sets", crisis=learner["crises"][number], source="gate", at_pinning=loss, rows=rows)
