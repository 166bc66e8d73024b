"""`regimecl regimes`."""

from pathlib import Path
from typing import Annotated

import typer

import regimecl as rcl
from regimecl.cli.options import ConfigFile, Lead, Sources, Until, option, settings_from
from regimecl.cli.output import print_table, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import files_named_by, protect_inputs, write_table

commands = typer.Typer()


@reading_command(commands)
def regimes(
    sources: Sources = None,
    out: Annotated[Path | None, option("--out", "FILE.csv", "Write the table here.")] = None,
    lead: Lead = None,
    until: Until = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """List the calm, normal and crisis regimes of the lead asset."""
    settings = settings_from(config, lead=lead, until=until, data=data)
    protect_inputs([out], [*(sources or []), config, *files_named_by(settings)])
    prices = rcl.read_prices(*(sources or []), config=settings)
    table = rcl.detect_regimes(prices, config=settings)
    write_table(table, out)
    if out is None:
        print_table(table)
    from regimecl.data.panel import default_lead

    name, now = settings.lead or default_lead(prices), table.iloc[-1]
    counts = f"regimes: {len(table)}, of which crises: {(table['state'] == 'crisis').sum()}"
    stdout.print(f"{name} is in the {now['state']} state since {now['start']:%Y-%m-%d} ({counts})", soft_wrap=True)
    if out is not None:
        stdout.print(f"wrote {out}", soft_wrap=True)
