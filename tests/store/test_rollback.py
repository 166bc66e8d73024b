import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.settings.section import merged
from regimecl.store.disk.folder import writing
from regimecl.store.nightly import walking
from tests.store.desk import FIRST_NIGHT, PRICES, SETTINGS, Desk, assert_same_forecasts, flip_a_byte


def test_a_rollback_holds_through_the_next_nights(first_night, first_model, trained, cli):
    earlier, undone = first_night.store.status()["version"], trained.store.status()["version"]
    before = trained.published()
    assert cli("rollback", "--store", trained.path).code == 0
    pd.testing.assert_frame_equal(trained.published(), before)
    assert f"version {undone}, which was rolled back" in cli("forecast", "--store", trained.path).err

    assert trained.night("2009-07-02")["version"] == earlier
    assert trained.night("2009-07-06")["version"] == earlier
    # The mean tells whose weights serve. The volatility is also held steady around the undone version's last one.
    expected = first_model.recall(PRICES, start="2009-07-06", until="2009-07-06")
    np.testing.assert_allclose(trained.store.forecast().dropna(subset="version")["mean"], expected["mean"], rtol=1e-6)

    trained.night("2009-08-03")
    versions = trained.store.versions().set_index("version")
    assert (versions.loc[undone, "state"], versions.loc[undone + 1, "parent"]) == ("undone", earlier)
    assert_same_forecasts(trained.store.reproduce(), trained.store.ledger(), rtol=0)


def test_the_first_night_can_be_rolled_back_and_a_rollback_undone(desk, july):
    serving = desk.store.status()["version"]
    assert desk.store.rollback()["version"] == serving - 1
    assert desk.store.rollback(to=serving)["version"] == serving
    desk.night("2009-07-02")
    assert_same_forecasts(desk.store.ledger(), july.store.ledger(), rtol=0)


def test_an_unknown_version_is_refused(desk, cli):
    before = desk.files()
    for version in (0, 10**30):
        result = cli("rollback", "--store", desk.path, "--to", version)
        assert result.code == 2 and "choose from 1 to" in result.err
    assert desk.files() == before


def test_pruned_versions_can_be_reproduced_and_restored(trained):
    trained.night("2009-08-03", config={"store": {"keep_versions": 2}})
    versions = trained.store.versions()
    kept = versions["version"].tolist()[-2:]
    assert versions.query("stored")["version"].tolist() == kept
    assert sorted(int(folder.name) for folder in (trained.path / "versions").iterdir()) == kept
    assert len(list((trained.path / "state").iterdir())) == 1
    trained.file.unlink()
    ledger = trained.store.ledger()
    assert_same_forecasts(trained.store.reproduce(until="2009-06"), ledger[ledger["date"] < "2009-07"], rtol=0)

    assert trained.store.rollback(to=1)["version"] == 1
    trained.night("2009-08-04")
    warmed_up = rcl.Forecaster(config=SETTINGS).fit(PRICES, until=versions["date"].iloc[0])
    expected = warmed_up.recall(PRICES, start="2009-08-04", until="2009-08-04")
    np.testing.assert_allclose(trained.store.forecast().dropna(subset="version")["vol"], expected["vol"], rtol=1e-6)
    with pytest.raises(rcl.SettingsError, match="version 1 is the first"):
        trained.store.rollback()


def test_a_version_is_never_rebuilt_with_other_weights(desk):
    with writing(desk.path) as db:
        db.replace("versions", db.frame("SELECT * FROM versions").assign(weights_hash="of another release"))
        db.commit()
    with pytest.raises(rcl.DataError, match="cannot be rebuilt exactly"):
        desk.store.rollback(to=1)


@pytest.mark.parametrize("pattern", ["versions/{}/arrays.safetensors", "state/*/model.json", "**/*.safetensors"])
def test_a_damaged_model_is_caught_and_rollback_recovers(trained, cli, pattern):
    for file in trained.path.glob(pattern.format(trained.store.status()["version"])):
        flip_a_byte(file)
    assert trained.store.status()["damaged"]
    call = "retrain", trained.feed("2009-07-06"), "--store", trained.path, "--until", "2019"
    result = cli(*call)
    assert result.code == 3 and "checksum" in result.err and "regimecl rollback" in result.err
    assert (trained.store.forecast()["date"] == "2009-07-02").all()
    assert cli("rollback", "--store", trained.path).code == 0
    assert cli(*call).code == 0
    status = trained.store.status()
    assert (status["as_of"], status["stale"], status["damaged"]) == ("2009-07-06", False, [])
    assert_same_forecasts(trained.store.reproduce(), trained.store.ledger(), rtol=0)


def test_rolling_back_to_the_serving_version_only_repairs(desk, july):
    serving = desk.store.status()["version"]
    for file in desk.path.rglob("*.safetensors"):
        file.unlink()
    assert desk.store.rollback(to=serving)["version"] == serving
    desk.night("2009-07-02")
    assert_same_forecasts(desk.store.ledger(), july.store.ledger(), rtol=0)


def test_a_damaged_earlier_version_is_cleared_without_undoing_anything(desk):
    serving = desk.store.status()["version"]
    flip_a_byte(desk.path / f"versions/{serving - 1}/arrays.safetensors")
    assert f"--to {serving} undoes nothing" in desk.store.status()["notices"][-1]
    assert desk.store.rollback(to=serving)["version"] == serving and desk.store.verify() == []


def test_a_crisis_of_long_ago_is_pinned_again_with_its_examples(tmp_path, monkeypatch):
    """Neither a night that does not train nor a walk in stretches may drop them first."""
    monkeypatch.setattr("regimecl.model.forecasting.schedule.IMPORTANCE_ROWS", 64)
    regimes = {
        "dated": [{"start": "2007", "state": "calm"}, {"start": "2009-03", "state": "normal"}],
        "crises": [{"name": "summer", "start": "2008-08-01", "end": "2008-08-29"}],
        "built_in_crises": [],
    }
    first = Desk(tmp_path)
    first.night(FIRST_NIGHT, config=merged(SETTINGS, {"regimes": regimes, "training": {"window_days": 30}}))
    first.store.rollback(to=1)
    memories = []
    for bars, days in ((10**6, ["07-02"]), (10**6, ["06-11", "07-02"]), (1650, ["07-02"])):
        monkeypatch.setattr(walking, "BARS_AT_ONCE", bars)
        desk = first.copy(tmp_path / str(len(memories)))
        for day in days:
            desk.night(f"2009-{day}")
        memories.append(desk.store.memory().query("crisis == 'summer'"))
    assert len(memories[0]) and [len(each) for each in memories] == [len(memories[0])] * 3
    assert all(each.equals(memories[0]) for each in memories)
