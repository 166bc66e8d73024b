"""`regimecl pretrain`."""

from pathlib import Path
from typing import Annotated

import typer

import regimecl as rcl
from regimecl.cli.options import Base, ConfigFile, Lead, Seed, Until, option, settings_from
from regimecl.cli.output import progress_bar, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.io.shell import command_line

commands = typer.Typer()


@reading_command(commands)
def pretrain(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Price files or folders; each subfolder is an asset class.")
    ],
    out: Annotated[Path, option("--out", "DIR", "The base's folder; an earlier base is replaced.")],
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Learn a base model from a corpus of prices, as a series of dated vintages."""
    settings = settings_from(config, until=until, lead=lead, seed=seed, base=base, data=data)
    with progress_bar() as progress:
        rcl.pretrain(*sources, out=out, config=settings, progress=progress)

    from regimecl.model.forecasting.base import open_base
    from regimecl.wording import counted, listed

    learnt = open_base(str(out.absolute()))
    assert learnt
    crises = listed([crisis.name for crisis in learnt.crises_by(learnt.days[-1])], None) or "no crisis"
    lines = (
        f"{out} holds {counted(len(learnt.days), 'vintage')}, from {learnt.days[0]} to {learnt.days[-1]}.",
        f"The newest remembers {crises}.",
        f"Use it with --base {command_line(out)}",
    )
    stdout.print(*lines, sep="\n", soft_wrap=True)
