"""Brings a store of an earlier format to today's. No other part of the store knows of those formats.

A writer migrates the store itself, in one transaction. A reader gets a migrated scratch copy, and changes nothing.
"""

import shutil
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from regimecl.errors import DataError
from regimecl.io.atomic import drafted
from regimecl.store.database import files
from regimecl.store.database.connection import APPLICATION_ID, FORMAT_VERSION, Database
from regimecl.store.database.file import DATABASE, open_database, write_manifest
from regimecl.store.migrations import from_format_1, from_format_2


def migrate(folder: Path) -> None:
    """Bring a store to today's format in place, if it is not there yet. The caller holds its lock."""
    found = _format_in(folder)
    try:
        if found == 1:
            with drafted(folder / DATABASE) as draft:
                db = Database.blank(draft)
                from_format_1.copy_tables(db)
                _go_on(db, found)
                db.seal()
        elif found < FORMAT_VERSION or (folder / from_format_1.FIRST).exists():
            with closing(Database.for_writing(folder / DATABASE)) as db:
                _go_on(db, found)
                if db.changes or found < FORMAT_VERSION:
                    db.commit()
    except OSError:
        with suppress(OSError):
            write_manifest(folder, _format_in(folder))
        raise
    from_format_1.remove_spent_files(folder)
    shutil.rmtree(folder / "checkpoint", ignore_errors=True)  # a cache of format 2


def read_migrated(folder: Path) -> Database:
    """A read transaction in today's format. The files that it lists lie in its own `folder`."""
    db = open_database(folder)
    if _format_of(db) == FORMAT_VERSION:
        return db
    db.close()
    try:
        stats = [(file, file.stat()) for file in folder.rglob("*") if file.is_file() and file.suffix != ".sqlite-shm"]
        scratch = _scratch_copy(folder, frozenset((file, s.st_mtime_ns, s.st_size) for file, s in stats if s.st_size))
    except OSError as error:
        raise DataError(
            f"{folder} is of an earlier format, and no scratch copy of it could be made ({error}); "
            "try again, or let `regimecl retrain` migrate the store itself"
        ) from None
    db = open_database(Path(scratch.name))
    db.path = folder / DATABASE
    db.scratch = scratch
    return db


@lru_cache(maxsize=2)
def _scratch_copy(folder: Path, _files: frozenset[object]) -> TemporaryDirectory[str]:
    """Made again only when the store's files change, and deleted once nothing refers to it."""
    scratch = TemporaryDirectory(prefix="regimecl-", ignore_cleanup_errors=True)
    copy = Path(scratch.name)
    try:
        with closing(open_database(folder)) as db:
            if _format_of(db) == 1:  # its checksum covers the header, which SQLite's own copy would change
                (copy / DATABASE).write_bytes(from_format_1.checked_contents(folder))
            else:
                db.copy_to(copy / DATABASE)
            files.copy(db, copy)
        migrate(copy)
    except DataError as error:
        raise DataError(str(error).replace(str(copy), str(folder))) from None
    return scratch


def _go_on(db: Database, found: int) -> None:
    """Take each further step, uncommitted. The manifest goes first, so that no earlier release opens the result."""
    from_format_1.take_in_first_night(db)
    if found < 3:
        from_format_2.migrate(db)
    db.run(f"PRAGMA user_version = {FORMAT_VERSION}")
    write_manifest(db.folder)


def _format_of(db: Database) -> int:
    """The database's own header says. The manifest may be ahead of it, if a migration was killed."""
    return (db.value("PRAGMA user_version") or 2) if db.value("PRAGMA application_id") == APPLICATION_ID else 1


def _format_in(folder: Path) -> int:
    with closing(open_database(folder)) as db:
        return _format_of(db)
