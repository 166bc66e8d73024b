"""How a store stands, as plain JSON data."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from regimecl.errors import DataError
from regimecl.store import clock
from regimecl.store.database.checks import check_table
from regimecl.store.database.connection import Database
from regimecl.store.database.files import damage_notice
from regimecl.store.disk.folder import is_held, read_checking_files
from regimecl.store.disk.run_marks import last_check, unended_run
from regimecl.store.monitoring.staleness import REPLAY, Staleness, staleness
from regimecl.store.tables.forgetting import losses_now

NOTHING_NEW = "there is no new day after {}"
BOOK_FAULT = "book fault"

_ASSET_NOTICES = {
    "set-aside": "is set aside, so it gets no new forecast (--set-aside none takes it back)",
    "stopped": "has stopped trading, or has left the sources",
    "behind": "has no price yet for its market's last session",
}


class LastRun(NamedTuple):
    """The last `retrain` that has ended, however it did. The fields are keys of the status."""

    outcome: str
    reason: str
    last_run: str | None
    last_success: str | None
    notices: list[str]
    running: bool = False


def status_of(folder: Path) -> dict[str, Any]:
    db, damaged = read_checking_files(folder)
    for table in ("remembered", "assets", "nights"):
        check_table(db, table)
    run = last_run(db)
    settings = db.get_metadata("settings", {})
    suspects = db.get_metadata("suspects", {})
    if run.last_run is None:
        raise DataError(f"no night of the store {folder} has ended yet; run `regimecl retrain`")
    stale = stale_now(db)
    book_fault = db.get_metadata(BOOK_FAULT)
    query = "SELECT asset, market, source, state, last_price, last_forecast FROM assets ORDER BY rowid"
    assets = [dict(row, stale=row["asset"] in stale.assets) for row in db.run(query)]
    notices = [
        *run.notices,
        *db.get_metadata("challenger notices", []),
        db.get_metadata("gate notice"),
        book_fault,
        *(
            f"the forecast of {asset} is suspect, as it rests on a jump or on frozen closes, of {day}"
            for asset, day in suspects.items()
        ),
        *stale.notices,
        *(damage_notice(db, name) for name in damaged),
        *(asset_notice(row, settings.get("lead")) for row in assets if row["state"] != "active"),
    ]
    return {
        "as_of": db.as_of,
        "version": db.version,
        **run._asdict(),
        "stale": bool(stale.alarming) or not db.as_of,
        "stale_assets": stale.alarming,
        "replay": db.get_metadata(REPLAY, False),
        "book_fault": book_fault,
        "limit_use": _limit_use(db),
        "night": db.next_night - 1,
        "champion": settings.get("methods", [None])[0],
        "lead": settings.get("lead"),
        "base": settings.get("base"),
        "regime": db.value("SELECT state FROM regimes ORDER BY rowid DESC"),
        "sources": db.get_metadata("sources", []),
        "assets": assets,
        "suspect": suspects,
        "new_breaches": db.get_metadata("new breaches", 0),
        "crisis_losses": losses_now(db),
        "damaged": damaged,
        "notices": list(filter(None, dict.fromkeys(notices))),
    }


def last_run(db: Database) -> LastRun:
    folder = db.path.parent
    run = _last_logged(db)
    unended = unended_run(folder)
    if unended is None or db.value("SELECT 1 FROM nights WHERE night >= ? AND command = 'retrain'", unended.night):
        return run
    held = None if unended.failure else is_held(folder)
    if held or unended_run(folder) != unended:
        return run._replace(running=bool(held))
    started = clock.as_text(unended.started)
    fate = "was killed" if held is False else "has not ended"
    reason = unended.failure or f"the run that began at {started} {fate}, and published nothing"
    return LastRun("failed", reason, started, run.last_success, [])


def stale_now(db: Database) -> Staleness:
    run = last_run(db)
    return staleness(db, None if run.outcome == "failed" else run.last_success)


def asset_notice(row: dict[str, Any], lead: str | None) -> str:
    """For one of the status's `assets` that is not active."""
    notice = (
        f"{row['asset']} {_ASSET_NOTICES[row['state']]}; its last walked price is of {row['last_price'] or 'no day'}"
    )
    return notice + ("; it leads, so the regime cannot change meanwhile" if row["asset"] == lead else "")


def _limit_use(db: Database) -> dict[str, float]:
    query = "SELECT name, use FROM portfolio_limits WHERE as_of = ?"
    return dict(db.run(query, db.as_of)) if db.columns("portfolio_limits") else {}


def _last_logged(db: Database) -> LastRun:
    """A rollback is the last word on what serves, but does not make good a night that failed."""
    query = "SELECT max(night), outcome, reason, finished || 'Z', notices FROM nights WHERE command = 'retrain'"
    [(night, outcome, reason, ended, notices)] = db.run(query)
    rollback = db.value("SELECT reason FROM nights WHERE night > ? ORDER BY night DESC", night)
    run = LastRun(outcome or "failed", reason, ended, ended, json.loads(notices or "[]"))
    if run.outcome == "failed":
        [(_, _, _, success, _)] = db.run(f"{query} AND outcome != 'failed'")
        return run._replace(last_success=success, notices=[*run.notices, rollback])
    if (checked := last_check(db.path.parent)) >= ended:
        notices = run.notices + [reason] * (outcome == "rejected")
        run = LastRun("unchanged", NOTHING_NEW.format(db.as_of), checked, checked, notices)
    return run._replace(outcome="unchanged", reason=rollback) if rollback else run
