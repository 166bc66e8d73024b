import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.markets import closes

pytest.importorskip("skfolio")
from skfolio.model_selection import WalkForward, cross_val_predict, online_covariance_forecast_evaluation
from skfolio.optimization import HierarchicalRiskParity, MeanRisk
from skfolio.prior import EmpiricalPrior

from regimecl.skfolio import RegimeCovariance

PRICES = closes(("SP500", "JPM", "KO"), "2007-10", "2008-10")
RETURNS = PRICES.pct_change()[1:]


@pytest.mark.parametrize("horizon", [1, 10])
def test_it_is_the_forecasters_covariance_per_day(horizon):
    wanted = rcl.Forecaster(config={"data": {"market": "us"}}).fit(PRICES).covariance(horizon) / horizon
    assert RegimeCovariance(horizon).fit(RETURNS).covariance_ == pytest.approx(wanted.to_numpy(), rel=1e-4)


def test_pieces_give_the_figures_of_one_fit_through_gaps_and_listings():
    returns = RETURNS.assign(NEW=RETURNS["JPM"].shift()["2008-10-08":], FLAT=0.0, NONE=np.nan)
    returns.loc["2008-10-02":"2008-10-09", "KO"] = returns.loc["2008-10-15"] = np.nan
    pieces, whole = RegimeCovariance(), RegimeCovariance().fit(returns).covariance_
    for first, last in pd.IntervalIndex.from_breaks([0, 252, 255, 257, 262, 263, 264, len(returns)]).to_tuples():
        pieces.partial_fit(returns[first:last])
    assert pieces.covariance_ == pytest.approx(whole, rel=1e-4, nan_ok=True)
    assert np.linalg.eigvalsh(whole[:4, :4]).min() > 0 and np.isnan(whole[4:]).all()


@pytest.mark.parametrize("optimiser", [MeanRisk, HierarchicalRiskParity])
def test_skfolio_optimises_and_walks_with_it(optimiser):
    model = optimiser(prior_estimator=EmpiricalPrior(covariance_estimator=RegimeCovariance()))
    walked = cross_val_predict(model, RETURNS[["JPM", "KO"]], cv=WalkForward(test_size=30, train_size=200))
    assert [each.weights.argmax() for each in walked] == [1, 1]


def test_skfolio_evaluates_it_online():
    evaluation = online_covariance_forecast_evaluation(RegimeCovariance(), RETURNS[:220], warmup_size=180, test_size=10)
    assert 0.3 < evaluation.diagonal_calibration_ratio.mean() < 3


@pytest.mark.parametrize(
    ("returns", "cause"),
    [
        (RETURNS.to_numpy(), "no dates"),
        (RETURNS[::-1], "out of order"),
        (PRICES, "holds prices"),
        (100 * RETURNS, "percentages"),
        (RETURNS[:30], "too little history"),
    ],
)
def test_what_is_no_history_of_daily_returns_is_refused(returns, cause):
    with pytest.raises(rcl.DataError, match=cause):
        RegimeCovariance().fit(returns)


def test_days_that_were_seen_are_refused():
    with pytest.raises(rcl.DataError, match="give later days"):
        RegimeCovariance().fit(RETURNS[:100]).partial_fit(RETURNS[99:105])
