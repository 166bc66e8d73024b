"""A fitted model's other horizons, quantiles and plot."""

import copy

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.markets import closes

SERIES = closes(["SP500"], "2007", "2008")["SP500"]


@pytest.fixture(scope="module")
def model():
    return rcl.Forecaster().fit(SERIES[:"2008-11-14"])


def test_a_series_in_gives_a_frame_out(model):
    assert model.predict()[["asset", "horizon"]].to_numpy().tolist() == [["SP500", 1], ["SP500", 10]]
    assert len(rcl.Forecaster().fit(SERIES[:100].rename(None)).predict()) == 2


def test_any_horizon_can_be_asked_for_until_an_update(model):
    fitted = rcl.Forecaster(horizon=21).fit(SERIES[:"2008-11-14"])
    pd.testing.assert_frame_equal(model.forecast(horizon=21), fitted.forecast(horizon=21), check_exact=True)
    pd.testing.assert_frame_equal(model.quantiles(0.3, horizon=21), fitted.quantiles(0.3)[1:], check_exact=True)
    assert model.forecast()["horizon"].tolist() == [1, 10]
    with pytest.raises(rcl.SettingsError, match=r"Forecaster\(horizon=\[1, 10, 21\]\)"):
        copy.copy(model).update(SERIES).forecast(horizon=21)


def test_quantiles_rise_and_meet_the_var_of_both_tails(model):
    levels = [0.0001, 0.01, 0.025, 0.1, 0.5, 0.9, 0.975, 0.99, 0.9999]
    quantiles, rows = model.quantiles(levels), model.forecast()
    assert list(quantiles) == levels and (np.diff(quantiles) > 0).all()
    np.testing.assert_allclose(-quantiles[[0.01, 0.025]], rows[["var_99", "var_975"]])
    np.testing.assert_allclose(quantiles[[0.99, 0.975]], rows[["var_99_up", "var_975_up"]])
    tail = model.quantiles((np.arange(125) + 0.5) / 5000).mean(axis=1)
    np.testing.assert_allclose(-tail, rows["es_975"], rtol=0.01)


@pytest.mark.parametrize("levels", [[], [5], [0.0], [np.nan], "low"])
def test_what_is_no_probability_is_refused(model, levels):
    with pytest.raises(rcl.SettingsError, match="levels: give probabilities"):
        model.quantiles(levels)


def test_the_plot_marks_the_last_years_breaches_of_the_var_of_the_day_before(model, tmp_path):
    run = rcl.backtest(SERIES, challengers=[]).forecasts.query("horizon == 1").set_index("date").shift()["2008-01-03":]
    moves = np.log(SERIES).diff()["2008-01-03":]
    expected = moves.index[(moves < -run["var_99"]) | (moves > run["var_99_up"])].strftime("%F")
    (marks,) = copy.copy(model).update(SERIES).plot().select_traces({"name": "breach"})
    assert list(marks.x) == list(expected) and len(expected)
    model.save(tmp_path / "model")
    assert list(rcl.Forecaster.load(tmp_path / "model").plot().data[-1].x) == [1, 10]
    with pytest.raises(rcl.SettingsError, match="did you mean 'SP500'"):
        model.plot("SP50")
