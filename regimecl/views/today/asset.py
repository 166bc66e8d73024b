"""One asset's risk: its last figures, why they moved, what lies ahead, and their history."""

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.evaluation.backtesting.changes import CAUSES
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Headline, Headlines, Notes, ReportSection, Subject, Table
from regimecl.views.charts.chart import Chart, sum_of_parts
from regimecl.views.charts.timeline import mark_in_sample
from regimecl.views.charts.units import OF_LEVELS, Unit
from regimecl.views.columns import FIGURES, HEADINGS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.theme import PINK, SERIES, style_of
from regimecl.views.today.freshness import Freshness, is_old
from regimecl.views.today.last_day import DAYS_AHEAD, LastDay
from regimecl.wording import cell, day

CAUSE_NAMES = {
    "own": "own moves",
    "market": "the market",
    "season": "the calendar",
    "implied": "implied volatility",
    "events": "events",
    "series": "other series",
    "retraining": "retraining",
    "steadiness": "smoothing",
    "tail_scaling": "scaling for breaches",
}
_SHOWN = ["date", "horizon", *FIGURES, *(name + UP for name in FIGURES), "realised_return"]


def asset_risk_section(last: LastDay, freshness: Freshness, model: str, asset: str, horizon: int) -> ReportSection:
    run = last.run
    subject = Subject(asset, model, horizon)
    unit = last.unit_of(asset)
    own = last.figures(model, horizon).reindex([asset]).iloc[0]
    main = run.supplied.headline_figure(model, horizon)
    if pd.isna(own[main]):
        return ReportSection("Asset", f"{model} has no {horizon}-day forecast of {asset}'s last session.")
    answer = f"On {day(own['date'])}, {model} put {asset}'s {horizon}-day {FIGURES[main]} at {own[main]:{unit.figure}}"
    why: Block = Notes([f"Why the VaR moved was not recorded for {model}; only a net's change is split."])
    terms = explained("VaR", "ES") | models_explained([model, run.reference], run.settings)
    for _, change in where(last.changes, **subject._asdict()).dropna().iterrows():
        answer += f", from {change['previous_var_99']:{unit.figure}} on {day(change['since'])}"
        why = _why(change, unit, subject)
        terms |= explained(*(CAUSE_NAMES[cause] for cause in CAUSES if change[cause]))

    history = last.outcomes(**subject._asdict())
    term = where(last.forecasts, model=model, asset=asset, date=own["date"]).sort_values("horizon")
    term, rows = (frame.filter(_SHOWN).dropna(axis=1, how="all") for frame in (term, history[::-1]))
    headings = {"date": "As of", "realised_return": f"The {unit.move} that followed"}
    note = "Each horizon is forecast by itself. The setting risk.horizons says which."
    blocks = (
        freshness.warnings_for([asset]),
        figure_headlines(last, freshness, model, asset, own, horizon),
        why,
        _against_implied(last, model, asset),
        events_table(last.events[last.events["asset"].isin([asset, ""])]),
        Table("Term structure", term, note, headings, unit.figure, subject=Subject(asset, model)),
        _history(last, history.set_index("date"), main, subject, unit),
        Table("Every forecast", rows, "", headings, unit.figure, folded=True, subject=subject),
    )
    return ReportSection("Asset", f"{answer}.", blocks, terms)


def figure_headlines(
    last: LastDay, freshness: Freshness, model: str, asset: str, own: pd.Series, horizon: int
) -> Headlines:
    """Both tails of the asset's `own` figures, and its implied volatility. They are hatched if they are in doubt."""
    unit = last.unit_of(asset)
    supplied = last.run.supplied
    reference = last.run.reference
    items = []
    for column in dict.fromkeys(("vol", supplied.headline_figure(model, horizon), "es_975")):
        change = own[f"change_{column}"]
        rival = own[f"rival_{column}"]
        rise = own.get(column + UP, np.nan)
        moved = cell(change, unit.change(own[column])) if unit is OF_LEVELS else f"{100 * change:+z.2f} pt"
        details = (
            f"of a fall; of a rise {rise:{unit.figure}}" if pd.notna(rise) else "",
            f"{moved} on the day" if pd.notna(change) else "",
            f"{reference} {rival:{unit.figure}}" if pd.notna(rival) and model != reference else "",
        )
        if supplied.has(model, column, horizon=horizon):
            label = f"{asset}, {horizon}-day {FIGURES[column]}"
            value = cell(own[column], unit.figure)
            items.append(Headline(label, value, *details, colour=style_of(model).colour))
    if implied := last.last_implied.get(asset):
        detail = f"a year; forecast {cell(last.yearly_forecasts(model)[asset], '.1%')}"
        items.append(Headline(f"{asset}, implied volatility", f"{implied:.1%}", detail, colour=PINK))
    elif implied := last.last_implied.get(""):
        items.append(Headline("The market's implied volatility", f"{implied:.1%}", "a year", colour=PINK))
    return Headlines(
        items, freshness.is_doubted([asset]) or pd.isna(own["date"]) or is_old(own["date"], last.as_of.date())
    )


def events_table(events: pd.DataFrame) -> Table:
    note = f"The next {DAYS_AHEAD} days, as far as they have been announced."
    return Table("Coming events", events.replace({"asset": {"": "all"}}), note)


def _why(change: pd.Series, unit: Unit, subject: Subject) -> Chart:
    """The parts are of the log of the VaR. Times its logarithmic mean, they add up to the change in the VaR itself."""
    before = change["previous_var_99"]
    after = change["var_99"]
    mean = (after - before) / change["change"] if change["change"] else after
    parts = change[CAUSES].astype(float).rename(CAUSE_NAMES) * mean
    note = (
        f"From {before:{unit.figure}} on {day(change['since'])} to {after:{unit.figure}}. The parts add up to that, "
        "and are explained under “In plain words”."
    )
    chart = Chart("Why the VaR moved", note, x="Change in the 99% VaR", height=300, half=True, subject=subject)
    return sum_of_parts(chart, parts[parts != 0], unit.change(after))


def _against_implied(last: LastDay, model: str, asset: str) -> Chart | None:
    """The asset's own implied volatility, or else the market's."""
    whose = asset if asset in set(last.implied["asset"]) else ""
    since = last.as_of - pd.DateOffset(years=1)
    implied = where(last.implied, asset=whose)["value"].groupby("date").mean()
    if len(implied) < 2 or asset in last.levels:
        return None
    subject = Subject(asset, model, last.run.headline_horizon)
    note = "The last year. Options carry a premium, so implied volatility usually stands above a good forecast."
    title = "Implied against forecast volatility"
    chart = Chart(title, note, "Volatility, annualised", ".1%", height=300, half=True, subject=subject)
    chart.line(implied[since:], "implied" if whose else "the market's implied", PINK)
    forecasts = last.outcomes(**subject._asdict()).set_index("date")["vol"]
    chart.line(last.yearly(forecasts[since:], asset), "forecast", style_of(model).colour)
    return chart.set_layout(yaxis_rangemode="tozero")


def _history(last: LastDay, own: pd.DataFrame, main: str, subject: Subject, unit: Unit) -> Chart:
    note = "As they were forecast at each close. Click a name in the legend to show or hide it."
    chart = Chart("History of VaR and ES", note, f"Size of the {unit.move}", unit.figure, subject=subject)
    for (name, figures), colour in zip(own.filter([main, "es_975", main + UP]).items(), SERIES, strict=False):
        chart.line(figures, HEADINGS[name], colour, 1)
    mark_in_sample(chart, last.run)
    return chart.set_layout(yaxis_rangemode="tozero")
