"""The validation tests of one model on one asset."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from regimecl.data.selection import where
from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.risk_verdict import passes_and_fails
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.settings.forecast import UP
from regimecl.views.blocks import ReportSection, Subject, Table, tinted
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.timeline import mark_in_sample
from regimecl.views.charts.units import OF_LEVELS, unit_of
from regimecl.views.columns import FIGURES
from regimecl.views.glossary import explained
from regimecl.views.theme import GREY, RED, ZONES, Style, faded, style_of
from regimecl.views.validation.scores import (
    breach_rates_of,
    by_model,
    loss_headings,
    loss_words,
    losses_of,
    relative_note,
    tests_of,
    var_level,
)
from regimecl.wording import cell, counted, loss_name

_ZONE_BANDS = {"green": (-1, 4.5), "yellow": (4.5, 9.5), "red": (9.5, WINDOW)}
_NEEDS = {
    "Kupiec": "var_99",
    "Christoffersen": "var_99",
    "Basel traffic light": "var_99",
    "ES Z1 and Z2": "es_975",
    "PIT": "pit",
}
"""By term, the figure without which it does not come up."""


def asset_section(run: Run, model: str, asset: str, horizon: int = 1) -> ReportSection:
    rows = where(run.summary(by_asset=True).reset_index(), asset=asset)
    outcomes = run.outcomes(model, asset, horizon)
    breaches = where(run.breaches(), model=model, asset=asset, horizon=horizon)
    levels = levels_in(outcomes)
    breaches = pd.concat([breaches, rises(outcomes)]) if levels else breaches
    blocks = (
        returns_chart(run, model, asset, horizon, outcomes),
        *distribution_charts(run, model, asset),
        *asset_tables(run, rows, Subject(asset)),
        replace(breach_table("Dated breaches", breaches, levels, Subject(asset, model, horizon)), folded=True),
    )
    return ReportSection("One asset", asset_answer(run, where(rows, model=model).iloc[0]), blocks, asset_terms(run))


def asset_terms(run: Run) -> dict[str, str]:
    return explained(*(term for term, need in _NEEDS.items() if run.supplied.has(run.champion, need)), *loss_words(run))


def breach_table(title: str, breaches: pd.DataFrame, levels: Collection[str], subject: Subject) -> Table:
    """The latest first. The figures of `levels` are in their own unit, and so in columns of their own."""
    rows = breaches.sort_values("realised_on", ascending=False, kind="stable", ignore_index=True)
    figures = rows[["realised_return", "var_99"]]
    level = rows["asset"].isin(levels)
    of_levels = figures[level].set_axis(["Level's change", "Level's VaR"], axis=1)
    frame = rows[["realised_on", "asset", "date"]].join([figures[~level], of_levels]).dropna(axis=1, how="all")
    note = "A level breaches by a fall or by a rise, in its own unit." if level.any() else ""
    headings = {"realised_on": "Breached on", "date": "Forecast on"}
    return Table(title, frame, note, headings, formats=dict.fromkeys(of_levels, OF_LEVELS.figure), subject=subject)


def rises(outcomes: pd.DataFrame) -> pd.DataFrame:
    """A level's breaches that `run.breaches()` leaves out, each with the VaR of a rise as its `var_99`."""
    return outcomes.assign(var_99=outcomes["var_99_up"]).query("realised_return > var_99")


def asset_answer(run: Run, row: pd.Series | dict) -> str:
    """From a row of the summary by asset."""
    model = row["model"]
    asset = row["asset"]
    significance = run.settings.validation.significance
    if not row["days"]:
        return f"No forecast of {model} for {asset} has an outcome yet."
    tests = {heading: row[name] for name, heading in tests_of(run, "_p").items() if pd.notna(row.get(name))}
    level = var_level(run, model)
    fault = f" It has {row['fault']}." if pd.notna(row["fault"]) else ""
    if level == "vol" or not tests:
        return f"On {asset}, {model} is scored by its losses alone.{fault}"
    result = f"passes {counted(len(tests), 'test')} of {len(tests)}"
    if min(tests.values()) < significance:
        result = passes_and_fails(tests, significance)
    light = f", and its last traffic light is {row['zone']}" if pd.notna(row["zone"]) else ""
    rose = f" Rises breached on {rate:.2%} of days." if pd.notna(rate := row.get("breach_rate_99_up")) else ""
    return (
        f"On {asset}, {model}'s 1-day {FIGURES[f'var_{level}']} was breached on {row[f'breaches_{level}']:,.0f} of "
        f"{counted(row['days'], 'day')} ({cell(row[f'breach_rate_{level}'], '.2%')}); it {result}{light}.{rose}{fault}"
    )


def returns_chart(run: Run, model: str, asset: str, horizon: int, outcomes: pd.DataFrame) -> Chart:
    """Of the model's `outcomes`, with both tails."""
    own = outcomes.set_index("date")
    column = run.supplied.headline_figure(model, horizon)
    moves = own["realised_return"]
    unit = unit_of(own)
    colour = style_of(model).colour
    move = unit.move.split()[-1]
    breached = moves < -own[column]
    title = f"{asset}: {move}s and {model}'s {horizon}-day {FIGURES[column]}"
    note = f"Each {move} stands on the day that it was forecast."
    chart = Chart(title, note, f"{horizon}-day {unit.move}", unit.figure, name="var")
    chart.line(moves, move, faded(GREY, 0.6), 0.7)
    chart.line(-own[column], FIGURES[column], colour)
    if column + UP in own:
        chart.line(own[column + UP], "of a rise", colour, 0.7)
        breached |= (moves > own[column + UP]) & (unit is OF_LEVELS)
    if column != "vol":
        chart.dots(moves[breached], "breach", Style(RED, symbol="x"), 8)
    mark_in_sample(chart, run)
    return chart


def distribution_charts(run: Run, model: str, asset: str) -> list[Chart]:
    """The traffic light and the PIT histogram, as far as the model gives their figures."""
    charts = [_light(run, model, asset)] if run.supplied.has(model, "var_99") else []
    if run.supplied.has(model, "pit") and (histogram := run.pit_histogram())["count"].any():
        charts.append(_pit(where(histogram, model=model, asset=asset), model))
    for chart in charts:
        chart.subject = Subject(asset, model, 1)
        chart.half = True
        chart.height = 290
        chart.set_layout(margin_t=10)
    return charts


def asset_tables(run: Run, rows: pd.DataFrame, subject: Subject) -> tuple[Table, Table]:
    """The tests and the losses, from rows of the summary by asset."""
    significance = run.settings.validation.significance
    tests = tests_of(run, "_p")
    tested = by_model(
        run,
        "Tests of VaR, ES and the distribution" if run.supplied.has(run.champion, "pit") else "Tests of coverage",
        rows,
        f"P-values, exact for Kupiec's and Christoffersen's tests. A shaded one is under {significance:.0%}.",
        {"days": "Days", "breaches_99": "Breaches", **breach_rates_of(run), **tests, "zone": "Light"},
        tints={name: tinted(p < significance, RED) for name, p in rows.filter(tests).items()},
        subject=subject,
    )
    headings = loss_headings(run, losses_of(run), rows)
    headings |= {f"dm_{loss}_p": f"p, {loss_name(loss)}" for loss in losses_of(run)}
    return tested, by_model(run, "Losses", rows, relative_note(run), headings, subject=subject)


def _light(run: Run, model: str, asset: str) -> Chart:
    counts = run.traffic_light(model, asset).set_index("date")["breaches"]
    note = f"Breaches of the 1-day 99% VaR. The zones are those of a full window of {WINDOW}."
    chart = Chart("Basel traffic light", note, f"Breaches in {WINDOW} sessions", name="traffic-light")
    steps = counts[(counts.diff() != 0) | (counts.index == counts.index.max())]
    chart.line(steps, "", style_of(model).colour, 2, line_shape="hv")
    for zone, (low, high) in _ZONE_BANDS.items():
        chart.shape(xref="paper", x0=0, x1=1, y0=low, y1=high, fillcolor=faded(ZONES[zone], 0.15))
        chart.label(zone, xref="paper", x=1, xanchor="left", y=max(low, 0) + 2, textangle=90)
    mark_in_sample(chart, run)
    return chart.set_layout(yaxis_range=[-0.3, max([12, *counts]) + 1], yaxis_showgrid=False, yaxis_zeroline=False)


def _pit(bars: pd.DataFrame, model: str) -> Chart:
    note = "Flat is right. A U means a distribution that is too narrow, a hump one that is too wide."
    chart = Chart("PIT histogram", note, "Days", "", "Forecast probability of a lower return", ".1%", "pit")
    chart.bars(bars["count"].set_axis((bars["low"] + bars["high"]) / 2), "", style_of(model).colour)
    chart.rule(bars["count"].mean())
    return chart
