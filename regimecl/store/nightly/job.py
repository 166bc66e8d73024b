"""One call of `retrain`: whether a store may be made, its night and its book, and the alert after them."""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from regimecl.errors import RegimeclError, SettingsError, SourceError
from regimecl.io.tables import records
from regimecl.portfolio.risk.saved import KeepsForecasts
from regimecl.progress import Progress
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.store.database.connection import Database
from regimecl.store.disk.folder import StoreFolder
from regimecl.store.monitoring.alerts import alert
from regimecl.store.monitoring.staleness import needed_assets
from regimecl.store.monitoring.status import BOOK_FAULT, asset_notices, last_run, stale_now, status_of
from regimecl.store.nightly.night import Night
from regimecl.store.tables import metadata

log = logging.getLogger(__name__)

REJECTED_EXIT_CODE = 4
INCOMPLETE_EXIT_CODE = 8
"""The forecasts stand, but the book was not published or the alert was not delivered."""
_BOOK_INPUTS = "book inputs"
_STRATEGIES = {"trading", "strategy", "allocation"}


@dataclass
class Job:
    folder: StoreFolder
    inside: Callable[[Database], KeepsForecasts]
    """The store as a night sees it before its commit."""
    sources: Sequence[Any]
    config: Config
    named: Mapping[str, Any]
    """The settings that beat `config`. Both are loaded inside the night, so that a fault in them is its failure."""
    repair: str | Sequence[str] | None
    _book_breaches: list[dict[str, Any]] = field(default_factory=list)
    _book_fault: str | None = None
    _book_is_new: bool = False

    def run(self, existing: bool, progress: Progress) -> dict[str, Any]:
        try:
            with self.folder.held(self._first_call(existing) if self.folder.is_vacant() else None):
                night = Night(self.folder, self._publish_book, progress)
                night.run(self.sources, self._settings)
                status = status_of(self.folder) | night.result
                blocked = self._note_stale_forecasts(night)
        except Exception as error:
            code = error.exit_code if isinstance(error, RegimeclError) else 1
            self._alert(["failed"], code, {"outcome": "failed", "reason": str(error)})
            raise
        for notice in asset_notices([row for row in status["assets"] if row["state"] == "set-aside"], status["lead"]):
            log.warning(notice)
        rejected = status["outcome"] == "rejected"
        code = SourceError.exit_code if blocked else REJECTED_EXIT_CODE * rejected
        status["exit_code"] = code or INCOMPLETE_EXIT_CODE * bool(self._book_fault)
        causes = {"rejected": rejected, "breach": len(night.breaches) or self._book_breaches, "dropped": night.dropped}
        causes |= {"stale": status["stale"], "suspect": night.suspect, "book": self._book_fault}
        causes |= {"damaged": status["damaged"]}
        causes["limit"] = self._book_is_new and max(status["limit_use"].values(), default=0) > 1
        if alerts := [name for name, found in causes.items() if found]:
            breaches = {"breaches": records(night.breaches), "book_breaches": self._book_breaches}
            if not self._alert(alerts, status["exit_code"], status | breaches | {"dropped": night.dropped}):
                status["exit_code"] = code or INCOMPLETE_EXIT_CODE
        return status

    def _note_stale_forecasts(self, night: Night) -> bool:
        """Log them, and say whether the job must fail for one. Neither a replay nor a store's first night does."""
        db = self.folder.read()
        stale = stale_now(db, last_run(self.folder, db))
        for notice in stale.notices:
            log.warning(notice)
        # A book that could not be published may hold any asset.
        needed = stale.assets if self._book_fault else needed_assets(db)
        return not (night.replay or night.first) and not needed.isdisjoint(stale.assets)

    def _settings(self, db: Database) -> Settings:
        given = load_settings(self.config, **self.named)
        given = given if self.sources else metadata.with_first_call(db, given)
        return given if self.repair is None else metadata.with_repairs(db, given, self.repair)

    def _first_call(self, existing: bool) -> Callable[[Database], None]:
        """What a new store is told before anything else. Raises if none should be made."""
        path, begun = self.folder.path, self.folder.was_begun()
        if existing or (begun and not self.sources):
            cause = "its first call was cut short" if begun else "check the path"
            raise SettingsError(f"there is no store at {path} ({cause}); `regimecl retrain SOURCE...` makes one")
        given = load_settings(load_settings(self.config, **self.named), data={"repair": self.repair})
        if not self.sources:
            log.warning(
                f"NO SOURCE WAS GIVEN, so {path} becomes a new store of the bundled SAMPLE, which is for tests and "
                "examples only; a scheduled job should pass --existing"
            )
        return partial(metadata.begin, sources=self.sources, given=given)

    def _publish_book(self, db: Database, as_of: str) -> None:
        """Once per `as_of`, and again if its prices or positions change. A fault never holds the forecasts back."""
        portfolio = metadata.stored_settings(db).portfolio
        before, inputs = db.get_metadata(_BOOK_INPUTS, {}), _book_inputs(db, portfolio)
        published = db.run("SELECT 1 FROM extras WHERE name = 'portfolio_risk' AND as_of = ?", as_of)
        changed = any(before[key] != inputs[key] for key in before.keys() & inputs.keys())
        if portfolio.weights is not None and (changed or not published):
            from regimecl.store.tables.book import publish_book  # slow to import

            try:
                self._book_breaches, notices = publish_book(db, self.inside(db), as_of)
            except RegimeclError as error:
                self._book_fault = _for_the_job(f"portfolio risk was not published: {error}")
                log.warning(self._book_fault)
            else:
                db.set_metadata(_BOOK_INPUTS, inputs)
                self._book_is_new = True
                for notice in notices:
                    log.warning(_for_the_job(notice))
        db.set_metadata(BOOK_FAULT, self._book_fault)

    def _alert(self, alerts: list[str], exit_code: int, details: dict[str, Any]) -> bool:
        return alert(self.config, {"store": str(self.folder.path), "alerts": alerts, "exit_code": exit_code} | details)


def _book_inputs(db: Database, portfolio: PortfolioSettings) -> dict[str, Any]:
    """What a book's figures change with. A file of positions that has been taken away is no change."""
    inputs = {"bars": db.rows_in("bars"), "settings": portfolio.model_dump_json(exclude=_STRATEGIES)}
    inputs["series"] = db.rows_in("series")
    with suppress(OSError):
        if isinstance(portfolio.weights, str):
            inputs["positions"] = hashlib.sha256(Path(portfolio.weights).read_bytes()).hexdigest()
    return inputs


def _for_the_job(advice: str) -> str:
    """`retrain` has none of the book's flags, and its own --capital is that of a P&L."""
    return re.sub(r"--(capital|currency|weights)\b( \(setting [\w.]+\))?", r"portfolio.\1", advice)
