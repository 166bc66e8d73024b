"""A store: the nightly job, and all that can be read from it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.portfolio.published import PublishedBook, PublishedForecasts
from regimecl.progress import Progress, silent
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike, last_day
from regimecl.store import archive, ledger
from regimecl.store.alerts import alert, records
from regimecl.store.database import Database, packed, unpacked
from regimecl.store.folder import StoreFolder
from regimecl.store.metadata import stored_settings, with_repairs
from regimecl.store.status import asset_notices, is_stale, status_of

log = logging.getLogger(__name__)

REJECTED_EXIT_CODE = 4


class Store(PublishedForecasts):
    """A folder that a scheduler advances each night. The first `retrain` creates it.

    Each reading call sees the last night that was committed, takes no lock, writes nothing and does not import torch.

    Args:
        path: The store's folder.
    """

    def __init__(self, path: PathLike) -> None:
        self._folder = StoreFolder(path)

    def __repr__(self) -> str:
        return f"<Store {self.path}>"

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def settings(self) -> Settings:
        """All of them, as the last good night used them."""
        return stored_settings(self._database())

    def retrain(
        self,
        *sources: Any,
        until: DateLike = None,
        methods: str | Sequence[str] | None = None,
        lead: str | None = None,
        seed: int | None = None,
        base: PathLike | None = None,
        set_aside: str | Sequence[str] | None = None,
        repair: str | Sequence[str] | None = None,
        config: Config = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Walk the new days up to `until`, inclusive, publish their forecasts, and return `status()`.

        Sources, settings and `set_aside` are remembered until a later call names others. When the settings name
        `portfolio.weights`, that portfolio's risk is published too.

        Args:
            *sources: Anything that `read_prices` takes.
            until: The last day that is read, inclusive.
            methods: The method that the store learns with.
            lead: The asset that regimes are read from; by default the first of the oldest.
            seed: Determines every random choice.
            base: What the methods start from: `default`, `none` or a folder that `pretrain` wrote.
            set_aside: Assets to leave out, as a list or joined by commas.
            repair: Adds to the remembered repairs. An empty list ends them all.
            config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
            progress: Called with a stage's name and the fraction of it that is done.

        Returns:
            The status. If the gate refused an update, its `outcome` is `rejected`, and the forecasts are still
            published. Other trouble raises, and publishes nothing.
        """
        from regimecl.store.night import Night

        aside = None if set_aside is None else {"set_aside": set_aside}
        given = load_settings(config, until=until, methods=methods, lead=lead, seed=seed, base=base, store=aside)
        try:
            with self._folder.held(create=True):
                night = Night(self._folder, progress or silent)
                night.run(sources, given if repair is None else with_repairs(night.db, given, repair))
                status = self.status() | night.result
        except Exception as error:
            code = error.exit_code if isinstance(error, RegimeclError) else 1
            self._alert(given, ["failed"], code, {"outcome": "failed", "reason": str(error)})
            raise
        for notice in asset_notices([row for row in status["assets"] if row["state"] == "set-aside"], status["lead"]):
            log.warning(notice)
        of_book = self._publish_portfolio()
        rejected, breached = status["outcome"] == "rejected", len(night.breaches) or of_book
        causes = {"rejected": rejected, "breach": breached, "dropped": night.dropped, "stale": status["stale"]}
        if alerts := [name for name, found in causes.items() if found]:
            details = status | {"breaches": records(night.breaches), "book_breaches": of_book, "dropped": night.dropped}
            self._alert(given, alerts, REJECTED_EXIT_CODE if rejected else 0, details)
        return status

    def rollback(self, to: int | None = None) -> dict[str, Any]:
        """Serve an earlier version from the next new day on, and return `status()`. The undone updates are skipped.

        Whatever is damaged or pruned is rebuilt from the stored prices, so rolling back to the version that serves only
        repairs.

        Args:
            to: A number from `versions()`; by default the version that served before this one.

        Returns:
            The status, with the `version` that now serves.
        """
        with self._folder.held():
            from regimecl.store.reproduction import roll_back

            roll_back(self._folder, self._database(), to)
            return self.status()

    def status(self) -> dict[str, Any]:
        """`as_of`, `version`, `outcome`, `reason`, `stale`, `notices` and more, as plain JSON data."""
        return status_of(self._folder)

    def forecast(self) -> pd.DataFrame:
        """Each asset's latest rows of the ledger, the champion's and GJR-FHS's, with a column `stale`."""
        db = self._database()
        return ledger.latest(db, is_stale(db))

    def ledger(self, *, model: str | None = None, asset: str | None = None, horizon: int | None = None) -> pd.DataFrame:
        """Every forecast, with `realised_return` (a log return) and `breach` (of `var_99`) once they are known.

        Args:
            model: Only this model's; all by default.
            asset: Only this asset's; all by default.
            horizon: Only those over so many sessions; all by default.

        Returns:
            A row per model, asset, date and horizon. Figures are fractions over the horizon, and VaR and ES are
            positive losses.
        """
        return ledger.read_ledger(self._folder, self._database(), model=model, asset=asset, horizon=horizon)

    def changes(self) -> pd.DataFrame:
        """Why each asset's 99% VaR moved since its last session, as `Run.changes` gives it."""
        from regimecl.backtesting.changes import explained

        recent = self.ledger(model=self.settings.methods[0]).groupby(["asset", "horizon"]).tail(2)
        return explained(self._attribution(), recent)

    def prices(self, night: int | None = None) -> pd.DataFrame:
        """The prices that were walked, as they stand or stood on a night. Each asset keeps the unit it came in.

        Args:
            night: A number from `nights()`; the last by default.

        Returns:
            The columns of `read_prices`.
        """
        return archive.stored_prices(self._folder, self._database(), archive.LATEST if night is None else int(night))

    def reproduce(self, until: DateLike = None) -> pd.DataFrame:
        """The forecasts up to `until`, computed again from the stored data, settings and events alone.

        Args:
            until: The last day to compute, inclusive; all by default.

        Returns:
            The rows of the ledger, without their outcomes.
        """
        from regimecl.store.reproduction import reproduce

        db, last = self._database(), str(last_day(until) or "9999-12-31")
        night = db.value("SELECT max(night) FROM ledger WHERE date <= ?", last)
        rows = reproduce(self._folder, db, night or db.value("SELECT min(night) FROM ledger"))
        return rows[rows["date"] <= last].reset_index(drop=True)

    def nights(self) -> pd.DataFrame:
        """A row per run that changed something or failed, rollbacks included."""
        return self._folder.read().frame("SELECT * FROM nights").drop(columns="notices")

    def events(self) -> pd.DataFrame:
        """Revisions, rollbacks, assets that came and went, and the reader's remarks, each with its night."""
        return self._folder.read().frame("SELECT * FROM events")

    def versions(self) -> pd.DataFrame:
        """A row per version: its origin, its gate figures, its `state` and whether its files are `stored`."""
        db = self._database()
        rows = db.frame("""
            SELECT versions.*, reason, gate, kept, worst_crisis, worst_ratio,
                'versions/' || version || '/model.json' IN (SELECT path FROM files) AS stored
            FROM versions JOIN updates USING (version, date) ORDER BY version
        """)
        parents = dict(map(tuple, db.run("SELECT version, parent FROM versions")))
        states, ancestor = {db.version: "serving"}, db.version
        while ancestor := parents[ancestor]:
            states[ancestor] = "superseded"
        rows["state"] = rows["version"].map(states).fillna("undone")
        return rows.drop(columns="exemplars").astype({"stored": bool})

    def updates(self) -> pd.DataFrame:
        """Every training, refused ones too: a run's table of that name, with `night` and the `version` after it."""
        return self._database().frame("SELECT * FROM updates")

    def memory(self, version: int | None = None) -> pd.DataFrame:
        """The exemplar days of a version, pruned or not; by default, of the one that serves.

        Args:
            version: A number from `versions()`.

        Returns:
            A row per asset and day that is held, with its `crisis` and `role`.
        """
        db = self._database()
        query = "SELECT parquet FROM versions JOIN exemplars ON key = versions.exemplars WHERE version = ?"
        table = db.value(query, str(db.version if version is None else version))
        if table is None:
            raise SettingsError(f"there is no version {version}; versions() lists them")
        return unpacked(table)

    def regimes(self) -> pd.DataFrame:
        """The lead asset's regimes, as `detect_regimes` gives them."""
        return self._database().frame("SELECT * FROM regimes")

    def crises(self) -> pd.DataFrame:
        """The named and detected crises, with the day on which each was `pinned` in memory."""
        return self._database().frame("SELECT * FROM crises")

    def extras(self, history: bool = False) -> dict[str, pd.DataFrame]:
        """Tables published beside the forecasts, such as portfolio risk: the latest of each, or all, with `as_of`."""
        latest = "SELECT name, max(as_of) AS as_of, parquet FROM extras GROUP BY 1"
        found: dict[str, list[pd.DataFrame]] = {}
        for row in self._database().run("SELECT * FROM extras" if history else latest):
            found.setdefault(row["name"], []).append(unpacked(row["parquet"]).assign(as_of=pd.Timestamp(row["as_of"])))
        return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}

    def add_extras(self, make: Callable[["Store"], Mapping[str, pd.DataFrame]]) -> None:
        """Publish the tables that `make` derives from the store, once per `as_of`. No night can come between."""
        with self._folder.held():
            db = self._database()
            if not db.run("SELECT 1 FROM extras WHERE as_of = ?", db.as_of):
                for name, table in make(self).items():
                    db.run("INSERT INTO extras VALUES (?, ?, ?)", name, db.as_of, packed(table))
                self._folder.commit(db)

    def _publish_portfolio(self) -> list[dict[str, Any]]:
        """Gives the book's new breaches. The forecasts are out by now, so a fault in the weights is only a notice."""
        breaches = []

        def tables(store: Store) -> dict[str, pd.DataFrame]:
            from regimecl.store.book import assess  # slow to import, and most calls only read

            book = assess(store)
            breaches.extend(book.breaches.to_dict("records"))
            for notice in book.notices:
                log.warning(notice)
            return book.tables

        try:
            if self.settings.portfolio.weights is not None:
                self.add_extras(tables)
        except RegimeclError as error:
            log.warning(f"portfolio risk was not published: {error}")
        return breaches

    def _attribution(self) -> pd.DataFrame:
        from regimecl.backtesting.tables import typed

        db = self._database()
        kept = db.value("SELECT count(*) FROM sqlite_master WHERE name = 'changes'")
        return typed("attribution", db.frame("SELECT * FROM changes") if kept else None)

    def _volatilities(self, model: str, horizons: Sequence[int]) -> pd.DataFrame:
        return ledger.volatilities(self._folder, self._database(), model, horizons)

    def _book_on(self, day: np.datetime64) -> PublishedBook | None:
        query = """
            SELECT parquet FROM extras WHERE name = ?
            AND as_of = (SELECT max(as_of) FROM extras WHERE name = 'portfolio_positions' AND as_of <= ?)
        """
        db = self._database()
        about, positions = (db.value(query, f"portfolio_{name}", str(day)) for name in ("risk", "positions"))
        return PublishedBook(unpacked(about).iloc[0], unpacked(positions)) if positions else None

    def _database(self) -> Database:
        db = self._folder.read()
        if db.as_of is None:
            cause = db.value("SELECT reason FROM nights ORDER BY night DESC") or "its first night has not ended"
            raise DataError(f"the store {self.path} has published nothing yet, so run `regimecl retrain`: {cause}")
        return db

    def _alert(self, given: Settings, alerts: list[str], exit_code: int, details: dict[str, Any]) -> None:
        alert(given.store, {"store": str(self.path), "alerts": alerts, "exit_code": exit_code} | details)
