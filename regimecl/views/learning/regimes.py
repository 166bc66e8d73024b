"""The regimes, and each model's error in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table, scope_of
from regimecl.views.charts.theme import BETTER_TO_WORSE, GREY, STATES, colour_bar, faded, line_of, plain, styled
from regimecl.views.charts.timeline import days, mark_in_sample, name_crises, shade_regimes, span_of, values
from regimecl.views.charts.units import price_axis, unit_of
from regimecl.views.glossary import explained, models_explained
from regimecl.views.learning.crises import episodes
from regimecl.views.validation import scores
from regimecl.wording import cell, counted, day, listed, loss_name

_STATE_SYMBOLS = {"calm": "circle", "normal": "square", "crisis": "triangle-up"}


def regimes_section(
    run: Run, asset: str | None = None, loss: str | None = None, against: str | None = None
) -> ReportSection:
    """`asset` is the one drawn; errors are over all of the run's."""
    loss, against = loss or scores.long_loss(run), against or run.reference or run.models[-1]
    errors = run.by_regime(against).dropna(subset=loss)
    crises, scope, scored = run.by_crisis(against), scope_of(run.assets), list[Chart | Table]()
    crises = crises[crises["crisis"] == crises["crisis"].map(episodes(run.crises))]
    answer = f"The prices hold {counted(len(run.regimes), 'regime')}; the last is {run.regimes['state'].iloc[-1]}."
    rivals = errors[errors["model"] != against].assign(gap=lambda rows: scores.relative(rows, loss))
    if rivals["gap"].notna().any():
        scored += [_error_map(rivals, loss, against), _by_state(rivals, crises, loss, against)]
        answer = _answer(rivals[rivals["model"] == run.champion], loss, against, scope) or answer
    scored += [_every_period(run, "crisis", crises), _every_period(run, "regime", errors)]
    blocks: list[Block] = [_history(run, asset or run.shown_asset)]
    blocks += [*(replace(block, subject=Subject(scope)) for block in scored), _ledger(run)]
    terms = explained(*scores.loss_words(run), "regime") | models_explained(run.models, run.settings)
    return ReportSection("Regimes", answer, blocks, terms)


def regime_names(run: Run) -> dict[int, str]:
    """Of the regimes in which forecasts were scored, the latest first."""
    first, last = span_of(run.daily_losses()["date"])
    scored = run.regimes[(run.regimes["start"] <= last) & ~(run.regimes["end"] < first)].iloc[::-1]
    return {row.Index: _regime_name(row.state, row.start, row.end) for row in scored.itertuples()}


def regime_section(run: Run, regime: int, asset: str, models: Sequence[str]) -> ReportSection:
    """Forecast against outcome, at the long horizon, within one regime."""
    state, start, end = run.regimes.loc[regime, ["state", "start", "end"]]
    horizon, title = run.headline_horizon, "Forecast against outcome"
    series = {model: run.outcomes(model, asset, horizon) for model in models}
    series = {model: rows[(rows["date"] >= start) & ~(rows["date"] > end)] for model, rows in series.items()}
    series = {model: rows for model, rows in series.items() if (rows["vol"] + rows["realised_vol"]).notna().any()}
    if not series:
        return ReportSection(
            title, f"No {horizon}-day forecast of these models for {asset} has an outcome in this regime."
        )
    scale, first = _annualiser(_prices(run, asset), horizon), next(iter(series.values()))
    unit = unit_of(run, asset)
    spec = unit.figure.replace(".2%", ".1%")
    figure = styled(y="Volatility, annualised", y_format=unit.tick, height=360)
    outcome = {"line": {"color": GREY, "width": 1}, "fill": "tozeroy", "fillcolor": faded(GREY, 0.2), "mode": "lines"}
    figure.add_scatter(x=days(first["date"]), y=values(first["realised_vol"] * scale), name="outcome", **outcome)
    for model, rows in series.items():
        forecasts = values(rows["vol"] * scale)
        figure.add_scatter(x=days(rows["date"]), y=forecasts, mode="lines", name=plain(model), line=line_of(model, 2))
    mark_in_sample(figure, run.settings.tuned_until, span_of(first["date"]))
    figure.update_layout(hovermode="x unified", yaxis_hoverformat=spec, xaxis_hoverformat="%d %b %Y")
    closed = {model: rows.dropna(subset="realised_vol") for model, rows in series.items()}
    means = [f"{model} forecast {rows['vol'].mean() * scale:{spec}}" for model, rows in closed.items()]
    answer = (
        f"In this {state} regime {asset}'s volatility averaged {first['realised_vol'].mean() * scale:{spec}} a year, "
        f"where {listed(means)}."
    )
    note = f"Each day's forecast for the next {counted(horizon, 'session')}, and what those sessions brought."
    subject = Subject(model=listed(series), horizon=horizon)
    chart = Chart(f"{asset}, {_regime_name(state, start, end)}", figure, note, subject=subject)
    return ReportSection(title, answer, [chart])


def _regime_name(state: str, start: pd.Timestamp, end: pd.Timestamp) -> str:
    return f"{state}, since {day(start)}" if pd.isna(end) else f"{state}, {day(start)} to {day(end)}"


def _prices(run: Run, asset: str) -> pd.DataFrame:
    return run.prices[run.prices["asset"] == asset]


def _annualiser(prices: pd.DataFrame, horizon: int) -> float:
    return float(np.sqrt(sessions_per_year(prices).iloc[0] / horizon))


def _answer(own: pd.DataFrame, loss: str, against: str, scope: str) -> str:
    if own.empty:
        return ""
    wins, crises = own["gap"] < 0, own["state"] == "crisis"
    in_crises = f", and in {wins[crises].sum()} of {counted(crises.sum(), 'crisis regime')}" if crises.any() else ""
    return (
        f"On {scope}, {own['model'].iloc[0]} has a lower {loss_name(loss)} than {against} in {wins.sum()} of "
        f"{counted(len(own), 'regime')}{in_crises}."
    )


def _history(run: Run, asset: str) -> Chart:
    prices, horizon = _prices(run, asset), run.headline_horizon
    scale, forecasts = _annualiser(prices, horizon), run.outcomes(run.champion, asset, horizon)
    panel, unit = Panel.of(prices), unit_of(run, asset)
    realised = pd.Series(np.sqrt(panel.outcomes(horizon).variance) * scale, panel.days).reindex(prices["date"])
    dates, grey = days(prices["date"]), {"color": faded(GREY, 0.8), "width": 0.8}
    figure = styled(y="Volatility, annualised", y_format=unit.tick, height=470)
    close = {"name": "close", "line": {"color": GREY, "width": 1.5}, "showlegend": False, "yaxis": "y2"}
    figure.add_scatter(x=dates, y=values(prices["close"]), **close)
    figure.add_scatter(x=dates, y=values(realised), name=f"outcome, next {counted(horizon, 'session')}", line=grey)
    name, line = f"{plain(run.champion)} forecast", line_of(run.champion, 1.2) | {"dash": "solid"}
    if scores.gives(run, "vol", horizon=horizon):
        figure.add_scatter(x=days(forecasts["date"]), y=values(forecasts["vol"] * scale), name=name, line=line)
    figure.update_layout(
        yaxis2=figure.layout.yaxis.to_plotly_json() | {"domain": [0.52, 1]},
        yaxis={"domain": [0, 0.46], "hoverformat": unit.figure, "rangemode": "tozero"},
        xaxis={"showgrid": False, "hoverformat": "%d %b %Y"},
        hovermode="x unified",
        hoversubplots="axis",
    )
    figure.update_layout(yaxis2=price_axis(prices))
    span = span_of(prices["date"])
    shade_regimes(figure, run.regimes, span)
    name_crises(figure, run.crises, span)
    mark_in_sample(figure, run.settings.tuned_until, span)
    note = f"Regimes are read from {run.lead}, and each is shaded from the day that it was detected."
    title = f"{asset}: price and volatility, with {run.champion}'s {horizon}-day forecast"
    return Chart(title, figure, note, name="regimes")


def _error_map(rivals: pd.DataFrame, loss: str, against: str) -> Chart:
    regimes, models = rivals.drop_duplicates("regime"), list(rivals["model"].unique())
    gaps = rivals.pivot(index="model", columns="regime", values="gap").reindex(models, columns=regimes["regime"])
    spec, places = scores.relative_format(loss), np.arange(len(regimes))
    names = [
        f"{_regime_name(row.state, row.start, row.end)} ({counted(row.days, 'day')})" for row in regimes.itertuples()
    ]
    hover = [
        [f"{name}<br>{plain(model)}: {cell(gap, spec)}" for name, gap in zip(names, row, strict=True)]
        for model, row in gaps.iterrows()
    ]
    limit = max(float(np.nan_to_num(gaps.abs().stack().quantile(0.9))), 0.01)
    figure = styled(x="Start of the regime", height=185 + 26 * len(models))
    colours = {"colorscale": BETTER_TO_WORSE, "colorbar": colour_bar(spec.replace(".1%", ".2~%"))}
    figure.add_heatmap(z=values(gaps), text=hover, hoverinfo="text", xgap=2, ygap=2, zmin=-limit, zmax=limit, **colours)
    for state, colour in STATES.items():
        at = places[regimes["state"] == state]
        marker = {"color": colour, "symbol": _STATE_SYMBOLS[state], "size": 10}
        figure.add_scatter(x=at, y=np.full(len(at), -1), mode="markers", marker=marker, name=state, hoverinfo="skip")
    starts = regimes["start"].dt.strftime("%b %Y") + np.where(regimes["in_sample_days"] > 0, "*", "")
    step = len(regimes) // 45 + 1
    across = {"tickvals": places[::step], "ticktext": list(starts[::step]), "range": [-0.5, len(places) - 0.5]}
    down = {"tickvals": list(range(-1, len(models))), "ticktext": ["state", *map(plain, models)]}
    bare = {"showgrid": False, "zeroline": False, "ticks": ""}
    figure.update_layout(xaxis=across | bare, xaxis_tickangle=-50, showlegend=True)
    figure.update_yaxes(down | bare, range=[len(models) - 0.5, -1.5])
    marks = " A * marks a regime with in-sample days." if regimes["in_sample_days"].any() else ""
    note = f"Walk-forward forecasts only. Blue is a lower error than {against}'s, and orange a higher one.{marks}"
    title, width = f"{loss_name(loss)} in each regime, against {against}", 200 + 16 * min(len(regimes), 42)
    return Chart(title, figure, note, name="regime-losses", least_width=width)


def _by_state(rivals: pd.DataFrame, crises: pd.DataFrame, loss: str, against: str) -> Table:
    weighted = rivals.assign(gap=rivals["gap"] * rivals["forecasts"]).groupby(["model", "state"])
    gaps = (weighted["gap"].sum() / weighted["forecasts"].sum()).unstack().reindex(rivals["model"].unique())
    frame = gaps[[state for state in STATES if state in gaps]].rename(columns=lambda state: f"All {state}")
    for name, rows in crises[crises["named"]].groupby("crisis", sort=False):
        frame[f"In {name}"] = scores.relative(rows.set_index("model"), loss)
    return Table(
        f"{loss_name(loss)} by state and named crisis, against {against}",
        frame.rename_axis(index="Model", columns=None).reset_index(),
        dict.fromkeys(frame.columns, scores.relative_format(loss)),
        "Below zero is better. A state's figure is the mean of its regimes', each counting by its forecasts.",
    )


def _every_period(run: Run, kind: str, errors: pd.DataFrame) -> Table:
    names = {kind: kind.title(), "state": "State", "start": "Start", "end": "End", "model": "Model", "days": "Days"}
    if run.settings.tuned_until:
        names["in_sample_days"] = "In-sample days"
    formats = {"Breaches": ".2%"}
    for loss in scores.losses_of(run):
        compared = f"{scores.short_name(loss)} {'gap' if loss == 'fz0' else 'ratio'}"
        names |= {loss: loss_name(loss), relative_column(loss): compared}
        formats[loss_name(loss)] = ".5f" if loss == "pinball" else ".3f"
    names |= {"breach_rate_99": "Breaches", "against": "Against"}
    return Table(f"Every loss in each {kind}", errors.filter(list(names)).rename(columns=names), formats, folded=True)


def _ledger(run: Run) -> Table:
    frame = run.regimes.reset_index(names="regime").rename(columns=str.title)
    return Table("The regime ledger", frame, tints={"State": list(frame["State"].map(STATES))}, folded=True)
