"""The validation tests of one model on one asset."""

from collections.abc import Callable

import pandas as pd

from regimecl.evaluation.backtesting.doubts import failed_assets
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.risk_verdict import passes_and_fails
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table
from regimecl.views.charts.theme import BLUE, GREY, RED, ZONES, faded, line_of, solid, style_of, styled, tinted
from regimecl.views.charts.timeline import add_dots, add_line, days, mark_in_sample, over_time
from regimecl.views.charts.units import OF_LEVELS, unit_of
from regimecl.views.columns import FIGURES
from regimecl.views.glossary import explained
from regimecl.views.validation import scores
from regimecl.wording import P_VALUE, cell, counted, loss_name

_ZONE_BANDS = {"green": (-1, 4.5), "yellow": (4.5, 9.5), "red": (9.5, WINDOW)}


def asset_section(run: Run, model: str, asset: str, horizon: int = 1) -> ReportSection:
    rows = run.summary(by_asset=True).reset_index().query("asset == @asset")
    breaches = run.breaches().query("model == @model and asset == @asset and horizon == @horizon")
    unit = unit_of(run.latest().query("asset == @asset"))
    if unit is OF_LEVELS:
        breaches = pd.concat([breaches, rises(run, model, asset, horizon)])
    dated = Table(
        "Dated breaches",
        breaches.sort_values("date", ascending=False)[["date", "realised_on", "realised_return", "var_99"]],
        dict.fromkeys(("realised_return", "var_99"), unit.figure),
        "Falls and rises, in the series' own unit." * (unit is OF_LEVELS),
        folded=True,
        headings={"date": "Forecast on", "realised_on": "Breached on"},
        subject=Subject(asset, model, horizon),
    )
    charts = returns_chart(run, model, asset, horizon), *distribution_charts(run, model, asset).values()
    blocks: list[Block] = [*charts, *asset_tables(run, rows, ["model"], Subject(asset)), dated]
    answer = asset_answer(run, rows[rows["model"] == model].iloc[0].to_dict())
    return ReportSection("One asset", answer, blocks, asset_terms(run))


def rises(run: Run, model: str, asset: str, horizon: int = 1) -> pd.DataFrame:
    """A level's breaches that `run.breaches()` leaves out, each with the VaR of a rise as its `var_99`."""
    own = run.outcomes(model, asset, horizon)
    return own.assign(var_99=own["var_99" + UP]).query("realised_return > var_99")


def asset_terms(run: Run) -> dict[str, str]:
    needs = {"Kupiec": "var_99", "Christoffersen": "var_99", "Basel traffic light": "var_99"}
    needs |= {"ES Z1 and Z2": "es_975", "PIT": "pit"}
    return explained(*(word for word in needs if run.supplied.has(run.champion, needs[word])), *scores.loss_words(run))


def asset_answer(run: Run, row: dict) -> str:
    """From a row of the summary by asset."""
    if not row["days"]:
        return f"No forecast of {row['model']} for {row['asset']} has an outcome yet."
    tests = {heading: row[name] for name, heading in scores.tests_of(run, "_p").items() if pd.notna(row.get(name))}
    fault = f" It has {row['fault']}." if pd.notna(row["fault"]) else ""
    figure = run.supplied.headline_figure(row["model"])
    if figure == "vol" or not tests:
        return f"On {row['asset']}, {row['model']} is scored by its losses alone.{fault}"
    result, significance = f"passes {counted(len(tests), 'test')} of {len(tests)}", run.settings.validation.significance
    if min(tests.values()) < significance:
        result = passes_and_fails(tests, significance)
    level, light = figure.removeprefix("var_"), f", and its last traffic light is {row['zone']}" * pd.notna(row["zone"])
    if pd.notna(rate := row.get("breach_rate_99_up")):
        fault = f" Rises breached on {rate:.2%} of days.{fault}"
    return (
        f"On {row['asset']}, {row['model']}'s 1-day {FIGURES[figure]} was breached on "
        f"{row[f'breaches_{level}']:,.0f} of {counted(row['days'], 'day')} "
        f"({cell(row[f'breach_rate_{level}'], '.2%')}); it {result}{light}.{fault}"
    )


def returns_chart(
    run: Run, model: str, asset: str, horizon: int, recent: Callable[..., pd.DataFrame] | None = None
) -> Chart:
    """With `recent`, which stands for `run.outcomes`, only the last year, in both tails and beside the reference."""

    def outcomes(name: str) -> pd.DataFrame:
        rows = (recent or run.outcomes)(model=name, asset=asset, horizon=horizon).set_index("date")
        return rows.tail(WINDOW) if recent else rows

    own, column = outcomes(model), run.supplied.headline_figure(model, horizon)
    unit, moves, label = unit_of(own), own["realised_return"], "vol" if column == "vol" else "VaR"
    move, breached = unit.move.split()[-1], moves < -own[column]
    figure = over_time(f"{horizon}-day {unit.move}", unit.tick, unit.figure, 400 if recent else 360)
    if recent:
        add_dots(figure, moves, move, faded(GREY, 0.75), 4)
    else:
        add_line(figure, moves, move, solid(faded(GREY, 0.6), 0.7))
    if recent and run.reference not in (None, model):
        add_line(figure, -outcomes(run.reference)[column], f"{run.reference} {label}", line_of(run.reference))
    line = solid(style_of(model).colour, 2 if recent else 1.2)
    add_line(figure, -own[column], f"{model} {label}", line)
    if column + UP in own and (recent or unit is OF_LEVELS):
        add_line(figure, own[column + UP], "of a rise", line | {"width": 1})
        breached |= (moves > own[column + UP]) & (unit is OF_LEVELS)
    if column != "vol":
        add_dots(figure, moves[breached], "breach", RED, 8, "x")
    mark_in_sample(figure, run.settings.tuned_until, own.index)
    title = f"{asset}: {move}s and {model}'s {horizon}-day {FIGURES[column]}"
    note = f"Each {move} stands on the day that it was forecast."
    return Chart(title, figure, note, half=bool(recent), name="var", sparse=len(own) < 2)


def distribution_charts(run: Run, model: str, asset: str) -> dict[str, Chart]:
    """The traffic light and the PIT histogram, as far as the model gives their figures."""
    charts, histogram, subject = {}, run.pit_histogram(), Subject(asset, model, 1)
    if run.supplied.has(model, "var_99"):
        charts["light"] = _light(run, run.traffic_light(model, asset).set_index("date")["breaches"], model, subject)
    if run.supplied.has(model, "pit") and histogram["count"].any():
        charts["pit"] = _pit(histogram.query("model == @model and asset == @asset"), model, subject)
    return charts


def asset_tables(run: Run, rows: pd.DataFrame, keys: list[str], subject: Subject) -> list[Table]:
    """The tests and the losses, from rows of the summary by asset."""
    significance, rates = run.settings.validation.significance, scores.breach_rates_of(run)
    tests = scores.own_columns(run, rows, scores.tests_of(run, "_p"))
    headings = scores.own_columns(run, rows, {"breaches_99": "Breaches", **rates, **tests, "zone": "Light"})
    tested = Table(
        "Tests of VaR, ES and the distribution" if "pit_p" in tests else "Tests of coverage",
        rows[[*keys, "days", *headings]],
        dict.fromkeys(rates, ".2%") | dict.fromkeys(tests, P_VALUE),
        f"P-values, exact for Kupiec's and Christoffersen's tests. A shaded one is under {significance:.0%}.",
        tints={name: tinted(rows[name] < significance, RED) for name in tests},
        headings=headings,
        subject=subject,
    )
    (headings, formats), tints = scores.loss_columns(run, scores.losses_of(run), rows), {}
    sound = ~rows["asset"].isin(failed_assets(rows, run.reference))
    for loss in scores.losses_of(run) if run.reference else ():
        p = f"dm_{loss}_p"
        headings[p], formats[p] = f"p, {loss_name(loss).removesuffix(' QLIKE')}", P_VALUE
        colours = (rows[f"dm_{loss}"] < 0).map({True: BLUE, False: RED})
        tints[relative_column(loss)] = list(colours.where(sound & (rows[p] < significance)))
    frame, note = rows[[*keys, *headings]], scores.relative_note(run)
    return [tested, Table("Losses", frame, formats, note, tints=tints, headings=headings, subject=subject)]


def _light(run: Run, counts: pd.Series, model: str, subject: Subject) -> Chart:
    axis = {"range": [-0.3, max([12, *counts]) + 1], "showgrid": False, "zeroline": False}
    figure = over_time(f"Breaches in {WINDOW} sessions", height=290, showlegend=False, margin_r=24).update_yaxes(axis)
    changes = counts[(counts.diff() != 0) | (counts.index == counts.index.max())]
    figure.add_scatter(x=days(changes.index), y=changes, name="breaches", mode="lines", line_shape="hv")
    figure.update_traces(line_color=style_of(model).colour)
    for zone, (low, high) in _ZONE_BANDS.items():
        band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high, "layer": "below"}
        figure.add_shape(band, fillcolor=faded(ZONES[zone], 0.15), line_width=0)
        label = {"text": zone, "xref": "paper", "x": 1, "xanchor": "left", "y": max(low, 0) + 2, "textangle": 90}
        figure.add_annotation(label, showarrow=False, font_size=12)
    mark_in_sample(figure, run.settings.tuned_until, counts.index)
    note = f"Breaches of the 1-day 99% VaR. The zones are those of a full window of {WINDOW}."
    return Chart("Basel traffic light", figure, note, half=True, name="traffic-light", subject=subject)


def _pit(bars: pd.DataFrame, model: str, subject: Subject) -> Chart:
    figure = styled("Forecast probability of a lower return", "Days", x_format=".0%", height=290, showlegend=False)
    middles, colour = (bars["low"] + bars["high"]) / 2, style_of(model).colour
    figure.add_bar(x=middles, y=bars["count"], marker_color=colour, hovertemplate="%{y} days<extra></extra>")
    flat = [bars["count"].mean()] * 2
    figure.add_scatter(x=[0, 1], y=flat, mode="lines", line={"color": GREY, "dash": "dash"}, hoverinfo="skip")
    note = "Flat is right. A U means a distribution that is too narrow, a hump one that is too wide."
    return Chart("PIT histogram", figure, note, half=True, name="pit", subject=subject)
