"""`regimecl forecast`, from prices or from a store."""

import logging
from dataclasses import replace
from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import BASE, JSON, WALK, Given, Sources, argument, option, switch, takes
from regimecl.cli.output import print_json, print_tables, stderr, stdout
from regimecl.cli.portfolio import print_risk
from regimecl.cli.reader_flags import READER
from regimecl.cli.store import opened
from regimecl.cli.writing import PAGES, protect_inputs, write_table
from regimecl.errors import DataError, SettingsError

log = logging.getLogger(__name__)

PLOTTED_HORIZONS = (5, 10, 21, 42, 63)
"""A plot gets more horizons than were asked for, which changes no figure of the others."""


@takes(*WALK, BASE, *READER)
def forecast(
    given: Given,
    sources: Sources = argument("[SOURCE]...", "Price files, folders, `sample` or yahoo:TICKER."),
    horizon: list[int] | None = option("N", "Sessions ahead, beside one day; may be repeated. 10 by default."),
    as_json: bool = JSON,
    out: Path | None = option("FILE", "Write the rows, as .csv, .json, .parquet or .xlsx."),
    plot: Path | None = option("FILE.html", "Draw the last year and the sessions ahead."),
    store: Path | None = option("DIR", "Print what this store published, with its book."),
    why: bool = switch("--why", "With --store: split each change in VaR by cause."),
    book: bool = switch("--book", "With --store: print the book in full, and no asset."),
) -> None:
    """Print the next sessions' volatility, VaR and ES, beside GJR-FHS's."""
    if store and (sources or out or plot or horizon or given.flags):
        raise SettingsError(
            "--store prints what was published, and takes only --json, --why and --book; "
            "leave it out to forecast from prices, or use `regimecl ledger --out` for a file"
        )
    if store:
        _print_published(opened(store, given), why, book, as_json)
    elif why or book:
        raise SettingsError("--why and --book need --store DIR")
    elif sources:
        _print_outlook(given, sources, horizon, out, plot, as_json)
    else:
        raise SettingsError("give a file of prices, `sample`, or --store DIR")


def _print_outlook(
    given: Given, sources: list[str], horizon: list[int] | None, out: Path | None, plot: Path | None, as_json: bool
) -> None:
    from regimecl.settings.forecast import horizon_settings

    if plot and plot.suffix.lower() not in PAGES:
        raise SettingsError(f"--plot: end {plot} in .html; the page has a button that saves each chart as a picture")
    asked = given.settings(risk=horizon_settings(horizon)).risk.horizons
    protect_inputs([out, plot], given, *sources)

    from regimecl.evaluation.forecast import outlook
    from regimecl.views.forecast import outlook_section

    ahead = outlook(sources, given.settings(risk={"horizons": [*asked, *PLOTTED_HORIZONS] if plot else asked}))
    if plot:
        from regimecl.views.html import write_page

        write_page("Volatility, VaR and ES", [outlook_section(ahead, drawn=True)], plot)
        ahead = replace(ahead, rows=ahead.rows[ahead.rows["horizon"].isin(asked)])
    write_table(ahead.rows, out)
    if as_json:
        print_json(ahead.rows)
    else:
        print_tables(*(section := outlook_section(ahead)).tables)
        stdout.print(section.answer)
    for path in filter(None, (out, plot)):
        stderr.print(f"wrote {path}")


def _print_published(store: "rcl.Store", why: bool, whole_book: bool, as_json: bool) -> None:
    from regimecl.store.snapshot import Snapshot
    from regimecl.views.book import tables
    from regimecl.views.forecast import changes_table, forecast_tables

    rows = store.forecast()
    for day, assets in rows[rows["stale"]].drop_duplicates("asset").groupby("date")["asset"]:
        which = "" if len(assets) == rows["asset"].nunique() else f" of {', '.join(assets)}"
        log.warning(f"the forecast{which} is stale: it was made on {day:%Y-%m-%d}; `regimecl status` says why")
    for version in set(Snapshot(store.path).undone_forecasts().values()):
        log.warning(f"this forecast is from version {version}, which was rolled back after it was published")
    if whole_book:
        _print_book(store, as_json)
    elif as_json:
        print_json(store.changes() if why else rows)
    elif why:
        print_tables(changes_table(store.changes()))
    else:
        print_tables(*forecast_tables(rows))
        if book := store.book():
            print_tables(tables.published(book), tables.limits(book))


def _print_book(store: "rcl.Store", as_json: bool) -> None:
    from regimecl.views.book.tables import published

    if (book := store.book()) is None:
        cause = store.status()["book_fault"] or "name its positions in portfolio.weights, and run `regimecl retrain`"
        raise DataError(f"the store {store.path} has published no book; {cause}")
    for notice in book.notices:
        log.warning(notice)
    if as_json:
        print_json(book.to_dict())
    else:
        print_tables(published(book))
        print_risk(book)
