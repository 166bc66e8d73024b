"""Finding damage, and making a copy against it. Both only read the store, and may run beside a night."""

import shutil
from contextlib import suppress
from pathlib import Path

from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.store.checksums import CRC, sha256_of
from regimecl.store.database import Database
from regimecl.store.database_file import DATABASE, STORE, write_manifest
from regimecl.store.folder import StoreFolder


def damage(folder: StoreFolder) -> list[str]:
    """A line for each file or table that is not as it was written."""
    STORE.read_manifest(folder.path)
    try:
        db = folder.read()
        files = folder.damaged(db)
    except DataError as error:
        return [str(error)]
    if files and folder.read().next_night != db.next_night:  # a night ended meanwhile, and pruned them
        return damage(folder)
    return [*(f"{name} is damaged or missing" for name in files), *_damage_inside(db)]


def back_up(folder: StoreFolder, to: PathLike) -> None:
    target = Path(to).expanduser()
    if target.resolve().is_relative_to(folder.path.resolve()) or (target.is_dir() and any(target.iterdir())):
        raise SettingsError(f"{to} is not empty, or lies inside the store; choose a new folder for each backup")
    with STORE.replacing(target) as draft:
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


def _damage_inside(db: Database) -> list[str]:
    try:
        if (result := db.value("PRAGMA integrity_check(1)")) != "ok":
            return [f"{DATABASE} is damaged: {' '.join(result.split())}"]
        tables = [row["name"] for row in db.run("SELECT name FROM sqlite_master WHERE type = 'table'")]
        if "row_counts" not in tables:
            return [f"{DATABASE} is damaged: it has no table row_counts"]
        counted = [row["name"] for row in db.run("SELECT name FROM row_counts")]
    except DataError as error:
        return [str(error)]
    faults = []
    for table in dict.fromkeys([*(table for table in tables if table + CRC in db.columns(table)), *counted]):
        try:
            db.check(table)
        except DataError as error:
            faults.append(str(error))
    return faults
