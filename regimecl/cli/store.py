"""`regimecl retrain`, `ledger`, `status`, `rollback`, `verify` and `backup`."""

import datetime as dt
import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regimecl as rcl
from regimecl.cli.failures import explained
from regimecl.cli.options import AsJson, Base, ConfigFile, Lead, Methods, Seed, Until, option, settings_from
from regimecl.cli.output import print_json, print_table, print_tables, progress_bar, stderr, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import files_named_by, protect_inputs, write_table
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.progress import silent

if TYPE_CHECKING:
    import pandas as pd

    from regimecl.settings import Settings

commands = typer.Typer()
log = logging.getLogger(__name__)

StorePath = Annotated[Path, option("--store", "DIR", "The store's folder.")]


@reading_command(commands)
def retrain(
    store: StorePath,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Price files, folders, `sample` or yahoo:TICKER; remembered."),
    ] = None,
    until: Until = None,
    methods: Methods = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    set_aside: Annotated[
        list[str] | None, option("--set-aside", "ASSET|none", "Publish without this asset; repeatable, remembered.")
    ] = None,
    accept: Annotated[
        list[str] | None, option("--accept", "ASSET", "Take its revision although that plants a split-sized jump.")
    ] = None,
    existing: Annotated[bool, typer.Option("--existing", help="Refuse to create a store.")] = False,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log JSON lines on standard error.")] = False,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """The nightly job: read, check, learn, and publish the forecast. The first call creates the store."""
    from regimecl.store.nightly import job

    if json_logs:
        logging.getLogger("regimecl").handlers = [_JsonLines(logging.WARNING)]
    try:
        repair = data.pop("repair", None) if data else None
        named = {"methods": methods, "until": until, "lead": lead, "seed": seed, "base": base, "data": data}
        named["store"] = {"set_aside": set_aside or None, "accept": accept or None}
        call = job.Call(sources or [], config, named, repair)
        with explained(), progress_bar() if stderr.is_terminal and not json_logs else nullcontext() as progress:
            result = job.retrain(rcl.Store(store).path, call, existing, progress or silent)
    except RegimeclError as error:
        if not json_logs:
            raise
        _log_json("error", str(error), outcome="failed", exit_code=error.exit_code)
        raise typer.Exit(error.exit_code) from None
    code = result["exit_code"]
    if json_logs:
        facts = {key: result[key] for key in ("outcome", "as_of", "version", "night", "stale")}
        _log_json("error" if code else "info", result["reason"], **facts, exit_code=code)
    else:
        (stderr if code else stdout).print(_headline(result), soft_wrap=True)
    raise typer.Exit(code)


def print_published(store: Path, config: Path | None, why: bool, book: bool, as_json: bool) -> None:
    """For `regimecl forecast --store`."""
    from regimecl.store.snapshot import Snapshot

    opened = _opened(store, config)
    rows = opened.forecast()
    stale = rows[rows["stale"]].drop_duplicates("asset")
    for day, assets in stale.groupby("date")["asset"]:
        which = "" if len(assets) == rows["asset"].nunique() else f" of {', '.join(assets)}"
        log.warning(f"the forecast{which} is stale: it was made on {day:%Y-%m-%d}; `regimecl status` says why")
    for version in rows["asset"].map(Snapshot(store).undone_forecasts()).dropna().astype(int).unique():
        log.warning(f"this forecast is from version {version}, which was rolled back after it was published")
    if book:
        _print_book(opened, as_json)
        return
    if why:
        _print_changes(opened.changes(), as_json)
        return
    if as_json:
        print_json(rows)
        return
    from regimecl.views.forecast import forecast_tables

    print_tables(*forecast_tables(rows))
    if published := opened.book():
        from regimecl.cli.book import print_horizons

        print_horizons(published)


def _print_book(store: "rcl.Store", as_json: bool) -> None:
    from regimecl.cli.book import print_horizons, print_risk

    if (book := store.book()) is None:
        cause = store.status()["book_fault"] or "name its positions in portfolio.weights, and run `regimecl retrain`"
        raise DataError(f"the store {store.path} has published no book; {cause}")
    for notice in book.notices:
        log.warning(notice)
    if as_json:
        print(json.dumps(book.to_dict(), indent=2))
    else:
        print_horizons(book, limits=False)
        print_risk(book)


def _print_changes(changes: "pd.DataFrame", as_json: bool) -> None:
    from regimecl.evaluation.backtesting.changes import CAUSES

    if as_json:
        print_json(changes)
        return
    shown = changes.loc[changes["horizon"] == 1, ["asset", "change", *CAUSES]]
    shown = shown.rename(columns=lambda name: name.replace("_", " "))
    print_table(shown, dict.fromkeys(shown.columns[1:], "+.1%"), "Why the one-day 99% VaR moved, in log points")


@commands.command()
def ledger(
    store: StorePath,
    out: Annotated[Path, option("--out", "FILE", "A .csv, .parquet or .xlsx file.")],
    config: ConfigFile = None,
) -> None:
    """Write every published forecast, with its outcome once known."""
    opened = _opened(store, config)
    protect_inputs([out], [*opened.status()["sources"], config, *files_named_by(opened.settings)], store)
    rows = opened.ledger()
    write_table(rows, out)
    stderr.print(f"wrote {len(rows):,} forecasts to {out}")


@commands.command()
def status(
    store: StorePath,
    as_json: AsJson = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 7 unless the last night went well and every forecast is current.")
    ] = False,
    prometheus: Annotated[bool, typer.Option("--prometheus", help="Print gauges in Prometheus's format.")] = False,
    config: ConfigFile = None,
) -> None:
    """Say how the last night went, and which versions there are to roll back to."""
    from regimecl.store.monitoring import metrics

    if as_json and prometheus:
        raise SettingsError("--json and --prometheus are two formats; give one of them")
    opened = _opened(store, config)
    try:
        result = opened.status()
        if prometheus:
            print(metrics.prometheus_text(result), end="")
        elif as_json:
            print(json.dumps(result, indent=2))
        else:
            _print_status(result, opened)
        fault = metrics.fault(result)
    except DataError as error:
        if prometheus:
            print(metrics.prometheus_text(None), end="")
        if not check:
            raise
        fault = str(error)
    if check and fault:
        stderr.print(f"check failed: {fault}", soft_wrap=True)
        raise typer.Exit(metrics.CHECK_EXIT_CODE)


def _print_status(result: dict[str, Any], opened: "rcl.Store") -> None:
    lines = [_headline(result), f"last run: {result['last_run']}; last success: {result['last_success'] or 'none'}"]
    lines += ["a run is under way"] * result["running"]
    if result["as_of"]:
        lines.append(f"{result['champion']} on {len(result['assets'])} assets; {result['lead']} is {result['regime']}")
        lines += _crisis_lines(result["crisis_losses"], opened.settings)
    stdout.print("\n".join(lines + [f"notice: {notice}" for notice in result["notices"]]), soft_wrap=True)
    if result["as_of"]:
        versions = opened.versions()
        print_table(versions.loc[versions["stored"], ["version", "date", "reason", "gate", "worst_ratio", "state"]])


@commands.command()
def rollback(
    store: StorePath,
    to: Annotated[int | None, option("--to", "VERSION", "By default, the one that served before.")] = None,
    config: ConfigFile = None,
) -> None:
    """Restore an earlier learner and skip the undone updates. It also rebuilds damaged model files."""
    stdout.print(_headline(_opened(store, config).rollback(to)), soft_wrap=True)


@commands.command()
def verify(store: StorePath, config: ConfigFile = None) -> None:
    """Check every file and row of a store, and name what is damaged."""
    if faults := _opened(store, config).verify():
        raise DataError("\n".join(faults))
    stdout.print(f"{store} is sound", soft_wrap=True)


@commands.command()
def backup(
    store: StorePath, out: Annotated[Path, option("--out", "DIR", "A new or empty folder.")], config: ConfigFile = None
) -> None:
    """Copy a store and verify the copy. It is safe while a night runs."""
    _opened(store, config).backup(out)
    stdout.print(f"backed up {store} to {out}", soft_wrap=True)


def _opened(folder: Path, config: Path | None) -> "rcl.Store":
    """A store has its own settings, so `config` is only checked."""
    settings_from(config)
    return rcl.Store(folder)


def _headline(result: dict[str, Any]) -> str:
    mark = " (stale)" if result["stale"] else " (a replay of history)" * result["replay"]
    serves = f"version {result['version']}, forecast as of {result['as_of']}{mark}"
    return f"{result['outcome']}: {result['reason']}\n{serves if result['as_of'] else 'nothing is published yet'}"


def _crisis_lines(losses: dict[str, dict[str, Any]], settings: "Settings") -> list[str]:
    """The named crises, and the one of all that is remembered worst."""
    changes = {name: own["now"] / own["at_pinning"] - 1 for name, own in losses.items() if own["at_pinning"]}
    named = [crisis.name for crisis in (*settings.regimes.built_in_crises, *settings.regimes.crises)]
    lines = []
    for name, own in losses.items():
        if name in named or changes.get(name, 0) == max(changes.values(), default=0) > 0:
            whose = " as the base remembers it" * (own["source"] == "base")
            then = (
                f"{own['at_pinning']:.3f} at pinning ({changes[name]:+z.1%})"
                if name in changes
                else "unknown at pinning"
            )
            lines.append(f"loss on {name}{whose}: {own['now']:.3f} now, {then}")
    return lines


def _log_json(level: str, message: str, **facts: Any) -> None:
    line = {"time": f"{dt.datetime.now(dt.UTC):%Y-%m-%dT%H:%M:%SZ}", "level": level, "message": message}
    typer.echo(json.dumps(line | facts), err=True)


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log_json(record.levelname.lower(), record.getMessage())
