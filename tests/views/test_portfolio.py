import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.views.added.portfolio import sections
from regimecl.views.blocks import Headlines
from regimecl.views.charts.chart import Chart
from regimecl.wording import p_value
from tests.portfolio.books import normal_returns, prices_of, run_of

TAG = "<b>A</b>"


@pytest.fixture(scope="module")
def run():
    return run_of(prices_of(normal_returns(320).rename(columns={"A": TAG})), 0.01)


def traces(section, title):
    (chart,) = (block for block in section.blocks if isinstance(block, Chart) and block.title == title)
    return {trace.name: trace for trace in chart.figure.data}


def test_there_is_no_view_without_its_tables():
    assert sections({"other": pd.DataFrame()}) == []


def test_risk_shows_its_figures_breaches_and_parts(run):
    risk = rcl.portfolio_risk(run, {TAG: 0.7, "B": -0.3}, capital=1e6)
    section, evidence = sections(risk.extras())
    assert [block.title for block in evidence.blocks] == ["Data and proxies", "Method", "Caveats"]
    headlines = next(block.items for block in section.blocks if isinstance(block, Headlines) and block.items)
    assert f"{risk.figures['var_99']:.2%}" in section.answer
    assert headlines[1].value == f"{1e6 * risk.figures['es_975']:,.0f}"
    bars = traces(section, "Where the ES comes from")[""]
    assert list(bars.y) == ["&lt;b&gt;A&lt;/b&gt;", "B"]
    assert bars.x.sum() == pytest.approx(risk.figures["es_975"], rel=1e-5)
    own = risk.history[risk.history["model"] == "net"]
    breaches = traces(section, "Backtest: losses against the 99% VaR")["breach"]
    assert len(breaches.x) == (own["simple_return"] < -own["var_99"]).sum() > 0
    scores = next(
        block for block in section.blocks if getattr(block, "title", "") == "Backtest of today's positions"
    ).shown
    assert f"exact {p_value(scores['Coverage p'][0])}" in risk.verdict() and "Kupiec p" not in scores


def test_strategy_charts_end_where_the_tables_do(run):
    result = rcl.backtest_strategy(run)
    (section,) = sections(result.extras())
    growth, falls = traces(section, "Growth, net of costs"), traces(section, "Drawdown")
    for name, returns in result.returns.items():
        assert growth[name].y[-1] == pytest.approx((1 + returns).prod(), rel=1e-5)
        assert -falls[name].y.min() == pytest.approx(result.summary()["max_drawdown"][name], rel=1e-5)


def test_the_weights_of_many_assets_still_fill_the_chart():
    returns = pd.DataFrame(np.random.default_rng(0).normal(0, 0.01, (220, 12))).add_prefix(TAG)
    config = {"warmup_years": 0.5, "portfolio": {"allocation": {"steps": 1, "warmup_steps": 2}}}
    (section,) = sections(rcl.allocate(prices_of(returns), config=config).extras())
    areas = traces(section, "The learner's weights")
    assert "5 others" in areas
    assert not any("<" in name for name in areas)
    assert sum(area.y for area in areas.values()) == pytest.approx(1, rel=1e-5)
    assert "no evidence of excess return" in section.blocks[0].lines[-1]


def test_a_crisis_shows_what_was_lost_in_it_and_not_a_yearly_rate(run):
    days = run.prices["date"].unique()
    crisis = {"name": "storm", "start": f"{days[-60]:%F}", "end": f"{days[-30]:%F}"}
    result = rcl.backtest_strategy(run, config={"regimes": {"crises": [crisis]}})
    (section,) = sections(result.extras())
    shown = next(block.shown for block in section.blocks if getattr(block, "title", "") == "In the named crises")
    lost = (1 + result.returns.loc[crisis["start"] : crisis["end"]]).prod() - 1
    assert list(shown.query("Crisis == 'storm'")["Return over its days"]) == pytest.approx(list(lost))
