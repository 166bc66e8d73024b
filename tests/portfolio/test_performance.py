import numpy as np
import pandas as pd
import pytest

from regimecl.portfolio.risk.stress import max_drawdown
from regimecl.portfolio.strategies.backtest import StrategyBacktest
from regimecl.portfolio.strategies.performance import sharpe
from regimecl.settings import load_settings


def record(returns, config=None):
    days = pd.bdate_range("2008-01-01", periods=len(returns), unit="us")
    daily = pd.DataFrame({"strategy": "rule", "date": days, "return": returns})
    regimes = pd.DataFrame({"state": ["calm", "crisis"], "start": days[[0, 99]], "end": [days[98], pd.NaT]})
    daily = daily.assign(exposure=0.5, turnover=0.1, cost=1e-4)
    return StrategyBacktest(daily, {}, regimes.assign(detected=regimes["start"]), load_settings(config), [])


def test_a_drawdown_counts_from_the_starting_capital():
    assert max_drawdown(np.array([-0.1, 0.05])) == pytest.approx(0.1)
    assert max_drawdown(np.array([1.0, -0.5, 0.5, -0.6, 9])) == pytest.approx(0.7)


def test_the_summary_of_returns_that_alternate():
    result = record(np.tile([0.03, -0.025], 130))
    row, deviation = result.summary().loc["rule"], 0.0275 * np.sqrt(260 / 259)
    assert result.sessions_per_year == 261
    wanted = {
        "return": (1.03 * 0.975) ** (261 / 2) - 1,
        "yearly_vol": deviation * np.sqrt(261),
        "sharpe": 0.0025 / deviation * np.sqrt(261),
        "max_drawdown": 0.025,
        "es_975": 0.025,
        "turnover": 26.1,
        "vol_miss": deviation * np.sqrt(261) - 0.1,
        "beyond_limit": 0.5,
    }
    assert row[list(wanted)].to_dict() == pytest.approx(wanted)


def test_the_sharpe_ratio_is_in_excess_of_cash():
    returns = np.random.default_rng(0).normal(0, 0.01, 1000)
    plain, paid = (record(returns, {"portfolio": {"trading": {"cash_rate": rate}}}).summary() for rate in (0, 0.08))
    assert (plain - paid.drop(columns="against"))["sharpe"].item() == pytest.approx(
        0.08 / plain["yearly_vol"].item(), rel=0.01
    )


def test_a_day_counts_for_the_regime_known_before_it():
    returns = np.zeros(260)
    returns[99] = -0.1
    result = record(returns)
    for table in (result.by_state(), result.by_regime()):
        assert table["days"].tolist() == [100, 160]
        assert table["max_drawdown"].tolist() == pytest.approx([0.1, 0])
    assert result.by_crisis()["crisis"].tolist() == ["gfc-2008"]


@pytest.mark.parametrize("paired", [False, True])
def test_the_interval_covers_the_truth_95_times_in_100(paired):
    """Fat tails and returns that follow one another, under which the textbook interval is too narrow."""
    noise = np.random.default_rng(0).standard_t(6, (2, 1000, 1501)) / np.sqrt(1.5)
    own, apart = (noise[..., 1:] + 0.3 * noise[..., :-1]) / np.sqrt(1.09)
    rivals = 0.02 + 0.9 * own + np.sqrt(0.19) * apart if paired else [None] * 1000
    bounds = np.array([sharpe(0.05 + returns, 1, rival)[1:] for returns, rival in zip(own, rivals, strict=True)])
    truth = 0.03 if paired else 0.05
    assert 0.925 < ((bounds[:, 0] < truth) & (truth < bounds[:, 1])).mean() < 0.97
