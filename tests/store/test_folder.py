import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

import regimecl as rcl
from regimecl.store.database import checks
from regimecl.store.database.connection import FORMAT_VERSION, Database
from regimecl.store.disk import folder
from tests.store.desk import FIRST_NIGHT, PRICES, flip_a_byte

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


@pytest.mark.parametrize("harm", ["emptied", "deleted"])
def test_a_lost_database_stops_every_command(desk, cli, harm):
    HARMS[harm](desk.path / "store.sqlite")
    before = desk.files()
    for command in (*COMMANDS, ["verify"], ["backup", "--out", "copy"]):
        result = cli(*command, "--store", desk.path)
        assert result.code == 3 and "store.sqlite is damaged" in result.err and "restore a backup" in result.err
    assert desk.files() == before


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("UPDATE bars SET close = close * 1.0000001 WHERE date = '2008-01-15' AND asset = 'KO'", "bars"),
        ("UPDATE ledger SET realised_return = 0 WHERE realised_return ISNULL", "ledger"),
        ("UPDATE updates SET gate = 'passes' WHERE rowid = 3", "updates"),
        ("UPDATE nights SET as_of = '2009-06-11'", "nights"),
    ],
)
def test_verify_names_what_is_damaged(desk, cli, edit, named):
    assert cli("verify", "--store", desk.path).code == 0
    desk.query(edit)
    flip_a_byte(version := next(desk.path.glob("versions/*/arrays.safetensors")))
    result = cli("verify", "--store", desk.path)
    assert result.code == 3 and f"a row of {named} does" in result.err and f"{version.parent.name}/arrays" in result.err
    assert cli("backup", "--store", desk.path, "--out", "copy").code == 3 and not Path("copy").exists()


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("DELETE FROM bars WHERE date = '2008-01-15' AND asset = 'KO'", "bars"),
        ("DELETE FROM crisis_losses WHERE rowid = 1", "crisis_losses"),
        ("DROP TABLE updates", "updates"),
        ("DELETE FROM row_counts WHERE name = 'versions'", "versions"),
    ],
)
def test_verify_and_the_next_night_find_lost_rows(desk, edit, named):
    desk.query(edit)
    with pytest.raises(rcl.DataError, match=f"{named} has"):
        desk.night("2009-06-11", PRICES["2009-06":])
    (fault,) = desk.store.verify()
    assert f"({named} has" in fault


@pytest.mark.parametrize(
    ("edit", "unnoticed"),
    [
        ("UPDATE bars SET close = close * 1.0000001 WHERE date = '2007-01-16' AND asset = 'JPM'", 2),
        ("UPDATE bars SET asset = '!' WHERE date = '2007-01-16' AND asset = 'JPM'", 1),
        ("DELETE FROM bars WHERE date = '2007-01-16' AND asset = 'JPM'", 1),
        ("UPDATE exemplars SET parquet = x'00' WHERE rowid = (SELECT max(rowid) FROM exemplars)", 0),
    ],
)
def test_nights_check_long_tables_in_turn_and_stay_on_the_damage(desk, monkeypatch, edit, unnoticed):
    def passes():
        with folder.writing(desk.path) as db:
            try:
                checks.check_in_turn(db)
                outcome = "unchanged"
            except rcl.DataError:
                outcome = "failed"
            db.close_night("retrain", outcome, "")
            db.commit()
        return outcome != "failed"

    monkeypatch.setattr(checks, "BYTES_PER_ASSET", 0)
    monkeypatch.setattr(checks, "BYTES_A_NIGHT", (desk.path / "store.sqlite").stat().st_size / 2.5)
    assert passes()
    desk.query(edit)
    assert [passes() for _ in range(4)] == [True] * unnoticed + [False] * (4 - unnoticed)


def test_a_backup_removes_the_drafts_of_killed_backups_and_no_others(desk):
    drafts = {name: Path("backups", f".{name}.0123abcd.draft") for name in ("killed", "at work", "a run")}
    for name, draft in drafts.items():
        draft.mkdir(parents=True)
        (draft / ("prices.parquet" if name == "a run" else "store.sqlite")).touch()
    drafts["killed"].with_suffix(".copying").touch()
    with FileLock(drafts["at work"].with_suffix(".copying")):
        desk.store.backup("backups/1")
    assert [draft.exists() for draft in drafts.values()] == [False, True, True]
    drafts["at work"].with_suffix(".copying").touch()  # as a kill leaves it
    desk.store.backup("backups/2")
    assert sorted(entry.name for entry in Path("backups").iterdir()) == [drafts["a run"].name, "1", "2"]


def test_a_night_does_not_build_on_a_state_that_lost_a_row(desk):
    desk.query("DELETE FROM assets WHERE asset = 'KO'")
    with pytest.raises(rcl.DataError, match="assets has 2 rows, and should have 3"):
        desk.night("2009-06-11")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs to become another user")
@pytest.mark.parametrize("folder_mode", [0o755, 0o777])
def test_a_user_who_may_only_read_can_query_and_leaves_no_file(desk, folder_mode):
    desk.night("2009-06-11")
    query = "import os, sqlite3; os.setuid(65534); db = sqlite3.connect('store.sqlite')"
    query += "; print(*db.execute('SELECT max(date) FROM ledger'))"
    with tempfile.TemporaryDirectory() as public:  # pytest's folders are their owner's alone
        for copy in (shutil.copytree(desk.path, Path(public, "store")), Path(public, "backup")):
            if not copy.exists():
                desk.store.backup(copy)
            Path(public).chmod(0o755)
            copy.chmod(folder_mode)
            done = subprocess.run([sys.executable, "-c", query], cwd=copy, capture_output=True, text=True)
            assert "2009-06-11" in done.stdout, done.stderr
            assert {file.stat().st_uid for file in copy.iterdir()} == {0}


def test_a_backup_and_a_client_see_the_last_night_while_the_next_is_written(desk, july, cli, monkeypatch):
    before, commit = desk.published(), Database.commit

    def meanwhile(db):
        assert desk.query("SELECT count(*) FROM ledger") == [(len(before),)]
        assert desk.store.status()["running"] and desk.store.status()["outcome"] == "published"
        desk.store.backup("copy")
        commit(db)

    with closing(sqlite3.connect(desk.path / "store.sqlite")) as client, monkeypatch.context() as patched:
        slow_query = client.execute("SELECT * FROM ledger")
        patched.setattr(Database, "commit", meanwhile)
        desk.night("2009-07-02")
        assert len(slow_query.fetchall()) == len(before)
    copy = rcl.Store("copy")
    assert copy.status()["as_of"] == FIRST_NIGHT
    copy.retrain(desk.file, until="2019")
    pd.testing.assert_frame_equal(copy.ledger().drop(columns="published_at"), july.published())
    assert cli("backup", "--store", desk.path, "--out", "copy").code == 2


def test_a_held_store_refuses_writers_and_serves_readers(desk, cli):
    with folder.held(desk.path):
        assert [cli(*command, "--store", desk.path).code for command in COMMANDS] == [6, 6, 0, 0, 0]
    assert desk.store.status()["outcome"] == "published"


def test_the_database_is_plain_sqlite_and_holds_the_whole_ledger(trained):
    with closing(sqlite3.connect(f"{(trained.path / 'store.sqlite').as_uri()}?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = pd.read_sql("SELECT * FROM ledger WHERE model = 'gjr-fhs' AND asset = 'KO' AND horizon = 1", database)
    assert rows["var_99"].tolist() == trained.store.ledger(model="gjr-fhs", asset="KO", horizon=1)["var_99"].tolist()


def test_files_of_the_users_own_survive_tidying(desk):
    notes = [desk.path / "notes.txt", desk.path / "versions" / "why" / "notes.txt"]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    desk.night("2009-06-11")
    assert [note.read_text() for note in notes] == ["mine", "mine"]


def test_the_view_of_prices_leaves_out_a_withdrawn_day_and_applies_each_later_rescaling():
    db, days = Database.blank(Path("new").absolute()), ["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-06"]
    db.append("bars", pd.DataFrame({"night": 1, "asset": "A", "date": days, "high": 11.0, "close": 10.0}))
    db.append("bars", pd.DataFrame({"night": 3, "asset": "A", "date": days[1:3], "close": [None, 7.0]}))
    for night, asset, factor in ((2, "A", 2.0), (4, "A", 3.0), (4, "B", 5.0)):
        db.insert("rescalings", night=night, asset=asset, start=days[1], end=days[3], factor=factor)
    found = db.frame("SELECT * FROM prices ORDER BY date")
    assert list(found["close"]) == pytest.approx([10, 21, 60]) and found["high"][2] == pytest.approx(66)
