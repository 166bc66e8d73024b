import json
import shutil
import sqlite3
from contextlib import closing, suppress

import pandas as pd
import pytest

import regimecl as rcl
from regimecl.store.folder import FORMAT_VERSION, StoreFolder
from tests.store.desk import flip_a_byte

COMMANDS = (["retrain"], ["rollback"], ["status"], ["forecast"], ["ledger", "--out", "ledger.csv"])
HARMS = {"flipped": flip_a_byte, "emptied": lambda file: file.write_bytes(b""), "deleted": lambda file: file.unlink()}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_newer_format_is_refused_untouched(desk, cli):
    (desk.path / "store.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    (desk.path / "lock").unlink(missing_ok=True)
    before = desk.files()
    for command in COMMANDS:
        result = cli(*command, "--store", desk.path)
        assert result.code == 3 and "upgrade regimecl" in result.err
    assert desk.files() == before


def test_a_folder_of_other_things_is_left_alone(tmp_path, cli):
    (tmp_path / "notes.txt").write_text("mine")
    for place in (tmp_path, tmp_path / "notes.txt", tmp_path / "notes.txt" / "store"):
        assert cli("retrain", "--store", place).code == 2
    for command in COMMANDS[1:]:
        assert cli(*command, "--store", tmp_path / "absent").code == 3
    assert [entry.name for entry in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("harm", HARMS)
def test_no_damaged_file_gives_a_wrong_figure_or_a_crash(first_night, copy_of_first_night, july, harm):
    for name in first_night.files():
        desk = copy_of_first_night()
        if harm == "flipped" and not (desk.path / name).stat().st_size:
            continue
        HARMS[harm](desk.path / name)
        for read in ("forecast", "ledger", "prices", "versions", "memory"):
            with suppress(rcl.DataError):
                pd.testing.assert_frame_equal(getattr(desk.store, read)(), getattr(first_night.store, read)())
        with suppress(rcl.DataError):
            desk.night("2009-07-02")
            found, expected = (each.store.forecast().drop(columns="published_at") for each in (desk, july))
            pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("harm", HARMS)
def test_the_spare_replaces_a_damaged_database(desk, first_night, cli, harm):
    HARMS[harm](desk.path / "store.sqlite")
    before = desk.files()
    for command in COMMANDS:
        result = cli(*command, "--store", desk.path)
        assert result.code == 3 and "copy spare.sqlite" in result.err
    assert desk.files() == before
    shutil.copyfile(desk.path / "spare.sqlite", desk.path / "store.sqlite")
    pd.testing.assert_frame_equal(desk.store.ledger(), first_night.store.ledger())


def test_a_held_store_refuses_writers_and_serves_readers(desk, cli):
    with StoreFolder(desk.path).held():
        assert [cli(*command, "--store", desk.path).code for command in COMMANDS] == [6, 6, 0, 0, 0]
    assert desk.store.status()["outcome"] == "published"


def test_the_database_is_plain_sqlite(july):
    with closing(sqlite3.connect(f"{(july.path / 'store.sqlite').as_uri()}?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT max(date) FROM ledger").fetchall() == [("2009-07-02",)]


def test_files_of_the_users_own_survive_tidying(desk):
    notes = [desk.path / "notes.txt", desk.path / "versions" / "why" / "notes.txt"]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    desk.night("2009-06-11")
    assert [note.read_text() for note in notes] == ["mine", "mine"]
