"""All that can be read from a store."""

import os
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from regimecl.display import DisplayedForecasts
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.saved import SavedForecasts
from regimecl.settings import GARCH, Settings, load_settings
from regimecl.settings.dates import DateLike, last_day
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.disk.folder import read
from regimecl.store.monitoring.status import stale_now, status_of
from regimecl.store.tables import archive, extras, forgetting, ledger
from regimecl.store.tables.series import stored_series


class StoreReader(DisplayedForecasts):
    """Each call sees the last night that was committed, never waits for one, and does not import torch."""

    def __init__(self, path: PathLike) -> None:
        self._path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path.expanduser raises on ~x)

    def __repr__(self) -> str:
        try:
            status = self.status()
        except RegimeclError:
            return f"<Store {self.path}>"
        published = f"as of {status['as_of']}" if status["as_of"] else "with no forecast yet"
        return f"<Store {self.path} {published}, last night {status['outcome']}>"

    @property
    def path(self) -> Path:
        return self._path

    @property
    def settings(self) -> Settings:
        """All of them, as the last good night used them."""
        return load_settings(self._database().get_metadata("settings"))

    def status(self) -> dict[str, Any]:
        """`as_of`, `version`, `outcome`, `reason`, `stale`, `notices` and more, as plain JSON data.

        Returns:
            `as_of` is the last day walked, and `version` the one that serves. `outcome`, `reason` and `last_run` are
            of the last run, `last_success` is when one last ended well, both in UTC, and `running` is whether one is
            under way. `stale` is whether any forecast is, and `stale_assets` says whose. `replay` is whether they came
            from a call with a past `until`. `book_fault` is why the book was not published, if it was not.
            `limit_use` has the published book's VaR over each of its limits.
            `suspect` has, by asset, the day of the jump that its forecast rests on. `new_breaches` counts the one-day
            99% VaRs that the last new prices breached. `damaged` lists the files that fail their checksum.
            `crisis_losses` has each pinned crisis's loss `now` and `at_pinning`. Each of the `assets` has a `state`:
            `active`, `behind` its market, `stopped` or `set-aside`.
        """
        return status_of(self.path)

    def forecast(self) -> pd.DataFrame:
        """Each asset's latest rows of the ledger, the champion's and GJR-FHS's, with a column `stale`."""
        db = self._database()
        rows = ledger.latest(db)
        return rows.assign(stale=rows["asset"].isin(stale_now(db).assets))

    def ledger(self, *, model: str | None = None, asset: str | None = None, horizon: int | None = None) -> pd.DataFrame:
        """Every forecast, with `realised_return` (a log return) and `breach` (of `var_99`) once they are known.

        Args:
            model: Only this model's; all by default.
            asset: Only this asset's; all by default.
            horizon: Only those over so many sessions; all by default.

        Returns:
            A row per model, asset, date and horizon. Figures are fractions over the horizon, and VaR and ES are
            positive losses. `pit`, for one day, is the forecast probability of a return under the realised one. It
            is read off the tails of the night before, so at a month's end it can differ slightly from a backtest's.
        """
        db = self._database()
        return ledger.presented(db, ledger.stored_rows(db, model=model, asset=asset, horizon=horizon and int(horizon)))

    def changes(self) -> pd.DataFrame:
        """Why each asset's 99% VaR moved since its last session, as `Run.changes` gives it."""
        from regimecl.evaluation.backtesting.changes import explained

        db = self._database()
        return explained(db.frame("SELECT * FROM attribution"), ledger.latest(db, sessions=2))

    def prices(self, night: int | None = None) -> pd.DataFrame:
        """The prices that were walked, as they stand or stood on a night. Each asset keeps the unit it came in.

        Args:
            night: A number from `nights()`; the last by default.

        Returns:
            The columns of `read_prices`.
        """
        return archive.stored_prices(self._database(), archive.LATEST if night is None else int(night))

    def covariates(self, night: int | None = None) -> pd.DataFrame:
        """The implied volatilities, events and outside series, as they stand or stood on a night.

        Args:
            night: A number from `nights()`; the last by default.

        Returns:
            A row per `name`, `asset`, `market` and `date`, with its `value` and the day from which it was `known`.
        """
        return stored_series(self._database(), archive.LATEST if night is None else int(night))

    def quotes(self) -> pd.DataFrame:
        """`prices()` in the unit and currency of each source's last close, at which a book's quantities are valued."""
        return archive.quoted_prices(self._database())

    def nights(self) -> pd.DataFrame:
        """A row per run that changed something or failed, rollbacks included."""
        return read(self.path).frame("SELECT * FROM nights").drop(columns="notices")

    def events(self) -> pd.DataFrame:
        """Revisions, rollbacks, assets that came and went, and the reader's remarks, each with its night."""
        return read(self.path).frame("SELECT * FROM events")

    def versions(self) -> pd.DataFrame:
        """A row per version: its origin, its gate figures, its `state` and whether its files are `stored`."""
        db = self._database()
        query = """
            SELECT version, date, reason, gate, kept, worst_crisis, worst_ratio,
                'versions/' || version || '/model.json' IN (SELECT path FROM files) AS stored
            FROM updates
        """
        rows = db.frame("SELECT * FROM versions").merge(db.frame(query)).drop(columns="exemplars")
        rows["seed"] = list(map(int, rows["seed"]))
        states = dict.fromkeys(db.lineage, "superseded") | {db.version: "serving"}
        return rows.assign(state=rows["version"].map(states).fillna("undone"))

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
        return exemplars(self._database(), version).dropna(subset="asset", ignore_index=True)

    def regimes(self) -> pd.DataFrame:
        """The lead asset's regimes, as `detect_regimes` gives them."""
        return self._database().frame("SELECT * FROM regimes")

    def crises(self) -> pd.DataFrame:
        """The named and detected crises, with the day on which each was `pinned` in memory."""
        return self._database().frame("SELECT * FROM crises")

    def days_like_today(self, count: int = 5) -> pd.DataFrame:
        """The past days on which the lead asset was most like its last, and what followed. It is not a forecast.

        Args:
            count: The most rows of each kind.

        Returns:
            The table of `Run.days_like_today`.
        """
        from regimecl.evaluation.similar_days import similar_days

        prices = archive.stored_prices(self._database(), since={str(self.settings.lead): ""})
        return similar_days(prices, self.regimes(), self.memory(), self.crises(), count)

    def crisis_losses(self) -> pd.DataFrame:
        """Each version's QLIKE `loss` on each crisis that was pinned by then, beside the loss `at_pinning`.

        `source` is `prices` for the store's own days, and `base` for the base's memory. It is `gate` where the store
        kept only the gate's held-out days of a crisis, whose loss is averaged over the horizons.
        """
        return forgetting.crisis_losses(self._database())

    def retention(self) -> pd.DataFrame:
        """The QLIKE `loss` on each closed `regime` of the `version` that served last in that regime or `after` it."""
        return forgetting.retention(self._database())

    def extras(self, history: bool = False) -> dict[str, pd.DataFrame]:
        """Tables published beside the forecasts, such as portfolio risk: the latest of each, or all, with `as_of`."""
        return extras.read(self._database(), history)

    def book(self, until: DateLike = None) -> BookFigures | None:
        """The book as it was last published, with the `record` of every published VaR and the P&L that followed.

        Args:
            until: The last day to look at, inclusive. By default it is the latest book, which is also marked `stale`
                if a forecast that it rests on has since become so.

        Returns:
            The figures and tables that `portfolio_risk` gives, or None if no book has been published.
        """
        db = self._database()
        if (book := extras.book_on(db, last_day(until) or db.as_of)) is None:
            return None
        record = extras.record(db)
        book = replace(book, record=record[record["realised_on"] <= book.as_of])
        if until:
            return book
        return book.marked(db.assets if book.as_of < pd.Timestamp(str(db.as_of)) else self._stale_assets(db))

    def saved_forecasts(self) -> SavedForecasts:
        """What `portfolio_risk` and the strategies read of the store, all as one night left it."""
        db = self._database()
        settings = load_settings(db.get_metadata("settings"))
        return SavedForecasts(
            settings,
            archive.quoted_prices(db),
            cache(partial(stored_series, db)),
            {model: partial(ledger.figures, db, model) for model in (settings.champion, GARCH)},
            db.frame("SELECT * FROM attribution"),
            db.frame("SELECT * FROM updates"),
            self._stale_assets(db),
            extras.published(db),
        )

    def _stale_assets(self, db: Database) -> Collection[str]:
        return stale_now(db).assets

    def _database(self) -> Database:
        db = read(self.path)
        if db.as_of is None:
            cause = db.value("SELECT reason FROM nights ORDER BY night DESC") or "its first night has not ended"
            raise DataError(f"the store {self.path} has published nothing yet, so run `regimecl retrain`: {cause}")
        return db


def exemplars(db: Database, version: int | None = None) -> pd.DataFrame:
    """Of a version, or of the one that serves. Those of the base have no asset or date."""
    query = "SELECT exemplars.* FROM versions JOIN exemplars ON key = versions.exemplars WHERE version = ?"
    found = db.frame(query, str(db.version if version is None else version))
    if found.empty:
        raise SettingsError(f"there is no version {version}; versions() lists them")
    return unpacked(found["parquet"][0])
