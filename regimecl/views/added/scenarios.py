"""Stress scenarios: the paths, the portfolio's loss on them, and what each way of learning forgot."""

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.views.added.pages import Tables
from regimecl.views.blocks import ReportSection, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.theme import BLUE, GREY, Style, faded, style_of
from regimecl.wording import cell, counted, day

_STYLES = {"history": Style(GREY, "dot"), "vcl": style_of("vcl"), "bootstrap": Style(BLUE, "dash")}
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
_LOSSES = ["source", "mean", "var_95", "var_99", "es_975", "worst", "var_99_amount", "es_975_amount"]


def sections(tables: Tables) -> list[ReportSection]:
    found = [
        _drawn(*(tables[name.replace("fidelity", part, 1)] for part in ("fidelity", "fan", "losses", "risk")))
        for name in tables
        if name.startswith("scenarios_fidelity.")
    ]
    if "scenarios_likelihoods" in tables:
        found.append(_remembered(tables["scenarios_likelihoods"]))
    return found


def _drawn(fidelity: pd.DataFrame, fan: pd.DataFrame, losses: pd.DataFrame, risk: pd.DataFrame) -> ReportSection:
    past = where(fidelity, source="history").iloc[0]
    ours = where(fidelity, source=(generator := past["generator"])).iloc[0]
    answer = (
        f"{counted(past['paths'], generator + ' path')}, from prices to {day(past['as_of'])}, have "
        f"{cell(ours['volatility_ratio'], '.2f')} times the daily volatility of those days"
    )
    if pd.notna(past["correlation"]):
        answer += f", and a mean correlation of {cell(ours['correlation'], '.2f')} against {past['correlation']:.2f}"
    blocks = (
        _fan(fan),
        _tail(losses) if len(risk) else None,
        Table(
            "Loss over a path",
            risk.filter(_LOSSES),
            "History's paths overlap, so they are fewer than they seem.",
            {"mean": "Mean loss"},
            ".1%",
            {"var_99_amount": ",.0f", "es_975_amount": ",.0f"},
        ),
        Table(
            "Beside history",
            fidelity[["source", *_FIDELITY]],
            "Path volatility is that of the assets' average over a whole path. Novelty is a day's distance to the "
            "nearest day of history, over the distance between history's own days: 0 is a copy.",
            _FIDELITY,
            ".2f",
            {"volatility": ".2%", "path_volatility": ".2%"},
        ),
    )
    return ReportSection(f"Scenarios like {past['like']}", f"{answer}.", blocks)


def _fan(fan: pd.DataFrame) -> Chart:
    note = "Each source has 90% of its paths between its two lines."
    title = f"Paths of {fan['asset'].iloc[0]}"
    chart = Chart(title, note, "Return since the start", ".1%", "Session", name="paths", half=True)
    for source, rows in fan.set_index("day").groupby("source", sort=False):
        outline = pd.concat([rows["q05"].iloc[::-1], pd.Series([0.0]), rows["q95"]])
        style = _STYLES[source]
        chart.line(outline, source, style, 2, fill="toself", fillcolor=faded(style.colour, 0.08))
    return chart


def _tail(losses: pd.DataFrame) -> Chart:
    note = "The share of paths that lose at least so much, with positions held to the end of the path."
    chart = Chart(
        "The portfolio's loss", note, "Paths that lose as much", ".2%", "Loss, of capital", ".1%", "losses", half=True
    )
    for source, own in losses.groupby("source", sort=False)["loss"]:
        ranks = np.unique(np.geomspace(1, len(own), 300).round().astype(int))
        chart.line(pd.Series(ranks / len(own), np.sort(own)[-ranks]), source, _STYLES[source], 2)
    least = losses["loss"].quantile(0.25)  # the gains would take half the width
    return chart.set_layout(xaxis_autorangeoptions_clipmin=least, yaxis_type="log", yaxis_dtick=1)


def _remembered(table: pd.DataFrame) -> ReportSection:
    scores = table.pivot(index="like", columns="model", values="log_likelihood")
    wins = scores.lt(scores["vcl"], axis=0).sum()
    answer = (
        f"After learning through {day(table['as_of'].iloc[0])}, the VCL model gives held-out days a higher likelihood "
        f"than the fine-tuned VAE on {wins['finetune']} of {counted(len(scores), 'kind')} of day, and than the EWC VAE "
        f"on {wins['ewc']}."
    )
    note = "In nats per asset and day; higher is better. The fall from when it was learnt is what was forgotten."
    by_model = Table("By model", table.drop(columns="as_of"), note, {"log_likelihood": "At the end"})
    return ReportSection("What the generator remembers", answer, [by_model])
