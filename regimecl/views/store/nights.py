"""A store's log: how its last night went, its nights and its versions."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import pandas as pd

from regimecl.data.selection import where
from regimecl.store.store import Store
from regimecl.views.blocks import Headlines, Notes, ReportSection, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.columns import OUTCOMES
from regimecl.views.glossary import explained
from regimecl.views.ledger import last_day_of, ledger_run
from regimecl.views.store.job import (
    Status,
    job_status,
    last_night,
    last_run,
    standing_notices,
    store_freshness,
    trouble,
)
from regimecl.views.store.versions import versions_table
from regimecl.views.theme import Style
from regimecl.views.today.overview import today_section
from regimecl.wording import counted

_SYMBOLS = {"published": "circle", "rejected": "diamond", "failed": "x"}
_OF_NIGHTS = ["night", "finished", "command", "outcome", "as_of", "version", "forecasts", "seconds", "reason"]


def store_sections(store: Any) -> Iterator[ReportSection]:
    """What a notebook shows of a store."""
    if (status := job_status(store))["as_of"]:
        yield today_section(last_day_of(store, ledger_run(store)), store_freshness(status, dt.date.today()))
    yield nights_section(store)


def nights_section(store: Store) -> ReportSection:
    status = job_status(store)
    nights = _nights(store, status)
    failed = (nights["outcome"] == "failed").sum()
    ran = (nights["command"] == "retrain").sum()
    serving = f"version {status['version']} serves" if status["as_of"] else "nothing is published yet"
    answer = f"{last_night(status)}, {serving}, and {failed} of {counted(ran, 'recorded night')} failed."
    tables = [Table("Nights", nights[::-1])]
    if status["as_of"]:
        tables += [
            versions_table(store.versions()),
            Table("Events", store.events()[::-1], "Revisions, rollbacks, and assets that came and went."),
            Table("Assets", pd.DataFrame(status["assets"]), folded=True),
        ]
    blocks = trouble(status), Headlines([last_run(status)]), Notes(standing_notices(status)), _timeline(nights)
    return ReportSection("Versions and nights", answer, [*blocks, *tables], explained("the gate"))


def _nights(store: Store, status: Status) -> pd.DataFrame:
    """With the runs that failed without reaching the log, as one that is killed does."""
    nights = store.nights()[_OF_NIGHTS]
    killed = where(store.events(), kind="killed")["start"]
    nights.loc[nights["command"] == "rollback", "outcome"] = "rolled back"
    unlogged = dict.fromkeys(killed, "it was killed")
    last = pd.Timestamp(status["last_run"][:-1])
    if status["outcome"] == "failed" and status["reason"] not in set(nights["reason"][nights["finished"] >= last]):
        unlogged[last] = status["reason"]
    rows = pd.DataFrame(unlogged.items(), columns=["finished", "reason"]).assign(command="retrain", outcome="failed")
    return pd.concat([nights, rows]).sort_values("finished", kind="stable") if unlogged else nights


def _timeline(nights: pd.DataFrame) -> Chart:
    note = "A run that finds no new day leaves no record here."
    chart = Chart(
        "How each night went", note, "Seconds taken", ".1f", "Runs of the job, in turn", name="nights", height=270
    )
    for outcome, rows in nights.set_axis(range(1, len(nights) + 1)).groupby("outcome", sort=False):
        style = Style(OUTCOMES[outcome], symbol=_SYMBOLS.get(outcome, "circle-open"))
        chart.dots(
            rows["seconds"].fillna(0), outcome, style, 10, text=rows["finished"].dt.strftime("%d %b %Y, %H:%M UTC")
        )
    return chart.set_layout(yaxis_rangemode="tozero", xaxis_dtick=len(nights) // 12 + 1)
