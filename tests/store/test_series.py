"""A store and a saved model keep the series beside the prices, and agree with a backtest of them."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.readers.covariates import read_covariates
from regimecl.store.database.connection import Database
from regimecl.store.nightly import walking
from tests.markets import option_market
from tests.store.desk import assert_same_forecasts

CLOSES, IMPLIED, RESULTS = option_market(420)
DAYS = CLOSES.index
QUICK = {"network": {"hidden": [4], "members": 1}, "training": {"steps": 3, "warmup_steps": 3}, "warmup_years": 1}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    IMPLIED.to_csv("implied.csv")
    RESULTS.to_csv("results.csv", index=False)
    return QUICK | {"data": {"market": "us", "implied": "implied.csv", "events": "results.csv"}}


@pytest.fixture
def whole_walks(monkeypatch):
    """For each night, whether it went back over all history."""
    found, walk = [], walking.Walk

    def noted(settings, prices, *rest):
        found.append(prices["date"].min() == DAYS[0])
        return walk(settings, prices, *rest)

    monkeypatch.setattr(walking, "Walk", noted)
    return found


def night(store, row, **options):
    return store.retrain(CLOSES, until=DAYS[row], **options)["notices"]


def test_nights_on_the_last_values_alone_equal_a_backtest(config, whole_walks, tmp_path, monkeypatch):
    store, spoilt = rcl.Store(tmp_path / "store"), IMPLIED.copy()
    spoilt.iloc[381, 0] /= 8
    night(store, 380, config=config)
    monkeypatch.chdir(tmp_path / "store")
    for first, last in ((381, 381), (382, 382), (383, 419)):
        spoilt[first : last + 1].to_csv(tmp_path / "implied.csv")
        night(store, last)
    assert whole_walks == [True, False, False, False]
    assert store.events()["message"].str.contains("bad print").sum() == 1
    spoilt.to_csv(tmp_path / "implied.csv")
    run = rcl.backtest(CLOSES, challengers="gjr-fhs", config=store.settings)
    pd.testing.assert_frame_equal(store.covariates(), run.covariates)
    assert_same_forecasts(store.ledger(), run.forecasts.query("model not in @run.ablations"))
    run.save(tmp_path / "run")
    pd.testing.assert_frame_equal(rcl.load_run(tmp_path / "run").covariates, run.covariates)


def test_a_store_takes_on_series_keeps_their_revisions_and_outlives_their_sources(config, whole_walks, tmp_path):
    store = rcl.Store(tmp_path / "store")
    night(store, 330, config=QUICK | {"data": {"market": "us"}})
    with pytest.raises(rcl.DataError, match="no such file"):
        night(store, 330, config={"data": {"implied": "typo.csv"}})
    IMPLIED.shift(-1).to_csv("early.csv")
    with pytest.raises(rcl.DataError, match="look-ahead"):
        night(store, 331, config={"data": {"implied": "early.csv"}})
    whole_walks.clear()
    notices = night(store, 331, config=config | {"outside": {"desk": {"source": "implied.csv"}}})
    assert "outside.desk: joins, and is learnt from now on" in notices
    joined = store.nights()["night"].max()

    revised = IMPLIED.copy()
    revised.iloc[320, 1] += 1
    revised.to_csv("implied.csv")
    assert f"implied: the source revised {DAYS[320]:%F} for B" in night(store, 332)[0]
    before, now = (store.covariates(which).set_index(["name", "asset", "date"])["value"] for which in (joined, None))
    assert (now - before)["implied", "B", DAYS[320]] == pytest.approx(0.01)

    coming = RESULTS["date"] > DAYS[340]
    RESULTS.assign(date=RESULTS["date"] + pd.to_timedelta(7 * coming, "D")).to_csv("results.csv", index=False)
    (tmp_path / "implied.csv").unlink()
    assert "Meanwhile the forecasts do without" in night(store, 333)[0]
    events = store.covariates().query("name == 'event.results'")
    assert len(events) == len(RESULTS) and (events["known"] > DAYS[332]).sum() == coming.sum()
    assert any("the implied volatility of A and B has nothing after" in line for line in night(store, 360))
    revised.to_csv("implied.csv")
    assert night(store, 361) == []
    assert whole_walks == [True, True, False, False, False]
    store.rollback(to=1)  # from before the series joined
    night(store, 400)
    assert_same_forecasts(store.reproduce(), store.ledger())
    assert store.verify() == []


def test_a_source_that_is_a_day_late_is_read_from_its_arrival_and_no_night_goes_back(config, whole_walks, tmp_path):
    late, twin = rcl.Store(tmp_path / "late"), rcl.Store(tmp_path / "twin")
    IMPLIED[:330].to_csv("implied.csv")
    night(late, 330, config=config)
    late.backup(twin.path)
    night(twin, 332)
    for row in (331, 332):
        IMPLIED[:row].to_csv("implied.csv")
        night(late, row)
    assert whole_walks == [True, False, False, False]
    assert not late.forecast()["vol"].equals(twin.forecast()["vol"])
    assert_same_forecasts(late.reproduce(), late.ledger(), rtol=0)


def test_updates_on_the_last_rows_alone_equal_a_fit(tmp_path):
    long = pd.concat({"close": CLOSES.stack(), "implied_vol": IMPLIED.stack()}, axis=1).rename_axis(["date", "asset"])
    long.loc[(DAYS[401], "A"), "implied_vol"] *= 8
    model = rcl.Forecaster(config=QUICK).fit(long[: DAYS[400]])
    for row in (401, 402):
        model.save(tmp_path / "model")
        model = rcl.Forecaster.load(tmp_path / "model").update(long[DAYS[row] : DAYS[row]])
    whole = rcl.Forecaster(config=QUICK).fit(long[: DAYS[402]])
    pd.testing.assert_frame_equal(model.forecast(), whole.forecast())
    read = read_covariates(whole.settings, rcl.read_prices(long[: DAYS[402]]))
    assert model._model.series.merge(read).equals(model._model.series.reset_index(drop=True))


def test_a_model_learns_from_the_whole_past_of_a_column_that_joins(tmp_path):
    long = pd.concat({"close": CLOSES.stack(), "implied_vol": IMPLIED.stack()}, axis=1).rename_axis(["date", "asset"])
    IMPLIED.to_csv(tmp_path / "implied.csv")
    by_column, by_source = (rcl.Forecaster(config=QUICK).fit(CLOSES[:380]) for _ in range(2))
    by_source.update(CLOSES, config={"data": {"implied": tmp_path / "implied.csv"}})
    pd.testing.assert_frame_equal(by_column.update(long).forecast(), by_source.forecast())


def test_a_walked_assets_series_does_not_serve_an_unseen_one(tmp_path):
    IMPLIED["A"].to_csv(tmp_path / "A.csv")
    model = rcl.Forecaster(config=QUICK | {"data": {"implied": tmp_path / "A.csv"}}).fit(CLOSES[["A"]])
    unseen = model.forecast(CLOSES[["B"]])
    (IMPLIED["A"] * np.linspace(1, 2, len(DAYS))).to_csv(tmp_path / "A.csv")
    pd.testing.assert_frame_equal(model.forecast(CLOSES[["B"]]), unseen)
    recalled = model.recall(CLOSES[["A"]], start=DAYS[-1])
    assert (recalled["vol"].to_numpy() > model.forecast()["vol"].to_numpy()).all()


def test_a_sweep_reads_the_series(config):
    tune = {"tune": {"seeds": 1, "grid": {"si.strength": [1.0]}}}
    rich, plain = (rcl.tune(CLOSES, until=DAYS[-1], config=each | tune).trials for each in (config, QUICK))
    assert (rich["forecast_loss"] != plain["forecast_loss"]).all()


def test_an_update_judges_a_sunday_stub_and_a_split_as_the_whole_history_would():
    bars = CLOSES["A"][:300].to_frame("close").assign(split=0.0, asset="A")
    sunday = DAYS[291] + pd.Timedelta(days=2)
    assert sunday.day_name() == "Sunday"
    bars.loc[DAYS[295] :, "close"] /= 2
    bars.loc[DAYS[295], "split"] = 2
    bars = pd.concat([bars, bars.loc[[DAYS[291]]].set_axis([sunday]).eval("close = close * 1.001")]).sort_index()
    model = rcl.Forecaster(config=QUICK).fit(bars[: DAYS[291]])
    for day in bars[sunday:].index:
        model.update(bars[day:day])
    pd.testing.assert_frame_equal(model.forecast(), rcl.Forecaster(config=QUICK).fit(bars).forecast())


def test_the_outside_series_of_format_2_are_migrated_with_their_revisions(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/2.0.0/store", tmp_path / "store")
    days = pd.bdate_range("2009-05-04", periods=4)
    log = {"night": [1, 1, 1, 2, 2], "series": "fear", "date": days[[0, 1, 2, 1, 3]], "value": [1.0, 2, 3, 4, 5]}
    with closing(Database.for_writing(folder / "store.sqlite")) as db:
        db.append("outside", pd.DataFrame(log))
        outside = {"fear": {"source": "fear.csv", "lag_days": 2}}
        db.set_metadata("settings", db.get_metadata("settings") | {"outside": outside})
        db.commit()
    store = rcl.Store(folder)
    assert store.covariates(night=1)["value"].tolist() == [1, 2, 3]
    now = store.covariates()
    assert (now["value"].tolist(), set(now["name"])) == ([1, 4, 5], {"outside.fear"})
    assert (now["known"] == days[[0, 1, 3]] + pd.Timedelta(days=2)).all() and store.verify() == []
