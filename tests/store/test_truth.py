"""`status` never says that all is well when it is not, and no store is made by accident."""

import pytest

import regimecl as rcl
from regimecl.store.database.connection import Database
from tests.store.desk import FIRST_NIGHT, PRICES, Desk


def outcome(desk):
    status = desk.store.status()
    return status["outcome"], status["stale"]


def test_a_night_that_fails_on_its_settings_is_a_failed_night(desk, cli, tmp_path):
    (tmp_path / "bad.toml").write_text("[risk\n")
    assert cli("retrain", "--store", desk.path, "--config", tmp_path / "bad.toml").code == 2
    status = desk.store.status()
    assert outcome(desk) == ("failed", True) and "bad.toml" in status["reason"]
    assert status["last_success"] == f"{desk.store.nights()['finished'][0]:%Y-%m-%dT%H:%M:%SZ}" <= status["last_run"]
    assert desk.store.rollback()["outcome"] == "failed" and "rolled back" in desk.store.status()["notices"][0]
    assert desk.night(FIRST_NIGHT)["outcome"] == "unchanged" and outcome(desk) == ("unchanged", False)


@pytest.mark.parametrize(
    ("fault", "reason"), [(KeyboardInterrupt(), "was killed"), (OSError("disk is full"), "cannot write the store")]
)
def test_so_is_one_that_is_killed_or_cannot_write(desk, july, monkeypatch, fault, reason):
    def refuse(_):
        raise fault

    with monkeypatch.context() as patched, pytest.raises((KeyboardInterrupt, rcl.DataError)):
        patched.setattr(Database, "commit", refuse)
        desk.night("2009-07-02")
    assert outcome(desk) == ("failed", True) and reason in desk.store.status()["reason"]
    desk.store.retrain(until="2009-01")  # which reads no source
    assert desk.store.forecast()["stale"].all() and desk.store.rollback(desk.store.status()["version"])["stale"]
    desk.night("2009-07-02")
    assert outcome(desk) == ("published", False) and desk.published().equals(july.published())
    assert desk.store.events()["kind"].tolist() == ["killed"] * (reason == "was killed")


def test_a_night_that_fails_at_its_very_end_keeps_none_of_its_rows(desk, monkeypatch):
    def refuse(_):
        raise rcl.DataError("at the end")

    before, prices = desk.published(), desk.store.prices()
    monkeypatch.setattr("regimecl.store.database.mirror.keep_up", refuse)
    with pytest.raises(rcl.DataError, match="at the end"):
        desk.night("2009-06-11")
    assert desk.published().equals(before) and desk.store.prices().equals(prices)
    assert list(desk.store.nights()["outcome"]) == ["published", "failed"]


def test_no_store_is_made_by_accident(tmp_path, cli, monkeypatch):
    desk = Desk(tmp_path)
    result = cli("retrain", desk.feed("2007-06"), "--store", desk.path, "--existing")
    assert result.code == 2 and "there is no store" in result.err and not desk.path.exists()
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("regimecl.store.nightly.night.Night.run", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        desk.store.retrain(desk.file, lead="KO")
    status = desk.store.retrain()
    assert (len(status["assets"]), status["lead"]) == (3, "KO")

    (tmp_path / "begun").mkdir()
    (tmp_path / "begun" / "lock").touch()
    assert "its first call was cut short" in cli("retrain", "--store", tmp_path / "begun").err
    assert "bundled SAMPLE" in cli("retrain", "--store", tmp_path / "bare", "--until", "1990-05").err


def test_a_bare_call_after_a_failed_first_one_keeps_its_settings(tmp_path):
    desk, bad = Desk(tmp_path), PRICES.copy()
    bad.loc["2007-03-01", "KO"] = -1
    with pytest.raises(rcl.DataError):
        desk.night("2007-06", bad, seed=10**30 + 7)
    desk.feed("2007-06")
    desk.store.retrain(existing=True)
    assert {desk.store.settings.seed, *desk.store.versions()["seed"]} == {10**30 + 7} and desk.store.verify() == []


def test_a_natural_join_is_not_upset_by_the_checksums(desk):
    assert desk.query("SELECT count(*) FROM ledger NATURAL JOIN assets") == [(len(desk.published()),)]
