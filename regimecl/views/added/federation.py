"""A simulated federation: who gains, how many rounds it takes, and what is sent."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.views.added.pages import Tables
from regimecl.views.blocks import Notes, ReportSection, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.glossary import explained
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
        found.append(_rounds(tables["federation_rounds"]))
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
    """A column per model. Rows keep the order in which they first come."""
    wide = table.pivot(index=list(index), columns="model", values=values).rename_axis(columns=None)
    return table[list(index)].drop_duplicates().merge(wide.reset_index())


def _errors(desks: pd.DataFrame) -> ReportSection:
    champion = desks["champion"].iloc[0]
    loss = f"{desks['horizon'].iloc[0]}-day QLIKE"
    ratios = over_alone(desks)
    findings = []
    for period, own in ratios.groupby("period", sort=False)[champion]:
        when = "over the whole run" if period == "all" else f"in {period}"
        findings.append(
            f"{champion} has a lower {loss} than training alone on {(own < 1).sum()} of {len(own)} desks {when} "
            f"({own.min() - 1:+z.1%} to {own.max() - 1:+z.1%})."
        )
    title = "Change in error over the whole run"
    note = "Below zero, the desk gains by sharing."
    chart = Chart(title, note, f"{loss} against alone", "+.1%", name="desks", least_places=1)
    for model, ratio in where(ratios, period="all").set_index("desk")[SHARED].items():
        chart.bars(ratio - 1, model, style_of(model).colour)
    note = "Walk-forward, as a mean over the desk's assets. Only pooled trains on every desk's rows in one place."
    blocks = (
        Notes(findings[1:]),
        chart,
        Table(f"{loss} over that of the desk alone", ratios, note),
        Table(loss, _widened(desks, "qlike", "period", "desk"), folded=True),
    )
    return ReportSection("Does a desk gain by sharing?", findings[0], blocks, explained("QLIKE"))


def _rounds(rounds: pd.DataFrame) -> ReportSection:
    """The answer is for all desks, at the most local epochs and the hardest target."""
    table = rounds_needed(rounds)
    tried = rounds["tried"].max()
    race = where(table, desk=ALL).sort_values(["epochs", "target"]).iloc[-1]
    curv, avg = (f"over {tried}" if pd.isna(count) else f"{count:.0f}" for count in race[["fedcurv", "fedavg"]])
    answer = (
        f"At {counted(race['epochs'], 'local epoch')} a round, the rounds needed to go {race['target']:.0%} of the "
        f"way to the pooled loss are {curv} with FedCurv, and {avg} with FedAvg."
    )
    note = (
        "A target is a share of the way from the untrained net's training loss to the lowest that pooled reaches, on "
        f"what the desks knew at the last federated fit. An empty cell needs more than {tried} rounds."
    )
    needed = Table("Rounds to each target", table, note, formats=dict.fromkeys(SHARED, ".0f"))
    return ReportSection("How many rounds does it take?", answer, [needed])


def _traffic(fits: pd.DataFrame) -> ReportSection:
    table = fits.groupby(["desk", "model"]).agg(
        fits=("date", "size"), last_rows=("rows", "last"), received=("bytes_down", "max"), sent=("bytes_up", "max")
    )
    kb = (table["received"] + table["sent"]).groupby("model").max() / 1000
    answer = f"A desk exchanges {kb['fedcurv']:,.0f} kB a round with FedCurv, and {kb['fedavg']:,.0f} kB with FedAvg."
    note = "The arrays of one round, without the transport's framing. Their size depends on the net alone."
    return ReportSection("What is sent?", answer, [Table("Bytes per round", table.reset_index(), note)])
