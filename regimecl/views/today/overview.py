"""Today's page: how the night went, the breaches, the regime, and each asset's risk."""

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.evaluation.backtesting.changes import CAUSES
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Headline, Headlines, Notes, ReportSection, Subject, Table, tinted
from regimecl.views.charts.chart import Chart, ranking
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit
from regimecl.views.columns import FIGURES, HEADINGS, RULINGS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.learning.memory import gated_updates
from regimecl.views.theme import STATES, YELLOW, faded, style_of
from regimecl.views.today.asset import CAUSE_NAMES, events_table, figure_headlines
from regimecl.views.today.breaches import breach_column, breach_headline, finding, light_headline
from regimecl.views.today.freshness import Freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.validation.asset import breach_table, returns_chart
from regimecl.wording import cell, counted, day

_MOST_BARS = 20
_HEIGHT = 440
_LEAST_MOVE = 0.01
"""A VaR that changed by less, relative to itself, has no cause worth naming."""


def today_section(
    last: LastDay, freshness: Freshness, asset: str | None = None, horizon: int = 1, book: ReportSection | None = None
) -> ReportSection:
    """`book` is what the page says of a store's book."""
    run = last.run
    checks = last.checks
    champion = run.champion
    reference = run.reference
    asset = asset or run.shown_asset
    risk = last.figures(champion, horizon)
    own = risk.reindex([asset]).iloc[0]
    assets = list(risk.index)
    level = risk.index.isin(last.levels)
    regime = run.regimes.iloc[max((run.regimes["detected"] <= last.as_of).sum() - 1, 0)]  # a table may end early
    main = run.supplied.headline_figure(champion, horizon)
    doubt = f" ({freshness.doubts[asset]})" if asset in freshness.doubts else ""
    findings = [
        f"{asset}'s {horizon}-day {FIGURES[main]} is {cell(own[main], last.unit_of(asset).figure)}{doubt}",
        f"the regime is {regime['state']}",
    ]
    state = list(freshness.headlines)
    figures = figure_headlines(last, freshness, champion, asset, own, horizon)
    risk = risk.assign(cause=_main_causes(last, horizon), doubt=risk.index.map(freshness.doubts.get))
    if run.supplied.has(champion, "var_99"):
        risk = risk.assign(zone=checks.zones)
        findings.append(finding(checks, assets))
        stale = freshness.stale or "stale" in set(risk["doubt"])  # one may be checked, but not up to today
        state += breach_headline(checks, assets, stale), light_headline(risk["zone"])
    detected = f"detected {day(regime['detected'])}"
    state.append(Headline("Regime", regime["state"].title(), detected, colour=STATES[regime["state"]]))
    words = ["VaR", "ES", "Basel traffic light", "regime", *risk["cause"].dropna()]
    if run.methods:
        figures.items.append(_gate(where(gated_updates(run), model=champion)))
        words.append("the gate")

    year = last.outcomes(model=champion, asset=asset, horizon=horizon).tail(WINDOW)
    returns = returns_chart(run, champion, asset, horizon, year)
    returns.half = True
    returns.height = _HEIGHT
    if reference and reference != champion:
        rival = last.outcomes(model=reference, asset=asset, horizon=horizon).set_index("date").tail(WINDOW)
        returns.line(-rival[main], reference, style_of(reference))
    blocks = (
        freshness.warnings,
        Headlines(state),
        figures,
        *(book.blocks if book else ()),
        Notes(freshness.notices, folded=counted(len(freshness.notices), "standing notice")),
        breach_table(f"Breaches {checks.period}", checks.new, last.levels, Subject(model=champion, horizon=1)),
        returns,
        _ranking(last, risk[~level], horizon, main),
        events_table(last.events),
        _figures(last, risk[~level], horizon, main, OF_PRICES),
        _figures(last, risk[level], horizon, main, OF_LEVELS),
    )
    answer = f"{freshness.opening} {', '.join(findings[:-1])}, and {findings[-1]}.{book.answer if book else ''}"
    terms = explained(*words) | models_explained([champion, reference], run.settings)
    return ReportSection("Today", answer, blocks, terms)


def _gate(gated: pd.DataFrame) -> Headline:
    if gated.empty:
        return Headline("Crisis gate", "No ruling", "it needs agem and a pinned crisis")
    last = gated.iloc[-1]
    when = day(last["date"]) + (f", version {last['version']}" if "version" in last else "")
    worst = f"error on the worst crisis {cell(last['worst_ratio'] - 1, '+.1%')}"
    return Headline("Crisis gate", last["gate"].title(), when, worst, colour=RULINGS[last["gate"]])


def _ranking(last: LastDay, risk: pd.DataFrame, horizon: int, column: str) -> Chart:
    top = risk.nlargest(_MOST_BARS, column)
    champion = last.run.champion
    chart = Chart(
        f"{HEADINGS[column]} by asset",
        "The largest first." if len(top) == len(risk) else f"The {len(top)} largest of {len(risk)}.",
        x=f"{horizon}-day {FIGURES[column]}",
        x_format=".2%",
        name="var-by-asset",
        height=_HEIGHT,
        half=True,
        subject=Subject(model=champion, horizon=horizon),
    )
    ranking(chart, top[column], champion, faded(style_of(champion).colour, 0.75))
    if rival := last.run.reference:
        chart.dots(top[f"rival_{column}"], rival, style_of(rival), orientation="h")
    return chart


def _figures(last: LastDay, risk: pd.DataFrame, horizon: int, main: str, unit: Unit) -> Table:
    """A row per asset. A column that would be empty is left out."""
    run = last.run
    levels = unit is OF_LEVELS
    change = f"change_{main}"
    tints = {"date": tinted(risk["date"] < last.as_of, YELLOW)}
    note = f"Over {counted(horizon, 'session')}" + (", in each series' own unit" if levels else "")
    note += ". Δ is the change since the session before. A shaded date is older than the rest."
    if "zone" in risk:
        words, tints["breach"] = breach_column(last.checks, risk.index)
        risk = risk.assign(breach=words)
        note += f" Breaches are of the 1-day VaR {last.checks.period}."
        if levels:
            note += " The light is the worse of the falls' and the rises'."
    if len(implied := last.last_implied.filter(risk.index)):
        risk = risk.assign(implied=implied, yearly_vol=last.yearly_forecasts(run.champion))
    figures = "vol", main, change, main + UP, f"rival_{main}", "es_975", "es_975_up", "rival_es_975"
    frame = risk.filter(["date", "breach", "zone", "doubt", *dict.fromkeys(figures), "implied", "yearly_vol", "cause"])
    headings = {"date": "As of", change: "Δ", "cause": "VaR moved by", "yearly_vol": "Forecast, yearly"}
    return Table(
        "Levels" if levels else f"{run.champion}'s figures",
        frame.dropna(axis=1, how="all").reset_index(names="asset"),
        note,
        headings | {f"rival_{name}": f"{run.reference} {label}" for name, label in FIGURES.items()},
        unit.figure,
        {change: unit.change(risk[main].min()), "implied": ".1%", "yearly_vol": ".1%"},
        tints,
        subject=Subject(model=run.champion if levels else None, horizon=horizon),
    )


def _main_causes(last: LastDay, horizon: int) -> pd.Series:
    """By asset, the part that did most to move the VaR the way it went."""
    rows = where(last.changes, model=last.run.champion, horizon=horizon).set_index("asset").dropna(subset=CAUSES)
    rows = rows[rows["change"].abs() >= _LEAST_MOVE]
    return rows[CAUSES].mul(np.sign(rows["change"]), axis=0).idxmax(axis=1).map(CAUSE_NAMES)
