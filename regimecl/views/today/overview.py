"""Today's page: how the night went, the breaches, the regime, and each asset's risk."""

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.changes import CAUSES
from regimecl.io.dtypes import TEXT
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table
from regimecl.views.charts.theme import STATES, ZONES, faded, marker_of, plain, style_of, styled, tinted
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES, Unit
from regimecl.views.columns import FIGURES, HEADINGS, RULINGS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.today.asset import CAUSE_NAMES, events_table, figure_headlines, yearly_forecasts
from regimecl.views.today.breaches import breach_column, breach_headline, breach_tables, finding, light_headline
from regimecl.views.today.freshness import Freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.validation.asset import returns_chart
from regimecl.wording import cell, counted, day

_MOST_BARS = 20
_LEAST_MOVE = 0.01
"""A VaR that changed by less, relative to itself, has no cause worth naming."""
_NO_BOOK = ReportSection("", "")


def today_section(
    last: LastDay, freshness: Freshness, asset: str | None = None, horizon: int = 1, book: ReportSection = _NO_BOOK
) -> ReportSection:
    """`book` is what the page says of a store's book."""
    run, checks = last.run, last.checks
    asset, risk = asset or run.shown_asset, last.figures(run.champion, horizon)
    own, assets, level = risk.reindex([asset]).iloc[0], list(risk.index), risk.index.isin(last.levels)
    regime = run.regimes.iloc[max((run.regimes["detected"] <= last.as_of).sum() - 1, 0)]  # a table may end early
    main, tested = run.supplied.headline_figure(run.champion, horizon), run.supplied.has(run.champion, "var_99")
    doubt = f" ({freshness.doubts[asset]})" if asset in freshness.doubts else ""
    findings = [
        f"{asset}'s {horizon}-day {FIGURES[main]} is {cell(own[main], last.unit_of(asset).figure)}{doubt}",
        f"the regime is {regime['state']}",
        *[finding(checks, assets)] * tested,
    ]
    stale = freshness.stale or "stale" in map(freshness.doubts.get, assets)  # one may be checked, but not up to today
    state = [
        *freshness.headlines,
        *[breach_headline(checks, assets, stale), light_headline(checks.zones.reindex(assets))] * tested,
        Headline("Regime", regime["state"].title(), f"detected {day(regime['detected'])}", STATES[regime["state"]]),
    ]
    figures = figure_headlines(last, freshness, run.champion, asset, horizon)
    gate = [_gate(run.updates[run.updates["model"] == run.champion])] if run.methods else []
    risk["cause"] = _main_causes(last, horizon).reindex(assets)
    new, year = breach_tables(checks, run.champion)
    blocks: list[Block] = [
        freshness.warnings,
        Headlines(state),
        Headlines([*figures.items, *gate], figures.stale),
        *book.blocks,
        Notes(freshness.notices, folded=counted(len(freshness.notices), "standing notice")),
        new,
        returns_chart(run, run.champion, asset, horizon, last.outcomes),
        _ranking(last, risk[~level], horizon, main),
        events_table(last.events),
        _figures(last, freshness, risk[~level], horizon, main, OF_PRICES),
        _figures(last, freshness, risk[level], horizon, main, OF_LEVELS),
        year,
    ]
    words = "VaR", "ES", "Basel traffic light", "regime", *["the gate"] * len(gate), *risk["cause"].dropna()
    terms = explained(*words) | models_explained([run.champion, run.reference], run.settings)
    answer = f"{freshness.opening} {', '.join(findings[:-1])}, and {findings[-1]}.{book.answer}"
    return ReportSection("Today", answer, blocks, terms)


def _gate(updates: pd.DataFrame) -> Headline:
    gated = updates[updates["gate"].isin(RULINGS)]
    if gated.empty:
        return Headline("Crisis gate", "No ruling", "it needs agem and a pinned crisis")
    last = gated.iloc[-1]
    when = day(last["date"]) + (f", version {last['version']}" if "version" in last else "")
    detail = f"{when}\nerror on the worst crisis {cell(last['worst_ratio'] - 1, '+.1%')}"
    return Headline("Crisis gate", last["gate"].title(), detail, RULINGS[last["gate"]])


def _ranking(last: LastDay, risk: pd.DataFrame, horizon: int, column: str) -> Chart:
    top, champion, rival = risk.nlargest(_MOST_BARS, column), last.run.champion, last.run.reference
    places, colour = np.arange(len(top)), faded(style_of(champion).colour, 0.75)
    label = f"{horizon}-day {FIGURES[column]}"
    figure = styled(label, x_format=".1~%", height=400, hovermode="y unified", xaxis_hoverformat=".2%")
    bars = {"orientation": "h", "marker_color": colour, "width": min(0.68, 0.08 * len(top))}
    figure.add_bar(x=top[column], y=places, name=plain(champion), **bars)
    if rival:
        figure.add_scatter(
            x=top[f"rival_{column}"], y=places, mode="markers", marker=marker_of(rival), name=plain(rival)
        )
    names = [plain(asset if len(asset) <= 24 else f"{asset[:23]}…") for asset in top.index]
    figure.update_yaxes(tickvals=places, ticktext=names, range=[len(top) - 0.4, -0.6], showgrid=False, zeroline=False)
    note = "The largest first." if len(top) == len(risk) else f"The {len(top)} largest of {len(risk)}."
    title, subject = f"{HEADINGS[column]} by asset", Subject(model=champion, horizon=horizon)
    return Chart(title, figure, note, half=True, name="var-by-asset", sparse=len(top) < 2, subject=subject)


def _figures(last: LastDay, freshness: Freshness, risk: pd.DataFrame, horizon: int, main: str, unit: Unit) -> Table:
    """A row per asset. A column that would be empty is left out."""
    run, assets = last.run, list(risk.index)
    frame = risk.assign(doubt=pd.Series(freshness.doubts, dtype=TEXT).reindex(assets))
    tints = {"date": tinted(risk["date"] < last.as_of, ZONES["yellow"])}
    tints["doubt"] = tinted(frame["doubt"].notna(), ZONES["yellow"])
    note = f"Over {counted(horizon, 'session')}" + ", in each series' own unit" * (unit is OF_LEVELS)
    note += ". Δ is the change since the session before. A shaded date is older than the rest."
    if run.supplied.has(run.champion, "var_99"):
        frame["breach"], tints["breach"] = breach_column(last.checks, assets)
        frame["zone"] = last.checks.zones.reindex(assets)
        note += f" Breaches are of the 1-day VaR {last.checks.period}."
        note += " The light is the worse of the falls' and the rises'." * (unit is OF_LEVELS)
    if len(implied := last.last_implied.filter(assets)):
        frame = frame.assign(implied=implied, yearly_vol=yearly_forecasts(last, run.champion))
    figures = ["vol", main, f"change_{main}", main + UP, f"rival_{main}", "es_975", "es_975_up", "rival_es_975"]
    columns = ["date", "breach", "zone", "doubt", *dict.fromkeys(figures), "implied", "yearly_vol", "cause"]
    headings = {"date": "As of", f"change_{main}": "Δ", "cause": "VaR moved by", "yearly_vol": "Forecast, yearly"}
    headings |= {f"rival_{name}": f"{run.reference} {FIGURES[name]}" for name in (main, "es_975")}
    return Table(
        "Levels" if unit is OF_LEVELS else f"{run.champion}'s figures",
        frame.filter(columns).dropna(axis=1, how="all").reset_index(names="asset"),
        dict.fromkeys(figures, unit.figure) | {f"change_{main}": unit.change(risk[main].min())},
        note,
        tints=tints,
        headings=headings,
        subject=Subject(model=run.champion if unit is OF_LEVELS else None, horizon=horizon),
    )


def _main_causes(last: LastDay, horizon: int) -> pd.Series:
    """By asset, the part that did most to move the VaR the way it went."""
    rows = last.changes[(last.changes["model"] == last.run.champion) & (last.changes["horizon"] == horizon)]
    rows = rows[rows["change"].abs() >= _LEAST_MOVE].set_index("asset").dropna(subset=CAUSES)
    return rows[CAUSES].mul(np.sign(rows["change"]), axis=0).idxmax(axis=1).map(CAUSE_NAMES).astype(TEXT)
