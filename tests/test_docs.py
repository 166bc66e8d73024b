"""The examples of the README, the docs and apps/ run as they are written, on a slice of the sample.

So do those of each earlier release, which tests/fixtures/examples/ keeps: a program that follows them must go on
working. A code block that needs the network, a server or another package follows a `<!-- not run: reason -->`
line. Indented blocks are steps for other hosts, which tests/federated/test_deployment.py takes.
"""

import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from regimecl import settings
from regimecl.data.readers import loading
from tests.markets import closes

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "data/README.md",
    ROOT / "benchmarks/README.md",
]
PAGES += [ROOT / "regimecl" / "model" / "forecasting" / "default_base" / "README.md"]
RELEASED = sorted(ROOT.glob("tests/fixtures/examples/*/*.md"), reverse=True)
BLOCK = re.compile(r"(<!-- not run: [^\n]* -->\n)?^```(\w+)\n(.*?)```", re.DOTALL | re.MULTILINE)
WIDE = closes(("SP500", "AAPL", "JPM", "KO", "XOM"), "2002", "2020")
BRIEF = {"training": {"steps": 2, "warmup_steps": 20}, "vcl": {"settle_steps": 2}, "memory": {"size": 512}}
BRIEF |= {"validation": {"bootstrap_draws": 100}, "scenarios": {"steps": 2}, "pretrain": {"steps": 5}}
BRIEF |= {"federated": {"rounds": 1, "local_steps": 2, "convergence": {"rounds": 0}}, "tune": {"seeds": 1}}


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for skipped, language, code in found if language in languages and not skipped]


def pages_to_run():
    """An earlier release's page is left out if a later one has all of its examples."""
    seen = set()
    for page in PAGES + RELEASED:
        if {*blocks(page, "sh", "python", "csv")} - seen and blocks(page, "sh", "python"):
            seen |= {*blocks(page, "sh", "python", "csv")}
            yield page


def write_tables(page):
    """The CSV files that a page shows."""
    for name, rows in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path(name).write_text(rows, encoding="utf-8")


def short_name(page):
    return f"{page.parent.name}/{page.name}" if page in RELEASED else page.name


def headings(page):
    found = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in found]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A working folder with the files that the examples name. The sample is cut down, and training is brief."""
    monkeypatch.chdir(tmp_path)
    whole = loading._sample()
    cut = [each.where(each.stamps >= WIDE.index[0].to_datetime64()) for each in whole if each.asset in WIDE.columns]
    monkeypatch.setattr(loading, "_sample", lambda: cut)
    given = settings.as_mapping
    monkeypatch.setattr(settings, "as_mapping", lambda config: settings.merged(BRIEF, given(config)))
    WIDE.to_csv("prices.csv")
    files = {"spx": "SP500", "tlt": "KO", "eurusd": "XOM", "funds/growth": "AAPL", "indices/spx": "SP500"}
    for name, asset in (files | {f"prices/{asset}": asset for asset in WIDE} | {"prices/spx": "SP500"}).items():
        Path(name).parent.mkdir(exist_ok=True)
        WIDE[asset].rename("close").to_csv(f"{name}.csv")
    Path("book.csv").write_text("asset,weight\nJPM,0.6\nKO,0.4\n")
    write_tables(ROOT / "docs/book.md")
    stand_ins = {"SPY": WIDE["SP500"] / 10, "N225": WIDE["JPM"] * 200, "USDJPY": WIDE["XOM"] * 2, "ES": WIDE["SP500"]}
    pd.DataFrame(stand_ins | {"UST10Y": WIDE["KO"] / 10})["2017":].to_csv("markets.csv")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_settings_are_valid(page):
    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8")))
    for file, heading in links:
        target = page.parent / file if file else page
        assert target.exists() and (not heading or heading in headings(target)), f"{file}#{heading}"
    for _, code in blocks(page, "toml"):
        settings.load_settings(tomllib.loads(code))


def test_the_settings_that_earlier_releases_showed_are_valid():
    shown = [tomllib.loads(code) for page in RELEASED for _, code in blocks(page, "toml")]
    assert shown and all(settings.load_settings(each).model_fields_set for each in shown)


def test_the_code_names_only_pages_that_exist():
    files = [file for folder in ("regimecl", "apps", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("file", [*ROOT.glob("data/*.toml"), ROOT / "apps/schedule/nightly.toml"], ids=lambda f: f.name)
def test_example_settings_are_valid(file):
    assert settings.load_settings(file).model_fields_set


@pytest.mark.slow
@pytest.mark.parametrize("page", list(pages_to_run()), ids=short_name)
def test_a_pages_examples_run(page, desk, cli):
    write_tables(page)
    names = {"rcl": rcl, "pd": pd, "prices": rcl.read_prices()}
    for language, code in blocks(page, "sh", "python"):
        if language == "python":
            exec(code, names)
            continue
        for line in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
            assert line[0] == "regimecl", f"mark the block of {line} as not run"
            done = cli(*line[1:])
            assert done.code == 0, f"{line}: {done.err}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", sorted({*ROOT.glob("apps/*.py")} - {ROOT / "apps/dashboard.py"}), ids=lambda s: s.name
)
def test_a_script_runs_when_copied(script, desk, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [shutil.copy(script, ".")])
    runpy.run_path(script.name, run_name="__main__")
    assert re.search(r"\d\.\d", capsys.readouterr().out)
