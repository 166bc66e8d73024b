"""A name that the console cannot encode never stops a command."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.markets import closes

PRICES = closes(start="2008", until="2009-01").set_axis(["日経平均", "Société", "KO"], axis=1)
ASCII_SYSTEM = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture(params=["ascii", "cp1252"])
def narrow(request, cli, monkeypatch, tmp_path):
    """Like `cli`, but gives the code and all that was printed through streams of a narrow encoding."""
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("東京.csv")

    def run(call):
        with monkeypatch.context() as patch:
            streams = [io.TextIOWrapper(io.BytesIO(), request.param, write_through=True) for _ in range(2)]
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            code = cli(*call.split()).code
        return code, *(stream.buffer.getvalue().decode(request.param) for stream in streams)

    return run


def test_a_table_shows_escapes(narrow):
    code, out, _ = narrow("prices 東京.csv")
    rows = [line for line in out.splitlines() if "2008-01-02" in line and "|" in line]
    assert code == 0 and r"\u65e5\u7d4c\u5e73\u5747" in rows[0]
    assert len(rows) == 3


def test_an_error_keeps_its_code_and_json_its_names(narrow):
    code, _, err = narrow("regimes 東京.csv --lead 日経")
    assert code == 2 and r"\u65e5\u7d4c" in err
    Path("book.csv").write_text("asset,weight\n日経平均,1\n", encoding="utf-8")
    code, out, _ = narrow("portfolio risk 東京.csv --weights book.csv --model ewma --json")
    assert code == 0 and "日経平均" in json.dumps(json.loads(out), ensure_ascii=False)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_on_an_ascii_system_a_path_is_used_or_refused_with_a_fix(tmp_path):
    PRICES.to_csv(tmp_path / "in.csv")
    line = [sys.executable, "-m", "regimecl", "prices", tmp_path / "in.csv", "--out", tmp_path / "é.csv"]
    done = subprocess.run(line, env=os.environ | ASCII_SYSTEM, capture_output=True, check=True)
    assert rb"Soci\xe9t\xe9" in done.stdout and (tmp_path / "é.csv").exists()

    (tmp_path / "s.toml").write_text('portfolio.weights = "é.csv"', encoding="utf-8")
    line[3:] = "portfolio", "risk", tmp_path / "in.csv", "--config", tmp_path / "s.toml"
    done = subprocess.run(line, env=os.environ | ASCII_SYSTEM, capture_output=True, check=False)
    assert done.returncode == 2 and b"PYTHONUTF8=1" in done.stderr
