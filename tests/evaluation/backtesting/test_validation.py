"""The pack's figures, against slow and obvious derivations."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import power_divergence

from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.statistics.comparison import diebold_mariano
from tests.evaluation.backtesting.simulated import SCALES, market, normal_forecasts, simulated_run
from tests.markets import long_prices

TWO = {"si+agem": 1.0, "gjr-fhs": 1.3}


@pytest.fixture(scope="module")
def run():
    return simulated_run()


def joined(run, horizon):
    """Forecasts with their outcomes and QLIKE, by plain pandas."""
    prices = run.prices.assign(step=np.log(run.prices["close"]).groupby(run.prices["asset"]).diff())
    steps = prices.groupby("asset")["step"]
    prices["total"] = sum(steps.shift(-ahead) for ahead in range(1, horizon + 1))
    prices["variance"] = sum(steps.shift(-ahead) ** 2 for ahead in range(1, horizon + 1))
    rows = run.forecasts.query("horizon == @horizon").merge(prices[["asset", "date", "total", "variance"]]).dropna()
    ratio = rows["variance"].clip(lower=1e-10) / rows["vol"] ** 2
    return rows.assign(qlike=ratio - np.log(ratio) - 1, breach=rows["total"] < -rows["var_99"])


def mean_ratio(rows, model, rival="gjr-fhs"):
    means = rows.groupby(["model", "asset"])["qlike"].mean()
    return (means[model] / means[rival]).mean()


@pytest.mark.parametrize("horizon", [1, 10])
def test_losses_and_ratios(run, horizon):
    rows, summary = joined(run, horizon), run.summary()
    crisis = rows[rows["date"].between("2008-09-01", "2009-03-31")]
    assert list(summary.index) == list(SCALES)
    for model in SCALES:
        assert summary.loc[model, f"qlike_{horizon}d"] == pytest.approx(rows.query("model == @model")["qlike"].mean())
        assert summary.loc[model, f"qlike_{horizon}d_ratio"] == pytest.approx(mean_ratio(rows, model))
        assert summary.loc[model, f"qlike_{horizon}d_ratio_in_2008"] == pytest.approx(mean_ratio(crisis, model))
    assert not summary.columns.str.contains("2020|crisis-").any()


def test_tail_losses(run):
    rows = joined(run, 1)
    fz0 = (-rows["total"] - rows["var_975"]).clip(lower=0) / (0.025 * rows["es_975"])
    fz0 = (fz0 + rows["var_975"] / rows["es_975"] + np.log(rows["es_975"]) - 1).groupby(rows["model"]).mean()
    pinball = ((rows["total"] + rows["var_99"]) * (0.01 - rows["breach"])).groupby(rows["model"]).mean()
    assert run.summary()["fz0_difference"].to_dict() == pytest.approx((fz0 - fz0["gjr-fhs"]).to_dict())
    assert run.summary()["pinball"].to_dict() == pytest.approx(pinball.to_dict())


def test_tests_by_asset_and_their_shares(run):
    rows, by_asset = joined(run, 1).query("model == 'joint' and asset == 'B'"), run.summary(by_asset=True)
    assert list(by_asset.index[:4]) == [("si+agem", "A"), ("si+agem", "B"), ("si+agem", "C"), ("finetune", "A")]
    own = by_asset.loc["joint", "B"]
    assert (own["days"], own["breaches_99"]) == (1479, rows["breach"].sum())
    kupiec = power_divergence(np.bincount(rows["breach"]), len(rows) * np.array([0.99, 0.01]), lambda_="log-likelihood")
    assert own["kupiec_99_p"] == pytest.approx(kupiec.pvalue)

    summary = run.summary()
    assert summary.loc["joint", "kupiec_99_pass"] == (by_asset.loc["joint", "kupiec_99_p"] >= 0.05).mean()
    assert summary["breach_rate_99_10d"].to_dict() == pytest.approx(
        joined(run, 10).groupby("model")["breach"].mean().to_dict()
    )
    assert (summary.loc["ewma"].filter(regex="(kupiec.*|christoffersen|z2|pit|coverage_10d)_pass") == 0).all()
    assert (summary.loc["si+agem"].filter(like="_pass") > 0.5).all()


def test_regimes_and_crises(run):
    rows = joined(run, 10)
    row = run.by_regime(against="ewma").query("regime == 1 and model == 'joint'").squeeze()
    inside = rows[rows["date"].between(row["start"], row["end"])]
    assert (row["state"], row["days"], row["against"]) == ("crisis", 500, "ewma")
    assert row["qlike_10d_ratio"] == pytest.approx(mean_ratio(inside, "joint", "ewma"))
    assert run.by_regime().query("model == 'joint'")["days"].sum() == 1479

    crises = run.by_crisis().query("model == 'joint'").set_index("crisis")
    assert crises["named"].to_dict() == {"2008": True, "crisis-2006-12-04": False}
    assert crises.loc["2008", "qlike_10d"] == pytest.approx(run.summary().loc["joint", "qlike_10d_in_2008"])


def test_daily_losses_feed_the_comparisons(run):
    daily = joined(run, 10).groupby(["model", "date"])["qlike"].mean()
    assert run.daily_losses().set_index(["model", "date"])["qlike_10d"].dropna().to_dict() == pytest.approx(
        daily.to_dict()
    )
    tests = run.comparisons().query("kind == 'all' and loss == 'qlike_10d'").set_index(["model", "against"])
    expected = diebold_mariano((daily["finetune"] - daily["ewma"]).to_numpy(), 10)
    assert tuple(tests.loc[("finetune", "ewma"), ["statistic", "p"]]) == pytest.approx(expected)
    results = {"finetune": "better", "joint": "tied", "gjr-fhs": "better", "ewma": "better"}
    assert tests.loc["si+agem", "result"].to_dict() == results
    assert tests.loc[("ewma", "gjr-fhs"), "result"] == "worse"
    assert list(run.summary().query("mcs_qlike_10d").index) == ["si+agem", "joint"]


def test_breaches_are_dated_by_forecast_and_by_outcome(run):
    expected = joined(run, 10).query("breach and model == 'si+agem' and asset == 'A'")
    found = run.breaches().query("horizon == 10 and model == 'si+agem' and asset == 'A'")
    assert list(found["date"]) == list(expected["date"])
    assert list(found["realised_on"]) == [day + pd.offsets.BDay(10) for day in expected["date"]]
    assert list(found["realised_return"]) == pytest.approx(list(expected["total"]))


def test_traffic_light_counts_the_last_250_outcomes(run):
    breaches = joined(run, 1).query("model == 'ewma' and asset == 'C'")["breach"]
    light = run.traffic_light("ewma", "C")
    assert list(light["breaches"]) == list(breaches.rolling(250, min_periods=1).sum())
    assert light["date"].iloc[-1] == run.prices["date"].max()
    own = run.summary(by_asset=True).loc["ewma", "C"]
    assert (own["zone"], own["red_share"]) == (light["zone"].iloc[-1], (light["zone"].iloc[249:] == "red").mean())


def test_pit_histogram_is_u_shaped_when_risk_is_understated(run):
    counts = run.pit_histogram().query("model == 'ewma'").groupby("low")["count"].sum()
    assert (len(counts), counts.sum()) == (20, 3 * 1479)
    assert min(counts.iloc[[0, -1]]) > 2 * counts.iloc[10]


def test_pit_histogram_counts_both_ends_and_skips_what_is_missing():
    pit = np.append([0, 0.1, 0.3, 1], np.full(6, np.nan))
    run = simulated_run({"si": 1}, "A", 30, (1,), config={"validation": {"pit_bins": 4}}, pit=pit)
    assert run.pit_histogram()["count"].tolist() == [2, 1, 0, 1]


def test_outcomes_stay_open_at_the_end(run):
    series = run.outcomes("joint", "B", 10)
    expected = joined(run, 10).query("model == 'joint' and asset == 'B'")
    assert list(series["realised_vol"].iloc[:-10]) == pytest.approx(list(np.sqrt(expected["variance"])))
    assert series[["realised_on", "realised_return"]].iloc[-10:].isna().all(axis=None)
    assert_frame_equal(run.latest(), run.forecasts.query("date >= '2010-09-30'").reset_index(drop=True))


def test_one_assets_run_agrees_with_its_row(run):
    columns = ["qlike_10d_ratio", "fz0", "dm_qlike_1d"]
    expected = run.summary(by_asset=True).xs("B", level="asset")[columns]
    assert_frame_equal(run.for_asset("B").summary()[columns], expected)


def test_unknown_names_get_a_suggestion(run):
    with pytest.raises(SettingsError, match="did you mean 'gjr-fhs'"):
        run.by_regime(against="gjr")
    with pytest.raises(SettingsError, match="choose from A, B, C"):
        run.traffic_light(asset="Z")
    with pytest.raises(SettingsError, match="no horizon 5"):
        run.outcomes(horizon=5)


def test_row_order_does_not_matter_and_the_result_repeats(run):
    def by_date(forecasts):
        return forecasts.sort_values(["date", "horizon"], kind="stable")

    assert_frame_equal(simulated_run(edit=by_date).summary(), run.summary())


def gap(forecasts):
    return (forecasts["asset"] == "B") & (forecasts["date"].dt.year == 2006)


def test_a_day_that_one_model_lacks_is_dropped_for_all_and_reported():
    def spoil(forecasts):
        """A quarter of the year each is absent, NaN, infinite and zero."""
        rows, quarter = gap(forecasts) & (forecasts["model"] == "gjr-fhs"), forecasts["date"].dt.quarter
        vol = forecasts["vol"].mask(rows, quarter.map({2: np.nan, 3: np.inf, 4: 0.0}))
        return forecasts.assign(vol=vol)[~rows | (quarter > 1)]

    run, without = simulated_run(TWO, edit=spoil), simulated_run(TWO, edit=lambda rows: rows[~gap(rows)])
    assert_frame_equal(run.summary(), without.summary())
    assert without.notices == []
    assert "Notice: gjr-fhs has no usable forecast on 260 days of B;" in run.verdict()


def test_an_asset_that_one_model_lacks_is_not_scored():
    run = simulated_run(TWO, edit=lambda rows: rows.query("model != 'gjr-fhs' or asset != 'C'"))
    assert list(run.summary()["assets"]) == [2, 2]
    assert list(run.summary(by_asset=True)["days"]) == [1479, 1479, 0] * 2
    assert "No forecast of si+agem can be scored" in run.for_asset("C").verdict()


def test_assets_keep_their_own_calendars_and_count_by_their_days():
    closes, vol = market()
    closes.iloc[:1400, 1] = closes.iloc[::7, 2] = np.nan
    forecasts = normal_forecasts(closes, vol, TWO)
    run = simulated_run(TWO, prices=long_prices(closes), forecasts=forecasts.drop(columns="pit"), pit=np.nan)
    means = joined(run, 10).groupby(["model", "asset"])["qlike"].agg(["mean", "size"])
    own, rival = means.loc["si+agem"], means.loc["gjr-fhs"]
    expected = np.average(own["mean"] / rival["mean"], weights=own["size"])
    assert run.summary().loc["si+agem", "qlike_10d_ratio"] == pytest.approx(expected)
    assert run.summary()["pit_pass"].isna().all()


def test_other_horizons_and_levels_are_tested_too():
    config = {"risk": {"var_levels": [0.995]}}
    run = simulated_run(TWO, horizons=(1, 5, 20), config=config, edit=lambda rows: rows.eval("var_995 = 2.576 * vol"))
    own = run.summary().loc["si+agem"]
    assert own["breach_rate_995"] == pytest.approx(0.005, abs=0.002)
    assert own[["kupiec_995_pass", "coverage_5d_pass", "coverage_20d_pass"]].min() > 0.5
    assert "5-day volatility" in run.verdict()


def test_the_upper_var_is_breached_by_rises():
    run = simulated_run(TWO, assets=["A"], edit=lambda rows: rows.eval("var_99_up = vol"))
    rows = joined(run, 1)
    expected = (rows["total"] > rows["var_99_up"]).groupby(rows["model"]).mean()
    assert run.summary()["breach_rate_99_up"].to_dict() == pytest.approx(expected.to_dict())


def test_a_gain_on_tuned_days_only_is_no_gain():
    def worse_later(rows):
        return rows.assign(vol=rows["vol"] * np.where((rows["model"] == "si") & (rows["date"] > "2010"), 1.5, 1))

    scales = {"si": 1, "base": 1.3}
    overall, later = (
        simulated_run(scales, ["A"], edit=worse_later, config=config).gains()["change"]
        for config in ({}, {"tuned_until": "2009"})
    )
    assert (overall < 0).all() and (later > 0).all()


def test_tuned_days_are_marked():
    run = simulated_run(TWO, config={"tuned_until": "2006"})
    assert list(run.summary()["in_sample_days"]) == [500, 500]
    assert list(run.by_regime().query("model == 'si+agem'")["in_sample_days"]) == [480, 20, 0]
    assert run.daily_losses().query("in_sample")["date"].max() == pd.Timestamp("2006-12-29")
    assert run.comparisons().query("kind == 'untuned' and loss == 'fz0'")["days"].tolist() == [979]


def test_prices_that_do_not_match_the_forecasts_are_refused():
    closes, _ = market()
    with pytest.raises(DataError, match="on days with no price"):
        simulated_run(TWO, prices=long_prices(closes[["A", "B"]])).summary()
    with pytest.raises(DataError, match="on days with no price"):
        simulated_run(TWO, prices=long_prices(closes.iloc[:-1])).summary()
