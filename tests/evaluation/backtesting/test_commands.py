"""`demo` and `backtest`. Most tests put a simulated run in the walk's place; the slow ones walk for real."""

import json
import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from regimecl.cli.backtest import DEMO_FROM_SCRATCH, DEMO_REFERENCES
from regimecl.cli.scorecard import print_one_screen, print_scorecard
from regimecl.data.readers.sources import as_prices
from regimecl.evaluation.backtesting.run import load_run
from regimecl.settings import CHALLENGERS, DEFAULT_METHOD, load_settings
from tests.evaluation.backtesting.simulated import SCALES, simulated_run
from tests.markets import closes


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def small_run():
    return simulated_run({"si+agem": 1, "gjr-fhs": 1.3}, assets=["A"], days=100)


@pytest.fixture
def walks(monkeypatch):
    """The calls that reach the walk."""
    calls = []

    def backtest(prices=None, *, challengers=None, config, progress):
        settings = load_settings(config, challengers=challengers)
        calls.append(SimpleNamespace(prices=as_prices(prices, settings), settings=settings))
        progress("Walking", 1)
        return small_run()

    monkeypatch.setattr("regimecl.backtest", backtest)
    monkeypatch.setattr("regimecl.views.results.write_report", lambda _, path: path.write_text(""))
    return calls


def test_demo_runs_every_method_from_2000(cli, walks):
    result = cli("demo")
    settings = walks[0].settings
    assert settings.methods[:4] == (DEFAULT_METHOD, "finetune", "joint", "base")
    assert [settings.method_of(name)[0] for name in settings.methods[4:]] == list(DEMO_FROM_SCRATCH)
    assert (settings.challengers, str(settings.start)) == (CHALLENGERS, "2000-01-01")
    assert walks[0].prices["asset"].nunique() == 20
    assert (result.code, load_run("runs/demo").champion) == (0, "si+agem")
    assert "Walking" in result.err
    assert str(Path("runs/demo/report.html")) in result.out
    assert result.out.rstrip().endswith(" dashboard")


def test_a_settings_file_beats_the_demos_choices(cli, walks):
    Path("my.toml").write_text('methods = ["si"]\nseed = 3')
    result = cli("demo", "--config", "my.toml", "--out", "my run")
    assert (walks[0].settings.methods, walks[0].settings.seed, walks[0].settings.start.year) == (("si",), 3, 2000)
    assert result.out.rstrip().endswith(" dashboard 'my run'")


def test_flags_beat_the_settings_file(cli, walks):
    closes().to_csv("prices.csv")
    Path("my.toml").write_text("seed = 3\nwarmup_years = 2")
    flags = "--start 2008 --until 2008-12 --methods ewc,si --challengers none --seed 0 --lead KO --config my.toml"
    assert cli("backtest", "prices.csv", "--out", "run", *flags.split(), "--scheduler", "127.0.0.1:1").code == 0
    settings = walks[0].settings
    assert (settings.methods, settings.challengers, settings.lead) == (("ewc", "si"), (), "KO")
    assert (settings.seed, settings.warmup_years, settings.scheduler) == (0, 2, "127.0.0.1:1")
    assert (str(settings.start), walks[0].prices["date"].max()) == ("2008-01-01", pd.Timestamp("2008-12-31"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out mine", "left alone"),
        ("--out mine/notes.txt", "not a writable folder"),
        ("--out run --challengers garch", "unknown challenger"),
        ("--out run --start yesterday", "not a date"),
        ("--out run --config absent.toml", "absent.toml"),
        ("", "--out"),
    ],
)
def test_a_wrong_call_is_refused_before_the_walk(cli, monkeypatch, arguments, cause):
    monkeypatch.setattr("regimecl.evaluation.backtesting.backtest.as_prices", lambda *_: pytest.fail("it went on"))
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("kept")
    result = cli("backtest", *arguments.split())
    assert result.code == 2
    assert cause in result.err
    assert sorted(map(str, Path().rglob("*"))) == ["mine", str(Path("mine/notes.txt"))]


def test_an_interrupt_while_saving_leaves_nothing(cli, walks, monkeypatch):
    def interrupt(prices):
        raise KeyboardInterrupt

    monkeypatch.setattr("regimecl.evaluation.backtesting.run_folder.prices_hash", interrupt)
    result = cli("backtest", "--out", "run")
    assert (result.code, list(Path().iterdir())) == (130, [])
    assert "Traceback" not in result.err


def scorecard(run, capsys):
    print_scorecard(run, Path("run"))
    return capsys.readouterr().out.splitlines()


def test_the_scorecard_shows_the_summarys_figures(capsys):
    run = simulated_run()
    answer, *findings = run.verdict().splitlines()
    opening, scores, rest, _ = "\n".join(scorecard(run, capsys)).split("\n\n")
    lines, own = scores.splitlines(), run.summary().loc["si+agem"]
    assert lines[0] == "3 assets, walked forward from 2005-01-31 to 2010-09-30"
    assert [line.split()[0] for line in lines[3:8]] == list(SCALES)
    assert lines[3].split()[1:] == [
        f"{own['qlike_1d_ratio']:.3f}*",
        f"{own['qlike_10d_ratio']:.3f}*",
        f"{own['fz0_difference']:+.3f}*",
        f"{own['qlike_10d_ratio_in_2008']:.2f}",
        *("3.0%", "0.83%", "100%", "yes"),
    ]
    assert lines[7].split()[1].endswith("!")
    assert (opening.split(), rest.split()) == (answer.split(), " ".join(findings).split())


def test_one_screen_opens_with_the_answer_and_keeps_the_notices(capsys):
    methods = dict.fromkeys([DEFAULT_METHOD, *DEMO_REFERENCES, *DEMO_FROM_SCRATCH], 1.0)
    run = simulated_run(methods | dict.fromkeys(CHALLENGERS, 1.3), days=600, notices=["these figures flatter the net"])
    print_one_screen(run, Path("run"))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24
    assert " ".join(" ".join(lines).split()).startswith(" ".join(run.verdict().splitlines()[:2]))
    assert "Notice: these figures flatter the net" in lines
    rows = [line.split()[0] for line in lines if line.endswith((" yes", " no"))]
    assert rows == [DEFAULT_METHOD, "finetune", "joint", "base", "gjr-fhs"]


def test_the_demo_prints_every_finding_on_request(cli, walks):
    result = cli("demo", "--full")
    assert load_run("runs/demo").verdict().splitlines()[-1] in " ".join(result.out.split())
    assert "The report has the rest" not in " ".join(result.out.split())


def test_long_names_and_many_crises_and_notices_fit_80_columns(capsys):
    names = [f"[bold]a-very-long-crisis-name-{year}" for year in range(2005, 2010)]
    crises = pd.DataFrame({"name": names, "start": [name[-4:] + "-03-01" for name in names], "named": True})
    crises["end"] = crises["start"].str.replace("-03-", "-09-")
    notices = [f"fit {number} failed" for number in range(30)]
    run = simulated_run({"surprise-ewc+agem+replay": 1, "gjr-fhs": 1.3}, crises=crises, notices=notices)
    lines = scorecard(run, capsys)
    assert max(len(line) for line in lines if not line.startswith("Dashboard")) <= 80
    assert "The report has all 30 notices." in lines
    assert "…" not in "".join(lines)


@pytest.mark.parametrize(("days", "words"), [(21, "No forecast"), (24, "With only 3 days")])
def test_the_scorecard_of_a_tiny_run(capsys, days, words):
    assert words in " ".join(scorecard(simulated_run({"si": 1}, assets=["A"], days=days), capsys))


@pytest.mark.slow
def test_a_real_backtest_of_a_users_file(cli):
    closes().to_csv("prices.csv")
    Path("my.toml").write_text("warmup_years = 3")
    result = cli("backtest", "prices.csv", "--out", "run", "--methods", "si,finetune", "--config", "my.toml")
    assert result.code == 0, result.err
    run = load_run("run")
    assert run.models == ["si", "finetune", *CHALLENGERS]
    assert json.loads(Path("run/run.json").read_text())["configuration"]["warmup_years"] == 3
    assert run.summary()["qlike_10d_ratio_in_gfc-2008"].between(0.3, 10).all()
    assert run.verdict().splitlines()[0] in " ".join(result.out.split())


@pytest.mark.slow
def test_the_script_to_copy_runs():
    closes(start="2004").to_csv("prices.csv")
    script = Path(__file__).parents[3] / "apps" / "backtest.py"
    printed = subprocess.check_output([sys.executable, script, "prices.csv"], text=True)
    assert printed.endswith(load_run("runs/backtest").verdict() + "\n")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_during_the_walk():
    with subprocess.Popen(
        [sys.executable, "-m", "regimecl", "demo", "--out", "run"],
        stderr=subprocess.PIPE,
        env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"},  # so that the bar is drawn as it goes
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit it ignored
    ) as demo:
        while (byte := demo.stderr.read(1)) not in (b"%", b""):
            pass
        assert byte, "the demo ended before its progress bar began"
        os.killpg(demo.pid, signal.SIGINT)  # a terminal signals the workers too
        assert b"Traceback" not in demo.stderr.read()
    assert (demo.returncode, list(Path().iterdir())) == (130, [])
