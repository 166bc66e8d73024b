"""A store of an earlier format is read from a scratch copy, and migrates on its first night."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from regimecl.store.database.connection import Database
from regimecl.store.disk.folder import read
from regimecl.store.migrations import migrate as migrate_in_place
from regimecl.store.migrations.from_format_1 import replaced_days
from tests.fixtures import make_wider as made
from tests.store.desk import Desk, flip_a_byte


@pytest.fixture
def old(tmp_path):
    desk = Desk(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "fixtures/1.0.0/wider/store", desk.path)
    return desk


def everything(store):
    tables = {name: getattr(store, name)() for name in made.STORE_TABLES}
    return tables | store.extras(history=True) | {night: store.prices(night) for night in store.nights()["night"]}


def migrate(desk):
    """A night that changes nothing else."""
    desk.store.retrain(made.REVISED, until="2008")
    assert json.loads((desk.path / "store.json").read_text()) == {"format_version": 3}


def test_reading_changes_nothing_and_migrating_keeps_every_row(old, tmp_path):
    files, before = old.files(), everything(old.store)
    old.store.backup(tmp_path / "copy")
    assert old.store.verify() == [] and old.files() == files
    assert rcl.Store(tmp_path / "copy").ledger().equals(before["ledger"])
    queries = [f"SELECT {name}, rowid FROM {table}" for table, name in (("events", "message"), ("extras", "parquet"))]
    answers = list(map(old.query, queries))

    migrate(old)
    for name, table in everything(old.store).items():
        pd.testing.assert_frame_equal(table, before[name], check_exact=True, obj=str(name))
    assert list(map(old.query, queries)) == answers and old.store.verify() == []
    assert old.query("SELECT count(*) FROM ledger") == [(len(before["ledger"]),)]
    assert [var for (var,) in old.query("SELECT var_99 FROM portfolio_risk")] == list(
        before["portfolio_risk"]["var_99"]
    )
    assert not (old.path / "first").exists()


def test_without_its_first_ledger_a_store_goes_on_but_for_what_needs_all_history(old, cli, tmp_path):
    ledger, forecast, file = old.store.ledger(), old.store.forecast(), old.path / "first/ledger.parquet"
    shutil.copyfile(file, tmp_path / "kept")
    flip_a_byte(file)
    assert old.store.forecast().equals(forecast) and old.store.status()["damaged"] == ["first/ledger.parquet"]
    night = old.store.retrain(made.REVISED, until="2009-07-06")
    assert (night["as_of"], night["exit_code"]) == ("2009-07-06", 8) and f"{file} is damaged" in night["book_fault"]
    assert cli("verify", "--store", old.path).code == 3
    with pytest.raises(rcl.DataError, match="restore it from any backup"):
        old.store.ledger()
    shutil.copyfile(tmp_path / "kept", file)
    assert old.store.retrain(made.REVISED, until="2009-07-06")["exit_code"] == 0
    assert old.store.verify() == [] and not file.exists()
    assert old.store.ledger().query("date <= @made.SAVED_ON")["vol"].tolist() == ledger["vol"].tolist()


def test_without_its_first_prices_a_store_is_read_and_walks_once_they_are_restored(old, tmp_path):
    ledger, prices, file = old.store.ledger(), old.store.prices(), old.path / "first/prices.parquet"
    file.rename(tmp_path / "kept")
    assert old.store.ledger().equals(ledger)
    for call in (old.store.prices, lambda: old.store.retrain(made.REVISED, until="2009-07-06")):
        with pytest.raises(rcl.DataError, match=r"prices\.parquet is damaged or missing; restore"):
            call()
    file.parent.mkdir(exist_ok=True)
    (tmp_path / "kept").rename(file)
    migrate(old)
    assert old.store.verify() == [] and old.store.prices().equals(prices)


@pytest.mark.parametrize("release", ["1.0.0", "2.0.0"])
def test_a_migrated_store_has_todays_schema_and_its_own_rows(release, tmp_path):
    def schema(db):
        entries = db.run("SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'portfolio%'")
        return {name: db.columns(name) if kind == "table" and name != "ledger" else kind for kind, name in entries}

    desk = Desk(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / release / "store", desk.path)
    query = "SELECT model, asset, date, horizon, vol, var_99, es_975, realised_return FROM ledger"
    rows, database, before = desk.query(query), desk.files()["store.sqlite"], desk.store.ledger()
    assert desk.files()["store.sqlite"] == database
    migrate_in_place(desk.path)
    assert json.loads((desk.path / "store.json").read_text()) == {"format_version": 3}
    assert schema(read(desk.path)) == schema(Database.blank(tmp_path / "new"))
    assert rows and set(rows) <= set(desk.query(query))
    assert desk.store.ledger().equals(before) and desk.store.verify() == []


def test_what_is_refused_leaves_a_store_that_release_1_opens(old, monkeypatch):
    def contents():
        return json.loads((old.path / "store.json").read_text()), old.files()["store.sqlite"]

    def in_use(db):
        raise PermissionError(13, "in use")

    before = contents()
    with pytest.raises(rcl.SettingsError, match="no version 999"):
        old.store.rollback(999)
    assert contents() == before
    monkeypatch.setattr(Database, "seal", in_use)
    with pytest.raises(rcl.DataError, match="in use"):
        old.store.retrain(made.REVISED)
    assert contents() == before


def test_a_migration_killed_at_its_rename_keeps_the_old_data_and_shuts_release_1_out(tmp_path, monkeypatch):
    def killed(draft, target, replace=Path.replace):
        if Path(target).name == "store.sqlite":
            raise KeyboardInterrupt
        return replace(draft, target)

    desk = Desk(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "fixtures/1.0.0/store", desk.path)
    database, nights = desk.files()["store.sqlite"], desk.store.nights()
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "replace", killed)
        migrate_in_place(desk.path)
    assert desk.files()["store.sqlite"] == database
    assert json.loads((desk.path / "store.json").read_text()) == {"format_version": 3}
    migrate_in_place(desk.path)
    assert desk.files()["store.sqlite"] != database and desk.store.nights().equals(nights)


def test_a_damaged_database_is_not_migrated_and_its_spare_still_serves(old, cli):
    shutil.copyfile(old.path / "store.sqlite", old.path / "spare.sqlite")
    flip_a_byte(old.path / "store.sqlite")
    result = cli("retrain", "--store", old.path)
    assert result.code == 3 and "copy spare.sqlite" in result.err
    shutil.copyfile(old.path / "spare.sqlite", old.path / "store.sqlite")
    migrate(old)
    assert not (old.path / "spare.sqlite").exists()


def test_days_that_release_1_withdrew_stay_withdrawn(tmp_path):
    db, days = Database.blank(tmp_path / "new"), pd.date_range("2020-01-01", periods=4)
    for night, held in ((1, days), (2, days[[1, 3]]), (3, days[[2, 3]])):
        db.append("bars", pd.DataFrame({"night": night, "asset": "A", "date": held, "close": 1.0}))
    assert list(map(tuple, db.run(replaced_days("bars", "asset")))) == [(2, "A", "2020-01-03")]
