import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.model.forecasting.moments import Moments
from tests.markets import QUICK, closes

PRICES = closes(("SP500", "KO"), "2006", "2010")


def run_with(horizons, prices=PRICES, **config):
    return rcl.backtest(prices, ["si+agem+replay", "vcl"], config=config | {"risk": {"horizons": horizons}})


@pytest.mark.parametrize("base", ["default", "none"])
def test_another_horizon_changes_no_other_figure_and_not_the_headline(base):
    usual, some, more = (run_with(each, base=base, **QUICK) for each in ([1, 10], [1, 5, 10, 63], [1, 5, 10, 63, 366]))
    for fewer in (usual, some):
        shared = more.forecasts[more.forecasts["horizon"].isin(fewer.horizons)].reset_index(drop=True)
        pd.testing.assert_frame_equal(shared, fewer.forecasts, check_exact=True)
    assert more.verdict().split("Notice")[0].strip() == usual.verdict().split("Notice")[0].strip()
    vol = more.forecasts.query("model in @more.methods").pivot(index=["model", "asset", "date"], columns="horizon")[
        "vol"
    ]
    assert (vol.diff(axis=1).iloc[:, 1:] > 0).all(axis=None)


def test_a_horizon_longer_than_the_history_is_forecast_and_left_unscored(tmp_path):
    run = run_with([1, 10, 252], PRICES[:150])
    long = run.forecasts[run.forecasts["horizon"] == 252].set_index("model")
    assert (long["var_99"] > long["vol"]).all() and run.summary()["qlike_252d"].isna().all()
    run.save(tmp_path / "run")


def test_more_than_a_year_is_refused():
    with pytest.raises(rcl.SettingsError, match=r"risk\.horizons.*366"):
        run_with([1, 400])


def test_a_constant_daily_variance_and_mean_scale_with_time():
    fitted, wanted = np.array([1, 10, 60, 250]), np.array([1, 4, 21, 250, 360])
    moments = Moments(fitted, 0.001 * fitted[None], 0.01 * np.sqrt(fitted)[None], None).at(wanted)
    np.testing.assert_allclose(moments.vol[0], 0.01 * np.sqrt(wanted))
    np.testing.assert_allclose(moments.mean[0, :4], 0.001 * wanted[:4])
