"""A store's folder: its lock and its transactions."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError, StoreBusyError
from regimecl.io.atomic import drafted
from regimecl.store import migrations
from regimecl.store.database import checks, files
from regimecl.store.database.connection import STATE_TABLES, Database
from regimecl.store.database.file import DATABASE, MANIFEST, STORE, open_database, write_manifest
from regimecl.store.disk.run_marks import CHECKED, RUNNING
from regimecl.store.disk.tidying import is_unfinished, tidy

LOCK = "lock"
_WAIT_SECONDS = 0.3
"""For the lock, which a reader takes for an instant to learn whether a job is alive."""


def read(folder: Path) -> Database:
    """The last committed state."""
    STORE.read_manifest(folder)
    return migrations.read_migrated(folder)


def read_checking_files(folder: Path) -> tuple[Database, list[str]]:
    """Also the names of the damaged files."""
    db = read(folder)
    damaged = files.damaged(db)
    if damaged and read(folder).next_night != db.next_night:  # a night ended meanwhile, and pruned them
        return read_checking_files(folder)
    return db, damaged


def damage(folder: Path) -> list[str]:
    """A line for each file or table that is not as it was written. It only reads, and may run beside a night."""
    STORE.read_manifest(folder)
    faults = []
    try:
        db, damaged = read_checking_files(folder)
        faults += [f"{name} is damaged or missing" for name in damaged]
        faults += checks.faults(db)
    except DataError as error:
        faults.append(str(error))
    return faults


@contextmanager
def writing(folder: Path) -> Iterator[Database]:
    """A transaction for the holder of the lock, on a store of today's format whose state is sound."""
    migrations.migrate(folder)
    with closing(Database.for_writing(folder / DATABASE)) as db:
        for table in (*STATE_TABLES, "nights"):
            checks.check_table(db, table)
        yield db


def commit(db: Database) -> None:
    db.commit()
    with suppress(OSError):  # the night stands, and the next one tidies again
        tidy(db)


@contextmanager
def held(folder: Path, prepare: Callable[[Database], None] | None = None) -> Iterator[None]:
    """Be the only writer. The system frees the lock when a job dies, so there is never a stale one.

    With `prepare`, a vacant folder becomes a store, whose new database is handed to that function.
    """
    if not prepare:
        STORE.read_manifest(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, timeout=_WAIT_SECONDS):
            if prepare and not (folder / MANIFEST).exists():
                with drafted(folder / DATABASE) as draft:
                    db = Database.blank(draft)
                    prepare(db)
                    db.seal()
                write_manifest(folder)
            yield
    except Timeout:
        raise StoreBusyError(f"another job holds the store {folder}; try again when it has ended") from None
    except OSError as error:
        raise unwritable(folder, error) from None


def is_held(folder: Path) -> bool | None:
    """Whether a job is at work; None for a reader who may not try the lock."""
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return None


def unwritable(folder: Path, error: OSError) -> DataError:
    cause = error.strerror or error
    return DataError(f"cannot write the store {folder}: {cause}; its last state is intact, so mend that and rerun")


def is_vacant(folder: Path) -> bool:
    """Whether a store may be made here. Raises for a folder that holds something else."""
    try:
        names = {entry.name for entry in folder.iterdir() if not is_unfinished(entry)}
    except FileNotFoundError:
        return True
    except (OSError, ValueError) as error:
        raise SettingsError(f"{folder} cannot be a store: {error}; choose a new or empty folder") from None
    names -= {LOCK, RUNNING, CHECKED, f"{DATABASE}-wal", f"{DATABASE}-shm", "lost+found"}
    if names and not names & {MANIFEST, DATABASE}:
        raise SettingsError(f"{folder} is not empty and is no store, so it was left alone; choose a new folder")
    return not names or (names == {DATABASE} and open_database(folder).next_night == 1)
