"""The Parquet mirror changes no figure, whatever happens to the store or to it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regimecl.store.database import cells, mirror
from tests.markets import closes
from tests.store.desk import PRICES, Desk, flip_a_byte

REVISED = PRICES.mask(PRICES.eq(PRICES.loc["2008-01-15"]), PRICES * 1.03).drop(pd.Timestamp("2009-06-08"))
WIDER = REVISED.join(closes(["XOM"], "2008", "2009"))


def readings(store):
    tables = [store.ledger(), store.ledger(model="gjr-fhs", horizon=np.int64(10)), store.ledger(asset="KO")]
    tables += [store.saved_forecasts().forecasts["gjr-fhs"](10).sort_values(["asset", "date"], ignore_index=True)]
    tables += [store.prices(night) for night in store.nights()["night"]]
    assert all(map(len, tables))
    return [table.drop(columns="published_at", errors="ignore") for table in tables]


def assert_same(found, expected):
    for pair in zip(readings(found), expected, strict=True):
        pd.testing.assert_frame_equal(*pair, check_exact=True)


@pytest.fixture(scope="module")
def first_mirrored(first_night, tmp_path_factory):
    desk = first_night.copy(tmp_path_factory.mktemp("mirrored"))
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(mirror, "FEWEST_ROWS", 1)
        desk.night("2009-06-11")
    return desk


@pytest.fixture(scope="module")
def sound(first_mirrored, tmp_path_factory):
    """The readings of a backup, which has no mirror, before and after another night."""
    desk = Desk(tmp_path_factory.mktemp("sound"))
    first_mirrored.store.backup(desk.path)
    before = readings(desk.store)
    desk.night("2009-07-02", REVISED)
    return before, readings(desk.store)


@pytest.fixture
def mirrored(first_mirrored, tmp_path):
    return first_mirrored.copy(tmp_path)


def test_a_mirrored_store_reads_as_its_twin_through_revisions_and_new_assets(
    mirrored, copy_of_first_night, monkeypatch
):
    twin = copy_of_first_night()
    twin.night("2009-06-11")
    for day, prices, fewest in (("2009-06-15", REVISED, 10**9), ("2009-06-30", WIDER, 1), ("2009-07-02", WIDER, 10**9)):
        twin.night(day, prices)
        with monkeypatch.context() as patched:
            patched.setattr(mirror, "FEWEST_ROWS", fewest)
            mirrored.night(day, prices)
        assert_same(mirrored.store, readings(twin.store))
    assert len(list(mirrored.path.glob("mirror/*"))) == 4 and not (twin.path / "mirror").exists()


def test_old_rows_come_from_the_mirror(mirrored):
    before = mirrored.store.prices()
    mirrored.query("DELETE FROM bars WHERE date < '2009'")
    assert mirrored.store.prices().equals(before)


def rename_a_column(file):
    file.write_bytes(file.read_bytes().replace(b"close", b"cLose").replace(b"var_99", b"var_98"))


@pytest.mark.parametrize("harm", [flip_a_byte, rename_a_column, Path.unlink])
def test_a_damaged_mirror_only_slows_reading(mirrored, sound, monkeypatch, caplog, harm):
    for file in list(mirrored.path.glob("mirror/*")):
        harm(file)
    assert_same(mirrored.store, sound[0])
    assert ("reading is slow" in caplog.text) == any(mirrored.path.glob("mirror/*"))
    assert mirrored.store.verify() == []

    monkeypatch.setattr(mirror, "FEWEST_ROWS", 1)
    mirrored.night("2009-07-02", REVISED)  # which adds sound files to the damaged ones
    assert_same(mirrored.store, sound[1])


def test_a_mirror_that_is_deleted_as_the_warning_advises_is_remade(mirrored, sound, monkeypatch, caplog):
    monkeypatch.setattr(mirror, "FEWEST_ROWS", 1000)
    shutil.rmtree(mirrored.path / "mirror")
    mirrored.night("2009-07-02", REVISED)
    assert len(list(mirrored.path.glob("mirror/*"))) == 2
    caplog.clear()
    assert_same(mirrored.store, sound[1])
    assert not caplog.text


def test_a_mirror_outlives_an_upgrade_of_pandas(copy_of_first_night, sound, monkeypatch):
    desk = copy_of_first_night()
    with monkeypatch.context() as patched:
        patched.setattr(mirror, "FEWEST_ROWS", 1)
        patched.setitem(cells._TYPES, "asset", object)  # as before pandas 3
        desk.night("2009-06-11")
    assert_same(desk.store, sound[0])
