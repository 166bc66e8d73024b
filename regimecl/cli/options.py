"""How a command declares its options. Those that give a setting are declared once, and arrive together as `Given`."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from regimecl.settings import Settings


def option(metavar: str, text: str, *names: str, default: Any = None, **more: Any) -> Any:
    """A command's own option, named after its parameter. With a `default` of `...` it is required."""
    return typer.Option(default, *names, metavar=metavar, help=text, **more)


def switch(name: str, text: str) -> Any:
    return typer.Option(False, name, help=text)


def argument(metavar: str, text: str, default: Any = None) -> Any:
    return typer.Argument(default, metavar=metavar, help=text)


class Flag(NamedTuple):
    """An option that gives the setting `key`. A list as its `kind` lets it be repeated."""

    key: str
    metavar: str
    help: str
    kind: Any = str
    renamed: str = ""

    @property
    def name(self) -> str:
        return self.renamed or "--" + self.key.rpartition(".")[2].replace("_", "-")


START = Flag("start", "DATE", "First day of the output.")
UNTIL = Flag("until", "DATE", "Last day to read, inclusive.")
LEAD = Flag("lead", "ASSET", "The asset that regimes are read from.")
SEED = Flag("seed", "N", "Determines every random choice.", int)
WALK = UNTIL, LEAD, SEED
BASE = Flag("base", "default|none|DIR", "The base model that the methods start from.")
METHODS = Flag("methods", "A,B", "Methods; the first is the champion.")
SCHEDULER = Flag("scheduler", "ADDRESS", "An existing Dask scheduler.")
CAPITAL = Flag("portfolio.capital", "AMOUNT", "The portfolio's capital, in currency.", float)
_CONFIG = Flag("config", "FILE.toml", "Settings; a flag beats them.", Path)

SOURCES = argument("[SOURCE]...", "Price files, folders of them, `sample` (the default) or yahoo:TICKER.")
JSON = switch("--json", "Print JSON instead of a table.")
RUN_OUT = option("DIR", "The run folder; an earlier run is replaced.", default=...)
Sources = list[str] | None


@dataclass
class Given:
    """The settings file of a call, and its flags in the shape of that file's tables."""

    config: Path | None
    flags: dict[str, Any]

    def settings(self, **more: Any) -> "Settings":
        """P&L with no capital of its own is a return on the portfolio's, so the advice to give `--capital` works."""
        from regimecl.settings import as_mapping, load_settings  # here, as `--help` should not wait for pydantic
        from regimecl.settings.section import merged

        given = merged(as_mapping(self.config), self.flags)
        if isinstance(data := given.get("data"), dict) and data.get("values") == "pnl" and "capital" not in data:
            given = merged(given, {"data": {"capital": self.flags.get("portfolio", {}).get("capital")}})
        return load_settings(given, **more)


def takes(*flags: Flag) -> Callable[[Callable], Callable]:
    """Give a command these flags and `--config`, which its first parameter receives as a `Given`."""
    by_parameter = {flag.key.replace(".", "__"): flag for flag in (_CONFIG, *flags)}

    def with_flags(command: Callable) -> Callable:
        @functools.wraps(command)
        def call(**arguments: Any) -> None:
            from regimecl.schema import nested

            values = {flag.key: arguments.pop(name) for name, flag in by_parameter.items()}
            given = nested({key: value for key, value in values.items() if value not in (None, [])})
            if "repair" in (data := given.get("data", {})):
                data["repair"] = [name for name in " ".join(data["repair"]).replace(",", " ").split() if name != "none"]
            command(Given(given.pop("config", None), given), **arguments)

        _, *parameters = inspect.signature(command).parameters.values()
        for name, flag in by_parameter.items():
            default = option(flag.metavar, flag.help, flag.name)
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=flag.kind)
            )
        vars(call)["__signature__"] = inspect.Signature(parameters)
        return call

    return with_flags
