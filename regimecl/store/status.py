"""How a store stands, as plain JSON data."""

import datetime as dt
import json
from typing import Any

from regimecl.errors import DataError
from regimecl.settings import NO_BASE
from regimecl.store.database import Database
from regimecl.store.folder import BASE, STATE, StoreFolder

NOTHING_NEW = "there is no new day after {}"

_ASSET_NOTICES = {
    "set-aside": "is set aside, so it gets no new forecast (--set-aside none takes it back)",
    "stopped": "has stopped trading, or has left the sources",
    "behind": "has no price yet for its market's last session",
}


def status_of(folder: StoreFolder) -> dict[str, Any]:
    db = folder.read()
    damaged = [name for prefix in (STATE, "versions/", BASE) for name in folder.damaged(db, prefix)]
    if damaged and folder.read().next_night != db.next_night:  # a night ended meanwhile, and pruned them
        return status_of(folder)
    if db.next_night == 1:
        raise DataError(f"no night of the store {folder.path} has ended yet; run `regimecl retrain`")
    last = db.run("SELECT * FROM nights ORDER BY night DESC LIMIT 1")[0]
    outcome, reason, last_run = last["outcome"], last["reason"], _time(last["finished"])
    notices = json.loads(last["notices"]) + db.get_metadata("challenger notices", [])
    notices += db.get_metadata("gate notices", [])
    if (checked := folder.last_check()) and outcome != "failed":
        notices += [reason] if outcome == "rejected" else []
        outcome, reason = "unchanged", NOTHING_NEW.format(db.as_of)
        last_run = dt.datetime.fromtimestamp(checked, dt.UTC)
    assets = [dict(row) for row in db.run("SELECT * FROM assets ORDER BY rowid")]
    settings = db.get_metadata("settings", {})
    notices += [f"{name} is damaged or missing; `regimecl rollback` recovers" for name in damaged]
    return {
        "as_of": db.as_of,
        "version": db.version,
        "outcome": outcome,
        "reason": reason,
        "stale": is_stale(db),
        "last_run": f"{last_run:%Y-%m-%dT%H:%M:%SZ}",
        "night": last["night"],
        "champion": settings.get("methods", [None])[0],
        "lead": settings.get("lead"),
        "base": settings.get("base", NO_BASE) if settings else None,
        "regime": db.value("SELECT state FROM regimes ORDER BY rowid DESC"),
        "sources": db.get_metadata("sources", []),
        "assets": assets,
        "damaged": damaged,
        "notices": notices + asset_notices(assets, settings.get("lead")),
    }


def asset_notices(assets: list[dict[str, Any]], lead: str | None) -> list[str]:
    return [
        f"{row['asset']} {_ASSET_NOTICES[row['state']]}; its last walked price is of {row['last_price'] or 'no day'}"
        + ("; it leads, so the regime cannot change meanwhile" if row["asset"] == lead else "")
        for row in assets
        if row["state"] != "active"
    ]


def is_stale(db: Database) -> bool:
    """Whether the last night failed, or nothing has been published for `store.stale_after_days`."""
    published = db.value("SELECT max(finished) FROM nights WHERE forecasts")
    if published is None or db.failed:
        return True
    allowed = db.get_metadata("settings")["store"]["stale_after_days"]
    return (dt.datetime.now(dt.UTC) - _time(published)) / dt.timedelta(days=1) > allowed


def _time(text: str) -> dt.datetime:
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)
