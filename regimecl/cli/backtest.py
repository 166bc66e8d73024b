"""`regimecl demo`, `backtest` and `validate`, which each write a run folder."""

from pathlib import Path

import regimecl as rcl
from regimecl.cli import options
from regimecl.cli.options import BASE, RUN_OUT, SOURCES, START, WALK, Flag, Given, Sources, argument, option, takes
from regimecl.cli.reader_flags import READER
from regimecl.cli.writing import saved_run

DEMO_START = "2000"
DEMO_REFERENCES = ("finetune", "joint", "base")
DEMO_FROM_SCRATCH = ("finetune", "ewc", "si", "vcl", "agem", "si+agem+replay")
"""On the base there is little to forget, so the methods show what they are for without it."""

_CHALLENGERS = option("A,FILE|none", "Of gjr-fhs, har, ewma and historical, or files of your own forecasts.")
_DATED = Flag(
    "validation.dated",
    "made|applies",
    "Whether your forecasts are dated by the close at which each was made (the default), or the day it applies to.",
)


@takes(BASE)
def demo(
    given: Given,
    out: Path | None = option("DIR", "The run folder; runs/demo by default."),
    full: bool = options.switch("--full", "Print every model and finding, and not one screen."),
) -> None:
    """Backtest the bundled sample, and say which method wins."""
    from regimecl.cli.scorecard import DEMO_FOLDER, print_one_screen, print_scorecard
    from regimecl.settings import DEFAULT_METHOD

    variants = {f"{method} from scratch": {"method": method, "base": "none"} for method in DEMO_FROM_SCRATCH}
    defaults = {"start": DEMO_START, "methods": (DEFAULT_METHOD, *DEMO_REFERENCES, *variants)}
    unset = {key: value for key, value in defaults.items() if key not in given.settings().model_fields_set}
    folder = out or DEMO_FOLDER
    show = print_scorecard if full else print_one_screen
    show(saved_run(folder, rcl.backtest, config=given.settings(variants=variants, **unset)), folder)


@takes(START, *WALK, options.METHODS, _DATED, options.SCHEDULER, BASE, *READER)
def backtest(
    given: Given, out: Path = RUN_OUT, sources: Sources = SOURCES, challengers: str | None = _CHALLENGERS
) -> None:
    """Walk forward through history, test the forecasts, and write a run folder."""
    from regimecl.cli.scorecard import print_scorecard

    print_scorecard(saved_run(out, rcl.backtest, sources, challengers=challengers, config=given.settings()), out)


@takes(START, *WALK, _DATED, *READER)
def validate(
    given: Given,
    forecasts: Path = argument(
        "FORECASTS",
        "A table with date, asset and any of vol, var_99, var_975 and es_975, as positive fractions. A row's date is "
        "the close at which it was made, so it forecasts the next session.",
        ...,
    ),
    out: Path = RUN_OUT,
    sources: Sources = SOURCES,
    challengers: str | None = _CHALLENGERS,
) -> None:
    """Test your own forecasts against prices or P&L, beside GJR-FHS, and write a run folder."""
    from regimecl.cli.scorecard import print_scorecard

    run = saved_run(out, rcl.validate, forecasts, sources, challengers=challengers, config=given.settings())
    print_scorecard(run, out)
