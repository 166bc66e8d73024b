"""Stress scenarios: the paths, the portfolio's loss on them, and what each way of learning forgot."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from regimecl.views.blocks import Block, Chart, Headline, Headlines, ReportSection, Table
from regimecl.views.charts import theme
from regimecl.wording import cell, counted, day

_COLOURS = {"history": theme.GREY, "vcl": theme.style_of("vcl").colour, "bootstrap": theme.BLUE}
_DASHES = {"history": "dot", "vcl": "solid", "bootstrap": "dash"}
_FIDELITY = {
    "volatility": "Daily volatility",
    "volatility_ratio": "Over history's",
    "worst_volatility_ratio": "Worst asset",
    "correlation": "Mean correlation",
    "correlation_error": "Error per pair",
    "excess_kurtosis": "Excess kurtosis",
    "path_volatility": "Path volatility",
    "novelty": "Novelty",
}
_SHARES = {"mean": "Mean loss", "var_95": "95% VaR", "var_99": "99% VaR", "es_975": "97.5% ES", "worst": "Worst"}
_MONEY = {"var_99_amount": "99% VaR in money", "es_975_amount": "97.5% ES in money"}


def sections(extras: Mapping[str, pd.DataFrame]) -> list[ReportSection]:
    keys = [name.removeprefix("scenarios_fidelity.") for name in extras if name.startswith("scenarios_fidelity.")]
    found = [
        _drawn(*(extras[f"scenarios_{table}.{key}"] for table in ("fidelity", "fan", "losses", "risk"))) for key in keys
    ]
    return found + ([_remembered(extras["scenarios_likelihoods"])] if "scenarios_likelihoods" in extras else [])


def _drawn(fidelity: pd.DataFrame, fan: pd.DataFrame, losses: pd.DataFrame, risk: pd.DataFrame) -> ReportSection:
    by_source = fidelity.set_index("source")
    past = by_source.loc["history"]
    ours = by_source.loc[past["generator"]]
    answer = (
        f"{counted(past['paths'], ours.name + ' path')}, from prices to {day(past['as_of'])}, have "
        f"{cell(ours['volatility_ratio'], '.2f')} times the daily volatility of those days"
    )
    if pd.notna(past["correlation"]):
        answer += f", and a mean correlation of {cell(ours['correlation'], '.2f')} against {past['correlation']:.2f}"
    note = "Bands hold 50%, 90% and 98% of the paths; lines are the 5% and 95% of each source."
    blocks: list[Block] = [
        Chart(f"Paths of {fan['asset'].iloc[0]}", _fan(fan, ours.name), note, half=bool(len(risk)), name="paths")
    ]
    if len(risk):
        note = "The share of paths that lose at least so much, with positions held to the end of the path."
        blocks = [
            _headlines(risk, ours.name),
            *blocks,
            Chart("The portfolio's loss", _tail(losses), note, half=True, name="losses"),
        ]
        note = "History's paths overlap, so they are fewer than they seem."
        formats, shown = dict.fromkeys(_SHARES, ".1%") | dict.fromkeys(_MONEY, ",d"), ["source", *_SHARES, *_MONEY]
        blocks.append(Table("Loss over a path", risk.filter(shown), formats, note, headings=_SHARES | _MONEY))
    note = (
        "Path volatility is that of the assets' average over a whole path. Novelty is a day's distance to the nearest "
        "day of history, over the distance between history's own days: 0 is a copy."
    )
    formats = dict.fromkeys(_FIDELITY, ".2f") | dict.fromkeys(("volatility", "path_volatility"), ".2%")
    blocks.append(Table("Beside history", fidelity[["source", *_FIDELITY]], formats, note, headings=_FIDELITY))
    return ReportSection(f"Scenarios like {past['like']}", f"{answer}.", blocks)


def _headlines(risk: pd.DataFrame, generator: str) -> Headlines:
    items = [
        Headline(f"ES 97.5%, {row.source}", f"{row.es_975:.1%}", f"VaR 99% {row.var_99:.1%}", _COLOURS[row.source])
        for row in risk.sort_values("source", key=lambda names: names != generator, kind="stable").itertuples()
    ]
    return Headlines(items)


def _fan(fan: pd.DataFrame, generator: str) -> go.Figure:
    figure = theme.styled(x="Session", y="Return since the start", y_format=".0%")
    for source, rows in fan.groupby("source", sort=False):

        def outline(low: str, high: str, rows: pd.DataFrame = rows) -> dict[str, list[float]]:
            return {"x": [*rows["day"][::-1], 0, *rows["day"]], "y": [*rows[low][::-1], 0, *rows[high]]}

        if source == generator:
            look = {"fill": "toself", "fillcolor": theme.faded(_COLOURS[source], 0.16), "line_width": 0}
            for band in (("q01", "q99"), ("q05", "q95"), ("q25", "q75")):
                figure.add_scatter(**outline(*band), **look, mode="lines", showlegend=False, hoverinfo="skip")
        figure.add_scatter(**outline("q05", "q95"), mode="lines", name=source, line=_line(source))
    return figure


def _tail(losses: pd.DataFrame) -> go.Figure:
    figure = theme.styled(x="Loss (% of capital)", y="Paths that lose as much", x_format=".0%", y_format=".2~%")
    for source, rows in losses.groupby("source", sort=False):
        worst_first = np.sort(rows["loss"])[::-1]
        ranks = np.unique(np.geomspace(1, len(rows), 300).round().astype(int))
        figure.add_scatter(x=worst_first[ranks - 1], y=ranks / len(rows), mode="lines", name=source, line=_line(source))
    figure.update_xaxes(autorangeoptions_clipmin=losses["loss"].quantile(0.25))  # the gains would take half the width
    return figure.update_yaxes(type="log", dtick=1)


def _remembered(table: pd.DataFrame) -> ReportSection:
    figure = theme.styled(y="Gain over finetune (nats per asset and day)", y_format=".2f")
    for model, rows in table[table["model"] != "finetune"].groupby("model", sort=False):
        figure.add_bar(
            x=[theme.plain(like) for like in rows["like"]],
            y=rows["over_finetune"],
            error_y={"array": 2 * rows["standard_error"], "color": theme.GREY},
            name=model,
            marker_color=theme.style_of(model).colour,
        )
    scores = table.pivot(index="like", columns="model", values="log_likelihood")
    answer = (
        f"After learning through {day(table['as_of'].iloc[0])}, the VCL model gives held-out days a higher likelihood "
        f"than the fine-tuned VAE on {(scores['vcl'] > scores['finetune']).sum()} of {counted(len(scores), 'kind')} of "
        f"day, and than the EWC VAE on {(scores['vcl'] > scores['ewc']).sum()}."
    )
    chart = Chart("Held-out log-likelihood", figure.update_xaxes(type="category"), "Whiskers are two standard errors.")
    note = "In nats per asset and day; higher is better. The fall from when it was learnt is what was forgotten."
    by_model = Table("By model", table.drop(columns="as_of"), note=note, headings={"log_likelihood": "At the end"})
    return ReportSection("What the generator remembers", answer, [chart, by_model])


def _line(source: str) -> dict[str, str | float]:
    return {"color": _COLOURS[source], "dash": _DASHES[source], "width": 2}
