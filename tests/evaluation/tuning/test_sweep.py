import datetime as dt
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

from regimecl import backtest, load_run
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.tuning import trials
from regimecl.evaluation.tuning import tune as sweeping
from regimecl.settings import load_settings, merged
from tests.evaluation.backtesting.simulated import simulated_run
from tests.evaluation.tuning.small import CONFIG, UNTIL, prices, reference_sweep, small_sweep

ONE_SEED = {"tune": {"seeds": 1}}


@pytest.fixture
def walked(monkeypatch):
    """The trials that get run, which stay in this process."""
    names = []

    def score_trials(course, settings):
        names.extend(settings.methods)
        return trials.score_trials(course, settings)

    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr(sweeping, "score_trials", score_trials)
    return names


@pytest.fixture
def counted(monkeypatch):
    """The trials that would be run, each of which scores 1."""
    names = []

    def score_trials(course, settings):
        names.extend(settings.methods)
        return {name: dict.fromkeys(trials.MEASURES, 1.0) for name in settings.methods}

    monkeypatch.setattr(sweeping, "score_trials", score_trials)
    return names


def test_a_trial_scores_what_a_backtest_of_its_settings_shows():
    table = reference_sweep().trials
    assert len(table) == table["forecast_loss"].nunique() == 10
    trial = table.set_index(["candidate", "seed"]).loc["si.strength=100.0", 1]
    run = backtest(prices(), challengers=[], until=UNTIL, seed=1, config=merged(CONFIG, {"si": {"strength": 100}}))

    realised = np.log(prices(UNTIL)).diff().pow(2).rolling(10).sum().shift(-10).stack()
    forecasts = run.forecasts.query("horizon == 10").set_index(["date", "asset"])["vol"]
    ratio = (realised.reindex(forecasts.index) / forecasts**2).dropna()
    assert trial["forecast_loss"] == pytest.approx((ratio - np.log(ratio) - 1).mean(), rel=1e-6)
    past = run.retention.query("regime < after")["loss"]
    assert trial["past_loss"] == pytest.approx(past.prod() ** (1 / len(past)))
    assert trial["average_forgetting"] == pytest.approx(run.forgetting()["average_forgetting"].iloc[0])
    assert trial["fz0"] == pytest.approx(run.summary()["fz0"].iloc[0], rel=0.02)


def test_prices_after_until_change_nothing():
    wild = prices()
    wild.loc["2009-07":] *= np.exp(np.random.default_rng(0).normal(0, 0.05, wild.loc["2009-07":].shape))
    pd.testing.assert_frame_equal(small_sweep(given=wild).trials, reference_sweep().trials, check_exact=True)


def test_an_interrupted_sweep_resumes_and_stacking_does_not_matter(tmp_path, walked):
    def interrupt(_, done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small_sweep({"tune": {"stack": 4}}, out=tmp_path / "sweep", progress=interrupt)
    assert len(walked) == 4
    assert not (tmp_path / "sweep/best.toml").exists()
    resumed = small_sweep(out=tmp_path / "sweep")
    assert len(walked) == len(set(walked)) == 10
    pd.testing.assert_frame_equal(resumed.trials, reference_sweep().trials, check_exact=True)


@pytest.mark.parametrize(
    ("options", "again"),
    [
        ({}, 0),
        ({"changes": {"tune": {"retention_weight": 0.9}, "challengers": ["har"]}}, 0),
        ({"changes": {"tune": {"grid": {"si": {"strength": [0.01, 7.0]}}}}}, 2),
        ({"changes": {"tune": {"seeds": 3}}}, 5),
        ({"changes": {"training": {"steps": 4}}}, 10),
        ({"changes": {"optimiser": {"rate": 0.0123}}}, 10),
        ({"until": "2009-06-29"}, 10),
        ({"given": prices()[["JPM", "SP500"]]}, 10),
    ],
    ids=range(8),
)
def test_only_trials_that_still_hold_are_reused(tmp_path, counted, monkeypatch, options, again):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr("regimecl.evaluation.tuning.tune._write", lambda *_: None)
    small_sweep(out=tmp_path / "sweep")
    small_sweep(out=tmp_path / "sweep", **options)
    assert len(counted) == 10 + again


def test_a_users_file_stays_in_the_folder(tmp_path, counted, monkeypatch):
    monkeypatch.setattr(sweeping, "_write", lambda *_: None)
    small_sweep(out=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    small_sweep(out=tmp_path)
    assert len(counted) == 10
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_of_something_else_is_refused_before_any_work(tmp_path, counted):
    (tmp_path / "best.toml").write_text("mine")
    with pytest.raises(SettingsError, match="not empty"):
        small_sweep(out=tmp_path)
    assert not counted
    assert (tmp_path / "best.toml").read_text() == "mine"


def test_until_is_needed_and_must_leave_something_to_score():
    with pytest.raises(SettingsError, match="until: give the last day"):
        small_sweep(until=None)
    with pytest.raises(DataError, match="choose a later `until`"):
        small_sweep(until="2008-01-10")


def test_tuned_until_is_the_last_day_that_any_tuning_read(counted):
    assert small_sweep(until="2009-05-31").best["tuned_until"] == dt.date(2009, 5, 31)
    assert small_sweep({"tuned_until": "2015"}).best["tuned_until"] == dt.date(2015, 12, 31)


def test_a_variant_is_tuned_in_its_own_table():
    variants = {"mine": {"method": "si+agem", "si": {"strength": 1.0, "damping": 0.5}}}
    sweep = small_sweep(ONE_SEED | {"variants": variants, "methods": ["ewc", "si"]}, method="mine")
    best = load_settings(sweep.best)
    assert best.methods == ("mine", "si")
    assert best.si.strength == 1
    si = best.method_of("mine")[1].si
    assert (f"si.strength={si.strength}", si.damping) == (sweep.candidates["candidate"][0], 0.5)


def test_a_worker_of_another_release_is_refused():
    with pytest.raises(SettingsError, match="install the same"):
        trials.score_trials(trials.Course(None, None, None, None, version="0.0.0"), load_settings())


def test_the_command_writes_settings_that_backtest_and_retrain_take(cli, tmp_path):
    source, config, out, run = (tmp_path / name for name in ("prices.csv", "settings.toml", "sweep", "run"))
    prices("2009-08").to_csv(source)
    config.write_text(tomli_w.dumps(merged(CONFIG, ONE_SEED)))
    simulated_run({"si": 1}, "A", 60).save(run)
    done = cli("tune", source, "--until", UNTIL, "--out", out, "--config", config, "--run", run)
    assert done.code == 0, done.err

    winner = pd.read_csv(out / "candidates.csv")["candidate"][0]
    best = tomllib.loads((out / "best.toml").read_text())
    assert winner in done.out
    assert winner == f"si.strength={best['si']['strength']}"
    assert (best["tuned_until"], best["training"]) == (dt.date(2009, 6, 30), CONFIG["training"])
    assert "until" not in best
    assert len(pd.read_csv(out / "trials.csv")) == 5
    assert "Adapting against remembering" in (out / "report.html").read_text()
    assert load_run(run).extras["tuning_candidates"]["candidate"][0] == winner
    assert "Adapting against remembering" in (run / "report.html").read_text()

    tuned = backtest(source, challengers=[], config=out / "best.toml")
    assert tuned.forecasts["date"].max() == pd.Timestamp("2009-08-31")
    assert UNTIL in tuned.verdict()
    assert cli("retrain", source, "--store", tmp_path / "store", "--config", out / "best.toml").code in (0, 4)


def test_the_command_needs_until(cli, tmp_path):
    done = cli("tune", "--out", tmp_path / "sweep")
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "until" in done.err
