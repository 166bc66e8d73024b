"""A store's folder: its lock, its transactions, and the model files that the database lists.

A new file is written under a new name, and counts from the database's commit.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError, StoreBusyError
from regimecl.io.atomic import PathLike, is_draft
from regimecl.store import migrations
from regimecl.store.database.checksums import sha256_of
from regimecl.store.database.connection import STATE_TABLES, Database
from regimecl.store.database.file import DATABASE, MANIFEST, STORE, install_database, open_database, write_manifest
from regimecl.store.database.mirror import MIRROR, files_in_use
from regimecl.store.disk.run_record import CHECKED, RUNNING, RunRecord

STATE, BASE = "state/", "base/"
_LOCK = "lock"
_MODEL_FOLDER = re.compile(r"\d+|\.\d+\.\w+\.(draft|earlier)")
_WAIT_SECONDS = 0.3
"""For the lock, which a reader takes for an instant to learn whether a job is alive."""


def version_path(version: int | None) -> str:
    return f"versions/{version}/"


class StoreFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path.expanduser raises on ~x)
        self.runs = RunRecord(self.path)

    def read(self) -> Database:
        """The last committed state."""
        STORE.read_manifest(self.path)
        return migrations.read_migrated(self.path)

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
                    install_database(self.path, partial(_new_database, prepare))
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
        db.checkpoint()
        with suppress(OSError):  # the night stands, and the next one tidies again
            self.tidy(db)

    @staticmethod
    def prune(db: Database, keep: int) -> None:
        """Forget the files of all but the versions that served last. They are deleted after the commit."""
        query = """
            SELECT version FROM versions WHERE 'versions/' || version || '/model.json' IN (SELECT path FROM files)
            ORDER BY (SELECT max(night) FROM nights WHERE nights.version = versions.version) DESC, version DESC
        """
        for row in db.run(query)[keep:]:
            db.run("DELETE FROM files WHERE path LIKE ?", f"{version_path(row['version'])}%")

    def tidy(self, db: Database) -> None:
        """Delete the files that were pruned, and those of a night that was cut short."""
        wanted = {self.path / row["path"] for row in db.run("SELECT path FROM files")}
        mirrored = {*self.path.glob(f"{MIRROR}*-*.parquet")} - {self.path / name for name in files_in_use(db)}
        for file in {*filter(_is_unfinished, self.path.iterdir()), *mirrored}:
            with suppress(PermissionError):  # it is open in another program, and harmless
                file.unlink()
        models = {file.parent for file in wanted}
        for entry in (each for part in ("versions/", STATE, BASE) for each in self.path.glob(f"{part}*")):
            if entry not in models and _MODEL_FOLDER.fullmatch(entry.name):
                self.discard(entry)

    @staticmethod
    def discard(model: Path) -> None:
        """Remove a model's folder. While another program has a file of it open, it stays whole for a later night."""
        with suppress(OSError):
            aside = model.rename(model.with_name(f".{model.name}.pruned.earlier")) if model.name.isdigit() else model
            shutil.rmtree(aside, ignore_errors=True)

    def register(self, db: Database, prefix: str) -> None:
        """Enter the files of a folder that was just written."""
        for file in sorted((self.path / prefix).iterdir()):
            db.insert("files", path=prefix + file.name, sha256=sha256_of(file))

    def damaged(self, db: Database, prefix: str = "") -> list[str]:
        """The files under `prefix` that are missing or do not match their checksum."""
        rows = db.run("SELECT * FROM files WHERE path LIKE ? ORDER BY path", f"{prefix}%")
        return [row["path"] for row in rows if sha256_of(db.path.parent / row["path"]) != row["sha256"]]

    def is_vacant(self) -> bool:
        """Whether a store may be made here. Raises for a folder that holds something else."""
        try:
            names = {entry.name for entry in self.path.iterdir() if not _is_unfinished(entry)}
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


def _new_database(prepare: Callable[[Database], None], draft: Path) -> Database:
    db = Database.blank(draft)
    prepare(db)
    return db


def _is_unfinished(entry: Path) -> bool:
    """A draft, or what SQLite kept beside one."""
    return is_draft(entry.with_name(re.sub("-(wal|shm|journal)$", "", entry.name)))
