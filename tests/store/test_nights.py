import datetime as dt
import hashlib
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import regimecl as rcl
from regimecl.continual import learner
from regimecl.continual.gate import Gate, GateDecision
from regimecl.data.series import prices_hash
from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.disk.folder import read
from regimecl.store.nightly import walking
from tests.markets import closes
from tests.store.desk import FIGURES, FIRST_NIGHT, KEYS, PRICES, REPLAY, SETTINGS, Desk, assert_same_forecasts


def test_uneven_nights_equal_one_backtest(trained):
    for day in ("2009-07-06", "2009-08-31", "2009-09-01"):
        trained.night(day)
    run = rcl.backtest(PRICES, challengers="gjr-fhs", until="2009-09-01", config=SETTINGS)
    store = trained.store
    pd.testing.assert_frame_equal(store.ledger()[run.forecasts.columns], run.forecasts, rtol=1e-6)
    pd.testing.assert_frame_equal(store.updates()[run.updates.columns], run.updates)
    for name in ("regimes", "crises", "prices"):
        pd.testing.assert_frame_equal(getattr(store, name)(), getattr(run, name))
    assert set(map(tuple, store.memory().to_numpy())) == set(map(tuple, run.memory.to_numpy()))


@pytest.mark.slow
def test_the_sample_advanced_through_2020_equals_one_backtest(tmp_path):
    store = rcl.Store(tmp_path / "store")
    for day in ("2019-12-31", "01-02", "02-26", "02-27", "02-28", "03-02", "03-16", "06-30", "07-01", "11-09", "12-31"):
        store.retrain(until=day if len(day) == 10 else f"2020-{day}")
    run = rcl.backtest(challengers="gjr-fhs", until="2020")
    assert_same_forecasts(store.ledger(), run.forecasts, rtol=1e-4)


def test_outside_series_are_walked_and_kept(tmp_path):
    desk, series = Desk(tmp_path), tmp_path / "fear.csv"
    fear = PRICES["SP500"].pct_change().abs().ewm(10).mean().dropna().rename("fear")
    fear.to_csv(series)
    outside = {"fear": {"source": str(series)}, "slow": {"source": str(series), "lag_days": 60}}
    config = SETTINGS | {"warmup_years": 2.3, "outside": outside}
    desk.night("2009-06-10", until="2009-06-10", config=config)
    fear["2009-06":].to_csv(series)
    desk.night("2009-06-15", until="2009-06-15")
    fear.to_csv(series)
    run = rcl.backtest(PRICES, challengers="gjr-fhs", until="2009-06-15", config=config)
    assert_same_forecasts(desk.store.ledger(), run.forecasts.query("model not in @run.ablations"))

    fear["2009-06-12"] *= 3
    fear.to_csv(series)
    assert "outside.fear: the source revised 2009-06-12" in desk.night("2009-06-16", until="2009-06-16")["notices"][0]
    series.unlink()
    assert_same_forecasts(desk.store.reproduce(), desk.store.ledger())


def test_walking_in_stretches_changes_nothing_on_a_first_night_or_one_that_goes_back(tmp_path, monkeypatch):
    prices = PRICES.assign(JPM=PRICES["JPM"]["2008-09":], KO=PRICES["KO"][:"2008-11"])["2008":]
    revised = prices.join(closes(["XOM"], "2007-10"), how="outer")
    revised.loc["2008-02-05", "SP500"] *= 1.01
    whole, parts = (rcl.Store(tmp_path / name) for name in ("whole", "parts"))
    PRICES["SP500"].pct_change().abs().ewm(10).mean().dropna().rename("fear").to_csv(fear := tmp_path / "fear.csv")
    config = SETTINGS | {"warmup_years": 0.3, "outside": {"fear": {"source": str(fear)}}}
    walks, walk = [], walking.Walk
    monkeypatch.setattr("regimecl.evaluation.challengers.running.ASSETS_AT_ONCE", 2)
    monkeypatch.setattr(walking, "Walk", lambda *arguments: walks.append(1) or walk(*arguments))
    for feed, day, stretches in ((prices, FIRST_NIGHT, 3), (revised, "2009-07-02", 3), (revised, "2009-08-03", 1)):
        statuses = []
        for store, bars, count in ((whole, 10**6, 1), (parts, 170, stretches)):
            monkeypatch.setattr(walking, "BARS_AT_ONCE", bars)
            statuses.append(store.retrain(feed, until=day, config=config))
            assert min(len(walks), 3) == count
            walks.clear()
        for key in ("reason", "version", "assets", "crisis_losses", "suspect"):
            assert statuses[0][key] == statuses[1][key]
    for name in [
        "ledger",
        "updates",
        "versions",
        "regimes",
        "crises",
        "crisis_losses",
        "retention",
        "memory",
        "events",
        "changes",
    ]:
        tables = (getattr(store, name)().drop(columns="published_at", errors="ignore") for store in (parts, whole))
        pd.testing.assert_frame_equal(*tables, obj=name)
    assert parts.verify() == []


def test_the_challengers_notices_cover_every_stretch(tmp_path, monkeypatch):
    def first_day(_, name, panel, rows, faults):
        yield f"{name} from {panel.days[rows].min()}"

    monkeypatch.setattr(walking.Challenge, "_notices", first_day)
    monkeypatch.setattr(walking, "BARS_AT_ONCE", 260)
    notices = Desk(tmp_path).night("2008-04", PRICES[["KO"]], config=SETTINGS | {"warmup_years": 0.3})["notices"]
    assert [notice[:17] for notice in notices if "gjr-fhs" in notice] == ["gjr-fhs from 2007", "gjr-fhs from 2008"]


def test_history_is_backfill_and_missed_nights_are_late(july):
    ledger = july.store.ledger()
    assert (ledger["backfill"] == (ledger["date"] < FIRST_NIGHT)).all()
    assert (ledger["late"] == ~ledger["date"].isin(pd.to_datetime([FIRST_NIGHT, "2009-07-02"]))).all()
    assert (ledger["night"] == np.where(ledger["date"] <= FIRST_NIGHT, 1, 2)).all()


def test_forecasts_gain_their_outcome_when_it_closes(first_night, july):
    before, after = (desk.store.ledger().set_index(KEYS) for desk in (first_night, july))
    pd.testing.assert_frame_equal(after.loc[before.index, FIGURES], before[FIGURES], check_exact=True)
    for horizon in (1, 10):
        rows = july.store.ledger(model="gjr-fhs", asset="JPM", horizon=horizon).set_index("date")
        expected = np.log(PRICES["JPM"][:"2009-07-02"]).diff(horizon).shift(-horizon).reindex(rows.index)
        np.testing.assert_allclose(rows["realised_return"], expected, atol=1e-12)
        assert rows["breach"].isna().sum() == horizon
        assert (rows["breach"].fillna(False) == (-expected > rows["var_99"])).all()
        assert rows["breach"].any()


def test_the_database_itself_refuses_to_rewrite_the_ledger(july):
    for statement in ("DELETE FROM ledger", "UPDATE ledger SET var_99 = 1", "UPDATE ledger SET realised_return = 0"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            july.query(statement)


def test_a_version_records_its_origin_and_each_forecast_its_version(july):
    store = july.store
    versions, newest = store.versions(), store.versions().iloc[-1]
    assert versions["parent"].tolist()[1:] == versions["version"].tolist()[:-1]
    assert (newest["version"], newest["state"], newest["night"]) == (store.status()["version"], "serving", 2)
    assert (newest["date"], newest["seed"], newest["gate"]) == (pd.Timestamp("2009-07-01"), 0, "passed")
    hashes = prices_hash(store.prices().query("date >= @FIRST_NIGHT")), "0", prices_hash(store.prices(night=1))
    assert newest["data_hash"] == hashlib.sha256(" ".join(hashes).encode()).hexdigest()
    assert newest["package_version"] == rcl.__version__
    assert versions["data_hash"].iloc[0] == prices_hash(store.prices(night=1))
    assert store.memory(version=1)["date"].max() < versions["date"].iloc[0] < store.memory()["date"].max()
    used = store.ledger(model=store.settings.methods[0]).groupby("version")["date"].min()
    assert used.tolist() == versions["date"].tolist()


def test_nothing_new_changes_no_byte(trained, cli):
    trained.night("2009-07-06", until="2009-07-06")
    before = trained.files()
    for until in ("2008", "2009-07-02", "2019"):
        result = cli("retrain", "--store", trained.path, "--until", until)
        assert (result.code, trained.files()) == (0, before)
        status = trained.store.status()
        assert (status["outcome"], status["as_of"], status["stale"]) == ("unchanged", "2009-07-06", False)


def test_a_plain_copy_is_not_taken_for_a_later_check(july, tmp_path):
    shutil.copytree(july.path, tmp_path / "copy", copy_function=shutil.copyfile)
    assert rcl.Store(tmp_path / "copy").status()["outcome"] == "published"


def test_a_replay_that_is_never_renewed_goes_stale(desk, monkeypatch):
    for days, stale in ((4, False), (6, True)):
        monkeypatch.setattr(clock, "now", lambda days=days: dt.datetime.now(dt.UTC) + dt.timedelta(days))
        assert desk.store.status()["stale"] is stale
        assert (desk.store.forecast()["stale"] == stale).all()


def refuse_at_the_gate(monkeypatch):
    monkeypatch.setattr(Gate, "rule", lambda *_: GateDecision(0.0, 0, 2.0))


def diverge(monkeypatch):
    descend = learner.descend

    def spoilt(*arguments, **options):
        descents = descend(*arguments, **options)
        descents[0].weights.values.fill_(torch.nan)
        return descents

    monkeypatch.setattr(learner, "descend", spoilt)


@pytest.mark.parametrize(("spoil", "cause"), [(refuse_at_the_gate, "would forget"), (diverge, "not finite")])
def test_a_refused_update_exits_4_and_the_approved_weights_publish(
    desk, july, first_model, cli, monkeypatch, spoil, cause
):
    approved = desk.store.status()["version"]
    spoil(monkeypatch)
    result = cli("retrain", desk.feed("2009-07-02"), "--store", desk.path, *REPLAY)
    status = desk.store.status()
    assert (result.code, status["outcome"], status["version"]) == (4, "rejected", approved)
    assert cause in result.err and cause in status["reason"]
    tonight = desk.store.forecast().dropna(subset="version")
    assert (tonight["date"] == "2009-07-02").all() and not tonight["stale"].any()

    monkeypatch.undo()
    expected = first_model.recall(PRICES, start="2009-07-02", until="2009-07-02")
    np.testing.assert_allclose(tonight["vol"], expected["vol"], rtol=1e-6)
    assert not np.allclose(july.store.forecast().dropna(subset="version")["vol"], expected["vol"], rtol=1e-6)
    assert desk.store.retrain()["outcome"] == "unchanged"


def test_refusals_in_the_first_walk_are_history(tmp_path, monkeypatch):
    refuse_at_the_gate(monkeypatch)
    desk = Desk(tmp_path)
    assert desk.night(FIRST_NIGHT, config=SETTINGS | {"warmup_years": 2.2})["outcome"] == "published"
    assert (desk.store.updates()["gate"] == "refused").any()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed from 0 to 1"),
        ({"methods": "ewc"}, "methods"),
        ({"lead": "KO"}, "lead"),
        ({"risk": {"horizons": [5]}}, "risk.horizons"),
        ({"asset_classes": {"KO": "drinks"}}, "asset_classes.KO"),
        ({"data": {"markets": {"KO": "tokyo"}}}, "market of KO"),
    ],
)
def test_settings_that_change_the_model_are_refused(desk, first_ledger, change, named):
    with pytest.raises(rcl.SettingsError, match=f"{named}.*another folder"):
        desk.night("2009-06-11", config=change)
    pd.testing.assert_frame_equal(desk.published(), first_ledger)
    assert desk.store.status()["outcome"] == "failed"


def test_other_settings_may_change_and_are_remembered(desk):
    change = {"store": {"keep_versions": 3}, "data": {"repair": "drop"}, "asset_classes": {"NEW": "gold"}}
    assert desk.night("2009-06-11", config=SETTINGS | change | {"lead": "SP500"})["outcome"] == "published"
    settings = desk.store.settings
    assert (settings.store.keep_versions, settings.data.repair, settings.data.market) == (3, ("drop",), "us")


def test_every_default_is_stored(first_night):
    def keys(table):
        return {key: keys(value) for key, value in table.items()} if isinstance(table, dict) else None

    expected = Settings().model_dump(exclude={"start": True, "until": True, "scheduler": True})
    del expected["store"]["alert_command"], expected["store"]["accept"]
    assert keys(read(first_night.path).get_metadata("settings")) == keys(expected)


def test_sources_are_remembered_from_any_directory(desk, monkeypatch, tmp_path):
    desk.feed("2009-06-12")
    monkeypatch.chdir(desk.file.parent)
    desk.store.retrain("prices.csv", until="2009-06-11")
    monkeypatch.chdir(tmp_path)
    assert desk.store.retrain()["as_of"] == "2009-06-12"
    desk.store.retrain(PRICES[:"2009-06-12"])
    with pytest.raises(rcl.SettingsError, match="no source"):
        desk.store.retrain()


def test_reading_needs_no_torch_and_writes_nothing(trained):
    calls = "status forecast ledger prices nights events versions updates memory regimes crises extras"
    script = f"""
import sys, regimecl
store = regimecl.Store(sys.argv[1])
store.settings, [getattr(store, name)() for name in {calls.split()}]
sys.exit("torch" in sys.modules)
"""
    before = trained.files()
    subprocess.run([sys.executable, "-c", script, trained.path], check=True)
    assert trained.files() == before
