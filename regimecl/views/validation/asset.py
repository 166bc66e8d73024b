"""The validation pack of one model on one asset."""

import datetime as dt
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.risk_verdict import passes_and_fails
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table
from regimecl.views.charts.theme import GREY, RED, ZONES, faded, line_of, plain, style_of, styled, tinted
from regimecl.views.charts.timeline import days, mark_in_sample, span_of, values
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit, unit_of
from regimecl.views.glossary import explained
from regimecl.views.validation import scores
from regimecl.wording import P_VALUE, cell, counted

_ZONE_BANDS = {"green": (-1, 4.5), "yellow": (4.5, 9.5), "red": (9.5, WINDOW)}


def asset_section(run: Run, model: str, asset: str, horizon: int = 1) -> ReportSection:
    rows = run.summary(by_asset=True).reset_index()
    rows = rows[rows["asset"] == asset]
    breaches = run.breaches()
    breaches = breaches[(breaches["model"] == model) & (breaches["asset"] == asset) & (breaches["horizon"] == horizon)]
    if unit_of(run, asset) is OF_LEVELS:
        breaches = pd.concat([breaches, rises(run, model, asset, horizon)])
    blocks: list[Block] = [
        returns_chart(run, model, asset, horizon),
        *distribution_charts(run, model, asset).values(),
        replace(tests_table(run, rows), subject=Subject(asset)),
        replace(losses_table(run, rows), subject=Subject(asset)),
        breach_table(breaches, unit_of(run, asset), Subject(asset, model, horizon)),
    ]
    answer = asset_answer(run, rows[rows["model"] == model].iloc[0].to_dict())
    return ReportSection("One asset", answer, blocks, asset_terms(run))


def rises(run: Run, model: str, asset: str, horizon: int = 1) -> pd.DataFrame:
    """A level's breaches that `run.breaches()` leaves out, each with the VaR of a rise as its `var_99`."""
    own = run.outcomes(model, asset, horizon)
    return own.assign(var_99=own["var_99" + UP]).query("realised_return > var_99")


def asset_terms(run: Run) -> dict[str, str]:
    tests = ["Kupiec", "Christoffersen", "Basel traffic light"] * scores.gives(run, "var_99")
    tests += ["ES Z1 and Z2"] * scores.gives(run, "var_975", "es_975") + ["PIT"] * scores.gives(run, "pit")
    return explained(*tests, *scores.loss_words(run))


def distribution_charts(run: Run, model: str, asset: str) -> dict[str, Chart]:
    """The traffic light and the PIT histogram, as far as the model gives their figures."""
    charts, histogram = {}, run.pit_histogram()
    if run.supplied.has(model, "var_99"):
        charts["light"] = light_chart(run.traffic_light(model, asset), model, run.settings.tuned_until)
    if run.supplied.has(model, "pit") and histogram["count"].any():
        charts["pit"] = pit_chart(histogram, model, asset)
    return {name: replace(chart, subject=Subject(asset, model, 1)) for name, chart in charts.items()}


def asset_answer(run: Run, row: dict) -> str:
    """From a row of the summary by asset."""
    if not row["days"]:
        return f"No forecast of {row['model']} for {row['asset']} has an outcome yet."
    tests = {name: row[f"{test}_p"] for test, name in scores.tests_of(run).items() if pd.notna(row[f"{test}_p"])}
    fault = f" It has {row['fault']}." if pd.notna(row["fault"]) else ""
    figure = run.supplied.headline_figure(row["model"])
    if figure == "vol" or not tests:
        return f"On {row['asset']}, {row['model']} is scored by its losses alone.{fault}"
    result, significance = f"passes {counted(len(tests), 'test')} of {len(tests)}", run.settings.validation.significance
    if min(tests.values()) < significance:
        result = passes_and_fails(tests, significance)
    level, light = figure.removeprefix("var_"), f", and its last traffic light is {row['zone']}" * pd.notna(row["zone"])
    if pd.notna(rate := row.get("breach_rate_99_up")):
        verdict = "passes" if row["kupiec_99_up_exact_p"] >= significance else "fails"
        fault = f" Those are its falls. Rises breached on {rate:.2%} of days, which {verdict} Kupiec's test.{fault}"
    return (
        f"On {row['asset']}, {row['model']}'s 1-day {scores.FIGURES[figure]} was breached on "
        f"{row[f'breaches_{level}']:,.0f} of {counted(row['days'], 'day')} "
        f"({cell(row[f'breach_rate_{level}'], '.2%')}); it {result}{light}.{fault}"
    )


def returns_chart(run: Any, model: str, asset: str, horizon: int, sessions: int | None = None) -> Chart:
    """Each return stands on the day of its forecast. With `sessions`, the last so many, beside the reference."""
    recent = slice(-sessions if sessions else None, None)
    own = run.outcomes(model, asset, horizon).iloc[recent]
    column = run.supplied.headline_figure(model, horizon)
    label = "vol" if column == "vol" else "VaR"
    dates, breached = days(own["date"]), (own["realised_return"] < -own[column]).to_numpy()
    unit = OF_LEVELS if levels_in(own) else OF_PRICES
    moves = "changes" if unit is OF_LEVELS else "returns"
    figure = styled(y=f"{horizon}-day {unit.move}", y_format=unit.tick, height=400 if sessions else 360)
    dots = {"color": faded(GREY, 0.75), "size": 4}
    style = {"mode": "markers", "marker": dots} if sessions else {"line": {"color": faded(GREY, 0.6), "width": 0.7}}
    figure.add_scatter(x=dates, y=values(own["realised_return"]), name=moves[:-1], **style)
    if sessions and run.reference and run.reference != model:
        rival = run.outcomes(run.reference, asset, horizon).iloc[recent]
        name = f"{plain(run.reference)} {label}"
        figure.add_scatter(x=days(rival["date"]), y=-values(rival[column]), name=name, line=line_of(run.reference))
    line = line_of(model, 2 if sessions else 1.2) | {"dash": "solid"}
    figure.add_scatter(x=dates, y=-values(own[column]), name=f"{plain(model)} {label}", line=line)
    if unit is OF_LEVELS and column + UP in own:
        figure.add_scatter(x=dates, y=values(own[column + UP]), name=f"{plain(model)} {label} of a rise", line=line)
        breached = breached | (own["realised_return"] > own[column + UP]).to_numpy()
    cross = {"color": RED, "symbol": "x", "size": 9 if sessions else 7}
    losses = values(own["realised_return"])[breached]
    if column != "vol":
        figure.add_scatter(x=dates[breached], y=losses, name="breach", mode="markers", marker=cross)
    if len(own):
        mark_in_sample(figure, run.settings.tuned_until, span_of(own["date"]))
    if len(own) > WINDOW:
        figure.layout.xaxis.range = dates[0], dates[-1]
    figure.update_layout(hovermode="x unified", yaxis_hoverformat=unit.figure, xaxis_hoverformat="%d %b %Y")
    note = f"Each {moves[:-1]} stands on the day that it was forecast."
    title = f"{asset}: {moves} and {model}'s {horizon}-day {scores.FIGURES[column]}"
    return Chart(title, figure, note, half=bool(sessions), name="var")


def light_chart(light: pd.DataFrame, model: str, tuned_until: dt.date | None) -> Chart:
    changes = light[(light["breaches"].diff() != 0) | (light["date"] == light["date"].max())]
    figure = styled(y=f"Breaches in {WINDOW} sessions", height=290)
    line = line_of(model, 1.8) | {"shape": "hv", "dash": "solid"}
    hover = "%{x|%d %b %Y}: %{y} breaches<extra></extra>"
    figure.add_scatter(x=days(changes["date"]), y=changes["breaches"], mode="lines", line=line, hovertemplate=hover)
    for zone, (low, high) in _ZONE_BANDS.items():
        band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high, "layer": "below"}
        figure.add_shape(band, fillcolor=faded(ZONES[zone], 0.15), line_width=0)
        label = {"text": zone, "xref": "paper", "x": 1, "xanchor": "left", "y": max(low, 0) + 2, "textangle": 90}
        figure.add_annotation(label, showarrow=False, font_size=12)
    if len(light):
        mark_in_sample(figure, tuned_until, span_of(light["date"]))
    top = max([12, *changes["breaches"]]) + 1
    figure.update_layout(yaxis={"range": [-0.3, top], "showgrid": False, "zeroline": False}, margin={"t": 8, "r": 24})
    note = f"Breaches of the 1-day 99% VaR. The zones are those of a full window of {WINDOW}."
    return Chart("Basel traffic light", figure, note, half=True, name="traffic-light")


def pit_chart(histogram: pd.DataFrame, model: str, asset: str) -> Chart:
    bars = histogram[(histogram["model"] == model) & (histogram["asset"] == asset)]
    figure = styled(x="Forecast probability of a lower return", y="Days", x_format=".0%", height=290)
    middles, colour = (bars["low"] + bars["high"]) / 2, style_of(model).colour
    figure.add_bar(x=middles, y=bars["count"], marker_color=colour, hovertemplate="%{y} days<extra></extra>")
    flat = np.full(2, bars["count"].mean())
    figure.add_scatter(x=[0, 1], y=flat, mode="lines", line={"color": GREY, "dash": "dash"}, hoverinfo="skip")
    figure.update_layout(showlegend=False, bargap=0.08, margin_t=8, yaxis_rangemode="nonnegative")
    note = "Flat is right. A U means a distribution that is too narrow, a hump one that is too wide."
    return Chart("PIT histogram", figure, note, half=True, name="pit")


def tests_table(run: Run, rows: pd.DataFrame, keys: tuple[str, ...] = ("model",)) -> Table:
    """From rows of the summary by asset."""
    significance = run.settings.validation.significance
    rates, tests = scores.breach_rates_of(run), {f"{test}_p": name for test, name in scores.tests_of(run).items()}
    if "breach_rate_99_up" in rows and rows["breach_rate_99_up"].notna().any():
        rates, tests = rates | {"breach_rate_99_up": "Rate of rises"}, tests | {"kupiec_99_up_exact_p": "Kupiec, rises"}
    count, light = ({"breaches_99": "Breaches"}, {"zone": "Light"}) if scores.gives(run, "var_99") else ({}, {})
    names = {key: key.title() for key in keys} | {"days": "Days"} | count | rates | tests | light
    tints = {name: tinted(rows[column] < significance, RED) for column, name in tests.items()}
    return Table(
        "Tests of VaR, ES and the distribution" if scores.gives(run, "pit") else "Tests of coverage",
        rows[list(names)].rename(columns=names),
        dict.fromkeys(rates.values(), ".2%") | dict.fromkeys(tests.values(), P_VALUE) | {"Breaches": ",d"},
        f"P-values, exact for Kupiec's and Christoffersen's tests. A shaded one is under {significance:.0%}.",
        tints={**tints, "Light": [ZONES.get(zone) for zone in rows["zone"]]},
    )


def losses_table(run: Run, rows: pd.DataFrame, keys: tuple[str, ...] = ("model",)) -> Table:
    """From rows of the summary by asset."""
    frame, formats, tints = scores.relative_losses(run, rows)
    for loss in scores.losses_of(run) if run.reference else ():
        name = f"p, {scores.short_name(loss)}"
        frame[name], formats[name] = rows[f"dm_{loss}_p"], P_VALUE
    frame = pd.concat([rows[list(keys)].rename(columns=str.title), frame], axis=1)
    return Table("Losses", frame, formats, scores.relative_note(run), tints=tints)


def breach_table(breaches: pd.DataFrame, unit: Unit, subject: Subject) -> Table:
    names = {"date": "Forecast on", "realised_on": "Breached on", "realised_return": "Return", "var_99": "99% VaR"}
    frame = breaches.sort_values("date", ascending=False)[list(names)].rename(columns=names)
    formats = dict.fromkeys(("Return", "99% VaR"), unit.figure)
    note = "Falls and rises, in the series' own unit." * (unit is OF_LEVELS)
    return Table("Dated breaches", frame, formats, note, folded=True, subject=subject)
