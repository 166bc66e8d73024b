"""Result folders that appear whole or not at all, each described by a JSON manifest."""

import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike, patiently, sync
from regimecl.version import __version__

log = logging.getLogger(__name__)


class FolderKind(NamedTuple):
    manifest: str
    newest: int
    """The format version that this release writes. It reads no later one."""

    def read_manifest(self, folder: PathLike) -> dict[str, Any]:
        """Refused if it is damaged or written by a later release."""
        path = Path(folder) / self.manifest
        try:
            contents = json.loads(path.read_text(encoding="utf-8"))
            found = int(contents["format_version"])
        except (FileNotFoundError, NotADirectoryError):
            raise DataError(f"{folder} holds no {self.manifest}; check the path") from None
        except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
            raise DataError(f"{path} is damaged ({error!r}); restore it from a copy") from None
        if found > self.newest:
            cause = f"has format {found}, and this release reads up to {self.newest}"
            raise DataError(f"{folder} {cause}; upgrade regimecl")
        return contents

    def write_manifest(self, draft: Path, contents: dict[str, Any], indent: int | None = None) -> None:
        stamped = {"format_version": self.newest, "package_version": __version__} | contents
        (draft / self.manifest).write_bytes(json.dumps(stamped, indent=indent).encode() + b"\n")

    def check_replaceable(self, folder: PathLike) -> None:
        """Refuse a path that holds anything but an earlier result of the same kind. Call it before long work."""
        try:
            path = Path(folder).resolve()
            with suppress(FileNotFoundError, NotADirectoryError):
                path.stat()  # unlike `exists`, it raises for a name that Windows forbids
            nearest = next((place for place in (path, *path.parents) if place.exists()), Path(path.anchor))
            occupied = path.is_dir() and any(path.iterdir())
        except (OSError, RuntimeError, ValueError) as error:  # unreadable, too long, or a loop of links
            raise SettingsError(f"cannot write {folder}: {error}; choose another path") from None
        if Path.cwd().is_relative_to(path):
            raise SettingsError(f"{folder} is or holds the working directory; choose a folder inside it")
        if nearest == path and os.path.ismount(path):  # Path.is_mount is not for Windows before Python 3.12
            raise SettingsError(f"{folder} is a mount point, which cannot be replaced; choose a folder inside it")
        # The draft is built beside the folder, so its parent must be writable too.
        for place in (path, path.parent) if nearest == path else (nearest,):
            if not place.is_dir() or not os.access(place, os.W_OK):
                raise SettingsError(f"cannot write {folder}: {place} is not a writable folder; choose another path")
        if occupied:
            try:
                self.read_manifest(path)
            except DataError:
                raise SettingsError(
                    f"{folder} is not empty and has no {self.manifest} that this release wrote, so it was left alone; "
                    "choose a new or empty folder"
                ) from None

    @contextmanager
    def replacing(self, folder: PathLike) -> Iterator[Path]:
        """Yield a draft folder that takes `folder`'s place if the block ends well.

        Entries of an earlier `folder` that the draft lacks are the user's own, and are carried over. If another
        program keeps the folder from being replaced, the finished draft stays, and the error names it.
        """
        self.check_replaceable(folder)
        target = Path(folder).resolve()
        draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.draft")
        keep = False
        try:
            draft.mkdir(parents=True)
            yield draft
            for path in (*draft.rglob("*"), draft):
                sync(path)
            try:
                _swap_in(draft, target)
            except PermissionError:
                keep = True
                raise
            sync(target.parent)
        except OSError as error:
            kept = f", and the new result is in {draft}" if keep else ""
            cause = error.strerror or error
            raise DataError(f"cannot write {folder}: {cause}; anything there before is intact{kept}") from None
        finally:
            if not keep:
                shutil.rmtree(draft, ignore_errors=True)


def _swap_in(draft: Path, target: Path) -> None:
    earlier = draft.with_suffix(".earlier")
    try:
        if target.exists():
            _move(target, earlier)
        _move(draft, target)
        _retire(earlier, target)
    except BaseException:
        _retire(earlier, target)
        raise


def _retire(earlier: Path, target: Path) -> None:
    """Put the earlier folder back if nothing took its place; otherwise keep the user's entries and drop the rest."""
    if not earlier.exists():
        return
    if not target.exists():
        _move(earlier, target)
        return
    try:
        for entry in earlier.iterdir():
            if not (target / entry.name).exists():
                _move(entry, target / entry.name)
    except PermissionError as error:
        log.warning(f"{target} was replaced, but some of your own files stay in {earlier}: {error.strerror}")
    else:
        shutil.rmtree(earlier, ignore_errors=True)


def _move(path: Path, to: Path) -> None:
    patiently(lambda: path.rename(to), path)
