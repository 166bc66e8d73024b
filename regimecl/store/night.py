"""One night: read, check, walk, publish. Nothing counts until the one commit at its end."""

import hashlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from regimecl.errors import DataError, RegimeclError
from regimecl.forecasting.refusals import WINDOW, lock_notice, locked
from regimecl.market.findings import shortened
from regimecl.market.panel import Panel
from regimecl.market.series import prices_hash
from regimecl.progress import Progress, silent
from regimecl.readers.sources import read_series
from regimecl.settings import Settings
from regimecl.store import archive, ledger, metadata
from regimecl.store.folder import BASE, STATE, StoreFolder, version_path
from regimecl.store.intake import Event, Intake, outside_patch
from regimecl.store.status import NOTHING_NEW
from regimecl.tails.table import KEYS
from regimecl.version import __version__

if TYPE_CHECKING:
    from regimecl.forecasting.schedule import Cursor
    from regimecl.forecasting.walk import Walk
    from regimecl.store.versions import Advance

log = logging.getLogger(__name__)


class Night:
    """The caller holds the folder's lock."""

    def __init__(self, folder: StoreFolder, progress: Progress = silent) -> None:
        self.folder, self.progress = folder, progress
        self.db = folder.read()
        self.result: dict[str, Any] = {"outcome": "unchanged", "reason": NOTHING_NEW.format(self.db.as_of)}
        self.breaches = pd.DataFrame()
        """The champion's one-day forecasts that tonight's prices breached."""
        self.dropped: list[str] = []
        """The assets that stopped, or were set aside, tonight."""
        self._began = time.monotonic()

    def run(self, sources: Sequence[Any], given: Settings) -> None:
        """Commit the night, or else log why it failed and raise."""
        self.folder.tidy(self.db)
        with _collected_notices() as self._notices:
            try:
                self._attempt(sources, given)
            except Exception as error:
                failure = self.folder.unwritable(error) if isinstance(error, OSError) else error
                with suppress(OSError, RegimeclError):  # a full disk cannot take even that
                    self._log_failure(failure, sources)
                raise failure from failure.__cause__

    def _attempt(self, sources: Sequence[Any], given: Settings) -> None:
        folder, db = self.folder, self.db
        settings = metadata.settings_tonight(db, given)
        self._check_files()
        held = archive.stored_prices(folder, db) if db.as_of else None
        if db.as_of and settings.until and str(settings.until) < db.as_of:
            log.warning(f"the store has walked to {db.as_of}, past {settings.until}, and never walks a day again")
            folder.note_check()
            return
        intake = Intake(db, held, metadata.sources_tonight(db, sources), settings)
        settings = settings.model_copy(update={"lead": intake.lead})
        metadata.save_settings(db, settings)
        self._log_events(intake.events)
        self.dropped = [event.asset for event in intake.events if event.kind in ("stopped", "set-aside")]
        self._enter_assets(intake.assets)
        if len(intake.bars):
            archive.add_prices(folder, db, intake.bars)
            self._walk(settings)
        elif db.changes or db.failed:
            self._close(**self.result)
            folder.commit(db)
        else:
            folder.note_check()

    def _walk(self, settings: Settings) -> None:
        # Only now comes torch, so that a night with nothing to learn is quick.
        from regimecl.forecasting.walk import Walk
        from regimecl.store import versions

        folder, db, first = self.folder, self.db, self.db.as_of is None
        prices, outside = archive.stored_prices(folder, db), self._outside(settings)
        panel = Panel.of(prices)
        earlier = None if first else versions.load_state(folder, db, settings)
        walk = Walk(settings, panel, earlier, outside)
        if earlier:
            self._log_events(_skipped_days(panel, earlier.cursor))
        else:
            versions.save_blueprint(folder, db, walk.state.blueprint)
        newest = db.value("SELECT count(*) FROM versions")
        advance = versions.advance(walk, db.version, newest, progress=self.progress)
        published = self._publish(walk, advance.forecasts) if len(advance.forecasts) else 0
        settled = ledger.settle(db, panel)
        breached = settled.filter(like="breach").any(axis=1)
        self.breaches = settled[breached & (settled["horizon"] == 1) & settled["version"].notna()]
        self._record(walk, advance, _data_hash(prices, outside))
        # The first night keeps two versions, so that even it can be rolled back at once.
        for number in sorted(advance.learners)[-2 if first else -1 :]:
            versions.save_version(folder, db, number, advance.learners[number])
        versions.save_state(folder, db, advance.state)

        as_of, version = str(advance.state.cursor.as_of), max(advance.learners, default=db.version)
        refused = advance.updates[advance.updates["gate"] == "refused"]
        locks = self._gate_notices(settings)
        if len(refused) and not first:
            outcome, reason = "rejected", _refusal(refused, settings, bool(locks))
        elif published:
            outcome, reason = "published", f"published {published:,} forecasts up to {as_of}"
        else:
            outcome, reason = "unchanged", f"the prices changed, but there is no new day to forecast after {as_of}"
        self._close(outcome, reason, as_of=as_of, version=version, forecasts=published)
        versions.prune(db, settings.store.keep_versions)
        folder.commit(db)

    def _gate_notices(self, settings: Settings) -> list[str]:
        """They stay in the status for as long as the gate is locked."""
        updates = self.db.frame("SELECT date, gate, worst_crisis FROM updates ORDER BY rowid")
        last = locked(updates)[::-1].cummin()[::-1]
        notices = [lock_notice(settings.methods[0], updates.tail(last.sum() + WINDOW - 1))] if last.any() else []
        self.db.set_metadata("gate notices", notices)
        return notices

    def _publish(self, walk: "Walk", forecasts: pd.DataFrame) -> int:
        from regimecl.store.versions import with_challenger

        db, fits = self.db, self.db.get_metadata("fits", {})
        both, notices = with_challenger(walk, forecasts, fits, self.progress)
        db.set_metadata("fits", fits)
        db.set_metadata("challenger notices", notices)
        ledger.publish(self.folder, db, both, walk.panel)
        db.run(
            "CREATE TABLE IF NOT EXISTS changes (model TEXT, asset TEXT, date TEXT, horizon INTEGER, season REAL, "
            "market REAL, own REAL, retraining REAL)"
        )
        changes = walk.changes().merge(forecasts[KEYS])
        db.run_each("DELETE FROM changes WHERE asset = ?", changes[["asset"]].drop_duplicates())
        db.append("changes", changes)
        last = forecasts.groupby("asset", as_index=False)["date"].max()
        db.run_each("UPDATE assets SET last_forecast = ? WHERE asset = ?", last[["date", "asset"]])
        return len(both)

    def _record(self, walk: "Walk", advance: "Advance", data_hash: str) -> None:
        db, settings, night = self.db, walk.settings, self.db.next_night
        origin = {"data_hash": data_hash, "settings_hash": metadata.settings_hash(settings)}
        origin |= {"package_version": __version__, "seed": str(settings.method_of(settings.methods[0])[1].seed)}
        db.append("versions", advance.versions.assign(night=night, **origin))
        db.append("updates", advance.updates.assign(night=night))
        for entry in advance.exemplars.items():
            db.run("INSERT OR IGNORE INTO exemplars VALUES (?, ?)", *entry)
        db.replace("regimes", walk.regime_table())
        crises, earlier = walk.crisis_table().set_index("name"), db.frame("SELECT * FROM crises").set_index("name")
        crises["pinned"] = earlier["pinned"].reindex(crises.index).fillna(pd.to_datetime(crises["pinned"]))
        db.replace("crises", crises.reset_index())

    def _outside(self, settings: Settings) -> dict[str, pd.Series]:
        held = archive.stored_outside(self.db)
        for name, series in settings.outside.items():
            patch, events = outside_patch(name, held.get(name), read_series(series.source, settings))
            archive.add_outside(self.db, name, patch)
            self._log_events(events)
        return archive.stored_outside(self.db)

    def _check_files(self) -> None:
        for name in self.folder.damaged(self.db):
            fault = f"{self.folder.path / name} is damaged or missing: it does not match its checksum"
            if name.startswith((STATE, BASE, version_path(self.db.version))):
                raise DataError(
                    f"{fault}; `regimecl rollback` recovers, and with --to {self.db.version} undoes nothing"
                )
            log.warning(fault)

    def _log_events(self, events: list[Event]) -> None:
        self.db.append("events", pd.DataFrame(events, columns=Event._fields).assign(night=self.db.next_night))
        lines = {True: list[str](), False: list[str]()}
        for event in events:
            lines[event.kind == "data"].append(f"{event.asset}: {event.message}".removeprefix(": "))
        for line in (*shortened(lines[False]), *shortened(lines[True])):
            log.warning(line)

    def _enter_assets(self, assets: pd.DataFrame) -> None:
        before = self.db.run("SELECT * FROM assets ORDER BY rowid")
        forecast = {row["asset"]: row["last_forecast"] for row in before}
        assets = assets.assign(last_forecast=assets["asset"].map(forecast)).astype(object)
        if assets.where(assets.notna(), None).to_numpy().tolist() != list(map(list, before)):
            self.db.replace("assets", assets)

    def _log_failure(self, error: Exception, sources: Sequence[Any]) -> None:
        self.db = self.folder.read()
        self.folder.tidy(self.db)
        if self.db.as_of is None:  # or a bare rerun would make a store of the sample
            metadata.sources_tonight(self.db, sources)
        self._close("failed", str(error) if isinstance(error, RegimeclError) else f"a bug: {error!r}")
        self.folder.commit(self.db)

    def _close(self, outcome: str, reason: str, **moved: Any) -> None:
        self.result = {"outcome": outcome, "reason": reason}
        self.db.close_night("retrain", outcome, reason, time.monotonic() - self._began, self._notices, **moved)


def _skipped_days(panel: Panel, cursor: "Cursor") -> list[Event]:
    """Bars that came only after a later training. The weights of their days are gone, so they get no forecast."""
    events = []
    for asset, span in zip(panel.assets, panel.spans(), strict=True):
        if asset not in cursor.walked:
            continue
        days = panel.days[span]
        skipped = days[(days > cursor.walked[asset]) & (days >= cursor.first_day) & (days < cursor.trained)]
        if len(skipped):
            first, last = skipped[0], skipped[-1]
            which = first if first == last else f"the {len(skipped)} sessions from {first} to {last}"
            message = f"no forecast is made for {which}: the prices came after the training of {cursor.trained}"
            events.append(Event("skipped", asset, message, first, last))
    return events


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


def _data_hash(prices: pd.DataFrame, outside: dict[str, pd.Series]) -> str:
    """A run's hash of the same prices, unless there are outside series too."""
    digest = prices_hash(prices)
    for series in outside.values():
        digest = hashlib.sha256(digest.encode() + series.to_csv(lineterminator="\n").encode()).hexdigest()
    return digest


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
