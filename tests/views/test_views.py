import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regimecl.cli.backtest import DEMO_FROM_SCRATCH, DEMO_REFERENCES
from regimecl.data.covariates import EVENT, IMPLIED, covariate_table
from regimecl.settings import CHALLENGERS, DEFAULT_METHOD
from regimecl.views import theme
from regimecl.views.blocks import Subject, Table
from regimecl.views.charts.chart import Chart, plain
from regimecl.views.learning.forgetting import change_since_learnt, forgetting_section
from regimecl.views.learning.gains import learning_section
from regimecl.views.learning.memory import memory_section
from regimecl.views.learning.regimes import errors_section, history_section
from regimecl.views.store.job import store_freshness
from regimecl.views.today.freshness import backtest_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.overview import today_section
from regimecl.views.validation.verdict import models_section
from regimecl.wording import P_VALUE, cell
from tests.evaluation.backtesting.simulated import (
    crisis_loss_table,
    crisis_table,
    market,
    retention_table,
    simulated_run,
)
from tests.views.charts import figures


@pytest.fixture(scope="module")
def run():
    return simulated_run()


def table(section, title):
    return next(block.shown for block in section.blocks if isinstance(block, Table) and block.title == title)


def test_the_demos_models_each_have_a_colour_and_a_marker_of_their_own():
    styles = [theme.style_of(model) for model in {DEFAULT_METHOD, *DEMO_REFERENCES, *DEMO_FROM_SCRATCH, *CHALLENGERS}]
    assert len({style.colour for style in styles}) == len({style.symbol for style in styles}) == len(styles)


def test_a_model_keeps_its_colour_in_every_figure(run):
    drawn = figures(models_section(run)) + figures(forgetting_section(run))
    drawn += figures(history_section(run, "A", "finetune", 1)) + figures(learning_section(run, ""))
    traces = [trace for figure in drawn for trace in figure.data if "finetune" in str(trace.name)]
    assert len(traces) == 4
    assert {trace.line.color or trace.marker.color for trace in traces} == {theme.style_of("finetune").colour}


def test_plain_leaves_plotly_nothing_to_interpret():
    assert plain("<a href=x>%{y} $1$ & co") == "&lt;a href=x&gt;&#37;{y} &#36;1&#36; &amp; co"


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
        "On past regimes, the loss of the protected net (si+agem) is 3.0% above its best. Of the 2 methods that keep "
        "learning, the protected net (si+agem) forgets least (+3.0%), and the unprotected net (finetune) most (+30.0%)."
    )


def test_the_headline_is_of_the_chosen_methods_and_names_the_best_even_if_the_champion_loses():
    drifts = {"si+agem": 0.1, "finetune": 0.2, "ewc": 0.02, "si": 0.021, "frozen": 0}
    run = simulated_run(dict.fromkeys(drifts, 1), "A", 300, retention=retention_table(drifts))
    section = forgetting_section(run)
    assert "Of the 4 methods that keep learning, the protected net (ewc) forgets least (+3.0%)" in section.answer
    assert set(drifts) <= set(section.terms)
    chosen = forgetting_section(run, ["ewc", "si"]).answer
    assert "si+agem" not in chosen and chosen.endswith("none forgets more than another by enough to matter.")


def test_learning_opens_with_each_gain_and_with_what_protection_kept():
    scales = {"si+agem": 1, "finetune": 1.1, "base": 1.001, "without implied": 1.4, "gjr-fhs": 1.3}
    roles = dict.fromkeys(scales, "method") | {"without implied": "ablation", "gjr-fhs": "challenger"}

    def with_only_its_vol(rows):
        lacking = rows["model"] == "without implied"
        return rows.assign(**rows.filter(regex="^(var_|es_|pit)").mask(lacking, axis=0))

    run = simulated_run(
        scales, edit=with_only_its_vol, roles=roles, partial={"without implied": {1: ["vol"], 10: ["vol"]}}
    )
    section, gains = learning_section(run, ""), run.gains().query("horizon == 10").set_index("source")["change"]
    losses = run.summary(by_asset=True)["qlike_10d"].unstack(0)
    assert gains["implied"] == pytest.approx((losses["si+agem"] / losses["without implied"]).mean() - 1)
    learnt, kept = section.answer.split(". ")
    assert learnt.startswith("Over the pretrained base, learning") and learnt.endswith("which is too small to matter")
    assert kept == "Without protection (finetune) the loss would now be 17.6% higher on 2008."
    added = f"implied volatility lowered the 10-day error by {-gains['implied']:.1%}, which is significant."
    assert section.blocks[1].lines[0].endswith(added) and added in run.verdict()
    assert {trace.name: trace.y[-1] for trace in figures(section)[0].data} == pytest.approx(
        {"protected net (si+agem)": 0.02, "unprotected net (finetune)": 0.2}, rel=1e-5
    )
    assert run.summary()["mcs_qlike_10d_p"].isna().to_dict() == {name: name in run.ablations for name in scales}
    assert "without implied" not in run.verdict()


def test_methods_from_scratch_are_compared_with_each_other_and_not_with_those_on_the_base():
    drifts = {"si+agem": 0.01, "finetune": 0.01, "ewc anew": 0.3, "si+agem anew": 0.1, "finetune anew": 0.65}
    variants = {name: {"method": name.split()[0], "base": "none"} for name in drifts if " " in name}
    tables = {"retention": retention_table(drifts), "crisis_losses": crisis_loss_table(drifts)}
    run = simulated_run(dict.fromkeys(drifts, 1), "A", 300, config={"variants": variants}, **tables)
    section = learning_section(run, "")
    assert [(tile.label, tile.value) for tile in section.blocks[0].items] == [
        ("2008 without protection", "+0.0%"),
        ("From scratch, 2008 without protection", "+50.0%"),
    ]
    assert len(figures(section)[0].data) == 4
    assert "matter. From scratch, of the 3 methods that keep learning" in forgetting_section(run).answer
    assert "ends 15.0% above its best with protection, and 97.5% above without." in run.verdict()


def test_one_method_has_only_its_own_record_of_the_crises():
    section = learning_section(simulated_run({"si+agem": 1}, "A", 60, (1,)), "")
    assert section.answer.startswith("The loss of the protected net (si+agem) has changed by +2.0% on 2008")
    assert [" is not measured here" in line for line in section.blocks[1].lines] == [True, True]


def test_no_axis_magnifies_a_gap_that_is_too_small_to_matter():
    drifts = {"si+agem": 0.001, "finetune": 0.002}
    tables = {"retention": retention_table(drifts), "crisis_losses": crisis_loss_table(drifts)}
    run = simulated_run(dict.fromkeys(drifts, 1), "A", 300, **tables)
    opening, (matrix, _) = learning_section(run, ""), figures(forgetting_section(run))
    assert opening.answer.endswith("which is too small to matter.")
    assert figures(opening)[0].layout.yaxis.autorangeoptions.include == (-0.05, 0.05)
    assert matrix.layout.coloraxis.cmax == 0.05


def test_a_chart_of_one_point_is_left_off_the_page_and_can_still_be_plotted():
    run = simulated_run({"si+agem": 1}, "A", 60, (1,))
    last = LastDay.of_run(run)
    shown = [block for row in today_section(last, backtest_freshness(last)).rows() for block in row]
    assert [block.name for block in shown if isinstance(block, Chart)] == ["var"]
    assert run.plot("var-by-asset").data


def test_a_run_of_one_asset_still_says_where_its_regimes_are_from(run):
    assert history_section(run.for_asset("B"), "B", "ewma").blocks[0].note.startswith("Regimes are read from A,")


def test_a_crisis_that_was_both_named_and_detected_counts_once():
    crises = crisis_table()
    crises.loc[len(crises)] = ["crisis-2008-09-20", "2008-09-20", "2009-05-01", "2009-06-01", False]
    held = [("2008", "2008-10-10"), ("crisis-2008-09-20", "2008-10-10"), ("crisis-2008-09-20", "2009-04-20")]
    memory = pd.DataFrame([*held, ("crisis-2006-12-04", "2007-02-27")], columns=["crisis", "date"])
    run = simulated_run(assets="A", crises=crises, memory=memory.assign(model="si+agem", asset="A", role="pinned"))
    section = memory_section(run)
    assert "holds 2 crises of your prices" in section.answer and section.blocks[0].items[0].value == "3"
    crises = table(section, "The crises of your prices").set_index("Crisis")
    assert crises["Pinned"].to_dict() == {"crisis-2006-12-04": 1, "2008": 2, "2020": 0}
    assert crises["Pinned on"].dropna().ge(crises["End"].drop("2020")).all()
    assert set(table(errors_section(run), "Every loss in each crisis")["Crisis"]) == {"crisis-2006-12-04", "2008"}


def test_a_download_names_its_subject_in_any_script_however_long_the_title():
    download = Table("x" * 200, pd.DataFrame({"Return": [0.1]}), subject=Subject("../日経 225", "si+agem", 10))
    assert download.file_stem.endswith("x-日経-225-si-agem-10-days")
    assert download.download().iloc[0].tolist() == [0.1, "../日経 225", "si+agem", 10]


def test_the_cumulative_difference_ends_at_the_total_and_rises_for_the_better_model(run):
    totals = run.daily_losses().groupby("model")["qlike_10d"].sum()
    ends = {trace.name: trace.y[-1] for trace in figures(models_section(run))[0].data}
    assert ends == pytest.approx((totals["gjr-fhs"] - totals.drop("gjr-fhs")).to_dict(), rel=1e-5)
    assert ends["si+agem"] > 0 > ends["ewma"]


def test_the_error_map_is_relative_to_the_chosen_rival(run):
    figure = figures(errors_section(run, loss="fz0", against="ewma"))[0]
    errors = run.by_regime().pivot(index="model", columns="regime", values="fz0")
    expected = (errors - errors.loc["ewma"]).loc[run.models[:-1]]
    np.testing.assert_allclose(figure.data[-1].z, expected, rtol=1e-5)


def test_volatility_is_annualised_by_the_assets_own_year(run):
    drawn = figures(history_section(run, "A", "si+agem", 0))[0].data[2].y[0]
    assert drawn == pytest.approx(run.outcomes("si+agem", "A", 10)["vol"].iloc[0] * np.sqrt(261 / 10), rel=1e-5)


def test_today_gives_the_change_since_the_session_before_and_the_rivals_figure(run):
    before, last = run.outcomes("si+agem", "B", 1)["var_99"].iloc[-2:]
    row = LastDay.of_run(run).figures("si+agem", 1).loc["B"]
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
    assert today_section(last, backtest_freshness(last)).answer.endswith("and B breached its VaR.")


def test_a_runs_last_forecast_is_marked_if_it_is_suspect_but_not_if_the_one_before_was():
    def suspect(rows):
        before, last = np.sort(rows["date"].unique())[-2:]
        return rows.assign(suspect=rows["date"] == rows["asset"].map({"A": before, "B": last}))

    last = LastDay.of_run(simulated_run({"si+agem": 1}, days=30, horizons=(1,), edit=suspect))
    for asset, marked in (("A", False), ("B", True)):
        section = today_section(last, backtest_freshness(last), asset)
        assert ("(suspect)" in section.answer) == section.blocks[2].stale == marked


def test_a_backtests_last_day_shows_no_event_or_quote_that_was_not_yet_known():
    as_of, later = (market("A", 30)[0].index[-1] + pd.Timedelta(days=days) for days in (0, 3))
    rows = [(EVENT + "told", later, as_of, 0), (EVENT + "untold", later, later, 0)]
    rows += [(IMPLIED, as_of, as_of, 0.2), (IMPLIED, later, later, 0.9)]
    series = covariate_table([pd.DataFrame(rows, columns=["name", "date", "known", "value"])])
    last = LastDay.of_run(simulated_run({"si+agem": 1}, "A", 30, (1,), covariates=series))
    assert list(last.events["event"]) == ["told"] and last.last_implied.to_dict() == {"": 0.2}


def test_the_count_is_not_green_while_an_asset_is_behind_its_market():
    last = LastDay.of_run(simulated_run({"si+agem": 9}, days=30, horizons=(1,)))
    current = backtest_freshness(last)
    for freshness, colour in ((current, theme.GREEN), (replace(current, doubts={"B": "stale"}), theme.GREY)):
        count = today_section(last, freshness).blocks[1].items[1]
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
    status |= {"book_fault": None, "damaged": []}
    status |= {"assets": [{"asset": "KO", "stale": flagged}]}
    freshness = store_freshness(status, today)
    assert freshness.stale == ("stale" in freshness.opening) == stale
    assert any("why" in line for line in freshness.warnings.lines) == (outcome in ("failed", "rejected"))
