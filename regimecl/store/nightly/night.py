"""One night: read, check, walk, publish. It is one transaction, so nothing counts until its end."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError, RegimeclError
from regimecl.model.forecasting.refusals import WINDOW, lock_notice, locked
from regimecl.progress import Progress, silent
from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.database import files, mirror
from regimecl.store.database.connection import Database
from regimecl.store.disk.folder import StoreFolder
from regimecl.store.disk.tidying import tidy
from regimecl.store.disk.verification import check_in_turn
from regimecl.store.monitoring.staleness import REPLAY
from regimecl.store.monitoring.status import NOTHING_NEW
from regimecl.store.nightly.intake import Intake
from regimecl.store.nightly.series_intake import take_in_series
from regimecl.store.tables import archive, ledger, metadata
from regimecl.store.tables.events import log_events

log = logging.getLogger(__name__)


class Night:
    """The caller holds the folder's lock. `beside` adds what is published with the forecasts, for a given day."""

    def __init__(
        self, folder: StoreFolder, beside: Callable[[Database, str], None], progress: Progress = silent
    ) -> None:
        self.folder, self.beside, self.progress = folder, beside, progress
        self.result: dict[str, Any] = {}
        self.breaches = pd.DataFrame()
        """The champion's one-day forecasts that tonight's prices breached."""
        self.dropped: list[str] = []
        """The assets that stopped, or were set aside, tonight."""
        self.suspect: list[str] = []
        self.replay = False
        """Whether the call asks for history, so that the clock does not apply."""
        self.first = False
        """Whether the store had published nothing before."""
        self._began = time.monotonic()

    def run(self, sources: Sequence[Any], settle: Callable[[Database], Settings]) -> None:
        """Commit the night, or else log why it failed and raise. `settle` gives the settings that the call names."""
        runs = self.folder.runs
        with _collected_notices() as self._notices:
            killed, self._night = runs.unended(), self.folder.next_night()
            runs.start(self._night)
            try:
                self.db = self.folder.write()
                check_in_turn(self.db)
                tidy(self.db)
                if killed and not killed.failure and killed.night == self._night:
                    log.warning(f"the run that began at {killed.started:%Y-%m-%dT%H:%M:%SZ} was killed")
                looked = self._attempt(sources, settle(self.db))
            except Exception as error:
                failure = self.folder.unwritable(error) if isinstance(error, OSError) else error
                self._log_failure(failure, sources)
                raise failure from failure.__cause__
            finally:
                if db := getattr(self, "db", None):
                    db.close()
            with suppress(OSError):
                runs.restore(None if looked else killed)

    def _attempt(self, sources: Sequence[Any], given: Settings) -> bool:
        """Whether it read the sources. A run that did not makes good no earlier one."""
        folder, db = self.folder, self.db
        settings = metadata.settings_tonight(db, given)
        self.result = {"outcome": "unchanged", "reason": NOTHING_NEW.format(db.as_of)}
        self.replay, self.first = clock.is_replay(settings.until), db.as_of is None
        self._check_files()
        if db.as_of and settings.until and str(settings.until) < db.as_of:
            log.warning(f"the store has walked to {db.as_of}, past {settings.until}, and never walks a day again")
            if db.get_metadata(REPLAY):  # otherwise finding nothing would pass for a holiday
                folder.runs.note_check(found_nothing=True)
            return False
        settings, firsts = self._take_in(sources, settings)
        moved = self._walk(settings, firsts) if firsts else {}
        if moved.get("forecasts") or not self.replay:
            db.set_metadata(REPLAY, self.replay or None)
        self.beside(db, str(moved.get("as_of", db.as_of)))
        failed = db.value("SELECT outcome = 'failed' FROM nights WHERE command = 'retrain' ORDER BY night DESC")
        if changed := bool(db.changes or failed):  # a run with nothing new changes no byte
            self._commit(**self.result, **moved)
            self.breaches = ledger.presented(db, self.breaches) if len(self.breaches) else self.breaches
        with suppress(OSError):
            folder.runs.note_check(found_nothing=not changed)
        return True

    def _take_in(self, sources: Sequence[Any], settings: Settings) -> tuple[Settings, dict[str, np.datetime64]]:
        """Store what is new. Gives the settings with their lead, and the first day that changed of each asset."""
        db = self.db
        intake = Intake(db, metadata.sources_tonight(db, sources), settings)
        settings = settings.model_copy(update={"lead": intake.lead})
        metadata.save_settings(db, settings)
        log_events(db, intake.events)
        self.dropped = [event.asset for event in intake.events if event.kind in ("stopped", "set-aside")]
        take_in_series(db, settings, intake.prices, walking=bool(intake.changes))
        self._enter_assets(intake.assets)
        if intake.changes:
            archive.add_prices(db, intake.changes)
        return settings, intake.firsts

    def _walk(self, settings: Settings, firsts: dict[str, np.datetime64]) -> dict[str, Any]:
        """Gives the night's `as_of`, `version` and count of `forecasts`."""
        # Only now comes torch, so that a night with nothing to learn is quick.
        from regimecl.store.nightly.publishing import publish
        from regimecl.store.nightly.walking import stretches, walk_tonight

        before = self.db.rows_in("ledger")
        for stretch in stretches(self.db, settings, firsts):
            walked = walk_tonight(self.db, settings, *stretch, self.progress)
            self.breaches, self.suspect = publish(self.db, walked, settings)
        published = self.db.rows_in("ledger") - before
        mirror.keep_up(self.db)

        refused, locks = walked.updates[walked.updates["gate"] == "refused"], self._gate_notices(settings)
        if len(refused) and not self.first:  # those of the first walk are history
            outcome, reason = "rejected", _refusal(refused, settings, bool(locks))
        elif published:
            outcome, reason = "published", f"published {published:,} forecasts up to {walked.as_of}"
        else:
            outcome = "unchanged"
            reason = f"the prices changed, but there is no new day to forecast after {walked.as_of}"
        self.result = {"outcome": outcome, "reason": reason}
        return {"as_of": walked.as_of, "version": walked.version, "forecasts": published}

    def _gate_notices(self, settings: Settings) -> list[str]:
        """They stay in the status for as long as the gate is locked."""
        updates = self.db.frame("SELECT date, gate, worst_crisis FROM updates ORDER BY rowid")
        last = locked(updates)[::-1].cummin()[::-1]
        notices = [lock_notice(settings.methods[0], updates.tail(last.sum() + WINDOW - 1))] if last.any() else []
        self.db.set_metadata("gate notices", notices)
        return notices

    def _check_files(self) -> None:
        for name in files.damaged(self.db):
            if name.startswith((files.STATE, files.BASE, files.version_path(self.db.version))):
                raise DataError(f"in {self.folder.path}, {files.damage_notice(self.db, name)}")
            log.warning(files.damage_notice(self.db, name))

    def _enter_assets(self, assets: pd.DataFrame) -> None:
        before = self.db.run(f"SELECT {', '.join(assets)}, last_forecast FROM assets ORDER BY rowid")
        last = {row["asset"]: row["last_forecast"] for row in before}
        assets = assets.assign(last_forecast=assets["asset"].map(last)).astype(object)
        if assets.where(assets.notna(), None).to_numpy().tolist() != list(map(list, before)):
            self.db.replace("assets", assets)

    def _log_failure(self, error: Exception, sources: Sequence[Any]) -> None:
        reason = str(error) if isinstance(error, RegimeclError) else f"a bug: {error!r}"
        with suppress(OSError, RegimeclError):  # a full disk takes no more than the first of these
            self.folder.runs.start(self._night, reason)
            if db := getattr(self, "db", None):
                db.close()
                self.db = self.folder.write()
                if self.db.as_of is None:
                    metadata.sources_tonight(self.db, sources)
                self._commit("failed", reason)
                self.folder.runs.end()

    def _commit(self, outcome: str, reason: str, **moved: Any) -> None:
        self.result, db = {"outcome": outcome, "reason": reason}, self.db
        db.close_night("retrain", outcome, reason, time.monotonic() - self._began, self._notices, **moved)
        if moved:
            files.prune(db, metadata.stored_settings(db).store.keep_versions)
        self.folder.commit(db)


def _refusal(refused: pd.DataFrame, settings: Settings, is_locked: bool) -> str:
    last = refused.iloc[-1]
    tolerance = settings.method_of(settings.methods[0])[1].gate.tolerance
    cause = f"it would forget {last['worst_crisis']} beyond gate.tolerance ({tolerance:g})"
    advice = "Check the latest prices; the next update is tried as usual"
    if is_locked:
        advice = "It has refused nearly every recent update, so tonight's prices are not the cause; see the notices"
    return (
        f"the gate refused the update of {', '.join(refused['date'].dt.strftime('%Y-%m-%d'))}: "
        f"{cause if last['worst_crisis'] else 'its weights were not finite'}. The forecasts were published from the "
        f"approved weights of version {last['version']}. {advice}"
    )


@contextmanager
def _collected_notices() -> Iterator[list[str]]:
    """The warnings that this thread logs meanwhile, wherever in the package they arise."""
    notices, thread, package = list[str](), threading.get_ident(), logging.getLogger("regimecl")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notices.append(record.getMessage())
            if unheard and logging.lastResort:
                logging.lastResort.handle(record)

    unheard, collector = not package.hasHandlers(), Collector(logging.WARNING)
    package.addHandler(collector)
    try:
        yield notices
    finally:
        package.removeHandler(collector)
