"""`regimecl pretrain`."""

from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import BASE, WALK, Given, argument, option, takes
from regimecl.cli.output import stdout, with_bar
from regimecl.cli.reader_flags import READER
from regimecl.io.shell import command_line


@takes(*WALK, BASE, *READER)
def pretrain(
    given: Given,
    sources: list[str] = argument("SOURCE...", "Price files or folders; each subfolder is an asset class.", ...),
    out: Path = option("DIR", "The base's folder; an earlier base is replaced.", default=...),
) -> None:
    """Learn a base model from a corpus of prices, as a series of dated vintages."""
    with_bar(rcl.pretrain, *sources, out=out, config=given.settings())

    from regimecl.model.forecasting.base import open_base
    from regimecl.wording import counted, listed

    learnt = open_base(str(out.absolute()))
    assert learnt
    first = learnt.days[0]
    last = learnt.days[-1]
    crises = listed((crisis.name for crisis in learnt.crises_by(last)), None) or "no crisis"
    stdout.print(
        f"{out} holds {counted(len(learnt.days), 'vintage')}, from {first} to {last}.\n"
        f"The newest remembers {crises}.\nUse it with --base {command_line(out)}"
    )
