"""How a store stands, as plain JSON data."""

import datetime as dt
import json
from typing import Any, NamedTuple

from regimecl.errors import DataError
from regimecl.store.database.connection import Database
from regimecl.store.database.files import damage_notice
from regimecl.store.disk.folder import StoreFolder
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
    """The last `retrain` that has ended, however it did."""

    outcome: str
    reason: str
    time: dt.datetime | None
    success: dt.datetime | None
    notices: list[str]
    running: bool = False


def status_of(folder: StoreFolder) -> dict[str, Any]:
    db, damaged = folder.read_checking_files()
    for table in ("remembered", "assets", "nights"):
        db.check(table)
    run, settings = last_run(folder, db), db.get_metadata("settings", {})
    if run.time is None:
        raise DataError(f"no night of the store {folder.path} has ended yet; run `regimecl retrain`")
    stale = stale_now(db, run)
    query = "SELECT asset, market, source, state, last_price, last_forecast FROM assets ORDER BY rowid"
    assets = [dict(row) | {"stale": row["asset"] in stale.assets} for row in db.run(query)]
    notices = [
        *run.notices,
        *_standing_notices(db),
        *stale.notices,
    ]
    notices += [damage_notice(db, name) for name in damaged]
    return {
        "as_of": db.as_of,
        "version": db.version,
        "outcome": run.outcome,
        "reason": run.reason,
        "stale": bool(stale.alarming) or not db.as_of,
        "stale_assets": stale.alarming,
        "replay": bool(db.get_metadata(REPLAY)),
        "book_fault": db.get_metadata(BOOK_FAULT),
        "limit_use": _limit_use(db),
        "last_run": _text(run.time),
        "last_success": run.success and _text(run.success),
        "running": run.running,
        "night": db.next_night - 1,
        "champion": settings.get("methods", [None])[0],
        "lead": settings.get("lead"),
        "base": settings.get("base"),
        "regime": db.value("SELECT state FROM regimes ORDER BY rowid DESC"),
        "sources": db.get_metadata("sources", []),
        "assets": assets,
        "suspect": db.get_metadata("suspects") or {},
        "new_breaches": db.get_metadata("new breaches") or 0,
        "crisis_losses": losses_now(db),
        "damaged": damaged,
        "notices": list(dict.fromkeys(notices + asset_notices(assets, settings.get("lead")))),
    }


def _limit_use(db: Database) -> dict[str, float]:
    query = "SELECT name, use FROM portfolio_limits WHERE as_of = ?"
    return dict(map(tuple, db.run(query, db.as_of))) if db.columns("portfolio_limits") else {}


def last_run(folder: StoreFolder, db: Database) -> LastRun:
    run, unended = _last_logged(folder, db), folder.runs.unended()
    if unended is None or db.value("SELECT 1 FROM nights WHERE night >= ? AND command = 'retrain'", unended.night):
        return run
    held = None if unended.failure else folder.is_held()
    if held or folder.runs.unended() != unended:
        return run._replace(running=bool(held))
    cut_short = f"the run that began at {_text(unended.started)} " + (
        "was killed" if held is False else "has not ended"
    )
    return LastRun("failed", unended.failure or f"{cut_short}, and published nothing", unended.started, run.success, [])


def stale_now(db: Database, run: LastRun) -> Staleness:
    return staleness(db, run.outcome == "failed", run.success)


def asset_notices(assets: list[dict[str, Any]], lead: str | None) -> list[str]:
    return [
        f"{row['asset']} {_ASSET_NOTICES[row['state']]}; its last walked price is of {row['last_price'] or 'no day'}"
        + ("; it leads, so the regime cannot change meanwhile" if row["asset"] == lead else "")
        for row in assets
        if row["state"] != "active"
    ]


def _last_logged(folder: StoreFolder, db: Database) -> LastRun:
    """A rollback is the last word on what serves, but does not make good a night that failed."""
    nights = "SELECT * FROM nights WHERE command = 'retrain' {} ORDER BY night DESC LIMIT 1"
    if not (found := db.run(nights.format(""))):
        return LastRun("failed", "", None, None, [])
    (night,), good = found, db.run(nights.format("AND outcome != 'failed'"))
    success = _time(good[0]["finished"]) if good else None
    run = LastRun(night["outcome"], night["reason"], _time(night["finished"]), success, json.loads(night["notices"]))
    rollback = db.value("SELECT reason FROM nights WHERE night > ? ORDER BY night DESC", night["night"])
    if run.outcome == "failed":
        return run._replace(notices=run.notices + [rollback] * bool(rollback))
    if (checked := folder.runs.last_check()) and checked >= _time(night["finished"]):
        notices = run.notices + [run.reason] * (run.outcome == "rejected")
        run = LastRun("unchanged", NOTHING_NEW.format(db.as_of), checked, checked, notices)
    return run._replace(outcome="unchanged", reason=rollback) if rollback else run


def _standing_notices(db: Database) -> list[str]:
    notices = db.get_metadata("challenger notices", []) + db.get_metadata("gate notices", [])
    notices += filter(None, [db.get_metadata(BOOK_FAULT)])
    suspects = db.get_metadata("suspects") or {}
    notices += [
        f"the forecast of {asset} is suspect, as it rests on a jump or on frozen closes, of {day}"
        for asset, day in suspects.items()
    ]
    return notices


def _time(text: str) -> dt.datetime:
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


def _text(time: dt.datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
