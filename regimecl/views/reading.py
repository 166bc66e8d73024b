"""How a price file was read, and what the checks found."""

from collections.abc import Callable

import pandas as pd

from regimecl.data.checks.findings import Reading
from regimecl.data.series import overview
from regimecl.data.sessions import sessions_per_year
from regimecl.views.blocks import Notes, ReportSection, Table
from regimecl.views.theme import GREY, RED
from regimecl.wording import counted, day, listed


def reading_section(reading: Reading, reworded: Callable[[object], str]) -> ReportSection:
    """`reworded` puts the reader's advice in the words of the page."""
    prices = reading.prices
    faults = [*reading.failures.values(), *reading.refusals]
    notes = Notes(map(reworded, faults), RED), Notes(map(reworded, reading.notices), GREY), origins(reading)
    rows = [(each.asset, each.date, each.severity, reworded(each.message)) for each in reading.findings]
    findings = Table("What the checks found", pd.DataFrame(rows, columns=["asset", "date", "severity", "finding"]))
    if prices.empty:
        return ReportSection("How it was read", "No prices could be accepted.", [*notes, findings])
    first, last = map(day, prices["date"].agg(["min", "max"]))
    refused = listed(dict.fromkeys([*reading.failures, *(finding.asset for finding in reading.refusals)]))
    result = f"{refused} must be mended first" if faults else f"the checks made {counted(len(rows), 'remark')}"
    answer = f"Read {counted(prices['asset'].nunique(), 'asset')} from {first} to {last}; {result}."
    return ReportSection("How it was read", answer, [*notes, assets_table(prices), findings])


def origins(reading: Reading) -> Notes:
    return Notes(f"{origin.source}: {origin.description}" for origin in reading.origins)


def assets_table(prices: pd.DataFrame) -> Table:
    frame = overview(prices).assign(days_a_year=sessions_per_year(prices)).reset_index()
    return Table("Assets", frame, "With the last close of each.", floats=",.6g")
