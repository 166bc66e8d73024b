"""The model files beside the database, which lists each with its SHA-256.

A new file is written under a new name, and counts from the database's commit. One that is no longer listed is deleted
after it.
"""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regimecl.store.database.connection import Database

STATE = "state/"
BASE = "base/"
VERSIONS = "versions/"


def version_path(version: int | None) -> str:
    return f"{VERSIONS}{version}/"


def sha256_of(file: Path) -> str | None:
    """None if it cannot be read."""
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


def listed(db: Database, prefix: str = "") -> dict[str, str]:
    """The checksums by path."""
    return dict(db.run("SELECT path, sha256 FROM files WHERE path LIKE ? ORDER BY path", f"{prefix}%"))


def register(db: Database, prefix: str) -> None:
    """List the files of a folder that was just written."""
    for file in sorted((db.folder / prefix).iterdir()):
        db.insert("files", path=prefix + file.name, sha256=sha256_of(file))


@contextmanager
def replacing(db: Database, part: str) -> Iterator[Path]:
    """Yield a new folder for the STATE or the BASE. The store remembers it under that name, in the old one's place."""
    prefix = f"{part}{db.next_night}/"
    yield db.folder / prefix
    forget(db, part)
    register(db, prefix)
    db.set_metadata(part.rstrip("/"), prefix)


def forget(db: Database, prefix: str) -> None:
    db.delete("files", "path LIKE ?", f"{prefix}%")


def damaged(db: Database, *prefixes: str) -> list[str]:
    """The files that are missing or do not match their checksum, in some folders or in all."""
    chosen = (each for each in listed(db).items() if each[0].startswith(prefixes or ""))
    return [name for name, digest in chosen if sha256_of(db.folder / name) != digest]


def are_sound(db: Database, prefix: str) -> bool:
    """Whether a folder is listed, and is not damaged."""
    return bool(listed(db, prefix)) and not damaged(db, prefix)


def copy(db: Database, to: Path) -> None:
    """All that are there, damaged or not."""
    for name in listed(db):
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(db.folder / name, to / name)


def damage_notice(db: Database, name: str) -> str:
    fix = "restore it from a backup"
    if name.startswith((STATE, BASE, VERSIONS)):
        fix = f"`regimecl rollback` recovers, and with --to {db.version} undoes nothing"
    return f"{name} is missing or does not match its checksum; {fix}"


def prune(db: Database, keep: int) -> None:
    """Forget all but the versions that served last."""
    query = """
        SELECT version FROM versions WHERE 'versions/' || version || '/model.json' IN (SELECT path FROM files)
        ORDER BY (SELECT max(night) FROM nights WHERE nights.version = versions.version) DESC, version DESC
    """
    for version in db.column(query)[keep:]:
        forget(db, version_path(version))
