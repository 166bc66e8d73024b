"""A store's folder: its lock and its transactions."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError, StoreBusyError
from regimecl.io.atomic import PathLike, drafted
from regimecl.store import migrations
from regimecl.store.database import files
from regimecl.store.database.connection import STATE_TABLES, Database
from regimecl.store.database.file import DATABASE, MANIFEST, STORE, open_database, write_manifest
from regimecl.store.disk.run_marks import CHECKED, RUNNING, RunMarks
from regimecl.store.disk.tidying import is_unfinished, tidy

_LOCK = "lock"
_WAIT_SECONDS = 0.3
"""For the lock, which a reader takes for an instant to learn whether a job is alive."""


class StoreFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path.expanduser raises on ~x)
        self.runs = RunMarks(self.path)

    def read(self) -> Database:
        """The last committed state."""
        STORE.read_manifest(self.path)
        return migrations.read_migrated(self.path)

    def read_checking_files(self) -> tuple[Database, list[str]]:
        """Also the names of the damaged files."""
        db = self.read()
        damaged = files.damaged(db)
        if damaged and self.read().next_night != db.next_night:  # a night ended meanwhile, and pruned them
            return self.read_checking_files()
        return db, damaged

    def next_night(self) -> int:
        return open_database(self.path).next_night

    def write(self) -> Database:
        """A transaction for the holder of the lock."""
        migrations.migrate(self.path)
        db = Database.for_writing(self.path / DATABASE)
        for table in (*STATE_TABLES, "nights"):
            db.check(table)
        return db

    @contextmanager
    def held(self, prepare: Callable[[Database], None] | None = None) -> Iterator[None]:
        """Be the only writer. The system frees the lock when a job dies, so there is never a stale one.

        With `prepare`, a vacant folder becomes a store whose database that has written to.
        """
        try:
            new = prepare is not None and self.is_vacant()
            if not new:
                STORE.read_manifest(self.path)
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK, timeout=_WAIT_SECONDS):
                if prepare and new and not (self.path / MANIFEST).exists():
                    with drafted(self.path / DATABASE) as draft:
                        db = Database.blank(draft)
                        prepare(db)
                        db.seal()
                    write_manifest(self.path)
                yield
        except Timeout:
            raise StoreBusyError(f"another job holds the store {self.path}; try again when it has ended") from None
        except OSError as error:
            raise self.unwritable(error) from None

    def is_held(self) -> bool | None:
        """Whether a job is at work; None for a reader who may not try the lock."""
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return None

    def unwritable(self, error: OSError) -> DataError:
        cause = error.strerror or error
        return DataError(
            f"cannot write the store {self.path}: {cause}; its last state is intact, so mend that and rerun"
        )

    def commit(self, db: Database) -> None:
        db.commit()
        with suppress(OSError):  # the night stands, and the next one tidies again
            tidy(db)

    def is_vacant(self) -> bool:
        """Whether a store may be made here. Raises for a folder that holds something else."""
        try:
            names = {entry.name for entry in self.path.iterdir() if not is_unfinished(entry)}
        except FileNotFoundError:
            return True
        except (OSError, ValueError) as error:
            raise SettingsError(f"{self.path} cannot be a store: {error}; choose a new or empty folder") from None
        names -= {_LOCK, RUNNING, CHECKED, f"{DATABASE}-wal", f"{DATABASE}-shm", "lost+found"}
        if not names or (names == {DATABASE} and self.next_night() == 1):
            return True
        if not names & {MANIFEST, DATABASE}:
            raise SettingsError(f"{self.path} is not empty and is no store, so it was left alone; choose a new folder")
        return False

    def was_begun(self) -> bool:
        """Whether a call has been at a vacant folder before."""
        return (self.path / _LOCK).exists()
