from pathlib import Path

import pandas as pd
import pytest

from regimecl.cli.writing import add_to_run
from regimecl.errors import SettingsError
from tests.evaluation.backtesting.simulated import simulated_run
from tests.markets import closes


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("regimes feed/spx.csv --out feed/spx.csv", "is an input"),
        ("regimes feed --out feed/spx.csv", "is an input"),
        ("regimes feed --out link.csv", "is an input"),
        ("prices feed --config desk.toml --out desk.toml", "is an input"),
        ("scenarios feed --out feed/spx.csv", "is an input"),
        ("portfolio risk feed --weights w.csv --out ./feed/../w.csv", "is an input"),
        ("portfolio backtest feed --config desk.toml --out w.csv", "is an input"),
        ("portfolio allocate feed --returns feed/spx.csv", "is an input"),
        ("portfolio allocate feed --out new.csv --returns new.csv", "two outputs"),
    ],
)
def test_no_command_writes_over_an_input(cli, tmp_path, monkeypatch, call, cause):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.chdir(tmp_path)
    Path("feed").mkdir()
    closes(start="2008", until="2008").to_csv("feed/spx.csv")
    Path("link.csv").symlink_to("feed/spx.csv")
    Path("w.csv").write_text("asset,weight\nJPM,1\n")
    Path("desk.toml").write_text('[portfolio]\nweights = "w.csv"\n')
    before, done = contents(), cli(*call.split())
    assert done.code == 2 and cause in done.err
    assert contents() == before


def test_a_run_keeps_its_files_and_its_report_when_a_write_goes_wrong(cli, tmp_path, monkeypatch):
    def half_written(path, contents):
        if contents.startswith(b"PAR1"):
            return write_bytes(path, contents)
        write_bytes(path, contents[:10])
        raise OSError(28, "No space left on device")

    write_bytes = Path.write_bytes
    run = tmp_path / "run"
    simulated_run({"si+agem": 1}, assets=("A",), days=100).save(run)
    report = (run / "report.html").read_bytes()
    assert "own files" in cli("portfolio", "backtest", "--run", run, "--out", run / "report.html").err
    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises(SettingsError, match="No space left"):
        add_to_run(run, {"note": pd.DataFrame({"x": [1]})})
    assert (run / "report.html").read_bytes() == report
    assert not list(run.glob(".*draft"))
