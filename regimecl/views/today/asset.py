"""One asset's risk: its last figures, why they moved, what lies ahead, and their history."""

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.changes import CAUSES
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table
from regimecl.views.charts.parts import parts_figure
from regimecl.views.charts.theme import GREY, PINK, VIOLET, line_of, solid, style_of, styled
from regimecl.views.charts.timeline import add_line, mark_in_sample, over_time
from regimecl.views.charts.units import OF_LEVELS, Unit
from regimecl.views.columns import FIGURES, HEADINGS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.today.freshness import Freshness, is_old
from regimecl.views.today.last_day import DAYS_AHEAD, LastDay
from regimecl.wording import cell, counted, day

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
_FIGURES = [*FIGURES, *(name + UP for name in FIGURES)]


def asset_risk_section(last: LastDay, freshness: Freshness, model: str, asset: str, horizon: int) -> ReportSection:
    run, subject, unit = last.run, Subject(asset, model, horizon), last.unit_of(asset)
    own, main = last.figures(model, horizon).reindex([asset]).iloc[0], run.supplied.headline_figure(model, horizon)
    if pd.isna(own[main]):
        return ReportSection("Asset", f"{model} has no {horizon}-day forecast of {asset}'s last session.")
    answer = f"On {day(own['date'])}, {model} put {asset}'s {horizon}-day {FIGURES[main]} at {own[main]:{unit.figure}}"
    why: Block = Notes([f"Why the VaR moved was not recorded for {model}; only a net's change is split."])
    terms = explained("VaR", "ES") | models_explained([model, run.reference], run.settings)
    for _, change in last.changes.merge(pd.DataFrame([subject])).dropna().iterrows():
        answer += f", from {change['previous_var_99']:{unit.figure}} on {day(change['since'])}"
        why = _why(change, unit, subject)
        terms |= explained(*(CAUSE_NAMES[cause] for cause in CAUSES if change[cause]))
    history = last.outcomes(model=model, asset=asset, horizon=horizon)
    term = last.forecasts.merge(pd.DataFrame({"model": [model], "asset": asset, "date": own["date"]}))
    term = term.sort_values("horizon")
    blocks: list[Block] = [
        freshness.warnings_for([asset]),
        figure_headlines(last, freshness, model, asset, horizon),
        why,
        _term_chart(term, model, unit, Subject(asset, model)),
        events_table(last.events[last.events["asset"].isin([asset, ""])]),
        *_against_implied(last, model, asset),
        _history(last, history.set_index("date"), main, model, asset, horizon),
        _table("Term structure", term, unit, Subject(asset, model)),
        _table("Every forecast", history.iloc[::-1], unit, subject, folded=True),
    ]
    return ReportSection("Asset", f"{answer}.", blocks, terms)


def figure_headlines(last: LastDay, freshness: Freshness, model: str, asset: str, horizon: int) -> Headlines:
    """Both tails, and the implied volatility. They are hatched if they are old, suspect or rolled back."""
    own, unit, items = last.figures(model, horizon).reindex([asset]).iloc[0], last.unit_of(asset), []
    supplied, reference = last.run.supplied, last.run.reference
    for column in dict.fromkeys(("vol", supplied.headline_figure(model, horizon), "es_975")):
        change, rival, rise = own[f"change_{column}"], own[f"rival_{column}"], own.get(column + UP, np.nan)
        moved = cell(change, unit.change(own[column])) if unit is OF_LEVELS else f"{100 * change:+z.2f} pt"
        details = [f"of a fall; of a rise {rise:{unit.figure}}"] * pd.notna(rise)
        details += [f"{moved} on the day"] * pd.notna(change)
        details += [f"{reference} {rival:{unit.figure}}"] * (pd.notna(rival) and model != reference)
        if supplied.has(model, column, horizon=horizon):
            label = f"{asset}, {horizon}-day {FIGURES[column]}"
            items.append(Headline(label, cell(own[column], unit.figure), "\n".join(details), style_of(model).colour))
    if asset in last.last_implied:
        detail = f"a year; forecast {cell(yearly_forecasts(last, model).get(asset, np.nan), '.1%')}"
        items.append(Headline(f"{asset}, implied volatility", f"{last.last_implied[asset]:.1%}", detail, PINK))
    elif "" in last.last_implied:
        items.append(Headline("The market's implied volatility", f"{last.last_implied['']:.1%}", "a year", PINK))
    doubted = freshness.stale or freshness.undone or asset in freshness.doubts
    return Headlines(items, doubted or pd.isna(own["date"]) or is_old(own["date"], last.as_of.date()))


def yearly_forecasts(last: LastDay, model: str) -> pd.Series:
    """By asset, the volatility over the headline horizon at a yearly rate, as implied volatility is quoted."""
    return last.figures(model, last.run.headline_horizon)["vol"] * last.to_yearly


def events_table(events: pd.DataFrame) -> Table:
    note = f"The next {DAYS_AHEAD} days, as far as they have been announced."
    return Table("Coming events", events.replace({"asset": {"": "all"}}), note=note)


def _why(change: pd.Series, unit: Unit, subject: Subject) -> Chart:
    """The parts are of the log of the VaR. Times its logarithmic mean, they add up to the change in the VaR itself."""
    before, after = change["previous_var_99"], change["var_99"]
    mean = (after - before) / change["change"] if change["change"] else after
    parts = change[CAUSES].astype(float).rename(CAUSE_NAMES) * mean
    note = (
        f"From {before:{unit.figure}} on {day(change['since'])} to {after:{unit.figure}}. The parts add up to that, "
        "and are explained under “In plain words”."
    )
    figure = parts_figure(parts[parts != 0], "Change in the 99% VaR", unit.change(after))
    return Chart("Why the VaR moved", figure, note, half=True, subject=subject)


def _term_chart(term: pd.DataFrame, model: str, unit: Unit, subject: Subject) -> Chart:
    horizons = term["horizon"]
    axes = {"xaxis_tickvals": horizons, "yaxis_rangemode": "tozero", "yaxis_hoverformat": unit.figure}
    figure = styled("Horizon, in sessions", "Over the horizon", y_format=unit.tick, height=320, **axes)
    for column, colour in {"es_975": VIOLET, "var_99": style_of(model).colour, "vol": GREY}.items():
        if term[column].notna().any():
            figure.add_scatter(x=horizons, y=term[column], name=FIGURES[column], line_color=colour)
    scaled, dotted = term["var_99"].iloc[0] * np.sqrt(horizons), line_of(model, 1.2) | {"dash": "dot"}
    figure.add_scatter(x=horizons, y=scaled, name="VaR by the root of time", line=dotted, mode="lines")
    note = "Each horizon is forecast by itself. The setting risk.horizons says which."
    return Chart("Term structure", figure, note, half=True, sparse=len(term) < 2, subject=subject)


def _against_implied(last: LastDay, model: str, asset: str) -> list[Chart]:
    """The asset's own implied volatility, or else the market's."""
    quoted, horizon = last.implied, last.run.headline_horizon
    whose = asset if (quoted["asset"] == asset).any() else ""
    implied = quoted.loc[quoted["asset"] == whose, "value"].groupby("date").mean()
    if len(implied) < 2 or asset in last.levels:
        return []
    forecasts = last.outcomes(model=model, asset=asset, horizon=horizon).set_index("date")["vol"]
    since = last.as_of - pd.DateOffset(years=1)
    figure = over_time("Volatility, annualised", ".0%", ".1%", yaxis_rangemode="tozero")
    add_line(figure, implied[since:], "implied" if whose else "the market's implied", solid(PINK, 1.6))
    add_line(figure, forecasts[since:] * last.to_yearly[asset], "forecast", solid(style_of(model).colour, 1.6))
    note = "The last year. Options carry a premium, so implied volatility usually stands above a good forecast."
    return [Chart("Implied against forecast volatility", figure, note, subject=Subject(asset, model, horizon))]


def _history(last: LastDay, own: pd.DataFrame, main: str, model: str, asset: str, horizon: int) -> Chart:
    unit, reference = last.unit_of(asset), last.run.reference
    figure = over_time(f"Over {counted(horizon, 'session')}", unit.tick, unit.figure, yaxis_rangemode="tozero")
    add_line(figure, own["es_975"], "97.5% ES", solid(VIOLET, 1))
    if reference not in (None, model):
        rival = last.outcomes(model=reference, asset=asset, horizon=horizon).set_index("date")
        add_line(figure, rival[main], f"{reference} {FIGURES[main]}", line_of(reference, 0.8))
    if main + UP in own:
        add_line(figure, own[main + UP], HEADINGS[main + UP], solid(GREY, 1))
    add_line(figure, own[main], FIGURES[main], solid(style_of(model).colour))
    mark_in_sample(figure, last.run.settings.tuned_until, own.index)
    note = "As they were forecast at each close."
    return Chart("History of VaR and ES", figure, note, sparse=len(own) < 2, subject=Subject(asset, model, horizon))


def _table(title: str, forecasts: pd.DataFrame, unit: Unit, subject: Subject, folded: bool = False) -> Table:
    figures = [*_FIGURES, "realised_return"]
    frame = forecasts.filter(["date", "horizon", *figures]).dropna(axis=1, how="all")
    headings = {"date": "As of", "realised_return": f"The {unit.move} that followed"}
    return Table(title, frame, dict.fromkeys(figures, unit.figure), folded=folded, headings=headings, subject=subject)
