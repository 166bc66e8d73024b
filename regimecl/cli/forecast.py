"""`regimecl forecast`, from prices or from a store."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regimecl.cli.options import AsJson, Base, ConfigFile, Lead, Seed, Until, option, settings_from
from regimecl.cli.output import print_json, print_tables, stderr, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.store import print_published
from regimecl.cli.writing import PAGES, files_named_by, protect_inputs, write_table
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    from regimecl.model.forecasting.outlook import Outlook
    from regimecl.settings import Settings

commands = typer.Typer()

PLOTTED_HORIZONS = (5, 10, 21, 42, 63)


@reading_command(commands)
def forecast(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="Price files, folders, `sample` or yahoo:TICKER.")
    ] = None,
    horizon: Annotated[
        list[int] | None, option("--horizon", "N", "Sessions ahead, beside one day; may be repeated. 10 by default.")
    ] = None,
    as_json: AsJson = False,
    out: Annotated[Path | None, option("--out", "FILE", "Write the rows, as .csv, .json, .parquet or .xlsx.")] = None,
    plot: Annotated[Path | None, option("--plot", "FILE.html", "Draw the last year and the sessions ahead.")] = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    store: Annotated[Path | None, option("--store", "DIR", "Print what this store published, with its book.")] = None,
    why: Annotated[bool, typer.Option("--why", help="With --store: split each change in VaR by cause.")] = False,
    book: Annotated[bool, typer.Option("--book", help="With --store: print the book in full, and no asset.")] = False,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Print the next sessions' volatility, VaR and ES, beside GJR-FHS's."""
    from regimecl.settings.forecast import horizon_settings

    flags = {"until": until, "lead": lead, "seed": seed, "base": base, "data": data, "risk": horizon_settings(horizon)}
    if store:
        if sources or out or plot or any(flag is not None for flag in flags.values()):
            raise SettingsError(
                "--store prints what was published, and takes only --json, --why and --book; "
                "leave it out to forecast from prices, or use `regimecl ledger --out` for a file"
            )
        print_published(store, config, why, book, as_json)
        return
    if why or book:
        raise SettingsError("--why and --book need --store DIR")
    if not sources:
        raise SettingsError("give a file of prices, `sample`, or --store DIR")
    if plot and plot.suffix.lower() not in PAGES:
        raise SettingsError(f"--plot: end {plot} in .html; the page has a button that saves each chart as a picture")
    settings = settings_from(config, **flags)
    protect_inputs([out, plot], [*sources, config, *files_named_by(settings)])

    from regimecl.views.forecast import outlook_tables, regime_line

    outlook = _outlook(sources, settings, plot)
    write_table(outlook.rows, out)
    if as_json:
        print_json(outlook.rows)
    else:
        print_tables(*outlook_tables(outlook))
        stdout.print(regime_line(outlook), soft_wrap=True)
    for path in filter(None, (out, plot)):
        stderr.print(f"wrote {path}")


def _outlook(sources: list[str], settings: "Settings", plot: Path | None) -> "Outlook":
    """A plot gets more horizons than were asked for, which changes no figure of the others."""
    from regimecl.evaluation.forecast import outlook

    if not plot:
        return outlook(sources, settings)
    from regimecl.views.forecast import outlook_section
    from regimecl.views.html.page import write_page

    asked = settings.risk.horizons
    drawn = outlook(sources, settings_from(settings, risk={"horizons": [*asked, *PLOTTED_HORIZONS]}))
    write_page("Volatility, VaR and ES", [outlook_section(drawn)], plot)
    return replace(drawn, rows=drawn.rows[drawn.rows["horizon"].isin(asked)])
