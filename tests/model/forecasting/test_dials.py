import numpy as np
import pytest

import regimecl as rcl
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.model.forecasting.dials import steadied, surprises
from tests.markets import closes, long_prices

PRICES = closes(("SP500", "KO"), "2018", "2020")


def run_with(**risk):
    return rcl.backtest(PRICES, challengers=["ewma"], config={"risk": risk})


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_is_the_recursion(seed):
    rng = np.random.default_rng(seed)
    vol, assets = np.exp(rng.normal(0, 0.02, (400, 2)).cumsum(axis=0)), np.repeat([0, 2, 3], [150, 1, 249])
    last, bands = np.array([[1.5, 1.0], [9, 9], [np.nan, np.nan], [0.1, 1.0]]), np.array([0.3, 0.02])
    expected, before = [], dict(enumerate(last))
    for asset, row in zip(assets, vol, strict=True):
        before[asset] = np.clip(
            np.where(np.isnan(before[asset]), row, before[asset]), row / (1 + bands), row * (1 + bands)
        )
        expected.append(before[asset])
    np.testing.assert_array_equal(steadied(vol, assets, last, bands), expected)


def test_surprise_builds_up_and_halves_in_five_days():
    panel = Panel.of(long_prices(PRICES[["SP500"]][:100]))
    variance = np.roll(panel.returns**2, -1)
    variance[69] /= 11
    np.testing.assert_allclose(
        surprises(screen(panel), variance, FilterBank())[[69, 70, 75, 80]], [0, 10, 5, 2.5], atol=1e-6
    )


def test_steadiness_trades_movement_for_a_bounded_lag():
    runs = [run_with(steadiness=band) for band in (0, 0.05, 0.15)]
    raw, usual, calm = (run.summary().iloc[0]["movement"] for run in runs)
    assert calm < 0.7 * usual and usual < 0.7 * raw
    steady, plain = (run.forecasts.query("not suspect") for run in (runs[2], runs[0]))
    gaps = np.log(steady["vol"] / plain["vol"]).abs().groupby(plain["horizon"]).max()
    np.testing.assert_allclose(np.expm1(gaps), [0.15, 0.15 / 10**0.7])
    assert len({run.summary().loc["ewma", "movement"] for run in runs}) == 1


def test_caution_wins_a_crash_and_never_lowers_a_forecast():
    bold, wary = run_with(caution=0, steadiness=0), run_with(caution=3, steadiness=0)
    lift = wary.forecasts["vol"] / bold.forecasts["vol"]
    assert lift.min() == 1 and lift.max() > 1.3
    assert wary.summary()["qlike_10d_in_covid-2020"].iloc[0] < 0.9 * bold.summary()["qlike_10d_in_covid-2020"].iloc[0]


def test_the_summary_has_each_models_movement_peak_to_trough_and_stormy_days():
    run = run_with()
    for (model, asset), row in run.summary(by_asset=True).iterrows():
        var = run.outcomes(model, asset).dropna()["var_99"]
        assert row["movement"] == pytest.approx(np.log(var).diff().abs().mean())
        assert row["peak_to_trough"] == pytest.approx(var.max() / var.min())
        recent = np.log(PRICES[asset]).diff().dropna().pow(2).ewm(halflife=10).mean()
        long = run.outcomes(model, asset, 10).dropna().set_index("date")
        ratio = (long["realised_vol"] / long["vol"])[recent > recent.expanding(250).quantile(0.9)] ** 2
        assert row["stormy_qlike"] == pytest.approx((ratio - np.log(ratio) - 1).mean())
    assert f"ewma {run.summary().loc['ewma', 'movement']:.1%} and " in run.verdict()
