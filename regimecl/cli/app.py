"""The `regimecl` command. Command modules import the library inside their functions, to start quickly."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from regimecl.cli.output import stderr
from regimecl.errors import RegimeclError

app = typer.Typer(
    help="Forecast volatility, VaR and Expected Shortfall, regime by regime.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)

for name in ("backtest", "prices", "regimes", "store", "dashboard", "tune", "portfolio", "scenarios", "federate"):
    if find_spec(f"regimecl.cli.{name}"):
        app.add_typer(import_module(f"regimecl.cli.{name}").commands)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(f"notice: {record.getMessage()}", style="yellow")


def main() -> None:
    """Run a command, and turn an error that the user can mend into a message and its exit code."""
    logging.getLogger("regimecl").handlers = [_Notices(logging.WARNING)]
    try:
        app(prog_name="regimecl")
    except RegimeclError as error:
        stderr.print(f"error: {error}", style="red")
        sys.exit(error.exit_code)
