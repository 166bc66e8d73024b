"""Forecasts and backtests of uploaded prices, each in a process of its own."""

import datetime as dt
import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.run_folder import RUN
from regimecl.settings import Settings, load_settings
from regimecl.wording import file_name

PRICES, SETTINGS, LOG = "prices.parquet", "settings.json", "log.txt"
_UNDER_WAY = ".under-way"
"""The ending of a file that marks a backtest until it ends, and so outlasts one that a restart cuts off."""


class Upload(NamedTuple):
    name: str
    contents: bytes


class Inputs(NamedTuple):
    prices: pd.DataFrame
    settings: Settings
    implied: Sequence[Upload] = ()
    events: Upload | None = None


class Job:
    """A running or ended `worker`: a backtest into `out`, or without it a forecast."""

    def __init__(self, inputs: Inputs, out: Path | None = None, mark: Path | None = None) -> None:
        self.out, self._mark, self._cancelled = out, mark, False
        self.report: dict[str, Any] = {"stage": "starting", "fraction": 0.0, "error": None, "notices": []}
        """What the worker has said so far. A forecast ends with its `rows`."""
        self._folder = Path(tempfile.mkdtemp(prefix="regimecl-"))
        inputs.prices.to_parquet(self._folder / PRICES)
        series = {"implied": list(map(self._kept, inputs.implied)) or None}
        settings = load_settings(inputs.settings, data=series | {"events": inputs.events and self._kept(inputs.events)})
        (self._folder / SETTINGS).write_text(settings.model_dump_json(exclude_unset=True), encoding="utf-8")
        command: list[str | Path] = [
            sys.executable,
            "-P",
            "-m",
            "regimecl.dashboard.worker",
            self._folder,
            *([out.absolute()] if out else []),
        ]
        with (self._folder / LOG).open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    @property
    def running(self) -> bool:
        return self._follower.is_alive()

    def cancel(self) -> None:
        self._cancelled = True
        self._process.terminate()

    def _kept(self, upload: Upload) -> str:
        """Under its own name, which names its series, and in a folder of its own."""
        path = Path(tempfile.mkdtemp(dir=self._folder), re.sub(r"[^\w.^=+ -]|^\.*$|^\.", "_", upload.name[-60:]))
        path.write_bytes(upload.contents)
        return str(path)

    def _follow(self) -> None:
        own_paths = re.compile(re.escape(json.dumps(str(self._folder))[1:-1]) + r"[/\\]+\w+[/\\]+")
        with self._process as process:
            for line in process.stdout or ():
                self.report |= json.loads(own_paths.sub("", line.decode()))
        if process.returncode and not self.report["error"]:
            last = (self._folder / LOG).read_text(encoding="locale", errors="replace").strip().splitlines()[-1:]
            self.report["error"] = (
                "it was cancelled" if self._cancelled else " ".join([f"exit code {process.returncode}", *last])
            )
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._mark:
            with suppress(OSError):
                self._mark.unlink()


class Backtests:
    """Runs one at a time, as each takes every core."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.latest: Job | None = None
        self._lock, self._left = threading.Lock(), sorted(folder.glob(f".*{_UNDER_WAY}"))

    def start(self, name: str, inputs: Inputs) -> Job:
        """Of `name`, which is the uploader's, only letters and digits reach the path."""
        with self._lock:
            if self.latest and self.latest.running:
                raise SettingsError("another backtest is running; wait for it, or cancel it")
            out = self.folder / f"{dt.datetime.now():%Y%m%d-%H%M%S}-{file_name(Path(name).stem)}"
            RUN.check_replaceable(out)
            self.folder.mkdir(parents=True, exist_ok=True)
            (mark := self.folder / f".{out.name}{_UNDER_WAY}").touch()
            self.latest = Job(inputs, out, mark)
            return self.latest

    def cut_off(self) -> list[str]:
        """The names of the backtests that were under way when an earlier dashboard stopped."""
        return [mark.stem[1:] for mark in self._left if mark.exists() and not mark.with_name(mark.stem[1:]).exists()]

    def forget_cut_off(self) -> None:
        for mark in self._left:
            mark.unlink(missing_ok=True)
