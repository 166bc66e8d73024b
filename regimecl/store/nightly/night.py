"""One night: read, check, walk, publish. It is one transaction, so nothing counts until its end."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from regimecl.errors import DataError, RegimeclError
from regimecl.io.tables import records
from regimecl.model.forecasting.refusals import WINDOW, lock_notice, locked
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.settings.store import ONE_CALL
from regimecl.store import clock
from regimecl.store.database import files, mirror
from regimecl.store.database.checks import check_in_turn
from regimecl.store.database.connection import Database
from regimecl.store.database.file import open_database
from regimecl.store.disk.folder import commit, unwritable, writing
from regimecl.store.disk.run_marks import LONGEST_FAILURE, UnendedRun, mark_checked, mark_running, unended_run
from regimecl.store.disk.tidying import tidy
from regimecl.store.monitoring.staleness import REPLAY
from regimecl.store.monitoring.status import NOTHING_NEW
from regimecl.store.nightly.call import Call
from regimecl.store.nightly.intake import Intake
from regimecl.store.nightly.nightly_book import publish_book_if_due
from regimecl.store.nightly.series_intake import take_in_series
from regimecl.store.tables import ledger

log = logging.getLogger(__name__)


class Night:
    """The caller holds the folder's lock.

    Attributes:
        outcome: How it ended, for the `reason`.
        is_live: Whether the clock applies, and the store had published before.
        breaches: The champion's one-day forecasts that tonight's prices breached.
        book_breaches: Those of the book, or None if none was published tonight.
    """

    def __init__(self, folder: Path, call: Call, progress: Progress) -> None:
        self._folder = folder
        self._call = call
        self._progress = progress
        self.number = open_database(folder).next_night
        self._earlier = unended_run(folder)
        self.is_live = False
        self.breaches: list[dict[str, Any]] = []
        self.book_breaches: list[dict[str, Any]] | None = None

    def run(self) -> None:
        """Commit the night, or else log why it failed and raise."""
        run = UnendedRun(clock.now().timestamp(), self.number)
        mark_running(self._folder, run)
        with _collected_notices() as self._notices:
            try:
                with writing(self._folder) as db:
                    looked = self._attempt(db)
            except Exception as error:
                failure = unwritable(self._folder, error) if isinstance(error, OSError) else error
                self._log_failure(run, str(failure) if isinstance(failure, RegimeclError) else f"a bug: {failure!r}")
                raise failure from failure.__cause__
        with suppress(OSError):
            mark_running(self._folder, None if looked else self._earlier)

    def _attempt(self, db: Database) -> bool:
        """Whether it read the sources. A run that did not makes good no earlier one."""
        check_in_turn(db)
        tidy(db)
        settings = self._call.settings_tonight(db)
        _check_files(db)
        replay = clock.is_replay(settings.until)
        self.outcome = "unchanged"
        self.reason = NOTHING_NEW.format(db.as_of)
        self.is_live = bool(db.as_of) and not replay
        if db.as_of and settings.until and str(settings.until) < db.as_of:
            log.warning(f"the store has walked to {db.as_of}, past {settings.until}, and never walks a day again")
            if db.get_metadata(REPLAY):  # otherwise finding nothing would pass for a holiday
                mark_checked(self._folder, found_nothing=True)
            return False
        settings, firsts = self._take_in(db, settings)
        moved, breaches = self._walk(db, settings, firsts) if firsts else ({}, pd.DataFrame())
        if moved.get("forecasts") or not replay:
            db.set_metadata(REPLAY, replay or None)
        self.book_breaches = publish_book_if_due(db, settings.portfolio, str(moved.get("as_of", db.as_of)))
        self._note_kill(db)
        failed = db.value("SELECT outcome = 'failed' FROM nights WHERE command = 'retrain' ORDER BY night DESC")
        if changed := bool(db.changes or failed):  # a run with nothing new changes no byte
            db.close_night("retrain", self.outcome, self.reason, self._notices, **moved)
            if moved:
                files.prune(db, settings.store.keep_versions)
            commit(db)
        if len(breaches):
            self.breaches = records(ledger.presented(db, breaches))
        mark_checked(self._folder, found_nothing=not changed)
        return True

    def _take_in(self, db: Database, settings: Settings) -> tuple[Settings, dict[str, Any]]:
        """Store what is new. Gives the settings with their lead, and the first day that changed of each asset."""
        intake = Intake(db, self._call.sources_tonight(db), settings)
        settings = settings.model_copy(update={"lead": intake.lead})
        # Defaults are stored too, so that those of a later release change nothing.
        db.set_metadata("settings", settings.model_dump(mode="json", exclude=ONE_CALL))
        intake.enter()
        take_in_series(db, settings, intake.prices, walking=bool(intake.changes))
        return settings, {asset: change.first_day for asset, change in intake.changes.items()}

    def _walk(self, db: Database, settings: Settings, firsts: dict[str, Any]) -> tuple[dict[str, Any], pd.DataFrame]:
        # Only now comes torch, so that a night with nothing to learn is quick.
        from regimecl.store.nightly.publishing import publish

        moved, breaches = publish(db, settings, firsts, self._progress)
        mirror.keep_up(db)
        updates = db.frame("SELECT night, version, date, gate, worst_crisis FROM updates ORDER BY rowid")
        is_locked = any(locked(updates).tail(1))
        db.set_metadata("gate notice", lock_notice(settings.champion, updates.tail(WINDOW)) if is_locked else None)
        refused = updates[(updates["night"] == self.number) & (updates["gate"] == "refused")]
        if len(refused) and db.as_of:  # those of the first walk are history
            self.outcome = "rejected"
            self.reason = _refusal(refused, is_locked)
        elif moved["forecasts"]:
            self.outcome = "published"
            self.reason = "published {forecasts:,} forecasts up to {as_of}".format(**moved)
        else:
            self.reason = f"the prices changed, but there is no new day to forecast after {db.as_of}"
        return moved, breaches

    def _note_kill(self, db: Database) -> None:
        """Log the run before as an event, if it was killed."""
        if self._earlier and not self._earlier.failure and self._earlier.night == self.number:
            began = clock.as_text(self._earlier.started)
            log.warning(message := f"the run that began at {began} was killed")
            db.insert("events", night=self.number, kind="killed", asset="", start=began[:-1], message=message)

    def _log_failure(self, run: UnendedRun, reason: str) -> None:
        seconds = round(clock.now().timestamp() - run.started, 2)
        with suppress(OSError, RegimeclError):  # a full disk takes no more than the first of these
            mark_running(self._folder, run._replace(failure=reason[:LONGEST_FAILURE]))
            with writing(self._folder) as db:
                if db.as_of is None:
                    self._call.sources_tonight(db)
                self._note_kill(db)
                db.close_night("retrain", "failed", reason, self._notices, seconds=seconds)
                commit(db)
            mark_running(self._folder, None)


def _check_files(db: Database) -> None:
    """Raise if tonight needs a model file that is damaged, and warn of any other."""
    for name in files.damaged(db):
        if name.startswith((files.STATE, files.BASE, files.version_path(db.version))):
            raise DataError(f"in {db.folder}, {files.damage_notice(db, name)}")
        log.warning(files.damage_notice(db, name))


def _refusal(refused: pd.DataFrame, is_locked: bool) -> str:
    version, crisis = refused.iloc[-1][["version", "worst_crisis"]]
    cause = f"it would forget {crisis} beyond gate.tolerance" if crisis else "its weights were not finite"
    advice = "Check the latest prices; the next update is tried as usual"
    if is_locked:
        advice = "It has refused nearly every recent update, so tonight's prices are not the cause; see the notices"
    return (
        f"the gate refused the update of {', '.join(refused['date'].astype(str))}: {cause}. The forecasts were "
        f"published from the approved weights of version {version}. {advice}"
    )


@contextmanager
def _collected_notices() -> Iterator[list[str]]:
    """The warnings that this thread logs meanwhile, wherever in the package they arise."""
    notices: list[str] = []
    thread = threading.get_ident()
    package = logging.getLogger("regimecl")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notices.append(record.getMessage())
            if unheard and logging.lastResort:
                logging.lastResort.handle(record)

    unheard = not package.hasHandlers()
    collector = Collector(logging.WARNING)
    package.addHandler(collector)
    try:
        yield notices
    finally:
        package.removeHandler(collector)
