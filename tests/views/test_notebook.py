import html
import pickle
import re
from pathlib import Path

import pytest
from plotly.io.json import to_json_plotly

import regimecl as rcl
from regimecl.views.validation.asset import returns_chart
from tests.evaluation.backtesting.simulated import simulated_run
from tests.evaluation.tuning.small import reference_sweep
from tests.house import WIDE
from tests.markets import QUICK

MARKUP = "<img src=x>"
AWKWARD = WIDE.rename(columns={"SP500": MARKUP})
PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")


def store(folder):
    made = rcl.Store(folder / "store")
    made.retrain(AWKWARD, methods="agem", config=QUICK)
    return made


RESULTS = {
    "backtest": lambda _: rcl.backtest(AWKWARD, "agem,finetune", challengers="ewma", config=QUICK),
    "federate": lambda _: rcl.federate(
        {"a": AWKWARD.loc[:"2008-03", [MARKUP]], "b": WIDE.loc[:"2008-03", ["KO"]]},
        challengers="ewma",
        config=QUICK | {"federated": {"rounds": 1, "convergence": {"rounds": 0}}},
    ),
    "Store": store,
    "backtest_strategy": lambda _: rcl.backtest_strategy(simulated_run({MARKUP: 1, "gjr-fhs": 1.2}, days=400)),
    "allocate": lambda _: rcl.allocate(AWKWARD, config=QUICK),
    "draw_scenarios": lambda _: rcl.draw_scenarios(AWKWARD, paths=50, generator="bootstrap", weights={MARKUP: 1}),
    "tune": lambda _: reference_sweep(),
}
QUICK_RESULTS = ("backtest_strategy", "draw_scenarios")


@pytest.mark.parametrize(
    "call", [pytest.param(call, marks=[pytest.mark.slow] * (call not in QUICK_RESULTS)) for call in RESULTS]
)
def test_a_result_shows_itself_and_plots_every_chart_that_the_page_lists(call, tmp_path):
    result = RESULTS[call](tmp_path)
    view = result._repr_html_()
    assert re.fullmatch(r"<\w+\b.{10,200}>", repr(result)) and html.escape(repr(result), quote=False) in view
    assert "<table>" in view and MARKUP not in view and "<script" not in view
    if hasattr(result, "verdict"):
        assert result.verdict()[:40] in html.unescape(view)
    (row,) = re.findall(rf"^\| `{call}`[^|]*\|(.*)", PAGE, re.MULTILINE)
    charts = re.findall(r"`([a-z-]+)`", row)
    figures = [result.plot(chart) for chart in charts]
    assert len({figure.layout.title.text for figure in figures}) == len(charts) > 0
    assert all(
        figure.data and MARKUP not in figure.to_json().replace("\\u003c", "<").replace("\\u003e", ">")
        for figure in figures
    )
    assert call == "federate" or result.plot().layout.title == figures[0].layout.title


def test_a_plot_is_the_dashboards_figure_of_the_model_and_asset_that_were_asked_for():
    run = simulated_run(days=300)
    figure = run.plot("var", model="ewma", asset="B", horizon=10)
    drawn = returns_chart(run, "ewma", "B", 10, run.outcomes("ewma", "B", 10))
    assert figure.to_json().count(to_json_plotly(drawn.figure.to_dict()["data"])) == 1
    assert figure.layout.title.text == "B: returns and ewma's 10-day 99% VaR"
    for wrong, message in [({"chart": "trafic-light"}, "did you mean 'traffic-light'"), ({"asset": "Z"}, "no asset")]:
        with pytest.raises(rcl.SettingsError, match=message):
            run.plot(**wrong)


def test_a_store_that_has_yet_to_be_made_says_so_and_stays_unmade(tmp_path):
    unmade = rcl.Store(tmp_path / "<new>")
    assert repr(unmade) == f"<Store {tmp_path / '<new>'}>"
    assert "holds no store.json" in unmade._repr_html_() and "<new>" not in unmade._repr_html_()
    assert not list(tmp_path.iterdir())


def test_the_calls_and_their_results_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(rcl.backtest_strategy)) is rcl.backtest_strategy
    result = RESULTS["backtest_strategy"](None)
    assert pickle.loads(pickle.dumps(result))._repr_html_() == result._repr_html_()
