"""A whole Flower deployment on one machine: a SuperLink and a SuperNode per desk, all bound to 127.0.0.1."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tomli_w

from regimecl.data.panel import Panel
from regimecl.errors import SettingsError, SourceError, blaming
from regimecl.federated.flower.round_log import RoundLog
from regimecl.federated.roster import own_settings, read_desks
from regimecl.model.forecasting.saving import MODEL
from regimecl.progress import Progress, silent
from regimecl.settings import Settings
from regimecl.settings.federated import FederatedSettings

HOST = "127.0.0.1"
STARTING_SECONDS = 120
STOPPING_SECONDS = 10


class Processes(ExitStack):
    """Flower's programs, each with a log and a home of its own. Leaving the block ends them and their children."""

    def __init__(self, home: Path, logs: Path) -> None:
        super().__init__()
        self.home = home
        self.logs = logs

    def start(self, name: str, program: str, *arguments: object) -> subprocess.Popen:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("FLWR_")} | {
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
            "UV_OFFLINE": "1",
            "FLWR_HOME": str(self.home / name),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),  # it starts workers by name
            "PYTHONIOENCODING": "utf-8",  # Flower prints emoji, and Windows would write the log in cp1252
            "no_proxy": f"{HOST},{os.getenv('no_proxy') or os.getenv('NO_PROXY', '')}".strip(","),
        }
        found = shutil.which(program, path=environment["PATH"])  # Windows would search only this process's PATH
        if found is None:
            raise SettingsError(f'{program} is missing; install it with: pip install "regimecl[federated]"')
        with (self.logs / f"{name}.log").open("wb") as output:
            process = subprocess.Popen(
                [found, *map(str, arguments)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.callback(_stop, process)
        return process

    def start_superlink(self, port: int, *security: object) -> subprocess.Popen:
        """Returns once it listens."""
        offline = "--disable-runtime-dependency-installation"
        link = self.start("superlink", "flower-superlink", "--host", HOST, "--port", port, offline, *security)
        deadline = time.monotonic() + STARTING_SECONDS
        while link.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
                return link
            time.sleep(0.2)
        raise SourceError(f"Flower's SuperLink did not start; see {self.logs / 'superlink.log'}")


def deploy(
    desks: Mapping[str, Sequence[str]] | None, out: Path, settings: Settings, progress: Progress = silent
) -> RoundLog:
    """Fit `desks` together, each a list of sources, and leave each one's `Forecaster` in `out / its name`."""
    prices = read_desks(desks, settings)
    latest = min(own["date"].max() for own in prices.values())
    day = np.datetime64(settings.federated.meeting or latest.date().replace(day=1))
    for name, own in prices.items():
        with blaming(f"desk {name}"):
            _check_can_attend(Panel.of(own), own_settings(own, settings), day)
            MODEL.check_replaceable(out / name)
    out = out.resolve()
    logs, minutes = out / "flower.logs", out / "minutes.json"  # each has a dot, which no desk's name has
    try:
        logs.mkdir(parents=True, exist_ok=True)
        minutes.unlink(missing_ok=True)
    except OSError as error:
        raise SettingsError(f"cannot write {out}: {error.strerror}; choose another path") from None

    temporary = tempfile.TemporaryDirectory(prefix="regimecl-", ignore_cleanup_errors=True)
    with temporary as scratch, Processes(home := Path(scratch), logs) as flower:
        link_port, *node_ports = free_ports(1 + len(prices))
        link = flower.start_superlink(link_port, "--insecure")
        address = f"{HOST}:{link_port}"
        for (name, own), port in zip(prices.items(), node_ports, strict=True):
            folder = home / f"desk-{name}"
            config = _write_settings(folder, own_settings(own, settings))
            sample = str(folder / "prices.csv")
            if not desks:
                own.to_csv(sample, index=False)
            sources = "\n".join(desks[name]) if desks else sample
            node = write_toml(folder / "node.toml", desk=name, sources=sources, out=str(out / name), config=config)
            options = "--insecure", "--superlink", address, "--host", HOST, "--port", port, "--node-config", node
            flower.start(folder.name, "flower-supernode", *options)

        connections = {"default": "loopback", "loopback": {"address": address, "insecure": True}}
        write_toml(home / "run" / "config.toml", superlink=connections)
        _write_app(home / "app", desks=len(prices), config=_write_settings(home, settings), minutes=str(minutes))
        run = flower.start("run", "flwr", "run", home / "app", "loopback", "--stream")
        round_log = _follow(minutes, [link, run], settings.federated, progress)
    if missing := [name for name in prices if name not in round_log.saved]:
        raise SourceError(f"no model was saved for {', '.join(missing)}; the logs in {logs} say why")
    return round_log


def _check_can_attend(panel: Panel, settings: Settings, day: np.datetime64) -> None:
    """What a desk would otherwise only say minutes later, in its own log."""
    warmup_end = panel.warmup_end(settings.lead, settings.warmup_years)
    last = panel.days.max()
    if not warmup_end < day <= last:
        raise SettingsError(
            f"the federated fit of {day} must come after its warm-up, which ends on {warmup_end}, and by its last "
            f"price, of {last}; change federated.meeting or warmup_years, or give more history"
        )


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def write_toml(path: Path, **contents: Any) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomli_w.dumps(contents), encoding="utf-8")
    return str(path)


def _write_settings(folder: Path, settings: Settings) -> str:
    return write_toml(
        folder / "settings.toml", **settings.model_dump(mode="json", exclude_none=True, exclude_unset=True)
    )


def _write_app(folder: Path, **config: Any) -> None:
    """The app that Flower ships to the nodes holds no code, only the names of the installed apps."""
    components = {f"{side}app": f"{__package__}.{side}_app:app" for side in ("server", "client")}
    project = {"name": "regimecl-federation", "version": "1.0.0", "description": "A fit", "license": "Apache-2.0"}
    app = {"publisher": "regimecl", "components": components, "config": config}
    write_toml(folder / "pyproject.toml", project=project, tool={"flwr": {"app": app}})


def _follow(
    path: Path, needed: Sequence[subprocess.Popen], settings: FederatedSettings, progress: Progress
) -> RoundLog:
    """Pass on the server's notices until the run or the SuperLink ends, or the log stands still for too long."""
    patience = STARTING_SECONDS + 3 * settings.timeout_seconds
    round_log = RoundLog()
    news = time.monotonic()
    while True:
        ended = any(process.poll() is not None for process in needed) or time.monotonic() > news + patience
        if (latest := RoundLog.read(path)) != round_log:
            for notice in latest.notices[len(round_log.notices) :]:
                logging.getLogger(__name__).warning(notice)
            round_log = latest
            news = time.monotonic()
        steps = bool(round_log.day) + len(round_log.rounds) + bool(round_log.saved)
        progress("federated fit", steps / (settings.rounds + 2))
        if ended or round_log.saved:
            return round_log
        time.sleep(0.5)


def _stop(process: subprocess.Popen) -> None:
    """End it and the workers that it started, and return once they are gone."""
    # The SuperLink starts its workers in a session of their own, so they are found only through it, while it lives.
    workers = []
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            workers = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOPPING_SECONDS)
    process.kill()
    process.wait()
    if hasattr(os, "killpg"):  # the workers of a program that had ended by itself
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    psutil.wait_procs(workers, STOPPING_SECONDS)
