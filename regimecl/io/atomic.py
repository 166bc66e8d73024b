"""The one way in which a file is written: whole or not at all, and on the disk before it takes its name."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from regimecl.errors import SettingsError

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

PATIENCE_SECONDS = 3.0


def patiently(step: Callable[[], Result], path: Path) -> Result:
    """Take a step that Windows refuses while `path`, or a file in it, is open in another program or being replaced.

    A reader or a virus scanner soon lets go. A spreadsheet does not, so the PermissionError then says to close it.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return step()
        except PermissionError as error:
            if time.monotonic() >= deadline:
                cause = f"{error.strerror} (if another program has {path.name} open, close it)"
                raise PermissionError(error.errno, cause) from None
            time.sleep(0.05)


def write_file(path: Path, contents: bytes) -> None:
    """Replace `path`, keeping its permissions. After an OSError it holds what it held before."""
    with drafted(path) as draft:
        draft.write_bytes(contents)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a name for a new file, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        sync(draft)
        with suppress(FileNotFoundError, PermissionError):  # it is new, or the file system has no permissions
            shutil.copymode(path, draft)
        patiently(lambda: draft.replace(path), path)
    finally:
        with suppress(OSError):
            draft.unlink()
    sync(path.parent)


def write_output(path: PathLike, contents: bytes) -> None:
    """Write a file that the user named. Links are followed, and a pipe or a device is written to, not replaced."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(contents)
        else:
            target.resolve().parent.mkdir(parents=True, exist_ok=True)
            write_file(target.resolve(), contents)
    except OSError as error:
        raise SettingsError(
            f"cannot write {path}: {error.strerror or error}; mend that, or choose another path"
        ) from None


def is_draft(path: Path) -> bool:
    """Whether a writer that was killed left it behind."""
    return bool(re.fullmatch(r"\.[0-9a-f]{8}\.draft", path.name))


def sync(path: Path) -> None:
    """Wait until a file's contents, or a folder's list of names, would survive a power cut."""
    if not path.is_dir():
        with patiently(lambda: path.open("r+b"), path) as stream:  # Windows syncs only what is open for writing
            os.fsync(stream.fileno())
        return
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
