"""How a price file was read, and what the checks found."""

from collections.abc import Callable

import pandas as pd

from regimecl.data.checks.findings import Reading
from regimecl.data.series import levels_in, overview
from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Table
from regimecl.views.charts.theme import GREY, RED, SERIES
from regimecl.views.charts.timeline import add_line, over_time
from regimecl.views.charts.units import log_axis
from regimecl.wording import counted, day, listed


def reading_section(reading: Reading, reworded: Callable[[object], str]) -> ReportSection:
    """`reworded` puts the reader's advice in the words of the page."""
    prices, faults = reading.prices, [*reading.failures.values(), *reading.refusals]
    described = Notes([f"{origin.source}: {origin.description}" for origin in reading.origins])
    notices, findings = Notes(list(map(reworded, reading.notices)), GREY), _findings(reading, reworded)
    blocks: list[Block] = [Notes(list(map(reworded, faults)), RED), notices, described]
    if prices.empty:
        return ReportSection("How it was read", "No prices could be accepted.", [*blocks, findings])
    first, last = map(day, prices["date"].agg(["min", "max"]))
    read = f"{counted(prices['asset'].nunique(), 'asset')} from {first} to {last}"
    refused = dict.fromkeys([*reading.failures, *(finding.asset for finding in reading.refusals)])
    remarks = counted(len(reading.findings), "remark")
    result = f"{listed(refused)} must be mended first" if faults else f"the checks made {remarks}"
    blocks += [_closes(prices), _assets(prices), findings]
    return ReportSection("How it was read", f"Read {read}; {result}.", blocks)


def _closes(prices: pd.DataFrame) -> Chart:
    figure = over_time("Close, first day = 100 (log scale)", hover=",.1f", height=330)
    assets = prices["asset"][~prices["asset"].isin(levels_in(prices))].unique()  # a level cannot be rebased
    drawn = prices[prices["asset"].isin(assets[: len(SERIES)])]
    drawn = drawn.assign(close=100 * drawn["close"] / drawn.groupby("asset")["close"].transform("first"))
    for asset, rows in drawn.set_index("date").groupby("asset", sort=False):
        add_line(figure, rows["close"], asset, {"width": 1.2})
    figure.update_yaxes(log_axis(drawn["close"]))
    note = f"The first {len(SERIES)} of {len(assets)}." if len(assets) > len(SERIES) else "After any repair."
    return Chart("Closes", figure, note, half=True, sparse=len(drawn) < 2)


def _assets(prices: pd.DataFrame) -> Table:
    frame = overview(prices).drop(columns="market").reset_index()
    return Table("Assets", frame, {"close": ",.6g"}, "With the last close of each.", half=True)


def _findings(reading: Reading, reworded: Callable[[object], str]) -> Table:
    rows = [(each.asset, each.date, each.severity, reworded(each.message)) for each in reading.findings]
    return Table("What the checks found", pd.DataFrame(rows, columns=["asset", "date", "severity", "finding"]))
