"""One call of `retrain`: whether a store may be made, its night, and the exit code and the alert after it."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from regimecl.errors import RegimeclError, SettingsError, SourceError
from regimecl.progress import Progress
from regimecl.settings import load_settings
from regimecl.store.database.connection import Database
from regimecl.store.disk.folder import LOCK, held, is_vacant, read
from regimecl.store.monitoring.alerts import alert
from regimecl.store.monitoring.staleness import needed_assets
from regimecl.store.monitoring.status import asset_notice, stale_now, status_of
from regimecl.store.nightly.call import Call
from regimecl.store.nightly.night import Night

log = logging.getLogger(__name__)

REJECTED_EXIT_CODE = 4
INCOMPLETE_EXIT_CODE = 8
"""The forecasts stand, but the book was not published or the alert was not delivered."""


def retrain(folder: Path, call: Call, existing: bool, progress: Progress) -> dict[str, Any]:
    """As `Store.retrain`."""
    about = {"store": str(folder)}
    try:
        with held(folder, _first_call(folder, call, existing) if is_vacant(folder) else None):
            night = Night(folder, call, progress)
            night.run()
            status = status_of(folder)
            status.update(outcome=night.outcome, reason=night.reason)
            stale = stale_now(db := read(folder))
    except Exception as error:
        failure = {"exit_code": error.exit_code if isinstance(error, RegimeclError) else 1, "reason": str(error)}
        alert(call.config, about | failure | {"alerts": ["failed"], "outcome": "failed"})
        raise
    aside = [asset_notice(row, status["lead"]) for row in status["assets"] if row["state"] == "set-aside"]
    for notice in stale.notices + aside:
        log.warning(notice)

    rejected = night.outcome == "rejected"
    book_fault = status["book_fault"]
    needed = stale.assets if book_fault else needed_assets(db).intersection(stale.assets)  # that book may hold any
    code = SourceError.exit_code if night.is_live and needed else REJECTED_EXIT_CODE * rejected
    status["exit_code"] = code or INCOMPLETE_EXIT_CODE * bool(book_fault)
    dropped = db.column("SELECT asset FROM events WHERE night = ? AND kind IN ('stopped', 'set-aside')", night.number)
    news = {"breaches": night.breaches, "book_breaches": night.book_breaches or [], "dropped": dropped}
    causes = {
        "rejected": rejected,
        "breach": night.breaches or night.book_breaches,
        "dropped": dropped,
        "stale": status["stale"],
        "suspect": db.value("SELECT 1 FROM events WHERE night = ? AND kind = 'suspect'", night.number),
        "book": book_fault,
        "damaged": status["damaged"],
        "limit": night.book_breaches is not None and max(status["limit_use"].values(), default=0) > 1,
    }
    alerts = [name for name, found in causes.items() if found]
    if alerts and not alert(call.config, about | {"alerts": alerts} | status | news):
        status["exit_code"] = code or INCOMPLETE_EXIT_CODE
    return status


def _first_call(folder: Path, call: Call, existing: bool) -> Callable[[Database], None]:
    """What a new store is told before anything else. Raises if none should be made."""
    begun = (folder / LOCK).exists()
    if existing or (begun and not call.sources):
        cause = "its first call was cut short" if begun else "check the path"
        raise SettingsError(f"there is no store at {folder} ({cause}); `regimecl retrain SOURCE...` makes one")
    given = load_settings(load_settings(call.config, **call.named), data={"repair": call.repair})
    if not call.sources:
        log.warning(
            f"NO SOURCE WAS GIVEN, so {folder} becomes a new store of the bundled SAMPLE, which is for tests and "
            "examples only; a scheduled job should pass --existing"
        )
    return partial(call.remember_as_first, given=given)
