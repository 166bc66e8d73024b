"""A verified copy of a store. It only reads the store, and may run beside a night."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.store.database import files
from regimecl.store.database.connection import Database
from regimecl.store.database.file import DATABASE, STORE, write_manifest
from regimecl.store.disk.folder import StoreFolder
from regimecl.store.disk.verification import damage

_MARK = ".copying"


def back_up(folder: StoreFolder, to: PathLike) -> None:
    target = Path(to).expanduser().resolve()
    if target.is_relative_to(folder.path.resolve()) or (target.is_dir() and any(target.iterdir())):
        raise SettingsError(f"{to} is not empty, or lies inside the store; choose a new folder for each backup")
    for mark in target.parent.glob(f".*.????????{_MARK}"):
        with suppress(OSError, Timeout), _marked(mark):
            shutil.rmtree(mark.with_suffix(".draft"))
    db = folder.read()
    try:
        _copy(db, target)
    except DataError:
        if folder.read().next_night == db.next_night:
            raise
        back_up(folder, to)  # a night ended meanwhile, and pruned files


def _copy(db: Database, target: Path) -> None:
    with ExitStack() as until_renamed, STORE.replacing(target) as draft:
        until_renamed.enter_context(_marked(draft.with_suffix(_MARK)))
        files.copy(db, draft)
        db.copy_to(draft / DATABASE)
        write_manifest(draft)
        if faults := damage(StoreFolder(draft)):
            raise DataError(f"no backup was made, as the store is damaged: {faults[0]}")


@contextmanager
def _marked(mark: Path) -> Iterator[None]:
    """Lock a file beside a draft. The system frees it if the backup is killed, so the next one removes that draft."""
    lock = FileLock(mark, timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            mark.unlink()
