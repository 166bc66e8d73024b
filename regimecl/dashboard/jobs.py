"""Tasks in processes of their own, so that they slow no page and the server never imports torch."""

import datetime as dt
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from regimecl.dashboard.tasks import Inputs, backtest
from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.run_folder import RUN
from regimecl.wording import file_name

_WORKER = [sys.executable, "-P", "-m", "regimecl.dashboard.worker"]
_UNDER_WAY = ".under-way"
"""The ending of a file that marks a backtest until it ends, and so outlasts one that a restart cuts off."""


class Job(threading.Thread):
    """A function of `tasks`, which starts at once. This thread follows it, and deletes the file `mark` at its end."""

    def __init__(self, task: Callable, *arguments: object, mark: Path | None = None) -> None:
        super().__init__(daemon=True)
        self.report: dict[str, Any] = {"stage": "starting", "fraction": 0.0, "error": None}
        """What the worker has said so far. It ends with a `result` or an `error`."""
        self._call, self._mark, self._log = (task, arguments), mark, tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = Popen(_WORKER, stdin=PIPE, stdout=PIPE, stderr=self._log)
        self.start()

    def cancel(self) -> None:
        self.report["error"] = "it was cancelled"
        self._process.terminate()

    def run(self) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process as process:
            with process.stdin as call:
                pickle.dump(self._call, call)
            while True:
                self.report |= pickle.load(process.stdout)
        with self._log as log:
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if "result" not in self.report:
            self.report["error"] = self.report["error"] or f"exit code {self._process.wait()} {last}"
        if self._mark:
            self._mark.unlink(missing_ok=True)


class Backtests:
    """Runs one at a time, as each takes every core. `latest` is the last that was started, and `out` its run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = self.out = folder
        self.latest: Job | None = None
        self._lock = threading.Lock()
        self._left = sorted(folder.glob(f".*{_UNDER_WAY}"))

    @property
    def busy(self) -> bool:
        return bool(self.latest and self.latest.is_alive())

    def start(self, name: str, inputs: Inputs) -> Job:
        """Of `name`, which is the uploader's, only letters and digits reach the path."""
        with self._lock:
            if self.busy:
                raise SettingsError("another backtest is running; wait for it, or cancel it")
            out = self.folder / f"{dt.datetime.now():%Y%m%d-%H%M%S}-{file_name(Path(name).stem)}"
            RUN.check_replaceable(out)
            self.folder.mkdir(parents=True, exist_ok=True)
            (mark := self.folder / f".{out.name}{_UNDER_WAY}").touch()
            self.out = out
            self.latest = Job(backtest, inputs, out, mark=mark)
            return self.latest

    def cut_off(self) -> list[str]:
        """The names of the backtests that were under way when an earlier dashboard stopped."""
        return [mark.stem[1:] for mark in self._left if mark.exists() and not mark.with_name(mark.stem[1:]).exists()]

    def forget_cut_off(self) -> None:
        for mark in self._left:
            mark.unlink(missing_ok=True)
