"""What a store knows of a run that left no night in its database: one that was killed, or could not write.

Both files are changed in place, which works on a full disk. After a run that ended well they have the bytes that
they had before it.
"""

import datetime as dt
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regimecl.store import clock

RUNNING, CHECKED = "running", "checked"
_SIZE = 2048


class UnendedRun(NamedTuple):
    started: dt.datetime
    night: int
    """The one that it would have logged."""
    failure: str | None


class RunMarks:
    def __init__(self, folder: Path) -> None:
        self._running, self._checked = folder / RUNNING, folder / CHECKED

    def start(self, night: int, failure: str | None = None) -> None:
        """With a `failure`, the run has ended on it."""
        self.restore(UnendedRun(clock.now(), night, failure and failure[: _SIZE // 13]))

    def end(self) -> None:
        self.restore(None)

    def restore(self, run: UnendedRun | None) -> None:
        self._write(json.dumps([run.started.timestamp(), run.night, run.failure]).encode() if run else b"")

    def unended(self) -> UnendedRun | None:
        try:
            started, night, failure = json.loads(self._running.read_bytes())
            return UnendedRun(dt.datetime.fromtimestamp(int(started), dt.UTC), int(night), failure)
        except (OSError, ValueError, TypeError, OverflowError):
            return None

    def note_check(self, found_nothing: bool) -> None:
        """Record a run that found nothing new as a file's time alone, or forget the last such run."""
        self._checked.open("a").close()
        with suppress(OSError):  # only a file's owner may set its time, and FAT knows none before 1980
            os.utime(self._checked, (int(clock.now().timestamp()) * found_nothing,) * 2)

    def last_check(self) -> dt.datetime | None:
        """When a run last found nothing new, if one has since the last night."""
        try:
            seconds, fraction = divmod(self._checked.stat().st_mtime_ns, 10**9)
        except OSError:
            return None
        copied = bool(fraction)
        return dt.datetime.fromtimestamp(seconds, dt.UTC) if seconds and not copied else None

    def _write(self, contents: bytes) -> None:
        with self._running.open("r+b" if self._running.exists() else "wb") as file:
            file.write(contents.ljust(_SIZE))
