import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.model.forecasting.correlation import RecentMoves
from regimecl.settings.portfolio import SimulationSettings
from tests.markets import closes


def shocks(days, assets, seed=0):
    """With a correlation of one half."""
    random = np.random.default_rng(seed)
    return (random.normal(size=(days, assets)) + random.normal(size=(days, 1))) / np.sqrt(2)


def covariance(moves, horizon=1):
    """Of assets whose volatility was always forecast to be 1."""
    assets, days = pd.Index([f"A{each}" for each in range(moves.shape[1])]), np.arange(len(moves)).astype("M8[D]")
    recent = RecentMoves(days, list(assets), moves, np.where(np.isnan(moves), np.nan, 1))
    return recent.covariance(assets, pd.Series(1.0, assets), horizon, SimulationSettings()).to_numpy()


def test_it_is_the_correlation_under_the_weights_of_the_days():
    moves, ages = shocks(900, 2), np.arange(900)[::-1]
    moves[-60:, 0] *= -1
    fast, slow = 0.5 ** (ages / 60), 0.5 ** (ages / 750)
    moments = np.cov(moves.T, aweights=0.45 * fast / fast.sum() + 0.55 * slow / slow.sum())
    assert covariance(moves) == pytest.approx(moments / np.sqrt(np.outer(*[np.diag(moments)] * 2)), abs=1e-4)


def test_chance_differences_between_pairs_are_shrunk_and_a_close_hedge_is_not():
    moves = shocks(900, 12)
    moves[:, 1] = moves[:, 0] + 0.1 * moves[:, 1]
    matrix, pairs = covariance(moves), np.triu_indices(10, 1)
    assert matrix[0, 1] == pytest.approx(np.corrcoef(moves.T)[0, 1], abs=0.002)
    plain = [covariance(moves[:, [2 + one, 2 + other]])[0, 1] for one, other in zip(*pairs, strict=True)]
    assert matrix[2:, 2:][pairs].std() < 0.8 * np.std(plain)


def test_a_longer_horizon_has_the_news_that_one_market_prices_a_day_late():
    news = shocks(2001, 1)
    moves = np.hstack([news[1:], news[:-1]])
    assert covariance(moves)[0, 1] == pytest.approx(0, abs=0.1)
    assert covariance(moves, 10)[0, 1] == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("horizon", [1, 63])
@pytest.mark.parametrize("age", [2, 150])
def test_a_young_asset_has_a_sane_correlation_and_leaves_the_others_alone(age, horizon):
    moves = shocks(1500, 10)
    moves[:-age, -1] = np.nan
    matrix = covariance(moves, horizon)
    assert matrix[-1, :-1] == pytest.approx(0.45, abs=0.2)
    assert matrix[:-1, :-1] == pytest.approx(covariance(moves[:, :-1], horizon), abs=0.03)


def test_with_gaps_and_more_assets_than_days_an_optimiser_finds_no_false_hedge():
    moves, random = shocks(200, 400), np.random.default_rng(1)
    moves[(random.random(moves.shape) < 0.1) | (np.arange(200)[:, None] < random.integers(-600, 199, 400))] = np.nan
    matrix, truth = covariance(moves), (np.eye(400) + 1) / 2
    assert np.linalg.eigvalsh(matrix).min() > 0.1 and np.diag(matrix) == pytest.approx(1)
    assert matrix.mean() == pytest.approx(0.5, abs=0.06)
    calmest = np.linalg.solve(matrix, np.ones(400))
    calmest /= calmest.sum()
    assert calmest @ truth @ calmest < 0.65, "the least is 0.50, and the matrix of the pairs gives 0.97"
    assert calmest @ matrix @ calmest > 0.3


@pytest.fixture(scope="module")
def prices():
    wide = closes(("SP500", "JPM", "KO", "GE"), "2006", "2008-10-31")
    wide.loc[wide.index[30::17], "KO"] = np.nan
    return wide.assign(GE=wide["GE"]["2008-10":])


@pytest.fixture(scope="module")
def model(prices):
    return rcl.Forecaster().fit(prices)


@pytest.mark.parametrize("horizon", [1, 10])
def test_a_forecasters_covariance_has_its_volatilities_and_its_youngest_asset(model, prices, horizon):
    vol = np.sqrt(pd.Series(np.diag(matrix := model.covariance(horizon)), matrix.index))
    forecast = model.forecast().query("horizon == @horizon").set_index("asset")["vol"]
    assert vol.drop("GE").to_dict() == pytest.approx(forecast.to_dict())
    assert vol["GE"] == pytest.approx(np.sqrt(horizon * (np.log(prices["GE"]).diff() ** 2).mean()))


def test_saving_and_updating_give_the_covariance_of_one_fit(model, prices, tmp_path):
    rcl.Forecaster().fit(prices[:"2008-09-15"].drop(columns="GE")).save(tmp_path / "model")
    updated = rcl.Forecaster.load(tmp_path / "model").update(prices["2008-09-16":])
    pd.testing.assert_frame_equal(updated.covariance(10), model.covariance(10), check_exact=True)


def test_a_lost_split_hardly_moves_the_correlation(model, prices):
    split = prices.assign(KO=prices["KO"].where(prices.index < "2008-06-02", prices["KO"] / 2))
    found, clean = (
        each.covariance().loc[["SP500", "KO"], ["SP500", "KO"]] for each in (rcl.Forecaster().fit(split), model)
    )
    assert found.iloc[0, 1] / np.diag(found).prod() ** 0.5 == pytest.approx(
        clean.iloc[0, 1] / np.diag(clean).prod() ** 0.5, abs=0.03
    )
