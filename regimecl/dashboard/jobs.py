"""Backtests of uploaded prices, each in a process of its own."""

import datetime as dt
import json
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pandas as pd

from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.run_folder import RUN
from regimecl.settings import Settings
from regimecl.wording import file_name

PRICES, SETTINGS, LOG = "prices.parquet", "settings.json", "log.txt"


class BacktestProcess:
    """A running or ended `worker`, which reports a line of JSON at a time."""

    def __init__(self, prices: pd.DataFrame, settings: Settings, out: Path) -> None:
        self.out, self.stage, self.fraction = out, "starting", 0.0
        self.error: str | None = None
        self._cancelled = False
        self._inputs = Path(tempfile.mkdtemp(prefix="regimecl-"))
        prices.to_parquet(self._inputs / PRICES)
        (self._inputs / SETTINGS).write_text(settings.model_dump_json(exclude_unset=True), encoding="utf-8")
        command = [sys.executable, "-P", "-m", "regimecl.dashboard.worker", str(self._inputs), str(out.absolute())]
        with (self._inputs / LOG).open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    @property
    def running(self) -> bool:
        return self._follower.is_alive()

    def cancel(self) -> None:
        self._cancelled = True
        self._process.terminate()

    def _follow(self) -> None:
        with self._process as process:
            for line in process.stdout or ():
                report = json.loads(line)
                self.stage, self.fraction = report.get("stage", self.stage), report.get("fraction", self.fraction)
                self.error = report.get("error")
        if process.returncode and not self.error:
            last = (self._inputs / LOG).read_text(encoding="locale", errors="replace").strip().splitlines()[-1:]
            self.error = "it was cancelled" if self._cancelled else " ".join([f"exit code {process.returncode}", *last])
        shutil.rmtree(self._inputs, ignore_errors=True)


class Backtests:
    """Runs one job at a time, as each takes every core."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.latest: BacktestProcess | None = None
        self._lock = threading.Lock()

    def start(self, name: str, prices: pd.DataFrame, settings: Settings) -> BacktestProcess:
        """Of `name`, which is the uploader's, only letters and digits reach the path."""
        with self._lock:
            if self.latest and self.latest.running:
                raise SettingsError("another backtest is running; wait for it, or cancel it")
            out = self.folder / f"{dt.datetime.now():%Y%m%d-%H%M%S}-{file_name(Path(name).stem)}"
            RUN.check_replaceable(out)
            self.latest = BacktestProcess(prices, settings, out)
            return self.latest
