"""A verified copy of a store. It only reads the store, and may run beside a night."""

import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.store.database import files
from regimecl.store.database.file import DATABASE, STORE, write_manifest
from regimecl.store.disk.folder import damage, read

_MARK = ".copying"
"""Ends the name of a lock beside a draft. The system frees it if the backup is killed, so the next one removes both."""


def back_up(folder: Path, to: PathLike) -> None:
    target = Path(to).expanduser().resolve()
    if target.is_relative_to(folder.resolve()) or (target.is_dir() and any(target.iterdir())):
        raise SettingsError(f"{to} is not empty, or lies inside the store; choose a new folder for each backup")
    _remove_abandoned(target.parent)
    db = read(folder)
    try:
        with ExitStack() as until_renamed, STORE.replacing(target) as draft:
            until_renamed.enter_context(FileLock(draft.with_suffix(_MARK)))
            files.copy(db, draft)
            db.copy_to(draft / DATABASE)
            write_manifest(draft)
            if faults := damage(draft):
                raise DataError(f"no backup was made, as the store is damaged: {faults[0]}")
    except DataError:
        if read(folder).next_night == db.next_night:
            raise
        back_up(folder, to)  # a night ended meanwhile, and pruned files
    finally:
        _remove_abandoned(target.parent)


def _remove_abandoned(parent: Path) -> None:
    """The marks that nobody holds, and their drafts."""
    for mark in parent.glob(f".*.????????{_MARK}"):
        with suppress(OSError, Timeout):
            with FileLock(mark, timeout=0):
                shutil.rmtree(mark.with_suffix(".draft"), ignore_errors=True)
            mark.unlink()
