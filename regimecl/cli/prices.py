"""`regimecl prices`: read and check prices, say how, and write them out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regimecl.cli.options import ConfigFile, Sources, Until, option, settings_from
from regimecl.cli.output import print_table, stderr, stdout
from regimecl.cli.writing import files_named_by, protect_inputs, write_table

if TYPE_CHECKING:
    from regimecl.market.findings import Reading

commands = typer.Typer()


@commands.command()
def prices(
    context: typer.Context,
    sources: Sources = None,
    out: Annotated[Path | None, option("--out", "FILE.csv", "Write the checked prices here.")] = None,
    config: ConfigFile = None,
    until: Until = None,
    since: Annotated[str | None, option("--since", "DATE", "First day to read.")] = None,
    column: Annotated[
        list[str] | None, option("--column", "NAME", "The column of closes, by name or number; may be repeated.")
    ] = None,
    values: Annotated[
        str | None, option("--values", "KIND", "What files hold: prices, returns, percent, log or pnl.")
    ] = None,
    capital: Annotated[float | None, option("--capital", "AMOUNT", "What P&L is a return on.")] = None,
    date_order: Annotated[str | None, option("--date-order", "dmy|mdy|ymd", "Settles ambiguous dates.")] = None,
    decimal: Annotated[str | None, option("--decimal", ".|,", "Settles ambiguous numbers.")] = None,
    timezone: Annotated[str | None, option("--timezone", "ZONE", "Where Unix and UTC times become dates.")] = None,
    encoding: Annotated[str | None, option("--encoding", "NAME", "Encoding of text files, such as cp1250.")] = None,
    sheet: Annotated[str | None, option("--sheet", "NAME", "The one sheet of a workbook to read.")] = None,
    market: Annotated[str | None, option("--market", "NAME", "Group assets that close at the same time.")] = None,
    repair: Annotated[
        list[str] | None,
        option(
            "--repair", "A,B", "Instead of refusing: rescale, keep-jumps, keep-first, keep-last, drop, daily, skip."
        ),
    ] = None,
) -> None:
    """Read and check prices, and say how they were read."""
    from regimecl.readers.sources import inspect_prices
    from regimecl.settings.data import DataSettings

    protect_inputs([out], [*(sources or []), config, *files_named_by(settings_from(config))])
    flags = context.params | {"columns": column or None, "repair": ",".join(repair or ()) or None}
    options = {key: value for key, value in flags.items() if key in DataSettings.model_fields}
    reading = inspect_prices(*sources or [], config=config, until=until, **options)
    _report(reading)
    accepted = reading.accepted(every_fault=True)
    if out is not None:
        write_table(accepted, out)
        stdout.print(f"Wrote {len(accepted):,} rows to {out}", soft_wrap=True)


def _report(reading: "Reading") -> None:
    from regimecl.market.series import overview
    from regimecl.market.sessions import sessions_per_year

    for origin in reading.origins:
        stdout.print(f"{origin.source}: {origin.description}", soft_wrap=True)
    if not reading.prices.empty:
        summary = overview(reading.prices)
        summary["a year"] = sessions_per_year(reading.prices)
        print_table(summary.reset_index(), {"close": ".6g", "a year": ".0f"})
    for notice in reading.notices:
        stderr.print(f"notice: {notice}", style="yellow")
    for finding in reading.findings:
        if finding.severity != "refused":
            stderr.print(f"{finding.severity}: {finding}", style="yellow")
