"""What a store knows of a run that left no night in its database: it was killed, could not write, or found nothing.

Both files are changed in place, which works on a full disk. After a run that ended well they have the bytes that
they had before it.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regimecl.store import clock

RUNNING = "running"
CHECKED = "checked"
_SIZE = 2048
LONGEST_FAILURE = 150
"""Characters, of which JSON may spell each with twelve."""


class UnendedRun(NamedTuple):
    started: float
    """In Unix time."""
    night: int
    """The one that it would have logged."""
    failure: str | None = None


def mark_running(folder: Path, run: UnendedRun | None) -> None:
    """With None, no run is under way or has failed."""
    text = json.dumps(run) if run else ""
    with (folder / RUNNING).open("r+b" if (folder / RUNNING).exists() else "wb") as file:
        file.write(text.ljust(_SIZE).encode())


def unended_run(folder: Path) -> UnendedRun | None:
    with suppress(OSError, ValueError, TypeError, OverflowError):
        started, night, failure = json.loads((folder / RUNNING).read_bytes())
        return UnendedRun(int(started), int(night), failure)
    return None


def mark_checked(folder: Path, found_nothing: bool) -> None:
    """Record a run that found nothing new as a file's time alone, or forget the last such run."""
    with suppress(OSError):  # only a file's owner may set its time, and FAT knows none before 1980
        (folder / CHECKED).open("a").close()
        os.utime(folder / CHECKED, (int(clock.now().timestamp()) * found_nothing,) * 2)


def last_check(folder: Path) -> str:
    """When a run last found nothing new, or "". A time with a fraction of a second is that of a copy of the file."""
    with suppress(OSError):
        seconds, fraction = divmod((folder / CHECKED).stat().st_mtime_ns, 10**9)
        return "" if fraction else clock.as_text(seconds)
    return ""
