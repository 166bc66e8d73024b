"""The `regimecl` command. To start quickly, each command imports the library only when it runs."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from regimecl.cli import (
    backtest,
    dashboard,
    federate,
    forecast,
    portfolio,
    pretrain,
    prices,
    regimes,
    scenarios,
    store,
    tune,
    validate,
)
from regimecl.cli.failures import explained
from regimecl.cli.output import stderr, stdout
from regimecl.cli.terminal import never_fail_to_encode
from regimecl.errors import RegimeclError
from regimecl.version import __version__

app = typer.Typer(
    help="Forecast volatility, VaR and Expected Shortfall, regime by regime.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
areas = forecast, backtest, validate, prices, regimes, store, dashboard, pretrain, tune, portfolio, scenarios, federate
for area in areas:
    app.add_typer(area.commands)


def _print_version(asked: bool) -> None:
    if asked:
        stdout.print(f"regimecl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(f"notice: {record.getMessage()}", style="yellow")


def main() -> None:
    """Run a command, and turn an error that the user can mend into a message and its exit code."""
    never_fail_to_encode()
    # Or Python searches all of torch's modules for garbage, again and again as they load and once more on its way out.
    gc.set_threshold(10_000, 100, 100)
    atexit.register(gc.freeze)
    logging.getLogger("regimecl").handlers = [_Notices(logging.WARNING)]
    try:
        with explained():
            app(prog_name="regimecl")
    except RegimeclError as error:
        stderr.print(f"error: {error}", style="red")
        sys.exit(error.exit_code)
