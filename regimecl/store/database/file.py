"""A store's database file, and the manifest that names its format."""

import json
import os
from pathlib import Path

from regimecl.errors import DataError
from regimecl.io.atomic import write_file
from regimecl.io.folders import FolderKind
from regimecl.store.database.connection import FORMAT_VERSION, Database

MANIFEST = "store.json"
DATABASE = "store.sqlite"
STORE = FolderKind(MANIFEST, FORMAT_VERSION)


def open_database(folder: Path) -> Database:
    """A read transaction on the file as it is, of whichever format.

    Only SQLite may open the file. Closing it in any other way would drop the locks of this process's connections.
    """
    file = folder / DATABASE
    log = folder / f"{DATABASE}-wal"
    if not file.is_file() or not file.stat().st_size:
        raise DataError(f"{file} is damaged or unreadable (it is missing or empty); restore a backup")
    try:
        return Database.for_reading(file)
    except OSError as error:
        if not os.access(file, os.R_OK) or (log.exists() and log.stat().st_size):
            raise DataError(f"cannot read {file}: {error}; mend the disk or its permissions") from None
        return Database.for_reading(file, "immutable=1")  # the disk is read-only, and no job is at work


def write_manifest(folder: Path, version: int = FORMAT_VERSION) -> None:
    write_file(folder / MANIFEST, json.dumps({"format_version": version}).encode() + b"\n")
