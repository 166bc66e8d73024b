"""A store's files. New ones are written under new names, and one rename of the database commits them all."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError, StoreBusyError
from regimecl.io.atomic import PathLike, is_draft, patiently, write_file
from regimecl.io.folders import FolderKind
from regimecl.store.database import Database

FORMAT_VERSION = 1
MANIFEST, DATABASE, SPARE = "store.json", "store.sqlite", "spare.sqlite"
FIRST_PRICES, BACKFILL = "first/prices.parquet", "first/ledger.parquet"
STATE, BASE = "state/", "base/"
_STORE = FolderKind(MANIFEST, FORMAT_VERSION)
_LOCK, _CHECKED = "lock", "checked"
_MODEL_FOLDER = re.compile(r"\d+|\.\d+\.\w+\.(draft|earlier)")


def version_path(version: int | None) -> str:
    return f"versions/{version}/"


class StoreFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path.expanduser raises on ~x)

    def read(self) -> Database:
        """The last committed state."""
        _STORE.read_manifest(self.path)
        return self._read_database()

    @contextmanager
    def held(self, create: bool = False) -> Iterator[None]:
        """Be the only writer. The system frees the lock when a job dies, so there is never a stale one."""
        try:
            new = create and self._is_vacant()
            if not new:
                _STORE.read_manifest(self.path)
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK, timeout=0):
                if new and not (self.path / MANIFEST).exists():
                    write_file(self.path / DATABASE, Database.blank().to_bytes())
                    write_file(self.path / MANIFEST, json.dumps({"format_version": FORMAT_VERSION}).encode() + b"\n")
                yield
        except Timeout:
            raise StoreBusyError(f"another job holds the store {self.path}; try again when it has ended") from None
        except OSError as error:
            raise self.unwritable(error) from None

    def unwritable(self, error: OSError) -> DataError:
        cause = error.strerror or error
        return DataError(
            f"cannot write the store {self.path}: {cause}; its last state is intact, so mend that and rerun"
        )

    def commit(self, db: Database) -> None:
        self._stamp(0)
        write_file(self.path / DATABASE, db.to_bytes())
        with suppress(OSError):  # the night stands, and the next one tidies again
            self.tidy(db)

    def tidy(self, db: Database) -> None:
        """Bring the spare database up to date, then drop pruned files and those of a night that was cut short."""
        contents, spare = (self.path / DATABASE).read_bytes(), self.path / SPARE
        with suppress(OSError):
            if not spare.exists() or spare.read_bytes() != contents:
                write_file(spare, contents)
        for draft in filter(is_draft, (*self.path.iterdir(), *self.path.glob("first/*"))):
            with suppress(PermissionError):  # it is open in another program, and harmless
                draft.unlink()
        wanted = {(self.path / row["path"]).parent for row in db.run("SELECT path FROM files")}
        for entry in (entry for prefix in ("versions/", STATE, BASE) for entry in self.path.glob(f"{prefix}*")):
            if entry not in wanted and _MODEL_FOLDER.fullmatch(entry.name):
                self.discard(entry)

    @staticmethod
    def discard(model: Path) -> None:
        """Remove a model's folder. While another program has a file of it open, it stays whole for a later night."""
        with suppress(OSError):
            aside = model.rename(model.with_name(f".{model.name}.pruned.earlier")) if model.name.isdigit() else model
            shutil.rmtree(aside, ignore_errors=True)

    def add(self, db: Database, name: str, contents: bytes) -> None:
        (self.path / name).parent.mkdir(exist_ok=True)
        write_file(self.path / name, contents)
        db.run("REPLACE INTO files VALUES (?, ?)", name, hashlib.sha256(contents).hexdigest())

    def register(self, db: Database, prefix: str) -> None:
        """Enter the files of a folder that was just written."""
        for file in sorted((self.path / prefix).iterdir()):
            db.run("REPLACE INTO files VALUES (?, ?)", prefix + file.name, _sha256(file))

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
        return [row["path"] for row in rows if _sha256(self.path / row["path"]) != row["sha256"]]

    def note_check(self) -> None:
        """Record a run that found nothing new as a file's time alone, so that no byte of the store changes."""
        self._stamp(int(time.time()))

    def last_check(self) -> int | None:
        """When a run last found nothing new, if one has since the last night."""
        try:
            seconds, fraction = divmod((self.path / _CHECKED).stat().st_mtime_ns, 10**9)
        except OSError:
            return None
        return seconds if seconds and not fraction else None  # a time with a fraction is that of a copying

    def _stamp(self, seconds: int) -> None:
        (self.path / _CHECKED).open("a").close()
        with suppress(OSError):  # only a file's owner may set its time, and FAT knows none before 1980
            os.utime(self.path / _CHECKED, (seconds, seconds))

    def _is_vacant(self) -> bool:
        """Whether a store may be made here. Raises for a folder that holds something else."""
        try:
            names = {entry.name for entry in self.path.iterdir() if not is_draft(entry)} - {_LOCK, "lost+found"}
        except FileNotFoundError:
            return True
        except (OSError, ValueError) as error:
            raise SettingsError(f"{self.path} cannot be a store: {error}; choose a new or empty folder") from None
        if not names or (names == {DATABASE} and self._read_database().next_night == 1):
            return True
        if not names & {MANIFEST, DATABASE, SPARE}:
            raise SettingsError(f"{self.path} is not empty and is no store, so it was left alone; choose a new folder")
        return False

    def _read_database(self) -> Database:
        try:
            return Database.from_bytes(patiently((self.path / DATABASE).read_bytes, self.path / DATABASE))
        except PermissionError as error:
            raise DataError(f"cannot read {self.path / DATABASE}: {error.strerror}; mend that and rerun") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            fix = f"copy {SPARE}, which lies beside it, over it, or restore a backup"
            raise DataError(f"{self.path / DATABASE} is damaged or unreadable ({cause}); {fix}") from None


def _sha256(file: Path) -> str | None:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None
