"""Risk on the last day: the figures, their change, breaches, the traffic light, the regime and the gate."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.backtesting.results import RunResults, shown_asset
from regimecl.reporting.asset import WINDOW, returns_chart
from regimecl.reporting.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Table
from regimecl.reporting.memory import RULINGS
from regimecl.reporting.scores import FIGURES, gives
from regimecl.reporting.theme import GREY, STATES, ZONES, faded, marker_of, plain, style_of, styled, tinted
from regimecl.reporting.units import OF_LEVELS, levels_of, unit_of
from regimecl.wording import cell, counted, day, listed

_SHORT = {"vol": "Vol", "var_99": "VaR", "var_975": "VaR", "es_975": "ES"}
_MOST_BARS = 20
_GRACE = 2
"""Weekdays for which a close stays current: the session that it forecasts, and one holiday."""


@dataclass(frozen=True)
class Freshness:
    """How far the last forecast can be trusted to be today's."""

    opening: str
    """The start of the page's sentence."""
    headline: Headline
    warnings: Notes
    stale: bool


def newest_day(run: RunResults) -> pd.Timestamp:
    return run.latest()["date"].max()


def is_old(as_of: dt.date, today: dt.date) -> bool:
    return bool(np.busday_count(f"{as_of:%Y-%m-%d}", today) > _GRACE)


def backtest_freshness(run: RunResults, today: dt.date | None = None) -> Freshness:
    """Without `today`, as in a report, the age is not judged."""
    as_of = newest_day(run)
    stale = today is not None and is_old(as_of, today)
    age = f"{counted((today - as_of.date()).days, 'day')} ago" if today else ""
    warning = f"Stale: this backtest ended {age}, so these are not today's figures."
    detail, colour = (f"stale: {age}", ZONES["yellow"]) if stale else ("the last close", None)
    headline, warnings = Headline("As of", day(as_of), detail, colour), Notes([warning] * stale, ZONES["yellow"])
    return Freshness(f"On {day(as_of)}, the backtest's last day,", headline, warnings, stale)


def today_section(run: RunResults, freshness: Freshness, asset: str | None = None, horizon: int = 1) -> ReportSection:
    asset, as_of, risk = asset or shown_asset(run), newest_day(run), risk_by_asset(run, horizon)
    breaches = run.breaches()
    breaches = breaches[(breaches["model"] == run.champion) & (breaches["horizon"] == 1)]
    breached = list(breaches.loc[breaches["realised_on"] == as_of, "asset"])
    zones = run.summary(by_asset=True).loc[run.champion, "zone"].reindex(risk.index)
    own = risk.reindex([asset]).iloc[0]
    regime = run.regimes.iloc[max((run.regimes["detected"] <= as_of).sum() - 1, 0)]  # a table may end before the prices
    main, tested = run.supplied.headline_figure(run.champion, horizon), gives(run, "var_99")
    findings = [
        f"{asset}'s {horizon}-day {FIGURES[main]} is {cell(own[main], unit_of(run, asset).figure)}",
        f"the regime is {regime['state']}",
    ]
    findings += [f"{listed(breached) or 'no asset'} breached {'their' if breached[1:] else 'its'} VaR"] * tested
    answer = f"{freshness.opening} {', '.join(findings[:-1])}, and {findings[-1]}."
    state = [
        freshness.headline,
        Headline("Regime", regime["state"].title(), f"detected {day(regime['detected'])}", STATES[regime["state"]]),
        *([_breaches(breached, len(risk)), _light(zones)] if tested else []),
    ]
    figures = [_figure(run, own, asset, horizon, column) for column in _shown_figures(run, horizon)]
    figures += [_gate(run)] if run.methods else []
    level = risk.index.isin(levels_of(run.latest()))
    blocks: list[Block] = [
        freshness.warnings,
        Headlines(state),
        Headlines(figures, freshness.stale or not own["date"] >= as_of),
        returns_chart(run, run.champion, asset, horizon, WINDOW),
        *([] if level.all() else [_ranking(run, risk[~level], horizon, main)]),
        _risk_table(run, risk[~level], zones[~level], horizon),
        levels_table(run.latest().query("model == @run.champion and horizon == @horizon")),
        _recent_breaches(breaches[~breaches["asset"].isin(risk.index[level])], as_of),
    ]
    return ReportSection("Today", answer, blocks)


def risk_by_asset(run: RunResults, horizon: int) -> pd.DataFrame:
    """The champion's last figures, with `change_` from the session before and the reference's as `rival_`."""
    latest = run.latest()
    latest = latest[latest["horizon"] == horizon].sort_values("date", kind="stable")
    own, columns = latest[latest["model"] == run.champion], list(FIGURES)
    changes = own[columns] - own.groupby("asset")[columns].shift()
    own = own[["asset", "date", *columns]].join(changes.add_prefix("change_")).drop_duplicates("asset", keep="last")
    rival = latest[latest["model"] == run.reference].set_index(["asset", "date"])[columns].add_prefix("rival_")
    table = own.join(rival, on=["asset", "date"]).set_index("asset")
    return table.loc[[asset for asset in run.assets if asset in table.index]]


def _shown_figures(run: RunResults, horizon: int) -> list[str]:
    var = "var_99" if gives(run, "var_99", horizon=horizon) else "var_975"
    return [column for column in ("vol", var, "es_975") if gives(run, column, horizon=horizon)]


def _figure(run: RunResults, own: pd.Series, asset: str, horizon: int, column: str) -> Headline:
    unit, change = unit_of(run, asset), own[f"change_{column}"]
    details = [f"{change:+.2g} on the day" if unit is OF_LEVELS else f"{100 * change:+.2f} pt on the day"] * pd.notna(
        change
    )
    details += [f"{run.reference} {own[f'rival_{column}']:{unit.figure}}"] * pd.notna(own[f"rival_{column}"])
    label = f"{asset}, {horizon}-day {FIGURES[column]}"
    return Headline(label, cell(own[column], unit.figure), "\n".join(details), style_of(run.champion).colour)


def _breaches(breached: list[str], assets: int) -> Headline:
    detail = listed(breached) or "of the 1-day 99% VaR"
    return Headline("Breaches that day", f"{len(breached)} of {assets}", detail, ZONES["red" if breached else "green"])


def _light(zones: pd.Series) -> Headline:
    counts = zones.value_counts()
    found = [zone for zone in ZONES if zone in counts]
    if not found:
        return Headline("Basel traffic light", "None yet", "no forecast has an outcome")
    worst = found[-1]
    if found == ["green"]:
        return Headline("Basel traffic light", "All green", f"over the last {WINDOW} sessions", ZONES[worst])
    detail = "; ".join([listed(zones.index[zones == worst], 2), *(f"{counts[zone]} {zone}" for zone in found[-2::-1])])
    return Headline("Basel traffic light", f"{counts[worst]} {worst}", detail, ZONES[worst])


def _gate(run: RunResults) -> Headline:
    gated = run.updates[(run.updates["model"] == run.champion) & run.updates["gate"].isin(RULINGS)]
    if gated.empty:
        return Headline("Crisis gate", "No ruling", "it needs agem and a pinned crisis")
    last = gated.iloc[-1]
    detail = f"{day(last['date'])}\nworst crisis {cell(last['worst_ratio'] - 1, '+.1%')}"
    return Headline("Crisis gate", last["gate"].title(), detail, RULINGS[last["gate"]])


def _ranking(run: RunResults, risk: pd.DataFrame, horizon: int, column: str) -> Chart:
    top = risk.nlargest(_MOST_BARS, column)
    places, colour = np.arange(len(top)), style_of(run.champion).colour
    figure = styled(
        x=f"{horizon}-day {FIGURES[column]}" + ", as a loss" * (column != "vol"), x_format=".1~%", height=400
    )
    bars = {"orientation": "h", "marker_color": faded(colour, 0.75), "width": min(0.68, 0.08 * len(top))}
    figure.add_bar(x=top[column], y=places, name=plain(run.champion), **bars)
    if run.reference:
        marker = marker_of(run.reference) | {"line": {"color": GREY, "width": 0.5}}
        figure.add_scatter(x=top[f"rival_{column}"], y=places, mode="markers", marker=marker, name=plain(run.reference))
    names = [plain(asset if len(asset) <= 24 else f"{asset[:23]}…") for asset in top.index]
    figure.update_yaxes(tickvals=places, ticktext=names, range=[len(top) - 0.4, -0.6], showgrid=False, zeroline=False)
    figure.update_layout(hovermode="y unified", xaxis_hoverformat=".2%", yaxis={"ticks": "", "tickfont_size": 12})
    note = "The largest first." if len(top) == len(risk) else f"The {len(top)} largest of {len(risk)}."
    return Chart(f"{_SHORT[column]} by asset", figure, note, half=True, name="var-by-asset")


def _risk_table(run: RunResults, risk: pd.DataFrame, zones: pd.Series, horizon: int) -> Table:
    columns = {"Asset": risk.index.to_series(), "As of": risk["date"]}
    formats: dict[str, str] = {}
    shown = _shown_figures(run, horizon)
    for column, name in ((column, _SHORT[column]) for column in shown):
        columns |= {name: risk[column], f"Δ {name}": risk[f"change_{column}"]}
        formats |= {name: ".2%", f"Δ {name}": "+.2%", f"{run.reference} {name}": ".2%"}
        if run.reference:
            columns[f"{run.reference} {name}"] = risk[f"rival_{column}"]
    tints = {
        "As of": tinted(risk["date"] < risk["date"].max(), ZONES["yellow"]),
        "Light": [ZONES.get(zone) for zone in zones],
    }
    note = (
        f"The {listed(FIGURES[column] for column in shown)} over {counted(horizon, 'session')}, not annualised. Δ is "
        "the change in points since the session before. A shaded date is older than the rest."
    )
    columns |= {"Light": zones} if gives(run, "var_99") else {}
    return Table(f"{run.champion}'s figures", pd.DataFrame(columns), formats, note, tints=tints)


def levels_table(forecasts: pd.DataFrame) -> Table:
    """Each level's last rows of `forecasts`, in both directions."""
    names = {"asset": "Level", "model": "Model", "date": "As of", "horizon": "Days", "vol": "Vol"}
    names |= {"var_99": "99% VaR, fall", "var_99_up": "99% VaR, rise", "es_975": "ES, fall", "es_975_up": "ES, rise"}
    rows = forecasts[forecasts["asset"].isin(levels_of(forecasts))].drop_duplicates(
        ["asset", "model", "horizon"], keep="last"
    )
    formats = dict.fromkeys(list(names.values())[4:], OF_LEVELS.figure)
    return Table("Levels", rows.filter(names).rename(columns=names), formats, "In each series' own unit.")


def _recent_breaches(breaches: pd.DataFrame, as_of: pd.Timestamp) -> Table:
    recent = breaches[breaches["realised_on"] > as_of - pd.DateOffset(years=1)]
    names = {"realised_on": "Day", "asset": "Asset", "realised_return": "Return", "var_99": "99% VaR"}
    frame = recent.sort_values("realised_on", ascending=False, kind="stable")[list(names)].rename(columns=names)
    frame["Loss over VaR"] = -frame["Return"] / frame["99% VaR"]
    formats = {"Return": ".2%", "99% VaR": ".2%", "Loss over VaR": ".2f"}
    return Table("Breaches in the last year", frame, formats, folded=True)
