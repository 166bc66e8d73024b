"""A verified copy of a store. It only reads the store, and may run beside a night."""

import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.store.database.checksums import sha256_of
from regimecl.store.database.connection import Database
from regimecl.store.database.file import DATABASE, STORE, write_manifest
from regimecl.store.disk.folder import StoreFolder
from regimecl.store.disk.verification import damage

_DRAFT = re.compile(r"(\..+\.[0-9a-f]{8})\.(draft|copying)")
_ENTRY = re.compile(r"store\.(json|sqlite.*)|base|state|versions|\.\w+\.draft")


def back_up(folder: StoreFolder, to: PathLike) -> None:
    target = Path(to).expanduser()
    if target.resolve().is_relative_to(folder.path.resolve()) or (target.is_dir() and any(target.iterdir())):
        raise SettingsError(f"{to} is not empty, or lies inside the store; choose a new folder for each backup")
    _remove_abandoned_drafts(target.resolve().parent)
    with ExitStack() as until_renamed, STORE.replacing(target) as draft:
        _hold(draft, until_renamed)
        while True:
            db = folder.read()
            try:
                _copy_files(db, draft)
                break
            except DataError:
                if folder.read().next_night == db.next_night:
                    raise
                shutil.rmtree(draft)  # a night ended meanwhile, and pruned them
                draft.mkdir()
        db.copy_to(draft / DATABASE)
        write_manifest(draft)
        if faults := damage(StoreFolder(draft)):
            raise DataError(f"no backup was made, as the store is damaged: {faults[0]}")


def _copy_files(db: Database, draft: Path) -> None:
    for name, digest in db.run("SELECT path, sha256 FROM files"):
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(db.path.parent / name, draft / name)
        if sha256_of(draft / name) != digest:
            raise DataError(f"no backup was made, as {name} is damaged or missing; `regimecl status` says what to do")


def _hold(draft: Path, until: ExitStack) -> None:
    """Lock a file beside a draft. The system frees it if the backup is killed, so the draft is seen to be dead."""
    lock = FileLock(draft.with_suffix(".copying"), timeout=0)
    lock.acquire()
    until.callback(_release, lock)


def _release(lock: BaseFileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def _remove_abandoned_drafts(parent: Path) -> None:
    """Those that killed backups left, under whichever name. The draft of any other result has other files in it."""
    for stem in {found[1] for entry in parent.glob(".*") if (found := _DRAFT.fullmatch(entry.name))}:
        draft = parent / f"{stem}.draft"
        with suppress(OSError, Timeout), ExitStack() as held:
            names = [entry.name for entry in draft.glob("*")]
            if draft.with_suffix(".copying").exists() or (names and all(map(_ENTRY.fullmatch, names))):
                _hold(draft, held)
                shutil.rmtree(draft)
