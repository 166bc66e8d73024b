"""The regimes, and each model's error in them."""

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import episode_of
from regimecl.views.blocks import ReportSection, Table, scope_of
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.timeline import mark_in_sample, name_crises, shade_regimes
from regimecl.views.charts.units import price_axis, unit_of
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.theme import GREY, faded, style_of
from regimecl.views.validation.scores import long_loss, loss_words, losses_of
from regimecl.wording import counted, day, loss_name

_STATE_MARKS = {"calm": "●", "normal": "■", "crisis": "▲"}


def regime_names(run: Run) -> pd.Series:
    """By the regime's number."""
    starts = run.regimes["start"].map(day)
    ends = run.regimes["end"].map(day, na_action="ignore")
    return run.regimes["state"] + ", " + starts + " to " + ends.astype(object).fillna("the last day")


def history_section(run: Run, asset: str, model: str, regime: int | None = None) -> ReportSection:
    """An asset's price, and its volatility as forecast and as it came, through all regimes or in one."""
    prices = run._rows("prices", asset=asset)
    horizon = run.headline_horizon
    span = slice(None)
    if regime is not None:
        span = slice(*run.regimes.loc[regime, ["start", "end"]].fillna(prices["date"].max()))
    scale = np.sqrt(sessions_per_year(prices).iloc[0] / horizon)
    spec = unit_of(prices).figure
    vols = run.outcomes(model, asset, horizon).set_index("date")[["vol", "realised_vol"]][span] * scale
    chart = Chart(
        f"{asset}: price and volatility, with the {horizon}-day forecast",
        f"Regimes are read from {run.lead}, and each is shaded from the day that it was detected.",
        "Volatility, annualised",
        spec,
        name="regimes",
        height=490,
    )
    chart.axis("yaxis2", **price_axis(prices), domain=[0.56, 1])
    chart.set_layout(yaxis_domain=[0, 0.5], yaxis_rangemode="tozero", hoversubplots="axis", xaxis_showgrid=False)
    chart.line(prices.set_index("date")["close"][span], "close", GREY, 1.5, showlegend=False, yaxis="y2")
    chart.line(vols["realised_vol"], f"outcome, next {counted(horizon, 'session')}", faded(GREY, 0.8), 0.8)
    chart.line(vols["vol"], name := called(model, run.settings), style_of(model))
    for mark in (shade_regimes, name_crises, mark_in_sample):
        mark(chart, run)

    if regime is None:
        answer = f"The prices hold {counted(len(run.regimes), 'regime')}; the last is {run.regimes['state'].iloc[-1]}."
    elif len(closed := vols.dropna()):
        forecast, outcome = closed.mean()
        answer = (
            f"In this {run.regimes['state'][regime]} regime {asset}'s volatility averaged {outcome:{spec}} a year, "
            f"where {name} forecast {forecast:{spec}}."
        )
    else:
        answer = f"No forecast of {asset} in this regime has an outcome."
    ledger = Table("The regime ledger", run.regimes.reset_index(names="regime"), folded=True)
    return ReportSection("Regime by regime", answer, [chart, ledger], explained("regime"))


def errors_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss = loss or long_loss(run)
    against = against or run.reference or run.models[-1]
    errors = run.by_regime(against).dropna(subset=loss)
    crises = run.by_crisis(against)
    scope = scope_of(run.assets)
    crises = where(crises, crisis=episode_of(crises["crisis"], run.crises))
    gaps = errors[errors["model"] != against].pivot_table(relative_column(loss), "model", "regime", sort=False)
    gaps -= loss != "fz0"  # it is a difference already, and the others are ratios
    champion, rival = (called(model, run.settings) for model in (run.champion, against))
    answer = f"On {scope}, {champion} cannot be compared with {rival} on {loss_name(loss)}."
    if run.champion in gaps.index:
        wins = gaps.loc[run.champion].dropna() < 0
        stormy = wins[run.regimes["state"] == "crisis"]
        in_crises = f", and in {stormy.sum()} of {counted(len(stormy), 'crisis regime')}" if len(stormy) else ""
        answer = (
            f"On {scope}, {champion} has a lower {loss_name(loss)} than {rival} in {wins.sum()} of "
            f"{counted(len(wins), 'regime')}{in_crises}."
        )
    blocks = (
        _error_map(run, gaps.sort_index(axis=1), loss, rival) if len(gaps) else None,
        _every_period(run, "crisis", crises),
        _every_period(run, "regime", errors),
    )
    terms = explained(*loss_words(run)) | models_explained(run.models, run.settings)
    return ReportSection("Errors by regime", answer, blocks, terms)


def _error_map(run: Run, gaps: pd.DataFrame, loss: str, rival: str) -> Chart:
    """`gaps` are by model and regime, and below zero where the model beats the rival."""
    regimes = run.regimes.loc[gaps.columns]
    spec = ".3f" if loss == "fz0" else "+.1%"
    in_sample = regimes["start"] <= pd.Timestamp(run.settings.tuned_until)
    ticks = regimes["start"].dt.strftime("%b %Y ") + regimes["state"].map(_STATE_MARKS) + np.where(in_sample, "*", "")
    gaps = gaps.rename(index=lambda model: called(model, run.settings), columns=regime_names(run))
    note = (
        "Walk-forward forecasts only. Blue is a lower error than the rival's, and orange a higher one. Each regime is "
        "dated by its start, and marked ● if calm, ■ if normal and ▲ if a crisis."
    )
    if in_sample.any():
        note += " A * marks one that began in-sample."
    chart = Chart(
        f"{loss_name(loss)} in each regime, against {rival}",
        note,
        name="regime-losses",
        height=130 + 26 * max(len(gaps), 3),  # the colour scale needs that much
        least_width=400 + 14 * min(len(regimes), 42),
        subject=scope_of(run.assets),
    )
    chart.heatmap(gaps, "%{x}<br>%{y}: %{z:" + spec + "}", xgap=2, ygap=2)
    chart.colour_scale(gaps, spec)
    step = len(regimes) // 45 + 1
    chart.axis("xaxis", tickvals=list(gaps)[::step], ticktext=list(ticks)[::step], tickangle=-90, showgrid=False)
    chart.axis("yaxis", type="category", autorange="reversed", showgrid=False, tickfont_size=11)
    return chart.set_layout(margin_t=10, margin_b=100, margin_l=16 + 6 * max(map(len, gaps.index)))


def _every_period(run: Run, kind: str, errors: pd.DataFrame) -> Table:
    headings: dict[str, str] = {}
    for loss in losses_of(run):
        headings |= {loss: loss_name(loss), relative_column(loss): f"{loss_name(loss)}, relative"}
    days = "days", "in_sample_days" if run.settings.tuned_until else None
    frame = errors.filter([kind, "state", "start", "end", "model", *days, *headings, "breach_rate_99", "against"])
    return Table(f"Every loss in each {kind}", frame, headings=headings, folded=True, subject=scope_of(run.assets))
