import numpy as np
import pytest
from scipy import stats

from regimecl.evaluation.statistics.losses import fz0, pinball, qlike


def test_qlike_by_hand():
    losses = qlike(np.array([4.0, 2.0, 1.0]), np.array([4.0, 1.0, 2.0]))
    assert losses == pytest.approx([0, 1 - np.log(2), np.log(2) - 0.5])


def test_qlike_of_an_unchanged_price_uses_the_floor():
    assert qlike(np.zeros(1), np.array([1e-4])) == pytest.approx([1e-6 - np.log(1e-6) - 1])


def test_pinball_by_hand():
    assert pinball(np.array([-0.05, 0.01]), np.full(2, 0.02), 0.99) == pytest.approx([0.03 * 0.99, 0.03 * 0.01])


def test_fz0_by_hand():
    quiet = 0.02 / 0.04 + np.log(0.04) - 1
    assert fz0(np.array([0.01, -0.03]), np.full(2, 0.02), np.full(2, 0.04), 0.975) == pytest.approx([quiet, quiet + 10])


@pytest.mark.parametrize("miss", [0.95, 1.05])
def test_the_true_figures_have_the_lowest_loss(miss):
    returns = stats.t.ppf((np.arange(200_000) + 0.5) / 200_000, 6)
    var = -np.quantile(returns, 0.025)
    es = -returns[returns < -var].mean()
    assert qlike(returns**2, returns.var()).mean() < qlike(returns**2, miss * returns.var()).mean()
    assert pinball(returns, var, 0.975).mean() < pinball(returns, miss * var, 0.975).mean()
    assert fz0(returns, var, es, 0.975).mean() < fz0(returns, miss * var, es, 0.975).mean()
    assert fz0(returns, var, es, 0.975).mean() < fz0(returns, var, miss * es, 0.975).mean()
