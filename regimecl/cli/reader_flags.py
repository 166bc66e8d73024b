"""The reader's flags, declared once for every command that reads prices."""

from regimecl.cli.options import Flag, Given
from regimecl.errors import SettingsError

READER = (
    Flag("data.since", "DATE", "First day to read."),
    Flag("data.columns", "NAME", "The column of closes, by name or number; may be repeated.", list[str], "--column"),
    Flag("data.where", "COLUMN=VALUE", "Read only such rows; may be repeated.", list[str]),
    Flag("data.values", "KIND", "What files hold: prices, returns, percent, log or pnl."),
    Flag("data.capital", "AMOUNT", "What P&L is a return on.", float),
    Flag("data.date_order", "dmy|mdy|ymd", "Settles ambiguous dates."),
    Flag("data.decimal", ".|,", "Settles ambiguous numbers."),
    Flag("data.timezone", "ZONE", "Where Unix and UTC times become dates."),
    Flag("data.midnight", "starts|ends", "Whether 00:00 starts a price's day or ends it."),
    Flag("data.session_end", "HH:MM", "When the sessions of intraday bars end."),
    Flag("data.encoding", "NAME", "Encoding of text files, such as cp1250."),
    Flag("data.sheet", "NAME", "The one sheet of a workbook to read."),
    Flag("data.market", "NAME", "Group assets that close at the same time."),
    Flag("data.levels", "A,B", "Yields, spreads and other series that move by differences."),
    Flag("data.implied", "SOURCE", "Implied volatility, such as yahoo:^VIX; may be repeated.", list[str]),
    Flag("data.events", "FILE", "Results dates and other scheduled events."),
    Flag("data.repair", "A,B|none", "The repairs that a refusal or a warning offered.", list[str]),
)
FLAGS = {flag.key.removeprefix("data."): flag for flag in READER}
"""By the setting of `[data]` that each gives."""
PNL_CAPITAL = Flag("data.capital", "AMOUNT", "What P&L is a return on; --capital by default.", float, "--pnl-capital")
"""Given after READER, it stands in where `--capital` is a portfolio's."""

_OF_TABLES = ("date_order", "decimal", "encoding", "sheet")
"""The settings that a file of weights is read with too."""


def refuse_for_saved_prices(given: Given) -> None:
    """A run or a store is not read again, so a flag that only acts on prices would be passed over in silence."""
    if idle := [FLAGS[key].name for key in given.flags.get("data", ()) if key not in _OF_TABLES]:
        raise SettingsError(
            f"{idle[0]} cannot change the prices of a run or a store; leave it out, or give a SOURCE in their place"
        )
