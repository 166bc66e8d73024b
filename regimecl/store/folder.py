"""A store's files. New ones are written under new names, and the database's commit makes them count."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError, StoreBusyError
from regimecl.io.atomic import PathLike, is_draft, patiently, sync, write_file
from regimecl.io.folders import FolderKind
from regimecl.store import release_1
from regimecl.store.checksums import sha256_of
from regimecl.store.database import APPLICATION_ID, STATE_TABLES, Database
from regimecl.store.mirror import MIRROR, files_in_use
from regimecl.store.release_1 import BACKFILL, FIRST, FIRST_PRICES, SPARE
from regimecl.store.run_record import CHECKED, RUNNING, RunRecord

FORMAT_VERSION = 2
MANIFEST, DATABASE = "store.json", "store.sqlite"
STATE, BASE, CHECKPOINT = "state/", "base/", "checkpoint/"
STORE = FolderKind(MANIFEST, FORMAT_VERSION)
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
        self._database = self.path / DATABASE

    def read(self) -> Database:
        """The last committed state."""
        STORE.read_manifest(self.path)
        if db := self._open():
            db.complete = self._require_backfill
            return db
        db = self._copy_of_release_1(None)
        db.complete = self._absorb
        return db

    def next_night(self) -> int:
        return (self._open() or self._copy_of_release_1(None)).next_night

    def write(self) -> Database:
        """A transaction for the holder of the lock. A store of release 1 is migrated first."""
        if not self._open():
            self._migrate()
        db = Database.for_writing(self._database)
        db.complete = self._require_backfill
        for table in (*STATE_TABLES, "nights"):
            db.check(table)
        with suppress(DataError):  # it was damaged when the store was migrated, and may have been restored since
            self._absorb(db, "ledger")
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
                    self._install(partial(self._blank, prepare))
                    self._write_manifest()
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
        """Drop pruned files, those of a night that was cut short, and those that a migration has taken in."""
        wanted = {self.path / row["path"] for row in db.run("SELECT path FROM files")}
        mirrored = {*self.path.glob(f"{MIRROR}*-*.parquet")} - {self.path / name for name in files_in_use(db)}
        spent = [self.path / name for name in (SPARE, FIRST_PRICES, BACKFILL) if (self.path / name).exists()]
        drafts = [entry for entry in (*self.path.iterdir(), *self.path.glob(f"{FIRST}*")) if _is_unfinished(entry)]
        for file in {*spent, *drafts, *mirrored} - wanted:
            with suppress(PermissionError):  # it is open in another program, and harmless
                file.unlink()
        if (self.path / FIRST).exists():
            with suppress(OSError):
                (self.path / FIRST).rmdir()
        models = {file.parent for file in wanted} | {self.path / (db.get_metadata("checkpoint") or {}).get("path", "")}
        for entry in (each for part in ("versions/", STATE, BASE, CHECKPOINT) for each in self.path.glob(f"{part}*")):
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

    def contents(self, db: Database, name: str) -> bytes:
        """A file's bytes, checked."""
        with suppress(OSError):
            contents = (self.path / name).read_bytes()
            if hashlib.sha256(contents).hexdigest() == db.value("SELECT sha256 FROM files WHERE path = ?", name):
                return contents
        raise DataError(f"{self.path / name} is damaged or missing; restore it from any backup, as it never changes")

    def damaged(self, db: Database, prefix: str = "") -> list[str]:
        """The files under `prefix` that are missing or do not match their checksum."""
        rows = db.run("SELECT * FROM files WHERE path LIKE ? ORDER BY path", f"{prefix}%")
        return [row["path"] for row in rows if sha256_of(self.path / row["path"]) != row["sha256"]]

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
        if not names & {MANIFEST, DATABASE, SPARE}:
            raise SettingsError(f"{self.path} is not empty and is no store, so it was left alone; choose a new folder")
        return False

    def was_begun(self) -> bool:
        """Whether a call has been at a vacant folder before."""
        return (self.path / _LOCK).exists()

    def _blank(self, prepare: Callable[[Database], None], draft: Path) -> Database:
        db = Database.blank(draft)
        prepare(db)
        return db

    def _install(self, build: Callable[[Path], Database]) -> None:
        """Put a new database in place by one rename."""
        draft = self.path / f".{uuid.uuid4().hex[:8]}.draft"
        try:
            build(draft).seal()
            sync(draft)
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(self._database, draft)
            patiently(lambda: draft.replace(self._database), self._database)
        finally:
            with suppress(OSError):
                draft.unlink()
        sync(self.path)

    def _migrate(self) -> None:
        """The database says which format it has. The manifest goes first, so that release 1 never meets the new one."""

        def build(draft: Path) -> Database:
            db = self._copy_of_release_1(draft)
            self._absorb(db, "bars")
            with suppress(DataError):  # release 1's nights went on without it too, and `status` names it
                self._absorb(db, "ledger")
            self._write_manifest()
            return db

        try:
            self._install(build)
        except OSError:
            with suppress(OSError):
                self._write_manifest(FORMAT_VERSION if self._open() else 1)
            raise

    def _write_manifest(self, version: int = FORMAT_VERSION) -> None:
        write_file(self.path / MANIFEST, json.dumps({"format_version": version}).encode() + b"\n")

    def _open(self) -> Database | None:
        """For reading; None if it is of release 1.

        Only SQLite may open the file. Closing it in any other way would drop the locks of this process's connections.
        """
        if not self._database.is_file():
            raise self._damage("there is no such file")
        try:
            db = Database(self._database).begin_reading()
        except OSError as error:
            log = self.path / f"{DATABASE}-wal"
            if not os.access(self._database, os.R_OK) or (log.exists() and log.stat().st_size):
                raise DataError(f"cannot read {self._database}: {error}; mend the disk or its permissions") from None
            db = Database(self._database, "immutable=1").begin_reading()  # the disk is read-only, and no job is at work
        except DataError:
            raise self._damage("it is no database") from None
        return db if db.value("PRAGMA application_id") == APPLICATION_ID else None

    def _copy_of_release_1(self, path: Path | None) -> Database:
        db = Database.blank(path)
        try:
            db.original = patiently(self._database.read_bytes, self._database)
            release_1.copy_database(db.original, db)
        except ValueError as error:
            raise self._damage(error) from None
        return db

    def _absorb(self, db: Database, table: str) -> None:
        name = BACKFILL if table == "ledger" else FIRST_PRICES
        release_1.absorb(db, name, partial(self.contents, db, name))

    def _require_backfill(self, db: Database, table: str) -> None:
        if table == "ledger" and db.run("SELECT 1 FROM files WHERE path = ?", BACKFILL):
            raise DataError(
                f"{self.path / BACKFILL} is not in the database yet; restore it, and run `regimecl retrain`"
            )

    def _damage(self, cause: object) -> DataError:
        spare = f"copy {SPARE}, which lies beside it, over it, or " * (self.path / SPARE).exists()
        return DataError(f"{self._database} is damaged or unreadable ({cause}); {spare}restore a backup")


def _is_unfinished(entry: Path) -> bool:
    """A draft, or what SQLite kept beside one."""
    return is_draft(entry.with_name(re.sub("-(wal|shm|journal)$", "", entry.name)))
