"""Deleting the files that were pruned, and those of a night that was cut short."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from regimecl.io.atomic import is_draft
from regimecl.store.database import files
from regimecl.store.database.connection import Database
from regimecl.store.database.mirror import unused_files

_MODEL_FOLDER = re.compile(r"\d+|\.\d+\.\w+\.(draft|earlier)")


def tidy(db: Database) -> None:
    """The user's own files stay."""
    for file in (*filter(is_unfinished, db.folder.iterdir()), *unused_files(db)):
        with suppress(PermissionError):  # it is open in another program, and harmless
            file.unlink()
    models = {(db.folder / name).parent for name in files.listed(db)}
    for part in (files.VERSIONS, files.STATE, files.BASE):
        for entry in {*db.folder.glob(f"{part}*")} - models:
            if _MODEL_FOLDER.fullmatch(entry.name):
                discard(entry)


def discard(model: Path) -> None:
    """Remove a model's folder. While another program has a file of it open, it stays whole for a later night."""
    with suppress(OSError):
        aside = model.rename(model.with_name(f".{model.name}.pruned.earlier")) if model.name.isdigit() else model
        shutil.rmtree(aside, ignore_errors=True)


def is_unfinished(entry: Path) -> bool:
    """Whether it is a draft, or what SQLite kept beside one."""
    return is_draft(entry.with_name(re.sub("-(wal|shm|journal)$", "", entry.name)))
