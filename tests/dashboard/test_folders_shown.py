import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from regimecl.dashboard.workspace import Workspace
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.run_folder import add_extras
from regimecl.store.store import Store
from tests.dashboard.visits import answers, control, rerun, text, visit

SCRIPT = Path(__file__).parents[2] / "apps" / "dashboard.py"


def test_with_no_argument_it_opens_the_demo_or_says_how_to_make_it(run_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(SCRIPT)])
    app = rerun(AppTest.from_file(SCRIPT, default_timeout=300))
    assert app.code[0].value == "regimecl demo"
    shutil.copytree(run_folder, "runs/demo")
    assert answers(rerun(app))[0].startswith("On 30 Sep 2009")


def flip_bytes(path):
    contents = bytearray(path.read_bytes())
    contents[200:4000:7] = bytes(len(contents[200:4000:7]))
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "is missing"),
        (lambda folder: (folder / "run.json").unlink(), "holds no run.json"),
        (lambda folder: (folder / "run.json").write_text("{"), "run.json is damaged"),
        (lambda folder: (folder / "run.json").write_text('{"format_version": 99}'), "upgrade regimecl"),
        (lambda folder: (folder / "prices.parquet").write_bytes(b""), "prices.parquet is damaged"),
        (lambda folder: flip_bytes(folder / "forecasts.parquet"), "forecasts.parquet is damaged"),
    ],
)
def test_a_missing_or_damaged_run_gives_a_message(run_folder, tmp_path, damage, cause):
    damage(folder := shutil.copytree(run_folder, tmp_path / "run"))
    app = visit(folder)
    assert [error.value for error in app.error] == ["This folder cannot be read."]
    assert cause in app.text[0].value


def test_a_damaged_store_gives_a_message(store_folder, tmp_path):
    folder = shutil.copytree(store_folder, tmp_path / "store")
    (folder / "store.sqlite").write_bytes(b"not a database")
    assert "store.sqlite is damaged" in visit(folder).text[0].value


def test_a_store_whose_first_night_failed_says_why(tmp_path):
    with pytest.raises(DataError):
        Store(tmp_path / "store").retrain(tmp_path / "absent.csv")
    assert "absent.csv" in visit(tmp_path / "store").text[0].value
    assert "nothing is published yet" in answers(visit(tmp_path / "store", "Versions and nights"))[0]


def test_a_link_chooses_among_the_given_folders_and_no_others(run_folder, store_folder, tmp_path):
    other = shutil.copytree(run_folder, tmp_path / "other")
    workspace = Workspace([tmp_path / "absent", run_folder], tmp_path / "uploads")
    assert answers(visit(workspace, query={"folder": str(run_folder)}))[0].startswith("On 30 Sep 2009")
    app = visit(workspace, query={"folder": str(other)})
    assert "is not among the folders" in app.text[0].value
    assert "Sep 2009" not in text(app)
    with pytest.raises(DataError, match="is not among"):
        workspace.open(str(other))


def test_a_folder_that_has_gone_is_not_replaced_by_another(run_folder, tmp_path):
    for name in ("a", "b"):
        shutil.copytree(run_folder, tmp_path / name)
    app = visit(Workspace([tmp_path], tmp_path / "uploads"))
    shutil.rmtree(tmp_path / "a")
    assert f"{tmp_path / 'a'} has gone" in rerun(app).text[0].value
    assert "Sep 2009" not in text(app)
    assert "Sep 2009" in text(rerun(control(app.selectbox, "Folder").set_value(str(tmp_path / "b"))))


@pytest.mark.parametrize("name", ["extras", "run.json", "store.sqlite"])
def test_a_run_may_have_the_name_of_a_runs_own_part(run_folder, tmp_path, name):
    shutil.copytree(run_folder, tmp_path / name)
    assert list(Workspace([tmp_path], tmp_path / "uploads").folders().values()) == [tmp_path / name]


def test_a_folder_of_runs_stands_for_them_but_not_for_drafts_or_links(run_folder, tmp_path):
    for name in ("b", "a", ".c.draft"):
        shutil.copytree(run_folder, tmp_path / name)
    (tmp_path / "notes").mkdir()
    (tmp_path / "link").symlink_to(run_folder)
    assert list(Workspace([tmp_path], tmp_path / "uploads").folders().values()) == [tmp_path / "a", tmp_path / "b"]


def test_a_folder_is_read_once_until_it_changes(run_folder, tmp_path):
    folder = shutil.copytree(run_folder, tmp_path / "run")
    workspace = Workspace([folder], tmp_path / "uploads")
    first = workspace.open(str(folder))
    assert first.run.extras == {}
    assert workspace.open(str(folder)) is first
    add_extras(folder, {"note": pd.DataFrame({"x": [1]})})
    assert list(workspace.open(str(folder)).run.extras) == ["note"]
