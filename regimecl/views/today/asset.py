"""One asset's risk: its last figures, why they moved, their term structure and their history."""

import numpy as np
import pandas as pd

from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table
from regimecl.views.charts.parts import parts_figure
from regimecl.views.charts.theme import GREY, VIOLET, line_of, plain, style_of, styled
from regimecl.views.charts.timeline import days, mark_in_sample, span_of, values
from regimecl.views.charts.units import OF_LEVELS, Unit
from regimecl.views.glossary import explained, models_explained
from regimecl.views.today.freshness import Freshness, is_old
from regimecl.views.today.last_day import LastDay
from regimecl.views.validation.scores import FIGURES
from regimecl.wording import cell, counted, day

CAUSE_NAMES = {
    "own": "own moves",
    "market": "the market",
    "season": "the calendar",
    "retraining": "retraining",
    "steadiness": "smoothing",
    "tail_scaling": "scaling for breaches",
}
_LABELS = FIGURES | {name + UP: f"{label} of a rise" for name, label in FIGURES.items() if name != "vol"}


def asset_risk_section(last: LastDay, freshness: Freshness, model: str, asset: str, horizon: int) -> ReportSection:
    subject, unit = Subject(asset, model, horizon), last.unit_of(asset)
    own = risk_by_asset(last, model, horizon).reindex([asset]).iloc[0]
    if pd.isna(own[main := last.supplied.headline_figure(model, horizon)]):
        return ReportSection("Asset", f"{model} has no {horizon}-day forecast of {asset}'s last session.")
    changes = last.changes.merge(pd.DataFrame([subject])).dropna()
    answer = f"On {day(own['date'])}, {model} put {asset}'s {horizon}-day {FIGURES[main]} at {own[main]:{unit.figure}}"
    blocks: list[Block] = [freshness.warnings_for([asset]), figure_headlines(last, freshness, model, asset, horizon)]
    if len(changes):
        change = changes.iloc[0]
        answer += f", from {change['previous_var_99']:{unit.figure}} on {day(change['since'])}"
        blocks.append(_why(change, unit, subject))
    else:
        blocks.append(Notes([f"Why the VaR moved was not recorded for {model}; only a net's change is split."]))
    term = _term_structure(last, model, asset)
    history = last.outcomes(model, asset, horizon)
    blocks += [
        *([_term_chart(term, model, unit, subject._replace(horizon=None))] if len(term) > 1 else []),
        _history(last, history, model, asset, horizon),
        _table("Term structure", term, unit, subject._replace(horizon=None)),
        _table("Every forecast", history.iloc[::-1], unit, subject, folded=True),
    ]
    terms = explained("VaR", "ES") | models_explained([model, last.reference], last.settings)
    return ReportSection("Asset", f"{answer}.", blocks, terms)


def risk_by_asset(last: LastDay, model: str, horizon: int) -> pd.DataFrame:
    """A model's last figures, with `change_` from the session before and the reference's as `rival_`."""
    latest = last.forecasts[last.forecasts["horizon"] == horizon].sort_values("date", kind="stable")
    own, columns = latest[latest["model"] == model], [name for name in _LABELS if name in latest]
    changes = own[columns] - own.groupby("asset")[columns].shift()
    own = own[["asset", "date", *columns]].join(changes.add_prefix("change_")).drop_duplicates("asset", keep="last")
    rival = latest[latest["model"] == last.reference].set_index(["asset", "date"])[columns].add_prefix("rival_")
    table = own.join(rival, on=["asset", "date"]).set_index("asset")
    return table.loc[[asset for asset in last.assets if asset in table.index]]


def shown_figures(last: LastDay, model: str, horizon: int) -> list[str]:
    var = "var_99" if last.supplied.has(model, "var_99", horizon=horizon) else "var_975"
    return [column for column in ("vol", var, "es_975") if last.supplied.has(model, column, horizon=horizon)]


def figure_headlines(last: LastDay, freshness: Freshness, model: str, asset: str, horizon: int) -> Headlines:
    """Hatched if they are old, suspect or of a version that no longer serves."""
    own, unit, items = risk_by_asset(last, model, horizon).reindex([asset]).iloc[0], last.unit_of(asset), []
    for column in shown_figures(last, model, horizon):
        change, rival, rise = own[f"change_{column}"], own[f"rival_{column}"], own.get(column + UP, np.nan)
        moved = cell(change, unit.change(own[column])) if unit is OF_LEVELS else f"{100 * change:+z.2f} pt"
        details = [f"of a fall; of a rise {rise:{unit.figure}}"] * pd.notna(rise)
        details += [f"{moved} on the day"] * pd.notna(change)
        details += [f"{last.reference} {rival:{unit.figure}}"] * (pd.notna(rival) and model != last.reference)
        label = f"{asset}, {horizon}-day {FIGURES[column]}"
        items.append(Headline(label, cell(own[column], unit.figure), "\n".join(details), style_of(model).colour))
    doubted = freshness.stale or freshness.undone or asset in freshness.doubts
    return Headlines(items, doubted or pd.isna(own["date"]) or is_old(own["date"], last.as_of.date()))


def _why(change: pd.Series, unit: Unit, subject: Subject) -> Chart:
    """The parts are of the log of the VaR. Times its logarithmic mean, they add up to the change in the VaR itself."""
    before, after = change["previous_var_99"], change["var_99"]
    mean = (after - before) / change["change"] if change["change"] else after
    parts = change[list(CAUSE_NAMES)].astype(float).rename(CAUSE_NAMES) * mean
    note = f"From {before:{unit.figure}} on {day(change['since'])} to {after:{unit.figure}}. The parts add up to that."
    figure = parts_figure(parts, "Change in the 99% VaR", unit.change(after))
    return Chart("Why the VaR moved", figure, note, half=True, subject=subject)


def _term_structure(last: LastDay, model: str, asset: str) -> pd.DataFrame:
    rows = last.forecasts[(last.forecasts["model"] == model) & (last.forecasts["asset"] == asset)]
    return rows[rows["date"] == rows["date"].max()].sort_values("horizon")


def _term_chart(term: pd.DataFrame, model: str, unit: Unit, subject: Subject) -> Chart:
    figure = styled(x="Horizon, in sessions", y="Over the horizon", y_format=unit.tick, height=320)
    lines = {"es_975": {"color": VIOLET}, "var_99": line_of(model, 2) | {"dash": "solid"}, "vol": {"color": GREY}}
    for column, line in lines.items():
        if term[column].notna().any():
            figure.add_scatter(x=term["horizon"], y=term[column], name=FIGURES[column], line=line, mode="lines+markers")
    first = term.iloc[0]
    scaled = first["var_99"] * np.sqrt(term["horizon"] / first["horizon"])
    dotted = {"line": lines["var_99"] | {"dash": "dot", "width": 1.2}, "mode": "lines"}
    figure.add_scatter(x=term["horizon"], y=scaled, name="VaR by the root of time", **dotted)
    figure.update_layout(xaxis_tickvals=term["horizon"], yaxis={"rangemode": "tozero", "hoverformat": unit.figure})
    note = "Each horizon is forecast by itself. The setting risk.horizons says which."
    return Chart("Term structure", figure, note, half=True, subject=subject)


def _history(last: LastDay, own: pd.DataFrame, model: str, asset: str, horizon: int) -> Chart:
    unit, main = last.unit_of(asset), last.supplied.headline_figure(model, horizon)
    figure = styled(y=f"Over {counted(horizon, 'session')}", y_format=unit.tick, height=400)
    lines = [(own, "es_975", "97.5% ES", {"color": VIOLET, "width": 1})]
    if last.reference and last.reference != model:
        rival = last.outcomes(last.reference, asset, horizon)
        lines.append((rival, main, f"{plain(last.reference)} {FIGURES[main]}", line_of(last.reference, 0.8)))
    lines.append((own, main + UP, _LABELS.get(main + UP, ""), {"color": GREY, "width": 1}))
    lines.append((own, main, FIGURES[main], line_of(model, 1.2) | {"dash": "solid"}))
    for rows, column, name, line in lines:
        if column in rows and rows[column].notna().any():
            figure.add_scatter(x=days(rows["date"]), y=values(rows[column]), name=name, line=line, mode="lines")
    mark_in_sample(figure, last.settings.tuned_until, span_of(own["date"]))
    figure.update_layout(hovermode="x unified", showlegend=True, xaxis_hoverformat="%d %b %Y")
    figure.update_yaxes(hoverformat=unit.figure, rangemode="tozero")
    note = "As they were forecast at each close."
    return Chart("History of VaR and ES", figure, note, subject=Subject(asset, model, horizon))


def _table(title: str, forecasts: pd.DataFrame, unit: Unit, subject: Subject, folded: bool = False) -> Table:
    figures = {name: label[0].upper() + label[1:] for name, label in _LABELS.items()}
    figures["realised_return"] = f"The {unit.move} that followed"
    names = {"date": "As of", "horizon": "Days"} | figures
    frame = forecasts.filter(names).dropna(axis=1, how="all").rename(columns=names)
    return Table(title, frame, dict.fromkeys(figures.values(), unit.figure), folded=folded, subject=subject)
