"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from regimecl.settings import Config, Settings


def settings_from(config: "Config", **flags: Any) -> "Settings":
    from regimecl.settings import load_settings  # here, as `--help` should not wait for pydantic

    return load_settings(config, **flags)


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SOURCE]...", help="Price files, folders of them, `sample` (the default) or yahoo:TICKER."),
]
ConfigFile = Annotated[Path | None, option("--config", "FILE.toml", "Settings; a flag beats them.")]
Start = Annotated[str | None, option("--start", "DATE", "First day of the output.")]
Until = Annotated[str | None, option("--until", "DATE", "Last day to read, inclusive.")]
Lead = Annotated[str | None, option("--lead", "ASSET", "The asset that regimes are read from.")]
Seed = Annotated[int | None, typer.Option("--seed", help="Determines every random choice.")]
Base = Annotated[str | None, option("--base", "default|none|DIR", "The base model that the methods start from.")]
Methods = Annotated[str | None, option("--methods", "A,B", "Methods; the first is the champion.")]
Scheduler = Annotated[str | None, option("--scheduler", "ADDRESS", "An existing Dask scheduler.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Challengers = Annotated[str | None, option("--challengers", "A,B|none", "Of gjr-fhs, har, ewma and historical.")]
_RIVALS = "Of gjr-fhs, har, ewma and historical, or files of your own forecasts."
Rivals = Annotated[str | None, option("--challengers", "A,FILE|none", _RIVALS)]
_DATED = "Whether your forecasts are dated by the close at which each was made (the default), or the day it applies to."
Dated = Annotated[str | None, option("--dated", "made|applies", _DATED)]
RunOut = Annotated[Path, option("--out", "DIR", "The run folder; an earlier run is replaced.")]
