"""`regimecl federate simulate` and `regimecl federate deploy`."""

import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import BASE, RUN_OUT, SEED, START, UNTIL, Flag, Given, Sources, argument, option, takes
from regimecl.cli.output import print_sections, stdout, with_bar
from regimecl.cli.reader_flags import READER
from regimecl.cli.writing import saved_run
from regimecl.errors import SettingsError

HELP = "Train one forecaster on desks that cannot share prices."

_DESK = option("NAME=SOURCE", "A desk and its prices; repeat a name to give it more. By default, the sample by sector.")
_MORE = argument("[NAME=SOURCE]...", "More desks.")
_ROUNDS = Flag("federated.rounds", "N", "Exchanges with the server in one federated fit.", int)
_FLAGS = UNTIL, _ROUNDS, SEED, BASE, *READER


@takes(START, Flag("challengers", "A,B|none", "Of gjr-fhs, har, ewma and historical."), *_FLAGS)
def simulate(given: Given, out: Path = RUN_OUT, desk: Sources = _DESK, more: Sources = _MORE) -> None:
    """Walk the desks forward in one process: alone, with FedAvg, FedProx and FedCurv, and pooled."""
    from regimecl.cli.scorecard import print_scorecard
    from regimecl.views.added.federation import sections

    run = saved_run(out, rcl.federate, _parsed(desk, more), config=given.settings())
    print_sections(*sections(run.extras))
    print_scorecard(run, out)


@takes(*_FLAGS)
def deploy(
    given: Given,
    out: Path = option("DIR", "Gets a saved model per desk, and the logs.", default=...),
    desk: Sources = _DESK,
    more: Sources = _MORE,
) -> None:
    """Run one federated fit on Flower, with a SuperLink and a SuperNode per desk on 127.0.0.1."""
    if not (find_spec("flwr") and find_spec("psutil")):
        raise SettingsError('a deployment needs Flower; install it with: pip install "regimecl[federated]"')
    desks = _parsed(desk, more)
    settings = given.settings()

    from regimecl.federated.flower import loopback

    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # leave by the path that ends Flower's processes
        signal.signal(getattr(signal, name), lambda number, frame: sys.exit(128 + number))
    log = with_bar(loopback.deploy, desks, out, settings)
    stdout.print(f"{settings.federated.strategy} trained on what the desks knew before {log.day}.", style="bold")
    for name in log.saved:
        stdout.print(
            f"{name}: in {sum(name in each for each in log.rounds)} of {len(log.rounds)} rounds; model in {out / name}"
        )
    stdout.print("Open one with regimecl.Forecaster.load, and go on with its update.")


def _parsed(desk: Sources, more: Sources) -> dict[str, list[str]] | None:
    desks: dict[str, list[str]] = {}
    for entry in (desk or []) + (more or []):
        name, _, source = entry.partition("=")
        if not (name and source):
            raise SettingsError(f"--desk takes NAME=SOURCE, not {entry!r}; for several sources, repeat the name")
        desks.setdefault(name, []).append(source)
    return desks or None
