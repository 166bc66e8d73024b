"""The regimes, and each model's error in them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import episode_of
from regimecl.views.blocks import Captioned, ReportSection, Table, scope_of
from regimecl.views.charts.chart import BETTER_TO_WORSE, LEAST_SPAN, Chart
from regimecl.views.charts.timeline import mark_in_sample, name_crises, shade_regimes
from regimecl.views.charts.units import price_axis, unit_of
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.selection import where
from regimecl.views.theme import GREY, STATES, faded, style_of
from regimecl.views.validation.scores import long_loss, loss_words, losses_of
from regimecl.wording import counted, day, listed, loss_name

_STATE_MARKS = {"calm": "●", "normal": "■", "crisis": "▲"}


def regime_names(run: Run) -> pd.Series:
    """By the regime's number."""
    starts, ends = run.regimes["start"].map(day), run.regimes["end"].map(day, na_action="ignore")
    return run.regimes["state"] + ", " + starts + " to " + ends.astype(object).fillna("the last day")


def history_section(run: Run, asset: str, models: Sequence[str] = (), regime: int | None = None) -> ReportSection:
    """An asset's price, and its volatility as forecast and as it came, through all regimes or in one."""
    prices, horizon, span = run._rows("prices", asset=asset), run.headline_horizon, slice(None)
    if regime is not None:
        span = slice(*run.regimes.loc[regime, ["start", "end"]].fillna(prices["date"].max()))
    scale, spec = np.sqrt(sessions_per_year(prices).iloc[0] / horizon), unit_of(prices).figure.replace(".2%", ".1%")
    vols = {
        model: run.outcomes(model, asset, horizon).set_index("date")[["vol", "realised_vol"]][span] * scale
        for model in models or [run.champion]
    }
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
    outcome = next(iter(vols.values()))["realised_vol"]
    chart.line(prices.set_index("date")["close"][span], "close", GREY, 1.5, showlegend=False, yaxis="y2")
    chart.line(outcome, f"outcome, next {counted(horizon, 'session')}", faded(GREY, 0.8), 0.8)
    told = []
    for model, rows in vols.items():
        chart.line(rows["vol"], name := called(model, run.settings), style_of(model))
        if pd.notna(mean := rows.dropna()["vol"].mean()):
            told.append(f"{name} forecast {mean:{spec}}")
    for mark in (shade_regimes, name_crises, mark_in_sample):
        mark(chart, run)

    if regime is None:
        answer = f"The prices hold {counted(len(run.regimes), 'regime')}; the last is {run.regimes['state'].iloc[-1]}."
    elif told:
        answer = f"In this {run.regimes['state'][regime]} regime {asset}'s volatility averaged {outcome.mean():{spec}}"
        answer += f" a year, where {listed(told)}."
    else:
        answer = f"No forecast of {asset} in this regime has an outcome."
    ledger = Table("The regime ledger", run.regimes.reset_index(names="regime"), folded=True)
    return ReportSection("Regime by regime", answer, [chart, ledger], explained("regime"))


def errors_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss, against = loss or long_loss(run), against or run.reference or run.models[-1]
    errors, crises, scope = run.by_regime(against).dropna(subset=loss), run.by_crisis(against), scope_of(run.assets)
    crises = where(crises, crisis=episode_of(crises["crisis"], run.crises))
    blocks: list[Captioned] = [_every_period(run, "crisis", crises), _every_period(run, "regime", errors)]
    errors, crises = (_gaps(run, rows[rows["model"] != against], loss) for rows in (errors, crises))
    champion, rival = (called(model, run.settings) for model in (run.champion, against))
    answer = f"On {scope}, {champion} cannot be compared with {rival} on {loss_name(loss)}."
    if len(own := where(errors, model=champion)):
        wins, stormy = own["gap"] < 0, own["state"] == "crisis"
        in_crises = f", and in {wins[stormy].sum()} of {counted(stormy.sum(), 'crisis regime')}" if stormy.any() else ""
        answer = (
            f"On {scope}, {champion} has a lower {loss_name(loss)} than {rival} in {wins.sum()} of "
            f"{counted(len(own), 'regime')}{in_crises}."
        )
    if len(errors):
        title, spec = f"{loss_name(loss)} {{}}, against ", ".3f" if loss == "fz0" else "+.1%"
        blocks[:0] = (
            _error_map(title.format("in each regime") + rival, errors, regime_names(run), spec),
            _by_state(title.format("by state and named crisis") + rival, errors, crises, spec),
        )
    for block in blocks:
        block.subject = scope
    terms = explained(*loss_words(run)) | models_explained(run.models, run.settings)
    return ReportSection("Errors by regime", answer, blocks, terms)


def _gaps(run: Run, rows: pd.DataFrame, loss: str) -> pd.DataFrame:
    """With plain names, and a `gap` that is below zero where a model beats the rival."""
    names = rows["model"].map(lambda model: called(model, run.settings))
    return rows.assign(model=names, gap=rows[relative_column(loss)] - (loss != "fz0")).dropna(subset="gap")


def _error_map(title: str, errors: pd.DataFrame, names: pd.Series, spec: str) -> Chart:
    regimes = errors.drop_duplicates("regime").sort_values("regime")
    gaps = (
        errors.pivot(index="model", columns="regime", values="gap").loc[errors["model"].unique()].rename(columns=names)
    )
    note = (
        "Walk-forward forecasts only. Blue is a lower error than the rival's, and orange a higher one. Each regime is "
        f"dated by its start, and marked {listed(f'{mark} if {state}' for state, mark in _STATE_MARKS.items())}."
    )
    if regimes["in_sample_days"].any():
        note += " A * marks one with in-sample days."
    chart = Chart(title, note, name="regime-losses", height=130 + 26 * len(gaps))
    chart.least_width, limit = 400 + 14 * min(len(regimes), 42), max(gaps.abs().stack().quantile(0.9), LEAST_SPAN)
    chart.heatmap(gaps, "%{x}<br>%{y}: %{z:" + spec + "}", xgap=2, ygap=2)
    chart.colour_scale(BETTER_TO_WORSE, -limit, limit, spec)
    ticks = [
        f"{row.start:%b %Y}{'*' * (row.in_sample_days > 0)} "
        f"<span style='color:{STATES[row.state]}'>{_STATE_MARKS[row.state]}</span>"
        for row in regimes.itertuples()
    ]
    step = len(regimes) // 45 + 1
    chart.axis("xaxis", tickvals=list(gaps)[::step], ticktext=ticks[::step], tickangle=-90, showgrid=False)
    chart.axis("yaxis", type="category", autorange="reversed", showgrid=False, tickfont_size=11)
    return chart.set_layout(margin_t=10, margin_b=100, margin_l=16 + 6 * max(map(len, gaps.index)))


def _by_state(title: str, errors: pd.DataFrame, crises: pd.DataFrame, spec: str) -> Table:
    sums = (
        errors.assign(gap=errors["gap"] * errors["forecasts"]).groupby(["model", "state"])[["gap", "forecasts"]].sum()
    )
    gaps = (sums["gap"] / sums["forecasts"]).unstack().reindex(errors["model"].unique())
    in_crises = where(crises, named=True).pivot_table("gap", "model", "crisis", sort=False).add_prefix("In ")
    frame = gaps.filter(STATES).add_prefix("All ").join(in_crises).reset_index(names="model")
    note = "Below zero is better. A state's figure is the mean of its regimes', each counting by its forecasts."
    return Table(title, frame, note, floats=spec)


def _every_period(run: Run, kind: str, errors: pd.DataFrame) -> Table:
    headings: dict[str, str] = {}
    for loss in losses_of(run):
        headings |= {loss: loss_name(loss), relative_column(loss): f"{loss_name(loss)}, relative"}
    days = "days", "in_sample_days" if run.settings.tuned_until else None
    frame = errors.filter([kind, "state", "start", "end", "model", *days, *headings, "breach_rate_99", "against"])
    return Table(f"Every loss in each {kind}", frame, headings=headings, folded=True)
