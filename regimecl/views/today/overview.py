"""Risk on the last day: the figures, their change, breaches, the traffic light, the regime and the gate."""

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.changes import CAUSES
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.io.dtypes import TEXT
from regimecl.settings.forecast import UP
from regimecl.views.blocks import Block, Chart, Headline, Headlines, ReportSection, Subject, Table
from regimecl.views.charts.theme import GREY, STATES, ZONES, faded, marker_of, plain, style_of, styled, tinted
from regimecl.views.charts.units import OF_LEVELS, OF_PRICES
from regimecl.views.glossary import explained, models_explained
from regimecl.views.learning.memory import RULINGS
from regimecl.views.today.asset import CAUSE_NAMES, figure_headlines, risk_by_asset, shown_figures
from regimecl.views.today.breaches import breach_column, breach_headline, breach_tables, finding, light_headline
from regimecl.views.today.freshness import Freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.validation.asset import returns_chart
from regimecl.views.validation.scores import FIGURES
from regimecl.wording import cell, counted, day, listed

_SHORT = {"vol": "Vol", "var_99": "VaR", "var_975": "VaR", "es_975": "ES"}
_MOST_BARS = 20
_LEAST_MOVE = 0.01
"""A VaR that changed by less, relative to itself, has no cause worth naming."""


def today_section(last: LastDay, freshness: Freshness, asset: str | None = None, horizon: int = 1) -> ReportSection:
    asset, risk = asset or last.shown_asset, risk_by_asset(last, last.champion, horizon)
    own, checks, assets = risk.reindex([asset]).iloc[0], last.checks, list(risk.index)
    regime = last.regimes.iloc[max((last.regimes["detected"] <= last.as_of).sum() - 1, 0)]  # a table may end early
    main, tested = last.supplied.headline_figure(last.champion, horizon), last.supplied.has(last.champion, "var_99")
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
    figures = figure_headlines(last, freshness, last.champion, asset, horizon)
    gate = [] if last.updates is None else [_gate(last.updates)]
    level, (new, year) = risk.index.isin(last.levels), breach_tables(checks, last.champion)
    blocks: list[Block] = [
        freshness.warnings,
        freshness.notices,
        Headlines(state),
        Headlines([*figures.items, *gate], figures.stale),
        new,
        returns_chart(last, last.champion, asset, horizon, WINDOW),
        *([] if level.all() else [_ranking(last, risk[~level], horizon, main)]),
        _figures(last, freshness, risk[~level], horizon, of_levels=False),
        _figures(last, freshness, risk[level], horizon, of_levels=True),
        year,
    ]
    terms = explained("VaR", "ES", "Basel traffic light", "regime", *["the gate"] * len(gate))
    terms |= models_explained([last.champion, last.reference], last.settings)
    answer = f"{freshness.opening} {', '.join(findings[:-1])}, and {findings[-1]}."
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
    top, rival = risk.nlargest(_MOST_BARS, column), last.reference
    places, colour = np.arange(len(top)), style_of(last.champion).colour
    figure = styled(
        x=f"{horizon}-day {FIGURES[column]}" + ", as a loss" * (column != "vol"), x_format=".1~%", height=400
    )
    bars = {"orientation": "h", "marker_color": faded(colour, 0.75), "width": min(0.68, 0.08 * len(top))}
    figure.add_bar(x=top[column], y=places, name=plain(last.champion), **bars)
    if rival:
        marker = marker_of(rival) | {"line": {"color": GREY, "width": 0.5}}
        figure.add_scatter(x=top[f"rival_{column}"], y=places, mode="markers", marker=marker, name=plain(rival))
    names = [plain(asset if len(asset) <= 24 else f"{asset[:23]}…") for asset in top.index]
    figure.update_yaxes(tickvals=places, ticktext=names, range=[len(top) - 0.4, -0.6], showgrid=False, zeroline=False)
    figure.update_layout(hovermode="y unified", xaxis_hoverformat=".2%", yaxis={"ticks": "", "tickfont_size": 12})
    note = "The largest first." if len(top) == len(risk) else f"The {len(top)} largest of {len(risk)}."
    subject = Subject(model=last.champion, horizon=horizon)
    return Chart(f"{_SHORT[column]} by asset", figure, note, half=True, name="var-by-asset", subject=subject)


def _figures(last: LastDay, freshness: Freshness, risk: pd.DataFrame, horizon: int, of_levels: bool) -> Table:
    assets, shown = list(risk.index), shown_figures(last, last.champion, horizon)
    tested, unit = last.supplied.has(last.champion, "var_99"), OF_LEVELS if of_levels else OF_PRICES
    frame = pd.DataFrame({"Level" if of_levels else "Asset": assets, "As of": risk["date"]}, risk.index)
    tints = {"As of": tinted(risk["date"] < last.as_of, ZONES["yellow"])}
    if tested:
        frame["Breach"], tints["Breach"] = breach_column(last.checks, assets)
        frame["Light"] = last.checks.zones.reindex(assets)
        tints["Light"] = list(frame["Light"].map(ZONES))
    if (doubts := pd.Series(freshness.doubts, dtype=TEXT).reindex(assets)).notna().any():
        frame["Doubt"], tints["Doubt"] = doubts, tinted(doubts.notna(), ZONES["yellow"])
    formats = dict[str, str]()
    for column in shown:
        name = _SHORT[column]
        figures = {name: column, f"Δ {name}": f"change_{column}"}
        figures |= {f"{name} of a rise": column + UP} if of_levels and column + UP in risk else {}
        figures |= {f"{last.reference} {name}": f"rival_{column}"} if last.reference else {}
        frame = frame.assign(**{label: risk[source] for label, source in figures.items()})
        formats |= dict.fromkeys(figures, unit.figure) | {f"Δ {name}": unit.change(risk[column].min())}
    if len(causes := _main_causes(last, horizon)):
        frame["VaR moved by"] = causes.reindex(assets)
    note = (
        f"The {listed(FIGURES[column] for column in shown)} over {counted(horizon, 'session')}, "
        + ("in each series' own unit, of a fall unless it says otherwise. " if of_levels else "not annualised. ")
        + "Δ is the change since the session before. A shaded date is older than the rest."
        + f" Breaches are of the 1-day VaR {last.checks.period}." * tested
        + " The light is the worse of the falls' and the rises'." * (tested and of_levels)
    )
    if of_levels:
        return Table("Levels", frame, formats, note, tints=tints, subject=Subject(model=last.champion, horizon=horizon))
    return Table(f"{last.champion}'s figures", frame, formats, note, tints=tints, subject=Subject(horizon=horizon))


def _main_causes(last: LastDay, horizon: int) -> pd.Series:
    """By asset, the part that did most to move the VaR the way it went."""
    rows = last.changes[(last.changes["model"] == last.champion) & (last.changes["horizon"] == horizon)]
    rows = rows.set_index("asset").dropna(subset=CAUSES)
    rows = rows[rows["change"].abs() >= _LEAST_MOVE]
    return rows[CAUSES].mul(np.sign(rows["change"]), axis=0).idxmax(axis=1).map(CAUSE_NAMES).astype(TEXT)
