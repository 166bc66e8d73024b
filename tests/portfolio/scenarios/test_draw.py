import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.evaluation.backtesting.run import load_run
from regimecl.portfolio.scenarios.fidelity import fidelity_table
from regimecl.portfolio.scenarios.losses import path_losses, risk_table
from regimecl.portfolio.valuation.book import read_book
from regimecl.settings import Settings
from tests.evaluation.backtesting.simulated import simulated_run
from tests.markets import closes, long_prices
from tests.portfolio.scenarios.planted import QUICK

PRICES = closes(start="2008", until="2009")


def bootstrap(prices=PRICES, **options):
    return rcl.draw_scenarios(prices, generator="bootstrap", config=QUICK, **options)


def test_nothing_after_until_changes_anything():
    until = "2009-04-15"
    known = PRICES.assign(KO=PRICES["KO"]["2008-10":])
    later = known.assign(NEW=PRICES["KO"]["2009-05":])
    later.loc["2009-04-16":] *= np.exp(np.random.default_rng(0).normal(0, 0.03, later.loc["2009-04-16":].shape))
    weights = pd.DataFrame({"JPM": [1.0, 0.0], "NEW": [0.0, 1.0]}, pd.to_datetime(["2008-01-02", "2009-06-01"]))
    options = {"like": "gfc-2008", "compare": True, "weights": weights, "config": QUICK}

    cut, whole = rcl.draw_scenarios(known[:until], **options), rcl.draw_scenarios(later, until=until, **options)

    for table in ("paths", "fidelity", "losses", "risk", "likelihoods"):
        assert len(getattr(cut, table))
        pd.testing.assert_frame_equal(getattr(cut, table), getattr(whole, table), check_exact=True)


def test_the_seed_determines_the_paths():
    first, again, other = (rcl.draw_scenarios(PRICES, seed=seed, config=QUICK).paths for seed in (1, 1, 2))
    assert first.equals(again)
    assert not np.isin(first["log_return"], other["log_return"]).any()


def test_the_bootstrap_draws_whole_days_of_the_crisis_under_the_right_names():
    drawn = bootstrap(like="gfc-2008").paths.pivot(index=["path", "day"], columns="asset", values="log_return")
    crisis = np.log(PRICES).diff().loc["2008-09-01":"2009-03-31", drawn.columns]

    assert drawn.index.tolist() == [(path, day) for path in range(40) for day in range(1, 11)]
    assert np.abs(drawn.to_numpy()[:, None] - crisis.to_numpy()).max(axis=2).min(axis=1).max() < 1e-12


def test_losses_add_up_in_simple_returns():
    halved_and_doubled = np.log([[[0.8, 1.0], [0.625, 2.0]]])
    book = read_book({"KO": -0.1, "JPM": 0.6}, rcl.sample_prices(), Settings())
    losses = path_losses({"a": halved_and_doubled}, ["JPM", "KO"], book.on(book.last_day)[0])
    assert losses["loss"].tolist() == pytest.approx([0.4])

    risk = risk_table(pd.DataFrame({"source": "a", "loss": np.arange(201) / 1000}), 1e6).iloc[0]
    assert risk[["mean", "var_95", "var_99", "es_975", "worst"]].tolist() == pytest.approx(
        [0.1, 0.19, 0.198, 0.1975, 0.2]
    )
    assert risk["var_99_amount"] == pytest.approx(198_000)


def test_the_losses_are_those_of_the_paths_given():
    result = bootstrap(weights={"KO": -0.5, "JPM": 1.5})
    totals = np.expm1(result.paths.groupby(["path", "asset"])["log_return"].sum().unstack())
    losses = result.losses.query("source == 'bootstrap'")["loss"]
    np.testing.assert_allclose(losses, 0.5 * totals["KO"] - 1.5 * totals["JPM"])


def test_fidelity_tells_copies_from_fresh_draws_and_a_wrong_law_from_the_right_one():
    rng = np.random.default_rng(0)
    days, fresh = np.split(rng.multivariate_normal([0, 0, 0], 0.5 + 0.5 * np.eye(3), 6000), 2)
    sources = {"history": days, "copy": days, "fresh": fresh, "wrong": rng.laplace(size=(30_000, 3)) * [1, 1, 2]}
    table = fidelity_table(days, {name: rows.reshape(-1, 10, 3) for name, rows in sources.items()}).set_index("source")

    assert table["novelty"][:3].tolist() == pytest.approx([1, 0, 1], abs=0.1)
    assert table["correlation"].tolist() == pytest.approx([0.5, 0.5, 0.5, 0], abs=0.04)
    assert table.loc["fresh", "path_volatility"] == pytest.approx((10 * 2 / 3) ** 0.5, rel=0.1)
    wrong = table.loc["wrong", ["volatility_ratio", "worst_volatility_ratio", "correlation_error", "excess_kurtosis"]]
    assert wrong.tolist() == pytest.approx([4 / 3 * 2**0.5, 8**0.5, 0.5, 3], rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("paths", [1, 30])
def test_one_asset(paths):
    result = rcl.draw_scenarios(PRICES["JPM"], paths=paths, weights={"JPM": 1}, config=QUICK)
    assert len(result.paths) == 10 * paths
    assert np.isfinite(result.paths["log_return"]).all()
    assert result.fidelity["correlation"].isna().all()


def test_a_late_listing_is_proxied_and_a_very_late_one_left_out(caplog):
    prices = PRICES.assign(KO=PRICES["KO"]["2009-05":], NEW=PRICES["KO"]["2009-12":])
    result = rcl.draw_scenarios(prices, like="gfc-2008", config=QUICK)

    assert result.paths["asset"].unique().tolist() == ["SP500", "JPM", "KO"]
    assert np.isfinite(result.paths["log_return"]).all()
    assert "KO (100.0%)" in caplog.text
    assert "sessions: NEW" in caplog.text
    with pytest.raises(rcl.DataError, match="the weights name NEW, with fewer than 60 returns"):
        bootstrap(prices, weights={"NEW": 1})


def test_a_crisis_of_your_own_may_be_shorter_than_a_path():
    crises = [{"name": "Lehman <1>", "start": "2008-09-15", "end": "2008-09-30"}]
    config = {"regimes": {"crises": crises}, "scenarios": QUICK["scenarios"] | {"horizon": 20}}
    result = rcl.draw_scenarios(PRICES, like="Lehman <1>", weights={"KO": 1}, config=config)
    assert result.paths["day"].max() == 20
    assert result.risk["source"].tolist() == ["vcl", "bootstrap"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"like": "gfc2008"}, rcl.SettingsError, "did you mean 'gfc-2008'"),
        ({"like": "gfc-2008", "until": "2009-03-30"}, rcl.SettingsError, "has not ended by 2009-03-30"),
        ({"like": "covid-2020"}, rcl.SettingsError, "read prices to 2020-05-29"),
        ({"like": "gfc-2008", "prices": closes(start="2010", until="2010")}, rcl.DataError, "no stretch .* gfc-2008"),
        ({"like": "crisis", "until": "2008-06"}, rcl.DataError, "no stretch .* like crisis"),
        ({"until": "2008-02"}, rcl.DataError, "too little history"),
        ({"paths": 0}, rcl.SettingsError, "scenarios.paths"),
        ({"paths": 900_000}, rcl.SettingsError, "666,666 at most"),
        ({"weights": {"JMP": 1}}, rcl.DataError, "'JMP'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        bootstrap(**options)


@pytest.fixture
def inputs(tmp_path):
    long_prices(PRICES).to_csv(tmp_path / "prices.csv", index=False)
    (tmp_path / "quick.toml").write_text("[scenarios]\nsteps = 3\n")
    return tmp_path / "prices.csv", "--config", tmp_path / "quick.toml"


def test_the_command_writes_what_the_function_gives(cli, inputs, tmp_path):
    (tmp_path / "book.csv").write_text("asset,position\nJPM,3000000\nKO,1000000\n")
    out = tmp_path / "new" / "paths.parquet"
    done = cli(
        "scenarios", *inputs, "--like", "gfc-2008", "--paths", 7, "--out", out, "--weights", tmp_path / "book.csv"
    )
    result = rcl.draw_scenarios(
        inputs[0], like="gfc-2008", paths=7, weights={"JPM": 0.75, "KO": 0.25}, config=inputs[2]
    )

    assert done.code == 0
    assert list(result.paths) == ["path", "day", "asset", "log_return"]
    pd.testing.assert_frame_equal(pd.read_parquet(out), result.paths)
    assert f"{4e6 * result.risk.set_index('source').loc['vcl', 'es_975']:,.0f}" in done.out
    readers = {".csv": pd.read_csv, ".csv.gz": pd.read_csv, ".json": pd.read_json, ".xlsx": pd.read_excel}
    for ending, read in (readers | {"": pd.read_parquet}).items():
        result.save(path := tmp_path / f"paths{ending}")
        pd.testing.assert_frame_equal(read(path), result.paths)
    with pytest.raises(rcl.SettingsError, match=r"cannot be written as \.ods"):
        result.save(tmp_path / "paths.ods")


def test_the_command_refuses_an_output_that_would_lose_something(cli, inputs, tmp_path):
    before = inputs[0].read_bytes()
    for out in (inputs[0], tmp_path, inputs[0] / "paths.parquet"):
        done = cli("scenarios", *inputs, "--out", out)
        assert (done.code, "choose another" in done.err) == (2, True)
    assert inputs[0].read_bytes() == before


def test_a_run_keeps_the_latest_scenarios_of_each_kind(cli, tmp_path):
    run = simulated_run({"si+agem": 1.0}, assets=("A", "B"), days=900, horizons=(1,))
    run.save(tmp_path / "run")
    (tmp_path / "book.csv").write_text(f"asset,weight\n{run.lead},1\n")
    command = ["scenarios", "--run", tmp_path / "run", "--generator", "bootstrap", "--paths", 20]

    for options in (["--like", "normal", "--weights", tmp_path / "book.csv"], ["--like", "calm"], ["--like", "normal"]):
        assert cli(*command, *options).code == 0

    report = (tmp_path / "run" / "report.html").read_text()
    assert "Scenarios like normal" in report
    assert "Scenarios like calm" in report
    assert load_run(tmp_path / "run").extras["scenarios_risk.normal"].empty
    assert cli(*command, "sample").code == 2
