"""How often the verdict fails a right model, and a wrong one, on simulated markets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regimecl.evaluation.backtesting.asset_tests import risk_tests
from regimecl.evaluation.backtesting.risk_verdict import risk_findings
from regimecl.evaluation.statistics.multiple import pooled_coverage

DF = 5


def findings(random, assets, days, correlation=0.0, fat=False, rate=0.01):
    """Of a model whose 99% VaR is breached at `rate`. With `fat` tails, a wild day is wild for every asset."""
    shape = days + 9, assets
    returns = np.sqrt(correlation) * random.normal(size=(days + 9, 1))
    returns = returns + np.sqrt(1 - correlation) * random.normal(size=shape)
    law = stats.t(DF) if fat else stats.norm()
    if fat:
        returns /= np.sqrt(random.chisquare(DF, (days + 9, 1)) / DF)
    scale, var = law.ppf(1 - rate) / law.ppf(0.99), law.ppf(0.975)
    es = law.pdf(var) / 0.025 * ((DF + var**2) / (DF - 1) if fat else 1)
    daily = {"vol": law.std(), "var_99": law.ppf(0.99), "var_975": var, "es_975": es}
    daily = {name: np.full(days, scale * value) for name, value in daily.items()}
    sums = random.standard_t(DF, (50_000, 10)).sum(axis=1) if fat else None
    long = {"var_99": np.full(days, scale * (np.quantile(sums, 0.99) if fat else law.ppf(0.99) * np.sqrt(10)))}

    rows, errors = [], returns[:days].T / daily["vol"]
    for own, pit in zip(returns.T, law.cdf(returns[:days].T / scale), strict=True):
        totals = np.convolve(own, np.ones(10), "valid")
        figures = {1: daily | {"return": own[:days], "pit": pit}, 10: long | {"return": totals}}
        rows.append({"asset": "X"} | risk_tests(figures, (0.99, 0.975)))
    pooled = pooled_coverage((-daily["var_99"] > returns[:days].T).ravel(), errors, np.tile(np.arange(days), assets))
    summary = {"assets": assets, "days": days, "forecasts": assets * days, "breach_rate_99": rate}
    summary["breach_cluster"], summary["pooled_99_p"] = pooled
    return " ".join(risk_findings(pd.Series(summary), pd.DataFrame(rows), 10, 0.05))


def alarms(runs, *market, **more):
    random = np.random.default_rng(0)
    said = [findings(random, *market, **more) for _ in range(runs)]
    return sum("It fails" in words or "but fails" in words for words in said)


def allowed(runs):
    """What a rate of 5% stays within, 19 times in 20."""
    return stats.binom.ppf(0.95, runs, 0.05)


def test_a_right_model_on_100_assets_and_a_year_passes():
    assert alarms(8, 100, 250) <= allowed(8)


def test_a_wrong_model_on_100_assets_and_a_year_fails():
    assert alarms(2, 100, 250, rate=0.015) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "market"),
    [
        (100, (100, 250)),
        (100, (100, 250, 0.5)),
        (100, (100, 250, 0.3, True)),
        (200, (20, 60, 0.5, True)),
        (200, (20, 500, 0.9)),
        (100, (20, 2500, 0.5, True)),
        (600, (1, 250)),
        (600, (1, 1250)),
    ],
    ids=str,
)
def test_a_right_model_fails_one_run_in_twenty_at_most(runs, market):
    assert alarms(runs, *market) <= 0.05 * runs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("market", "rate"),
    [((100, 250), 0.005), ((100, 250, 0.3), 0.025), ((20, 2500, 0.5, True), 0.02), ((1, 1250), 0.025)],
    ids=str,
)
def test_a_wrong_model_is_caught(market, rate):
    assert alarms(20, *market, rate=rate) >= 16


def test_a_red_light_among_many_assets_is_put_down_to_chance():
    def said(assets):
        tests = pd.DataFrame({"asset": "X", "pit_p": 0.5, "zone": ["red"] + ["green"] * (assets - 1)})
        own = pd.Series({"assets": assets, "days": 250, "forecasts": 250 * assets, "breach_rate_99": 0.01})
        own["breach_cluster"], own["pooled_99_p"] = 1.0, 0.5
        return list(risk_findings(own, tests, 10, 0.05))[-1]

    assert said(20).endswith("red for X.")
    assert said(500).endswith("red for X, as chance allows among 500 assets.")
