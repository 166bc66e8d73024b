"""`regimecl prices`: read and check prices, say how, and write them out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regimecl.cli.options import ConfigFile, Sources, Until, option, settings_from
from regimecl.cli.output import print_table, stderr, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import files_named_by, protect_inputs, write_table

if TYPE_CHECKING:
    import pandas as pd

    from regimecl.data.checks.findings import Reading

commands = typer.Typer()

MOST_ASSETS = 3000


@reading_command(commands)
def prices(
    sources: Sources = None,
    out: Annotated[Path | None, option("--out", "FILE.csv", "Write the checked prices here.")] = None,
    config: ConfigFile = None,
    until: Until = None,
    data: Data = None,
) -> None:
    """Read and check prices, and say how they were read."""
    from regimecl.data.readers.covariates import inspect_covariates
    from regimecl.data.readers.sources import inspect_prices

    settings = settings_from(config, until=until, data=data)
    protect_inputs([out], [*(sources or []), config, *files_named_by(settings)])
    reading = inspect_prices(*sources or [], config=settings)
    _report(reading)
    accepted = reading.accepted(every_fault=True)
    _report_series(*inspect_covariates(settings, accepted))
    if out is not None:
        write_table(accepted, out)
        stdout.print(f"Wrote {len(accepted):,} rows to {out}", soft_wrap=True)


def _report_series(table: "pd.DataFrame", notices: list[str]) -> None:
    from regimecl.wording import listed

    for name, rows in table.groupby("name"):
        whose = listed(rows["asset"].replace("", "all assets").unique())
        stdout.print(f"{name}: {len(rows):,} rows for {whose}, to {rows['date'].max():%Y-%m-%d}", soft_wrap=True)
    for notice in notices:
        stderr.print(f"notice: {notice}", style="yellow")


def _report(reading: "Reading") -> None:
    from regimecl.data.series import overview
    from regimecl.data.sessions import sessions_per_year

    for origin in reading.origins:
        stdout.print(f"{origin.source}: {origin.description}", soft_wrap=True)
    if not reading.prices.empty:
        summary = overview(reading.prices)
        summary["a year"] = sessions_per_year(reading.prices)
        print_table(summary.head(MOST_ASSETS).reset_index(), {"close": ".6g", "a year": ".0f"})
        if len(summary) > MOST_ASSETS:
            stdout.print(f"and {len(summary) - MOST_ASSETS:,} more assets, which --out writes too")
    for notice in reading.notices:
        stderr.print(f"notice: {notice}", style="yellow")
    for finding in reading.findings:
        if finding.severity != "refused":
            stderr.print(f"{finding.severity}: {finding}", style="yellow")
