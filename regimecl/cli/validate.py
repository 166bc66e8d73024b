"""`regimecl validate`."""

from pathlib import Path
from typing import Annotated

import typer

import regimecl as rcl
from regimecl.cli import options
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import saved_run

commands = typer.Typer()

_TABLE = (
    "A table with date, asset and any of vol, var_99, var_975 and es_975, as positive fractions. A row's date is the "
    "close at which it was made, so it forecasts the next session."
)


@reading_command(commands)
def validate(
    forecasts: Annotated[Path, typer.Argument(metavar="FORECASTS", help=_TABLE)],
    out: options.RunOut,
    sources: options.Sources = None,
    dated: options.Dated = None,
    challengers: options.Rivals = None,
    start: options.Start = None,
    until: options.Until = None,
    lead: options.Lead = None,
    seed: options.Seed = None,
    config: options.ConfigFile = None,
    data: Data = None,
) -> None:
    """Test your own forecasts against prices or P&L, beside GJR-FHS, and write a run folder."""
    from regimecl.cli.scorecard import print_scorecard

    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "validation": {"dated": dated}}
    settings = options.settings_from(config, data=data, **flags)
    run = saved_run(out, rcl.validate, forecasts, sources, challengers=challengers, config=settings)
    print_scorecard(run, out)
