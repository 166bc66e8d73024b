"""The reader's flags, declared once for every command that reads prices."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from regimecl.cli.options import option, settings_from
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    from regimecl.settings import Settings


class Flag(NamedTuple):
    name: str
    metavar: str
    help: str
    kind: Any = str


FLAGS = {
    "since": Flag("--since", "DATE", "First day to read."),
    "columns": Flag("--column", "NAME", "The column of closes, by name or number; may be repeated.", list[str]),
    "where": Flag("--where", "COLUMN=VALUE", "Read only such rows; may be repeated.", list[str]),
    "values": Flag("--values", "KIND", "What files hold: prices, returns, percent, log or pnl."),
    "capital": Flag("--capital", "AMOUNT", "What P&L is a return on.", float),
    "date_order": Flag("--date-order", "dmy|mdy|ymd", "Settles ambiguous dates."),
    "decimal": Flag("--decimal", ".|,", "Settles ambiguous numbers."),
    "timezone": Flag("--timezone", "ZONE", "Where Unix and UTC times become dates."),
    "midnight": Flag("--midnight", "starts|ends", "Whether 00:00 starts a price's day or ends it."),
    "session_end": Flag("--session-end", "HH:MM", "When the sessions of intraday bars end."),
    "encoding": Flag("--encoding", "NAME", "Encoding of text files, such as cp1250."),
    "sheet": Flag("--sheet", "NAME", "The one sheet of a workbook to read."),
    "market": Flag("--market", "NAME", "Group assets that close at the same time."),
    "levels": Flag("--levels", "A,B", "Yields, spreads and other series that move by differences."),
    "implied": Flag("--implied", "SOURCE", "Implied volatility, such as yahoo:^VIX; may be repeated.", list[str]),
    "events": Flag("--events", "FILE", "Results dates and other scheduled events."),
    "repair": Flag("--repair", "A,B|none", "The repairs that a refusal or a warning offered.", list[str]),
}
"""By the setting of `[data]` that each gives. A list stands for a flag that may be repeated."""

PNL_CAPITAL = Flag("--pnl-capital", "AMOUNT", "What P&L is a return on; --capital by default.", float)
"""Stands in where `--capital` is a portfolio's."""

OF_TABLES = ("date_order", "decimal", "encoding", "sheet")
"""The settings that a file of weights is read with too."""

Data = dict[str, Any] | None
"""The settings of `[data]` that were given as flags."""

_PREFIX = "data_"


def reading_command(group: typer.Typer) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Like `group.command()`, for a function whose parameter `data` receives the reader's flags."""

    def register(command: Callable[..., None]) -> Callable[..., None]:
        own = dict(inspect.signature(command).parameters)
        del own["data"]
        flags = FLAGS | ({"capital": PNL_CAPITAL} if "capital" in own else {})

        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {key: arguments.pop(_PREFIX + key) for key in flags}
            command(**arguments, data=_settings_of(given))

        parameters = [*own.values(), *(_parameter(key, flag) for key, flag in flags.items())]
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return group.command(cls=_SectionedHelp)(with_flags)

    return register


def portfolio_settings(config: Any, data: Data, capital: float | None, **flags: Any) -> "Settings":
    """P&L that has no capital of its own is a return on the portfolio's, so the advice to give `--capital` works."""
    from regimecl.settings import as_mapping
    from regimecl.settings.section import merged

    given = merged(as_mapping(config), {"data": data})
    if isinstance(table := given.get("data"), dict) and table.get("values") == "pnl" and "capital" not in table:
        given = merged(given, {"data": {"capital": capital}})
    return settings_from(given, **flags)


def refuse_for_saved_prices(data: Data) -> None:
    """A run or a store is not read again, so a flag that only acts on prices would be passed over in silence."""
    if idle := [FLAGS[key].name for key in data or () if key not in OF_TABLES]:
        raise SettingsError(
            f"{idle[0]} cannot change the prices of a run or a store; leave it out, or give a SOURCE in their place"
        )


def _parameter(key: str, flag: Flag) -> inspect.Parameter:
    annotation: Any = Annotated[flag.kind | None, option(flag.name, flag.metavar, flag.help)]
    return inspect.Parameter(_PREFIX + key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _settings_of(given: dict[str, Any]) -> Data:
    data = {key: value for key, value in given.items() if value not in (None, [])}
    if "repair" in data:
        names = [name.strip() for name in ",".join(data["repair"]).split(",")]
        data["repair"] = [name for name in names if name not in ("none", "")]
    return data or None


class _SectionedHelp(TyperCommand):
    """Lists the reader's flags apart, so that they do not bury the command's own."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            title = "How files are read" if str(each.name).startswith(_PREFIX) else f"{each.param_type_name.title()}s"
            if record := each.get_help_record(ctx):
                sections.setdefault(title, []).append(record)
        for title in ("Arguments", "Options", "How files are read"):
            if title in sections:
                with formatter.section(title):
                    formatter.write_dl(sections[title])
