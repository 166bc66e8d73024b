"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SOURCE]...", help="Price files, folders of them, `sample` (the default) or yahoo:TICKER."),
]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE.toml", help="Settings; a flag beats them.")]
Start = Annotated[str | None, typer.Option("--start", metavar="DATE", help="First day of the output.")]
Until = Annotated[str | None, typer.Option("--until", metavar="DATE", help="Last day to read, inclusive.")]
Lead = Annotated[str | None, typer.Option("--lead", metavar="ASSET", help="The asset that regimes are read from.")]
Seed = Annotated[int | None, typer.Option("--seed", help="Determines every random choice.")]
Methods = Annotated[str | None, typer.Option("--methods", metavar="A,B", help="Methods; the first is the champion.")]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="An existing Dask scheduler.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
