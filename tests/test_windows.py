"""Each way in which Windows differs, injected."""

import errno
import io
import os
import re
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pandas as pd
import psutil
import pytest

import regimecl as rcl
from regimecl.errors import DataError, SettingsError
from regimecl.federated.flower import loopback
from regimecl.federated.flower.round_log import RoundLog
from regimecl.io import atomic
from regimecl.io.folders import FolderKind
from regimecl.io.shell import command_line
from tests import windows
from tests.evaluation.backtesting.simulated import simulated_run
from tests.processes import is_running
from tests.store.desk import FIRST_NIGHT, PRICES, SETTINGS, Desk

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the faults are real there")

ROOT = Path(__file__).parents[1]
RESULT = FolderKind("result.json", 1)


@pytest.fixture(autouse=True)
def rules(monkeypatch):
    windows.impose(monkeypatch)


def write(folder, text):
    with RESULT.replacing(folder) as draft:
        RESULT.write_manifest(draft, {})
        (draft / "table").write_text(text)


def refused_once(monkeypatch, owner, name, when=lambda *_: True):
    """As when a virus scanner looks at a file, or another program is replacing it."""
    function, refusals = getattr(owner, name), [PermissionError(errno.EACCES, "Permission denied")]

    def call(*arguments):
        if refusals and when(*arguments):
            raise refusals.pop()
        return function(*arguments)

    monkeypatch.setattr(owner, name, call)
    monkeypatch.setattr(atomic, "PATIENCE_SECONDS", 60)
    return refusals


@pytest.mark.parametrize("step", ["replace", "rename"])
def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, monkeypatch, step):
    write(tmp_path / "out", "old")
    refusals = refused_once(monkeypatch, Path, step)
    write(tmp_path / "out", "new")
    atomic.write_file(tmp_path / "out" / "more", b"new")
    assert not refusals
    assert [(tmp_path / "out" / name).read_text() for name in ("table", "more")] == ["new", "new"]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_an_output_that_stays_open_is_named_and_left_alone(cli, tmp_path):
    PRICES.to_csv(tmp_path / "in.csv")
    call = "prices", tmp_path / "in.csv", "--out", tmp_path / "out.csv"
    (tmp_path / "out.csv").write_text("old")
    with (tmp_path / "out.csv").open():
        refused = cli(*call)
    assert refused.code == 2 and "has out.csv open, close it" in refused.err
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 2
    assert cli(*call).code == 0
    assert b"\r" not in (tmp_path / "out.csv").read_bytes()


def test_a_folder_that_stays_open_costs_neither_the_old_result_nor_the_new(tmp_path):
    write(tmp_path / "out", "old")
    with (tmp_path / "out" / "table").open(), pytest.raises(DataError, match="close it") as refusal:
        write(tmp_path / "out", "new")
    kept = Path(str(refusal.value).split("the new result is in ")[1])
    assert [(folder / "table").read_text() for folder in (tmp_path / "out", kept)] == ["old", "new"]
    assert b"\r" not in (kept / RESULT.manifest).read_bytes()


def test_a_users_file_that_cannot_be_carried_over_is_kept_and_named(tmp_path, monkeypatch, caplog):
    write(tmp_path / "out", "old")
    (tmp_path / "out" / "notes").write_text("mine")
    refused_once(monkeypatch, Path, "rename", lambda path, to: path.name == "notes")
    monkeypatch.setattr(atomic, "PATIENCE_SECONDS", 0)
    write(tmp_path / "out", "new")
    (notes,) = tmp_path.rglob("notes")
    assert notes.read_text() == "mine" and f"stay in {notes.parent}" in caplog.text
    assert (tmp_path / "out" / "table").read_text() == "new"


@pytest.mark.parametrize(
    "fault", [FileNotFoundError(errno.ENOENT, "No such drive"), OSError(errno.EINVAL, "The name is incorrect")]
)
def test_a_missing_drive_and_a_forbidden_name_are_refused_before_any_work(tmp_path, monkeypatch, fault):
    def stat(path, **options):
        if isinstance(fault, FileNotFoundError) or path.name == "why?":
            raise fault
        return os.stat(path, **options)  # noqa: PTH116

    with monkeypatch.context() as patch, pytest.raises(SettingsError, match="choose another path"):
        patch.setattr(Path, "stat", stat)
        patch.setattr(Path, "exists", lambda path: not isinstance(fault, FileNotFoundError) and os.path.lexists(path))
        patch.setattr(Path, "is_dir", lambda path: path.exists())
        RESULT.check_replaceable(tmp_path / "why?")


def test_a_loaded_run_holds_none_of_its_files_open(tmp_path):
    run = simulated_run({"si+agem": 1}, assets=("日経",), days=100)
    run.save(tmp_path / "run")
    loaded = rcl.load_run(tmp_path / "run")
    pd.testing.assert_frame_equal(loaded.forecasts, run.forecasts)
    run.save(tmp_path / "run")
    assert rcl.load_run(tmp_path / "run").assets == ["日経"]
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_store_goes_on_around_files_that_are_open(tmp_path):
    desk = Desk(tmp_path)
    desk.night(FIRST_NIGHT, config=SETTINGS)
    (state,) = desk.path.glob("state/*")
    database = desk.path / "store.sqlite"
    with database.open(), (state / "arrays.safetensors").open(), (desk.path / ".0123abcd.draft").open("w"):
        assert desk.night("2009-06-11")["outcome"] == "published"
    assert len(list(state.iterdir())) == 2
    assert desk.store.rollback()["damaged"] == []
    assert not state.exists() and not list(desk.path.rglob(".*"))


def test_a_round_log_bears_a_name_outside_cp1252_and_a_reader_during_a_write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    RoundLog(path=str(tmp_path / "minutes.json"), rounds=[["東京"]]).say("round 1: 東京")
    assert sys.stdout.buffer.getvalue() == b"round 1: \\u6771\\u4eac\n"
    refusals = refused_once(monkeypatch, Path, "read_bytes")
    assert RoundLog.read(tmp_path / "minutes.json").rounds == [["東京"]] and not refusals


@pytest.mark.parametrize("has_groups", [True, False])
def test_flowers_programs_are_found_without_the_childs_path_and_leave_no_worker(tmp_path, monkeypatch, has_groups):
    def popen(line, **options):
        return real(line, **options, executable=line[0] if os.sep in line[0] else tmp_path / "bin" / line[0])

    code = [
        f"#!{sys.executable}",
        "import subprocess",
        "worker = subprocess.Popen(['sleep', '60'], start_new_session=True)",  # as the SuperLink starts its own
        "print(chr(0x1F33C), worker.pid, flush=True)",
        "worker.wait()",
    ]
    (tmp_path / "flwr").write_bytes("\n".join(code).encode())
    (tmp_path / "flwr").chmod(0o755)
    real = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(loopback.sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    if not has_groups:
        monkeypatch.delattr(os, "killpg")
    with loopback.Processes(tmp_path, tmp_path) as flower:
        process = flower.start("run", "flwr")
        while not (said := (tmp_path / "run.log").read_bytes()).endswith(b"\n"):
            assert process.poll() is None
            time.sleep(0.02)
        assert said.decode().startswith(chr(0x1F33C))
        worker = psutil.Process(int(said.split()[1]))
    assert not is_running(worker)


@pytest.mark.parametrize(
    ("word", "for_cmd"),
    [
        ("yahoo:^GSPC", '"yahoo:^GSPC"'),
        (r"runs\mine", r"runs\mine"),
        ("S&P 500.csv", '"S&P 500.csv"'),
        ("it's", '"it\'s"'),
        ("my runs\\", '"my runs\\\\"'),
        ("", '""'),
    ],
)
def test_a_printed_command_is_quoted_for_cmd(monkeypatch, word, for_cmd):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line("regimecl", word) == f"regimecl {for_cmd}"


def test_no_documented_command_needs_single_quotes_or_leaves_a_caret_bare():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("apps/schedule/*")]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    calls = re.findall(r"(?:^|`|run: )(regimecl [^`#\n]*)", text, re.MULTILINE)
    assert any("^" in call for call in calls)
    assert [call for call in calls if re.search(r" '|\^", re.sub(r'"[^"]*"', "", call))] == []


def test_the_example_alert_uses_only_options_that_macos_logger_has():
    settings = tomllib.loads((ROOT / "apps/schedule/nightly.toml").read_text(encoding="utf-8"))
    assert {word for word in settings["store"]["alert_command"] if word.startswith("-")} <= {"-t", "-p", "-i", "-s"}


def test_workers_need_neither_a_fork_nor_a_guarded_script(tmp_path):
    script = (
        "import os, joblib; from regimecl import parallel\n"
        "del os.fork, os.sched_getaffinity; joblib.cpu_count = lambda: 2\n"
        "print(sorted(parallel.as_completed(abs, [-1, -2])))"
    )
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "[(0, 1), (1, 2)]\n"


def test_the_package_names_every_text_encoding_and_imports_nothing_that_is_only_posix():
    rules = "--isolated", "--preview", "--select", "PLW1514,TID251"
    banned = (
        "fcntl",
        "grp",
        "pwd",
        "resource",
        "termios",
        "os.fork",
        "os.getuid",
        "os.sched_getaffinity",
        "signal.alarm",
    )
    bans = [f'--config=lint.flake8-tidy-imports.banned-api."{name}".msg="not on Windows"' for name in banned]
    line = [sys.executable, "-m", "ruff", "check", "--no-cache", *rules, *bans, ROOT / "regimecl", ROOT / "apps"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
