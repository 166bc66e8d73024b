import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regimecl.cli.backtest import DEMO_RIVALS
from regimecl.settings import CHALLENGERS, DEFAULT_METHOD
from regimecl.views.blocks import Chart, Subject, Table
from regimecl.views.charts import theme
from regimecl.views.learning.forgetting import change_since_learnt, forgetting_section
from regimecl.views.learning.memory import memory_section
from regimecl.views.learning.regimes import regime_section, regimes_section
from regimecl.views.today.asset import risk_by_asset
from regimecl.views.today.freshness import backtest_freshness, store_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.overview import today_section
from regimecl.views.validation.verdict import models_section
from regimecl.wording import P_VALUE, cell
from tests.evaluation.backtesting.simulated import crisis_table, retention_table, simulated_run


@pytest.fixture(scope="module")
def run():
    return simulated_run()


def charts(section):
    return [block.figure for block in section.blocks if isinstance(block, Chart)]


def table(section, title):
    return next(block.frame for block in section.blocks if isinstance(block, Table) and block.title == title)


def test_the_demos_models_each_have_a_colour_and_a_marker_of_their_own():
    styles = [theme.style_of(model) for model in {DEFAULT_METHOD, *DEMO_RIVALS, *CHALLENGERS}]
    assert len({style.colour for style in styles}) == len({style.symbol for style in styles}) == len(styles)


def test_a_model_keeps_its_colour_in_every_figure(run):
    figures = charts(models_section(run)) + charts(forgetting_section(run))
    figures += charts(regime_section(run, 1, "A", run.models))
    traces = [trace for figure in figures for trace in figure.data if trace.name == "finetune"]
    assert len(traces) == 4
    assert {trace.line.color or trace.marker.color for trace in traces} == {theme.style_of("finetune").colour}


def test_plain_leaves_plotly_nothing_to_interpret():
    assert theme.plain("<a href=x>%{y} $1$ & co") == "&lt;a href=x&gt;&#37;{y} &#36;1&#36; &amp; co"


@pytest.mark.parametrize(
    ("value", "spec", "shown"),
    [
        (0.01234, ".2%", "1.23%"),
        (-0.00004, "+.1%", "+0.0%"),
        (-0.4, ",.0f", "0"),
        (-0.002, ".1%", "-0.2%"),
        (0.0002, P_VALUE, "< 0.001"),
        (0.0123, P_VALUE, "0.012"),
        (12345, None, "12,345"),
        (1200.0, ",d", "1,200"),
        (pd.Timestamp("2020-03-10"), None, "2020-03-10"),
        (pd.Timestamp("2020-03-10 22:30"), None, "2020-03-10 22:30"),
        (np.True_, None, "yes"),
        (pd.NA, ".2%", "\N{EN DASH}"),
    ],
)
def test_cells(value, spec, shown):
    assert cell(value, spec) == shown


def test_forgetting_is_the_change_since_a_regime_was_learnt(run):
    change = change_since_learnt(run.forgetting_matrix("finetune").drop(index=-1))
    np.testing.assert_allclose(change, [[0, np.nan, np.nan], [0.2, 0, np.nan], [0.4, 0.2, 0]])
    assert forgetting_section(run).answer == (
        "Of the 2 methods, si+agem forgets least. On past regimes, si+agem's loss is now 3.0% above its best, and "
        "finetune's 30.0% above."
    )


def test_the_headline_names_the_learner_that_forgets_least_even_if_the_champion_loses():
    drifts = {"si+agem": 0.1, "finetune": 0.2, "ewc": 0.02, "frozen": 0}
    section = forgetting_section(simulated_run(dict.fromkeys(drifts, 1), "A", 300, retention=retention_table(drifts)))
    assert section.answer == (
        "Of the 3 methods that keep learning, ewc forgets least. On past regimes, si+agem's loss is now 15.0% above "
        "its best, and ewc's 3.0% above; it ranks 2."
    )
    assert {"QLIKE", *drifts} <= set(section.terms)


def test_the_matrix_marks_each_crisis_regime_and_frames_the_named_crisis(run):
    layout = charts(forgetting_section(run))[0].layout
    assert [shape.path for shape in layout.shapes if shape.xref == "x2"] == ["M0.5,1H1.5", "M0.5,0V1H1.5V0Z"]
    assert [note.text for note in layout.annotations if note.xref == "x2"] == ["2008"]


def test_a_crisis_that_was_both_named_and_detected_counts_once():
    crises = crisis_table()
    crises.loc[len(crises)] = ["crisis-2008-09-20", "2008-09-20", "2009-05-01", "2009-06-01", False]
    held = [("2008", "2008-10-10"), ("crisis-2008-09-20", "2008-10-10"), ("crisis-2008-09-20", "2009-04-20")]
    memory = pd.DataFrame([*held, ("crisis-2006-12-04", "2007-02-27")], columns=["crisis", "date"])
    run = simulated_run(assets="A", crises=crises, memory=memory.assign(model="si+agem", asset="A", role="pinned"))
    section = memory_section(run)
    assert section.answer.startswith("si+agem holds 3 asset-days from 2 crises")
    assert list(table(section, "The crises of your prices")["Crisis"]) == ["crisis-2006-12-04", "2008", "2020"]
    assert set(table(regimes_section(run), "Every loss in each crisis")["Crisis"]) == {"crisis-2006-12-04", "2008"}


def test_a_download_names_its_subject_in_any_script_however_long_the_title():
    download = Table("x" * 200, pd.DataFrame({"Return": [0.1]}), subject=Subject("../日経 225", "si+agem", 10))
    assert download.csv_name.endswith("x-日経-225-si-agem-10-days.csv")
    assert download.download.iloc[0].tolist() == [0.1, "../日経 225", "si+agem", 10]


def test_the_cumulative_difference_ends_at_the_total_and_rises_for_the_better_model(run):
    totals = run.daily_losses().groupby("model")["qlike_10d"].sum()
    ends = {trace.name: trace.y[-1] for trace in charts(models_section(run))[0].data}
    assert ends == pytest.approx((totals["gjr-fhs"] - totals.drop("gjr-fhs")).to_dict(), rel=1e-5)
    assert ends["si+agem"] > 0 > ends["ewma"]


def test_the_error_map_is_relative_to_the_chosen_rival(run):
    figure = charts(regimes_section(run, loss="fz0", against="ewma"))[1]
    errors = run.by_regime().pivot(index="model", columns="regime", values="fz0")
    expected = (errors - errors.loc["ewma"]).loc[list(figure.layout.yaxis.ticktext[1:])]
    np.testing.assert_allclose(figure.data[0].z, expected, rtol=1e-5)


def test_volatility_is_annualised_by_the_assets_own_year(run):
    drawn = charts(regime_section(run, 0, "A", ["si+agem"]))[0].data[1].y[0]
    assert drawn == pytest.approx(run.outcomes("si+agem", "A", 10)["vol"].iloc[0] * np.sqrt(261 / 10), rel=1e-5)


def test_today_gives_the_change_since_the_session_before_and_the_rivals_figure(run):
    before, last = run.outcomes("si+agem", "B", 1)["var_99"].iloc[-2:]
    row = risk_by_asset(LastDay.of_run(run), "si+agem", 1).loc["B"]
    assert [row["var_99"], row["change_var_99"], row["rival_var_99"]] == pytest.approx(
        [last, last - before, 1.3 * last]
    )


def test_today_names_the_assets_that_breached_on_the_last_day():
    def with_a_certain_breach(forecasts):
        eve = forecasts["date"] == np.sort(forecasts["date"].unique())[-2]
        limits = np.where(forecasts["asset"] == "B", -1.0, 1.0)
        return forecasts.assign(var_99=forecasts["var_99"].mask(eve, limits))

    run = simulated_run({"si+agem": 1}, days=100, edit=with_a_certain_breach)
    last = LastDay.of_run(run)
    assert today_section(last, backtest_freshness(last.as_of)).answer.endswith("and B breached its VaR.")


def test_the_count_is_not_green_while_an_asset_is_behind_its_market():
    last = LastDay.of_run(simulated_run({"si+agem": 9}, days=30, horizons=(1,)))
    current = backtest_freshness(last.as_of)
    for freshness, colour in ((current, theme.GREEN), (replace(current, doubts={"B": "stale"}), theme.GREY)):
        count = today_section(last, freshness).blocks[2].items[1]
        assert (count.value, count.colour) == ("0 of 3", colour)


@pytest.mark.parametrize(
    ("outcome", "flagged", "today", "stale"),
    [
        ("published", False, dt.date(2024, 3, 4), False),
        ("rejected", False, dt.date(2024, 3, 4), False),
        ("unchanged", False, dt.date(2024, 3, 5), False),
        ("unchanged", False, dt.date(2024, 3, 6), True),
        ("failed", True, dt.date(2024, 3, 4), True),
    ],
)
def test_a_fridays_forecast_is_stale_after_a_failed_night_or_from_wednesday(outcome, flagged, today, stale):
    status = {"as_of": "2024-03-01", "outcome": outcome, "stale": flagged, "reason": "why", "notices": []}
    status |= {"last_run": "2024-03-04T00:30:00Z", "last_success": "2024-03-02T00:30:00Z", "running": False}
    status |= {"version": 3, "undone": None, "undone_assets": [], "suspect": {}, "replay": True}
    status |= {"assets": [{"asset": "KO", "stale": flagged}]}
    freshness = store_freshness(status, today)
    assert freshness.stale == ("stale" in freshness.opening) == stale
    assert any("why" in line for line in freshness.warnings.lines) == (outcome in ("failed", "rejected"))
