"""The `regimecl` command. To start quickly, each command imports the library only when it runs."""

import atexit
import gc
import inspect
import io
import logging
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from regimecl.cli import backtest, dashboard, federate, forecast, portfolio, pretrain, prices, scenarios, store, tune
from regimecl.cli.failures import explained
from regimecl.cli.output import stderr, stdout
from regimecl.errors import RegimeclError
from regimecl.version import __version__


class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """The typer that Flower allows loses each argument's help to a newer click, and escapes brackets for rich."""
        declared = inspect.signature(self.callback).parameters  # type: ignore[arg-type]
        for each in self.params:
            each.help = declared[each.name].default.help  # type: ignore[attr-defined,index,unused-ignore]
        return super().get_help(ctx).replace(r"\[", "[")

    def format_arguments(self, *_: object) -> None:  # type: ignore[override,unused-ignore]
        """Typer lists them already."""


def _group(text: str, *commands: Callable) -> typer.Typer:
    group = typer.Typer(
        help=text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for command in commands:
        group.command(cls=_Command)(command)
    return group


app = _group(
    "Forecast volatility, VaR and Expected Shortfall, regime by regime.",
    forecast.forecast,
    backtest.demo,
    backtest.backtest,
    backtest.validate,
    prices.prices,
    prices.regimes,
    store.retrain,
    store.ledger,
    store.status,
    store.rollback,
    store.verify,
    store.backup,
    dashboard.dashboard,
    pretrain.pretrain,
    tune.tune,
    scenarios.scenarios,
)
app.add_typer(_group(portfolio.HELP, portfolio.risk, portfolio.backtest, portfolio.allocate), name="portfolio")
app.add_typer(_group(federate.HELP, federate.simulate, federate.deploy), name="federate")


def _print_version(asked: bool) -> None:
    if asked:
        stdout.print(f"regimecl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(f"notice: {record.getMessage()}", style="yellow")


def main() -> None:
    """Run a command, and turn an error that the user can mend into a message and its exit code."""
    for stream in (sys.stdout, sys.stderr):  # a character that it lacks is then written as an escape
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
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
