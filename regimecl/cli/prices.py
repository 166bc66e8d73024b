"""`regimecl prices` and `regimecl regimes`, which read prices and forecast nothing."""

import logging
from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import LEAD, SOURCES, UNTIL, Given, Sources, option, takes
from regimecl.cli.output import print_tables, stderr, stdout
from regimecl.cli.reader_flags import READER
from regimecl.cli.writing import protect_inputs, write_table

log = logging.getLogger(__name__)

MOST_ASSETS = 3000


@takes(UNTIL, *READER)
def prices(
    given: Given, sources: Sources = SOURCES, out: Path | None = option("FILE.csv", "Write the checked prices here.")
) -> None:
    """Read and check prices, and say how they were read."""
    from regimecl.data.readers.covariates import inspect_covariates
    from regimecl.data.readers.sources import inspect_prices
    from regimecl.views.reading import assets_table, origins
    from regimecl.wording import listed

    protect_inputs([out], given, *sources or [])
    reading = inspect_prices(*sources or [], config=(settings := given.settings()))
    stdout.print(*origins(reading).lines, sep="\n")
    if len(reading.prices):
        table = assets_table(reading.prices)
        if len(table.frame) > MOST_ASSETS:
            table.note += f" These are the first {MOST_ASSETS:,} of {len(table.frame):,}; --out writes them all."
            table.frame = table.frame[:MOST_ASSETS]
        print_tables(table)
    for notice in reading.notices:
        log.warning(notice)
    for finding in reading.findings:
        if finding.severity != "refused":
            stderr.print(f"{finding.severity}: {finding}", style="yellow")

    accepted = reading.accepted(every_fault=True)
    series, notices = inspect_covariates(settings, accepted)
    for name, rows in series.groupby("name"):
        whose = listed(rows["asset"].replace("", "all assets").unique())
        stdout.print(f"{name}: {len(rows):,} rows for {whose}, to {rows['date'].max():%Y-%m-%d}")
    for notice in notices:
        log.warning(notice)
    if out:
        write_table(accepted, out)
        stdout.print(f"Wrote {len(accepted):,} rows to {out}")


@takes(LEAD, UNTIL, *READER)
def regimes(
    given: Given, sources: Sources = SOURCES, out: Path | None = option("FILE.csv", "Write the table here.")
) -> None:
    """List the calm, normal and crisis regimes of the lead asset."""
    from regimecl.data.panel import Panel
    from regimecl.views.blocks import Table

    protect_inputs([out], given, *sources or [])
    prices = rcl.read_prices(*sources or [], config=(settings := given.settings()))
    table = rcl.detect_regimes(prices, config=settings)
    write_table(table, out)
    print_tables(None if out else Table("Regimes", table))
    name = Panel.of(prices).lead(settings.lead)
    now = table.iloc[-1]
    counts = f"regimes: {len(table)}, of which crises: {(table['state'] == 'crisis').sum()}"
    stdout.print(f"{name} is in the {now['state']} state since {now['start']:%Y-%m-%d} ({counts})")
    if out:
        stdout.print(f"wrote {out}")
