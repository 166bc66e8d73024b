"""`regimecl federate simulate` and `regimecl federate deploy`."""

import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import regimecl as rcl
from regimecl.cli.options import Base, Challengers, ConfigFile, RunOut, Seed, Start, Until, option, settings_from
from regimecl.cli.output import print_tables, progress_bar, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import saved_run
from regimecl.errors import SettingsError

commands = typer.Typer()
federate = typer.Typer(help="Train one forecaster on desks that cannot share prices.", no_args_is_help=True)
commands.add_typer(federate, name="federate")

_DESK_HELP = "A desk and its prices; repeat a name to give it more. By default, the sample by sector."
Desks = Annotated[list[str] | None, option("--desk", "NAME=SOURCE", _DESK_HELP)]
MoreDesks = Annotated[list[str] | None, typer.Argument(metavar="[NAME=SOURCE]...", help="More desks.")]
Rounds = Annotated[int | None, typer.Option("--rounds", help="Exchanges with the server in one federated fit.")]


@reading_command(federate)
def simulate(
    out: RunOut,
    desk: Desks = None,
    more: MoreDesks = None,
    start: Start = None,
    until: Until = None,
    rounds: Rounds = None,
    challengers: Challengers = None,
    seed: Seed = None,
    base: Base = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Walk the desks forward in one process: alone, with FedAvg, FedProx and FedCurv, and pooled."""
    from regimecl.cli.scorecard import print_scorecard

    desks = _parsed(desk, more)
    flags = {"start": start, "until": until, "challengers": challengers, "seed": seed, "base": base}
    settings = settings_from(config, **flags, data=data, federated={"rounds": rounds})
    run = saved_run(out, rcl.federate, desks, config=settings)
    _print_desks(run)
    print_scorecard(run, out)


@reading_command(federate)
def deploy(
    out: Annotated[Path, option("--out", "DIR", "Gets a saved model per desk, and the logs.")],
    desk: Desks = None,
    more: MoreDesks = None,
    until: Until = None,
    rounds: Rounds = None,
    seed: Seed = None,
    base: Base = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Run one federated fit on Flower, with a SuperLink and a SuperNode per desk on 127.0.0.1."""
    if not (find_spec("flwr") and find_spec("psutil")):
        raise SettingsError('a deployment needs Flower; install it with: pip install "regimecl[federated]"')
    desks = _parsed(desk, more)
    settings = settings_from(config, until=until, seed=seed, base=base, data=data, federated={"rounds": rounds})

    from regimecl.federated.flower import loopback

    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # leave by the path that ends Flower's processes
        signal.signal(getattr(signal, name), lambda number, frame: sys.exit(128 + number))
    with progress_bar() as progress:
        round_log = loopback.deploy(desks, out, settings, progress)
    stdout.print(f"{settings.federated.strategy} trained on what the desks knew before {round_log.day}.", style="bold")
    for name in round_log.saved:
        counted = sum(name in each for each in round_log.rounds)
        stdout.print(f"{name}: in {counted} of {len(round_log.rounds)} rounds; model in {out / name}", soft_wrap=True)
    stdout.print("Open one with regimecl.Forecaster.load, and go on with its update.")


def _parsed(*given: list[str] | None) -> dict[str, list[str]] | None:
    desks: dict[str, list[str]] = {}
    for entry in (entry for entries in given for entry in entries or []):
        name, _, source = entry.partition("=")
        if not (name and source):
            raise SettingsError(f"--desk takes NAME=SOURCE, not {entry!r}; for several sources, repeat the name")
        desks.setdefault(name, []).append(str(Path(source).expanduser()) if source.startswith("~/") else source)
    return desks or None


def _print_desks(run: "rcl.Run") -> None:
    from regimecl.views.added.federation import sections

    for section in sections(run.extras):
        stdout.print(section.answer)
        print_tables(*section.tables)
    stdout.print()
