"""The regimes, and each model's error in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.data.sessions import sessions_per_year
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import episode_of
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table, scope_of
from regimecl.views.charts.theme import (
    BETTER_TO_WORSE,
    GREY,
    LEAST_SPAN,
    STATES,
    colour_bar,
    faded,
    line_of,
    plain,
    solid,
    styled,
)
from regimecl.views.charts.timeline import add_line, mark_in_sample, name_crises, over_time, shade_regimes, values
from regimecl.views.charts.units import price_axis, unit_of
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.validation import scores
from regimecl.wording import counted, day, listed, loss_name

_STATE_SYMBOLS = {"calm": "circle", "normal": "square", "crisis": "triangle-up"}


def regime_names(run: Run) -> pd.Series:
    """By the regime's number."""
    starts, ends = run.regimes["start"].map(day), run.regimes["end"].map(day, na_action="ignore")
    return run.regimes["state"] + ", " + starts + " to " + ends.astype(object).fillna("the last day")


def history_section(run: Run, asset: str, models: Sequence[str] = (), regime: int | None = None) -> ReportSection:
    """An asset's price, and its volatility as forecast and as it came, through all regimes or in one."""
    prices, horizon = run._rows("prices", asset=asset), run.headline_horizon
    span = (
        slice(None)
        if regime is None
        else slice(*run.regimes.loc[regime, ["start", "end"]].fillna(prices["date"].max()))
    )
    closes, unit = prices.set_index("date")["close"][span], unit_of(prices)
    scale, spec = np.sqrt(sessions_per_year(prices).iloc[0] / horizon), unit.figure.replace(".2%", ".1%")
    vols = {
        model: run.outcomes(model, asset, horizon).set_index("date")[["vol", "realised_vol"]][span] * scale
        for model in models or [run.champion]
    }
    figure = over_time("Volatility, annualised", unit.tick, spec, 470, hoversubplots="axis", xaxis_showgrid=False)
    figure.update_layout(yaxis2=figure.layout.yaxis.to_plotly_json(), yaxis={"domain": [0, 0.5], "rangemode": "tozero"})
    figure.update_layout(yaxis2=price_axis(prices) | {"domain": [0.56, 1]})
    outcome = next(iter(vols.values()))["realised_vol"]
    add_line(figure, closes, "close", solid(GREY, 1.5), showlegend=False, yaxis="y2")
    add_line(figure, outcome, f"outcome, next {counted(horizon, 'session')}", solid(faded(GREY, 0.8), 0.8))
    for model, rows in vols.items():
        add_line(figure, rows["vol"], called(model, run.settings), line_of(model, 1.2 if regime is None else 2))
    shade_regimes(figure, run.regimes, closes.index)
    name_crises(figure, run.crises, closes.index)
    mark_in_sample(figure, run.settings.tuned_until, closes.index)
    answer = f"The prices hold {counted(len(run.regimes), 'regime')}; the last is {run.regimes['state'].iloc[-1]}."
    if regime is not None:
        means = {called(model, run.settings): rows.dropna()["vol"].mean() for model, rows in vols.items()}
        told = listed(f"{name} forecast {mean:{spec}}" for name, mean in means.items() if pd.notna(mean))
        answer = f"In this {run.regimes['state'][regime]} regime {asset}'s volatility averaged {outcome.mean():{spec}}"
        answer = f"{answer} a year, where {told}." if told else f"No forecast of {asset} in this regime has an outcome."
    note = f"Regimes are read from {run.lead}, and each is shaded from the day that it was detected."
    title = f"{asset}: price and volatility, with the {horizon}-day forecast"
    chart = Chart(title, figure, note, name="regimes", sparse=len(closes) < 2)
    ledger = Table("The regime ledger", run.regimes.reset_index(names="regime"), folded=True)
    return ReportSection("Regime by regime", answer, [chart, ledger], explained("regime"))


def errors_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss, against = loss or scores.long_loss(run), against or run.reference or run.models[-1]
    errors, crises, scope = run.by_regime(against).dropna(subset=loss), run.by_crisis(against), scope_of(run.assets)
    crises = crises[crises["crisis"] == episode_of(crises["crisis"], run.crises)]
    shown: list[Chart | Table] = [_every_period(run, "crisis", crises), _every_period(run, "regime", errors)]
    errors, crises = (_gaps(run, rows[rows["model"] != against], loss) for rows in (errors, crises))
    champion, rival = (called(model, run.settings) for model in (run.champion, against))
    answer = f"On {scope}, {champion} cannot be compared with {rival} on {loss_name(loss)}."
    if len(own := errors[errors["model"] == champion]):
        wins, stormy = own["gap"] < 0, own["state"] == "crisis"
        in_crises = f", and in {wins[stormy].sum()} of {counted(stormy.sum(), 'crisis regime')}" * bool(stormy.any())
        answer = (
            f"On {scope}, {champion} has a lower {loss_name(loss)} than {rival} in {wins.sum()} of "
            f"{counted(len(own), 'regime')}{in_crises}."
        )
    if len(errors):
        shown = [_error_map(run, errors, loss, rival), _by_state(errors, crises, loss, rival), *shown]
    blocks: list[Block] = [replace(block, subject=Subject(scope)) for block in shown]
    terms = explained(*scores.loss_words(run)) | models_explained(run.models, run.settings)
    return ReportSection("Errors by regime", answer, blocks, terms)


def _gaps(run: Run, rows: pd.DataFrame, loss: str) -> pd.DataFrame:
    """With plain names, and a `gap` that is below zero where a model beats the rival."""
    names = rows["model"].map(lambda model: called(model, run.settings))
    return rows.assign(model=names, gap=rows[relative_column(loss)] - (loss != "fz0")).dropna(subset="gap")


def _gap_format(loss: str) -> str:
    return "+.3f" if loss == "fz0" else "+.1%"


def _error_map(run: Run, errors: pd.DataFrame, loss: str, rival: str) -> Chart:
    regimes, models = errors.drop_duplicates("regime").sort_values("regime"), list(errors["model"].unique())
    gaps = errors.pivot(index="model", columns="regime", values="gap").loc[models]
    names, limit = regime_names(run)[gaps.columns], max(gaps.abs().stack().quantile(0.9), LEAST_SPAN[1])
    figure = styled("Start of the regime", height=185 + 26 * len(models), showlegend=True)
    for state, rows in names.groupby(run.regimes["state"]):
        marker = {"color": STATES[state], "symbol": _STATE_SYMBOLS[state], "size": 10}
        figure.add_scatter(x=rows, y=["state"] * len(rows), mode="markers", marker=marker, name=state, hoverinfo="skip")
    colours = {"colorscale": BETTER_TO_WORSE, "colorbar": colour_bar(_gap_format(loss)), "zmin": -limit, "zmax": limit}
    hover = "%{x}<br>%{y}: %{z:" + _gap_format(loss) + "}<extra></extra>"
    figure.add_heatmap(
        x=names, y=list(map(plain, models)), z=values(gaps), hovertemplate=hover, xgap=2, ygap=2, **colours
    )
    starts = regimes["start"].dt.strftime("%b %Y") + np.where(regimes["in_sample_days"] > 0, "*", "")
    step, bare = len(regimes) // 45 + 1, {"type": "category", "showgrid": False, "ticks": ""}
    figure.update_xaxes(bare, categoryarray=names, tickvals=names[::step], ticktext=starts[::step], tickangle=-50)
    figure.update_xaxes(range=[-0.5, len(names) - 0.5]).update_yaxes(bare, range=[len(models) + 0.5, -0.5])
    marks = " A * marks a regime with in-sample days." * bool(regimes["in_sample_days"].any())
    note = f"Walk-forward forecasts only. Blue is a lower error than the rival's, and orange a higher one.{marks}"
    title, width = f"{loss_name(loss)} in each regime, against {rival}", 400 + 14 * min(len(regimes), 42)
    return Chart(title, figure, note, name="regime-losses", least_width=width, sparse=len(regimes) < 2)


def _by_state(errors: pd.DataFrame, crises: pd.DataFrame, loss: str, rival: str) -> Table:
    weighted = errors.assign(gap=errors["gap"] * errors["forecasts"]).groupby(["model", "state"])
    gaps = (weighted["gap"].sum() / weighted["forecasts"].sum()).unstack().reindex(errors["model"].unique())
    in_crises = crises[crises["named"]].pivot_table("gap", "model", "crisis", sort=False).add_prefix("In ")
    frame = gaps.filter(STATES).add_prefix("All ").join(in_crises)
    note = "Below zero is better. A state's figure is the mean of its regimes', each counting by its forecasts."
    title = f"{loss_name(loss)} by state and named crisis, against {rival}"
    return Table(title, frame.reset_index(names="model"), dict.fromkeys(frame, _gap_format(loss)), note)


def _every_period(run: Run, kind: str, errors: pd.DataFrame) -> Table:
    headings = dict[str, str]()
    for loss in scores.losses_of(run):
        headings |= {loss: loss_name(loss), relative_column(loss): f"{loss_name(loss)}, relative"}
    days = ["days", *["in_sample_days"] * bool(run.settings.tuned_until)]
    frame = errors.filter([kind, "state", "start", "end", "model", *days, *headings, "breach_rate_99", "against"])
    return Table(f"Every loss in each {kind}", frame, {"pinball": ".5f"}, folded=True, headings=headings)
