"""A simulated federation: who gains, how many rounds it takes, and what is sent."""

from collections.abc import Sequence

import pandas as pd

from regimecl.views.added.pages import Tables
from regimecl.views.blocks import Block, Notes, ReportSection, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.glossary import explained
from regimecl.views.selection import where
from regimecl.views.theme import style_of
from regimecl.wording import counted

ALL = "(all)"
"""The desk that stands for the mean over desks."""
SHARED = ["fedavg", "fedprox", "fedcurv", "pooled"]


def sections(tables: Tables) -> list[ReportSection]:
    found = []
    if len(tables.get("federation_desks", ())):
        found.append(_errors(tables["federation_desks"]))
    if "federation_rounds" in tables:
        found.append(_rounds(tables["federation_rounds"], tables["federation_curves"]))
    if "federation_meetings" in tables:
        found.append(_traffic(tables["federation_meetings"]))
    return found


def over_alone(desks: pd.DataFrame) -> pd.DataFrame:
    """A row per period and desk, with the error of each shared model and of the reference over that of `alone`."""
    return _widened(desks[desks["model"].isin([*SHARED, *desks["reference"]])], "over_alone", "period", "desk")


def rounds_needed(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row per count of epochs, target and desk, with the rounds that each model needs."""
    return _widened(rounds, "rounds", "epochs", "target", "desk")


def _widened(table: pd.DataFrame, values: str, *index: str) -> pd.DataFrame:
    """A column per model. Each key keeps the order in which its values first come."""
    wide = table.pivot(index=list(index), columns="model", values=values).rename_axis(columns=None)
    rows = pd.MultiIndex.from_product([table[key].unique() for key in index], names=index)
    return wide.reindex(rows[rows.isin(wide.index)], columns=table["model"].unique()).reset_index()


def _errors(desks: pd.DataFrame) -> ReportSection:
    champion, loss = desks["champion"].iloc[0], f"{desks['horizon'].iloc[0]}-day QLIKE"
    ratios, findings, charts = over_alone(desks), [], []
    for period, rows in ratios.set_index("desk").groupby("period", sort=False):
        changes, when = rows[SHARED] - 1, "over the whole run" if period == "all" else f"in {period}"
        own = rows[champion] - 1
        findings.append(
            f"{champion} has a lower {loss} than training alone on {(own < 0).sum()} of {len(own)} desks {when} "
            f"({own.min():+z.1%} to {own.max():+z.1%})."
        )
        title, note = f"Change in error {when}", "Below zero, the desk gains by sharing."
        chart = Chart(
            title, note, f"{loss} against alone", "+.1%", name="desks" * (period == "all"), half=True, least_places=1
        )
        for model, change in changes.items():
            chart.bars(change, model, style_of(model).colour)
        charts.append(chart)
    note = "Walk-forward, as a mean over the desk's assets. Only pooled trains on every desk's rows in one place."
    blocks: Sequence[Block] = (
        Notes(findings[1:]),
        *charts,
        Table(f"{loss} over that of the desk alone", ratios, note),
        Table(loss, _widened(desks, "qlike", "period", "desk"), folded=True),
    )
    return ReportSection("Does a desk gain by sharing?", findings[0], blocks, explained("QLIKE"))


def _rounds(rounds: pd.DataFrame, curves: pd.DataFrame) -> ReportSection:
    charts, table, tried = [], rounds_needed(rounds), rounds["tried"].max()
    for epochs, rows in where(curves, desk=ALL).set_index("round").groupby("epochs"):
        title = f"{counted(epochs, 'local epoch')} a round"
        chart = Chart(title, "The dashed lines are the targets.", "Way to the pooled loss", ".0%", "Round", half=True)
        for model, progress in rows.groupby("model", sort=False)["progress"]:
            chart.line(progress, model, style_of(model))
        for target in rounds["target"].unique():
            chart.rule(target)
        charts.append(chart)
    note = (
        "A target is a share of the way from the untrained net's training loss to the lowest that pooled reaches, on "
        f"what the desks knew at the last federated fit. An empty cell needs more than {tried} rounds."
    )
    mean, formats = where(table, desk=ALL).drop(columns="desk"), dict.fromkeys(SHARED, ".0f")
    by_desk = Table("Rounds to each target, by desk", table.drop(mean.index), formats=formats, folded=True)
    blocks = *charts, Table("Rounds to each target", mean, note, formats=formats), by_desk
    return ReportSection("How many rounds does it take?", _race(mean, tried), blocks)


def _race(needed: pd.DataFrame, tried: int) -> str:
    """FedCurv against FedAvg at the most local epochs, to the hardest target that either reaches."""
    most = needed["epochs"].max()
    reached = where(needed, epochs=most).set_index("target")[["fedcurv", "fedavg"]].dropna(how="all").fillna(tried + 1)
    opening = f"At {counted(most, 'local epoch')} a round,"
    if reached.empty:
        return f"{opening} neither FedCurv nor FedAvg reaches a target in {tried} rounds."
    curv, avg = reached.loc[target := reached.index.max()]
    than = "fewer rounds than" if curv < avg else "more rounds than" if curv > avg else "as many rounds as"
    counts = " against ".join(f"{count:.0f}" if count <= tried else f"over {tried}" for count in (curv, avg))
    return f"{opening} FedCurv needs {than} FedAvg ({counts}) to go {target:.0%} of the way to the pooled loss."


def _traffic(fits: pd.DataFrame) -> ReportSection:
    table = fits.groupby(["desk", "model"]).agg(
        fits=("date", "size"), last_rows=("rows", "last"), received=("bytes_down", "max"), sent=("bytes_up", "max")
    )
    kb = (table["received"] + table["sent"]).groupby("model").max() / 1000
    answer = f"A desk exchanges {kb['fedcurv']:,.0f} kB a round with FedCurv, and {kb['fedavg']:,.0f} kB with FedAvg."
    note = "The arrays of one round, without the transport's framing. Their size depends on the net alone."
    return ReportSection("What is sent?", answer, [Table("Bytes per round", table.reset_index(), note)])
