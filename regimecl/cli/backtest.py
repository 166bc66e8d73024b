"""`regimecl demo` and `regimecl backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import regimecl as rcl
from regimecl.cli import options
from regimecl.cli.options import ConfigFile, option, settings_from
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import saved_run
from regimecl.progress import Progress

if TYPE_CHECKING:
    from regimecl.settings import Settings

commands = typer.Typer()

DEMO_START = "2000"
DEMO_REFERENCES = ("finetune", "joint", "base")
DEMO_FROM_SCRATCH = ("finetune", "ewc", "si", "vcl", "agem", "si+agem+replay")
"""On the base there is little to forget, so the methods show what they are for without it."""


@commands.command()
def demo(
    out: Annotated[Path | None, option("--out", "DIR", "The run folder; runs/demo by default.")] = None,
    base: options.Base = None,
    config: ConfigFile = None,
    full: Annotated[bool, typer.Option("--full", help="Print every model and finding, and not one screen.")] = False,
) -> None:
    """Backtest the bundled sample, and say which method wins."""
    from regimecl.cli.scorecard import print_one_screen, print_scorecard
    from regimecl.evaluation.backtesting.run_folder import DEMO_FOLDER
    from regimecl.settings import DEFAULT_METHOD

    settings = settings_from(config, base=base)
    variants = {f"{method} from scratch": {"method": method, "base": "none"} for method in DEMO_FROM_SCRATCH}
    defaults = {"start": DEMO_START, "methods": (DEFAULT_METHOD, *DEMO_REFERENCES, *variants)}
    unset = {key: value for key, value in defaults.items() if key not in settings.model_fields_set}
    folder, show = out or DEMO_FOLDER, print_scorecard if full else print_one_screen
    show(_backtest_to(folder, ["sample"], settings_from(settings, variants=variants, **unset)), folder)


@reading_command(commands)
def backtest(
    out: options.RunOut,
    sources: options.Sources = None,
    start: options.Start = None,
    until: options.Until = None,
    methods: options.Methods = None,
    challengers: options.Rivals = None,
    dated: options.Dated = None,
    lead: options.Lead = None,
    seed: options.Seed = None,
    scheduler: options.Scheduler = None,
    base: options.Base = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Walk forward through history, test the forecasts, and write a run folder."""
    from regimecl.cli.scorecard import print_scorecard
    from regimecl.evaluation.challengers.house import split_challengers

    names, house = split_challengers(challengers)
    flags = {"methods": methods, "challengers": names, "base": base, "data": data, "validation": {"dated": dated}}
    settings = settings_from(config, start=start, until=until, lead=lead, seed=seed, scheduler=scheduler, **flags)
    print_scorecard(_backtest_to(out, sources or [], settings, challengers if house else None), out)


def _backtest_to(folder: Path, sources: list[str], settings: "Settings", challengers: str | None = None) -> "rcl.Run":
    def work(progress: Progress) -> "rcl.Run":
        prices = rcl.read_prices(*sources, config=settings)
        return rcl.backtest(prices, challengers=challengers, config=settings, progress=progress)

    return saved_run(folder, work)
