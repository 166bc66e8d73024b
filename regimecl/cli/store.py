"""`regimecl retrain`, `ledger`, `status`, `rollback`, `verify` and `backup`."""

import datetime as dt
import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import typer

import regimecl as rcl
from regimecl.cli.failures import explained
from regimecl.cli.options import BASE, JSON, METHODS, WALK, Flag, Given, Sources, argument, option, switch, takes
from regimecl.cli.output import print_json, print_tables, progress_bar, stderr, stdout
from regimecl.cli.reader_flags import READER
from regimecl.cli.writing import files_named_by, protect_inputs, write_table
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.progress import silent

_STORE = option("DIR", "The store's folder.", default=...)


@takes(
    METHODS,
    *WALK,
    BASE,
    Flag("store.set_aside", "ASSET|none", "Publish without this asset; repeatable, remembered.", list[str]),
    Flag("store.accept", "ASSET", "Take its revision although that plants a split-sized jump.", list[str]),
    *READER,
)
def retrain(
    given: Given,
    store: Path = _STORE,
    sources: Sources = argument("[SOURCE]...", "Price files, folders, `sample` or yahoo:TICKER; remembered."),
    existing: bool = switch("--existing", "Refuse to create a store."),
    json_logs: bool = switch("--json-logs", "Log JSON lines on standard error."),
) -> None:
    """The nightly job: read, check, learn, and publish the forecast. The first call creates the store."""
    from regimecl.store.nightly import job

    if json_logs:
        logging.getLogger("regimecl").handlers = [_JsonLines(logging.WARNING)]
    try:
        repair = given.flags.get("data", {}).pop("repair", None)
        call = job.Call(sources or [], given.config, given.flags, repair)
        with explained(), progress_bar() if stderr.is_terminal and not json_logs else nullcontext(silent) as progress:
            result = job.retrain(rcl.Store(store).path, call, existing, progress)
    except RegimeclError as error:
        if not json_logs:
            raise
        _log_json("error", str(error), outcome="failed", exit_code=error.exit_code)
        raise typer.Exit(error.exit_code) from None
    code = result["exit_code"]
    if json_logs:
        facts = {key: result[key] for key in ("outcome", "as_of", "version", "night", "stale", "exit_code")}
        _log_json("error" if code else "info", result["reason"], **facts)
    else:
        (stderr if code else stdout).print(_headline(result))
    raise typer.Exit(code)


@takes()
def ledger(
    given: Given, store: Path = _STORE, out: Path = option("FILE", "A .csv, .parquet or .xlsx file.", default=...)
) -> None:
    """Write every published forecast, with its outcome once known."""
    saved = opened(store, given)
    protect_inputs([out], given, *saved.status()["sources"], *files_named_by(saved.settings), folder=store)
    write_table(rows := saved.ledger(), out)
    stderr.print(f"wrote {len(rows):,} forecasts to {out}")


@takes()
def status(
    given: Given,
    store: Path = _STORE,
    as_json: bool = JSON,
    check: bool = switch("--check", "Exit 7 unless the last night went well and every forecast is current."),
    prometheus: bool = switch("--prometheus", "Print gauges in Prometheus's format."),
) -> None:
    """Say how the last night went, and which versions there are to roll back to."""
    from regimecl.store.monitoring import metrics

    if as_json and prometheus:
        raise SettingsError("--json and --prometheus are two formats; give one of them")
    saved = opened(store, given)
    try:
        result = saved.status()
        if prometheus:
            print(metrics.prometheus_text(result), end="")
        elif as_json:
            print_json(result)
        else:
            _print_status(result, saved)
        fault = metrics.fault(result)
    except DataError as error:
        if prometheus:
            print(metrics.prometheus_text(None), end="")
        if not check:
            raise
        fault = str(error)
    if check and fault:
        stderr.print(f"check failed: {fault}")
        raise typer.Exit(metrics.CHECK_EXIT_CODE)


@takes()
def rollback(
    given: Given, store: Path = _STORE, to: int | None = option("VERSION", "By default, the one that served before.")
) -> None:
    """Restore an earlier learner and skip the undone updates. It also rebuilds damaged model files."""
    stdout.print(_headline(opened(store, given).rollback(to)))


@takes()
def verify(given: Given, store: Path = _STORE) -> None:
    """Check every file and row of a store, and name what is damaged."""
    if faults := opened(store, given).verify():
        raise DataError("\n".join(faults))
    stdout.print(f"{store} is sound")


@takes()
def backup(
    given: Given, store: Path = _STORE, out: Path = option("DIR", "A new or empty folder.", default=...)
) -> None:
    """Copy a store and verify the copy. It is safe while a night runs."""
    opened(store, given).backup(out)
    stdout.print(f"backed up {store} to {out}")


def opened(folder: Path, given: Given) -> "rcl.Store":
    """A store has its own settings, so those that were given are only checked."""
    given.settings()
    return rcl.Store(folder)


def _headline(result: dict[str, Any]) -> str:
    mark = " (stale)" if result["stale"] else " (a replay of history)" if result["replay"] else ""
    serves = f"version {result['version']}, forecast as of {result['as_of']}{mark}"
    return f"{result['outcome']}: {result['reason']}\n{serves if result['as_of'] else 'nothing is published yet'}"


def _print_status(result: dict[str, Any], store: "rcl.Store") -> None:
    from regimecl.views.store.versions import pinned_crises_table, versions_table

    stdout.print(
        f"{_headline(result)}\nlast run: {result['last_run']}; last success: {result['last_success'] or 'none'}"
    )
    if result["running"]:
        stdout.print("a run is under way")
    for notice in result["notices"]:
        stdout.print(f"notice: {notice}")
    if result["as_of"]:
        stdout.print(f"{result['champion']} on {len(result['assets'])} assets; {result['lead']} is {result['regime']}")
        versions = store.versions().query("stored")[["version", "state", "date", "reason", "gate", "worst_ratio"]]
        print_tables(pinned_crises_table(store), versions_table(versions))


def _log_json(level: str, message: str, **facts: Any) -> None:
    line = {"time": f"{dt.datetime.now(dt.UTC):%Y-%m-%dT%H:%M:%SZ}", "level": level, "message": message}
    typer.echo(json.dumps(line | facts), err=True)


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log_json(record.levelname.lower(), record.getMessage())
