"""A simulated federation: who gains, how many rounds it takes, and what is sent."""

from collections.abc import Mapping

import pandas as pd

from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Table
from regimecl.views.charts import theme
from regimecl.views.glossary import explained
from regimecl.wording import counted

ALL = "(all)"
"""The desk that stands for the mean over desks."""
SHARED = ["fedavg", "fedprox", "fedcurv", "pooled"]
_MODELS = {"fedavg": "FedAvg", "fedprox": "FedProx", "fedcurv": "FedCurv"}


def sections(extras: Mapping[str, pd.DataFrame]) -> list[ReportSection]:
    found = []
    if len(extras.get("federation_desks", ())):
        found.append(_errors(extras["federation_desks"]))
    if "federation_rounds" in extras and "federation_curves" in extras:
        found.append(_rounds(extras["federation_rounds"], extras["federation_curves"]))
    if "federation_meetings" in extras:
        found.append(_traffic(extras["federation_meetings"]))
    return found


def over_alone(desks: pd.DataFrame) -> pd.DataFrame:
    """A row per period and desk, with the error of each shared model and of the reference over that of `alone`."""
    return _widened(desks[desks["model"].isin([*SHARED, *desks["reference"].unique()])], "over_alone", "period", "desk")


def _widened(table: pd.DataFrame, values: str, *index: str) -> pd.DataFrame:
    """A column per model. Each key keeps the order in which its values first come."""
    wide = table.pivot(index=list(index), columns="model", values=values).rename_axis(columns=None)
    rows = pd.MultiIndex.from_product([table[key].unique() for key in index], names=index)
    return wide.reindex(index=rows[rows.isin(wide.index)], columns=table["model"].unique()).reset_index()


def _errors(desks: pd.DataFrame) -> ReportSection:
    champion, horizon = desks["champion"].iloc[0], desks["horizon"].iloc[0]
    ratios, loss = over_alone(desks), f"{horizon}-day QLIKE"
    findings, charts = [], []
    for period, rows in ratios.groupby("period", sort=False):
        own, when = rows[champion], "over the whole run" if period == "all" else f"in {period}"
        findings.append(
            f"{champion} has a lower {loss} than training alone on {(own < 1).sum()} of {len(own)} desks {when} "
            f"({own.min() - 1:+z.1%} to {own.max() - 1:+z.1%})."
        )
        figure = theme.styled(y=f"{loss} against alone", y_format="+.3~%", height=320)
        for model in SHARED:
            names, colour = [theme.plain(desk) for desk in rows["desk"]], theme.style_of(model).colour
            figure.add_bar(x=names, y=rows[model] - 1, name=model, marker_color=colour)
        figure.update_xaxes(type="category")
        note, name = "Below zero, the desk gains by sharing.", "desks" if period == "all" else ""
        charts.append(Chart(f"Change in error {when}", figure, note, half=True, name=name))
    note = "Walk-forward, as a mean over the desk's assets. Only pooled trains on every desk's rows in one place."
    tables: list[Block] = [
        Table(f"{loss} over that of the desk alone", ratios, note=note, headings=_MODELS),
        Table(loss, _widened(desks, "qlike", "period", "desk"), folded=True, headings=_MODELS),
    ]
    answer, *in_crises = findings
    return ReportSection(
        "Does a desk gain by sharing?", answer, [Notes(in_crises), *charts, *tables], explained("QLIKE")
    )


def _rounds(rounds: pd.DataFrame, curves: pd.DataFrame) -> ReportSection:
    blocks: list[Block] = []
    for epochs, rows in curves[curves["desk"] == ALL].groupby("epochs"):
        figure = theme.styled(x="Round", y="Way to the pooled loss", y_format=".0%", height=320)
        for model, line in rows.groupby("model", sort=False):
            figure.add_scatter(x=line["round"], y=line["progress"], name=model, mode="lines", line=theme.line_of(model))
        for target in rounds["target"].unique():
            figure.add_hline(target, line={"color": theme.GREY, "dash": "dot", "width": 1})
        title = f"{counted(epochs, 'local epoch')} a round"
        blocks.append(Chart(title, figure, "The dotted lines are the targets.", half=True))
    note = (
        "A target is a share of the way from the untrained net's training loss to the lowest that pooled reaches, on "
        f"what the desks knew at the last federated fit. An empty cell needs more than {rounds['tried'].max()} rounds."
    )
    table, formats = rounds_needed(rounds), dict.fromkeys(SHARED, ".0f")
    blocks.append(
        Table(
            "Rounds to each target", table[table["desk"] == ALL].drop(columns="desk"), formats, note, headings=_MODELS
        )
    )
    blocks.append(
        Table("Rounds to each target, by desk", table[table["desk"] != ALL], formats, folded=True, headings=_MODELS)
    )
    return ReportSection("How many rounds does it take?", _race(rounds), blocks)


def rounds_needed(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row per count of epochs, target and desk, with the rounds that each model needs."""
    return _widened(rounds, "rounds", "epochs", "target", "desk")


def _race(rounds: pd.DataFrame) -> str:
    """FedCurv against FedAvg at the most local epochs, to the hardest target that either reaches."""
    tried, most, table = rounds["tried"].max(), rounds["epochs"].max(), rounds_needed(rounds)
    rivals = table[(table["desk"] == ALL) & (table["epochs"] == most)].set_index("target")[["fedcurv", "fedavg"]]
    reached = rivals.dropna(how="all").fillna(tried + 1)
    if reached.empty:
        return (
            f"At {counted(most, 'local epoch')} a round, neither FedCurv nor FedAvg reaches a target in {tried} rounds."
        )
    curv, avg = reached.loc[reached.index.max()]
    than = "fewer rounds than" if curv < avg else "more rounds than" if curv > avg else "as many rounds as"
    counts = " against ".join(f"{count:.0f}" if count <= tried else f"over {tried}" for count in (curv, avg))
    return (
        f"At {counted(most, 'local epoch')} a round, FedCurv needs {than} FedAvg ({counts}) "
        f"to go {reached.index.max():.0%} of the way to the pooled loss."
    )


def _traffic(fits: pd.DataFrame) -> ReportSection:
    columns = {"fits": ("date", "size"), "last_rows": ("rows", "last")}
    columns |= {"bytes_received": ("bytes_down", "max"), "bytes_sent": ("bytes_up", "max")}
    table = fits.groupby(["desk", "model"], as_index=False).agg(**columns)
    total = (table["bytes_received"] + table["bytes_sent"]).groupby(table["model"]).max() / 1000
    answer = (
        f"A desk exchanges {total['fedcurv']:,.0f} kB a round with FedCurv, and {total['fedavg']:,.0f} kB with FedAvg."
    )
    note = "The arrays of one round, without the transport's framing. Their size depends on the net alone."
    return ReportSection("What is sent?", answer, [Table("Bytes per round", table, note=note)])
