"""A store: the nightly job, and all that can be read from it."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from regimecl.display import DisplayedForecasts
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.saved import SavedForecasts
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Config, Settings
from regimecl.settings.dates import DateLike, last_day
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.database.files import version_path
from regimecl.store.database.mirror import Mirror
from regimecl.store.disk.folder import StoreFolder
from regimecl.store.monitoring.status import last_run, stale_now, status_of
from regimecl.store.tables import archive, extras, forgetting, ledger, outcomes
from regimecl.store.tables.metadata import stored_settings
from regimecl.store.tables.series import stored_series

if TYPE_CHECKING:
    from regimecl.store.nightly.job import Job


class Store(DisplayedForecasts):
    """A folder that a scheduler advances each night. The first `retrain` creates it.

    Each reading call sees the last night that was committed, never waits for one, and does not import torch.

    Args:
        path: The store's folder.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> store = rcl.Store("store")
        >>> store.retrain(prices, until="1990-11-30")["outcome"]
        'published'
        >>> store.retrain(prices, until="1990-12-03")["as_of"]
        '1990-12-03'
        >>> store.forecast().query("asset == 'KO' and horizon == 1")["model"].tolist()
        ['si+agem+replay', 'gjr-fhs']
        >>> store.backup("copy")
        >>> rcl.Store("copy").verify()
        []
        >>> store.rollback()["reason"]
        'rolled back from version ...'
    """

    def __init__(self, path: PathLike) -> None:
        self._folder = StoreFolder(path)
        self._tonight: Database | None = None

    def __repr__(self) -> str:
        try:
            status = self.status()
        except RegimeclError:
            return f"<Store {self.path}>"
        published = f"as of {status['as_of']}" if status["as_of"] else "with no forecast yet"
        return f"<Store {self.path} {published}, last night {status['outcome']}>"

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
        existing: bool = False,
        accept: str | Sequence[str] | None = None,
    ) -> dict[str, Any]:
        """Walk the new days up to `until`, inclusive, publish their forecasts, and return `status()`.

        Sources, settings and `set_aside` are remembered until a later call names others. When the settings name
        `portfolio.weights`, that portfolio's risk is published too.

        Args:
            *sources: Anything that `read_prices` takes.
            until: The last day that is read, inclusive. A day before yesterday replays history, without the clock.
            methods: The method that the store learns with.
            lead: The asset that regimes are read from; by default the first of the oldest.
            seed: Determines every random choice.
            base: What the methods start from: `default`, `none` or a folder that `pretrain` wrote.
            set_aside: Assets to leave out, as a list or joined by commas.
            repair: Adds to the remembered repairs. An empty list ends them all.
            config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
            progress: Called with a stage's name and the fraction of it that is done.
            existing: Whether to refuse to create a store, as a scheduled job should.
            accept: Assets whose revision is taken although it plants a jump the size of a split.

        Returns:
            The status, with the command's `exit_code`: 5 if the lead or an asset of the book is stale, 4 if the gate
            refused an update, 8 if the book was not published or the alert not delivered, and else 0. In each case all
            that could be forecast was published. Other trouble raises, and publishes nothing.
        """
        named: dict[str, Any] = {"until": until, "methods": methods, "lead": lead, "seed": seed, "base": base}
        named["store"] = {"set_aside": set_aside, "accept": accept}
        return self._job(sources, config, named, repair).run(existing, progress or silent)

    def verify(self) -> list[str]:
        """Check every file, and every row of the database. It only reads, so a night may be running.

        Returns:
            A line for each thing that is damaged, and none for a sound store.
        """
        from regimecl.store.disk.verification import damage

        return damage(self._folder)

    def backup(self, folder: PathLike) -> None:
        """Copy the store as its last night left it, and verify the copy. A night may be running.

        Args:
            folder: A new or empty folder. It appears whole or not at all, and is a store like this one.
        """
        from regimecl.store.disk.backup import back_up

        back_up(self._folder, folder)

    def rollback(self, to: int | None = None) -> dict[str, Any]:
        """Serve an earlier version from the next new day on, and return `status()`. The undone updates are skipped.

        The days walked, the regimes, the tails and every published forecast stay. A regime that the undone updates
        consolidated is lost to the learner, and a crisis that they pinned is pinned again.

        Whatever is damaged or pruned is rebuilt from the stored prices, so rolling back to the version that serves only
        repairs.

        Args:
            to: A number from `versions()`; by default the version that served before this one.

        Returns:
            The status, with the `version` that now serves.
        """
        with self._folder.held():
            from regimecl.store.nightly.reproduction import roll_back, rollback_target

            target = rollback_target(self._database(), to)  # a refusal migrates nothing
            with closing(self._folder.write()) as db:
                roll_back(db, target)
                if db.changes:
                    self._folder.commit(db)
        return self.status()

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
        return status_of(self._folder)

    def forecast(self) -> pd.DataFrame:
        """Each asset's latest rows of the ledger, the champion's and GJR-FHS's, with a column `stale`."""
        db = self._database()
        rows = ledger.latest(db)
        return rows.assign(stale=rows["asset"].isin(stale_now(db, last_run(self._folder, db)).assets))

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
        return ledger.read_ledger(self._database(), model=model, asset=asset, horizon=horizon and int(horizon))

    def changes(self) -> pd.DataFrame:
        """Why each asset's 99% VaR moved since its last session, as `Run.changes` gives it."""
        from regimecl.evaluation.backtesting.changes import explained

        return explained(self._attribution(), self._last_sessions())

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

    def reproduce(self, until: DateLike = None) -> pd.DataFrame:
        """The forecasts up to `until`, computed again from the stored data, settings and events alone.

        Args:
            until: The last day to compute, inclusive; all by default.

        Returns:
            The rows of the ledger, without their outcomes.
        """
        from regimecl.store.nightly.reproduction import reproduce

        db, last = self._database(), str(last_day(until) or "9999-12-31")
        night = db.value("SELECT max(night) FROM ledger WHERE date <= ?", last)
        rows = reproduce(db, night or db.value("SELECT min(night) FROM ledger"))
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
        rulings = db.frame("SELECT * FROM updates")[
            ["version", "date", "reason", "gate", "kept", "worst_crisis", "worst_ratio"]
        ]
        rows = db.frame("SELECT * FROM versions").merge(rulings)
        rows["seed"] = [int(seed) if isinstance(seed, str) else seed for seed in rows["seed"]]
        rows["stored"] = (
            rows["version"].map(version_path).add("model.json").isin(db.frame("SELECT * FROM files")["path"])
        )
        states = dict.fromkeys(db.lineage, "superseded") | {db.version: "serving"}
        rows["state"] = rows["version"].map(states).fillna("undone")
        return rows.drop(columns="exemplars")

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
        return self._exemplars(version).dropna(subset="asset", ignore_index=True)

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

        night = self._snapshot()
        prices = night._prices_of(str(night.settings.lead))
        return similar_days(prices, night.regimes(), night.memory(), night.crises(), count)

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
        night, settings = self._inside(db), stored_settings(db)
        return SavedForecasts(
            settings,
            night.quotes(),
            [settings.methods[0], GARCH],
            partial(ledger.figures, db),
            night._attribution(),
            night.updates(),
            self._stale_assets(db),
            cache(partial(extras.book_on, db, only=extras.HOLDINGS)),
            extras.record(db),
            cache(night.covariates),
        )

    def _stale_assets(self, db: Database) -> Collection[str]:
        if self._tonight:  # the last run that has ended says nothing of this one
            return [asset for (asset,) in db.run("SELECT asset FROM assets WHERE state != 'active'")]
        return stale_now(db, last_run(self._folder, db)).assets

    def _job(
        self, sources: Sequence[Any], config: Config, named: Mapping[str, Any], repair: str | Sequence[str] | None
    ) -> "Job":
        """The command line names settings that `retrain` has no argument for."""
        from regimecl.store.nightly.job import Job

        return Job(self._folder, self._inside, sources, config, named, repair)

    def _inside(self, night: Database) -> "Store":
        """This store as a night sees it before its commit."""
        store = Store(self.path)
        store._tonight = night
        return store

    def _snapshot(self) -> "Store":
        """For several reads that must all see one night. It holds a transaction open, so do not keep it."""
        return self._inside(self._database())

    def _exemplars(self, version: int | None = None) -> pd.DataFrame:
        """With the base's, which have no asset or date."""
        db = self._database()
        query = "SELECT exemplars.* FROM versions JOIN exemplars ON key = versions.exemplars WHERE version = ?"
        found = db.frame(query, str(db.version if version is None else version))
        if found.empty:
            raise SettingsError(f"there is no version {version}; versions() lists them")
        return unpacked(found["parquet"][0])

    def _figures(self, columns: Sequence[str]) -> pd.DataFrame:
        """Those columns of the whole ledger, in no order, which is far quicker than `ledger()`."""
        db = self._database()
        return Mirror.of(db, "ledger").rows(db, db.assets, columns)

    def _last_year_of_series(self) -> pd.DataFrame:
        db = self._database()
        return stored_series(db, since=pd.Timestamp(str(db.as_of)) - pd.DateOffset(years=1))

    def _prices_of(self, asset: str, night: int = archive.LATEST) -> pd.DataFrame:
        return archive.stored_prices(self._database(), night, {asset: ""})

    def _killed_runs(self) -> list[str]:
        """When each began, as the night after it noted."""
        notices = " ".join(text for (text,) in self._folder.read().run("SELECT notices FROM nights"))
        return re.findall(r"the run that began at (\S+)Z was killed", notices)

    def _served_losses(self) -> pd.DataFrame:
        return forgetting.served_losses(self._database())

    def _served_updates(self) -> pd.DataFrame:
        """Without those that a rollback undid."""
        updates = self.updates()
        return updates[updates["version"].isin(self._database().lineage)]

    def _undone_forecasts(self) -> dict[str, int]:
        return ledger.undone(self._database())

    def _last_outcomes(self, sessions: int) -> outcomes.LastOutcomes:
        return outcomes.last_outcomes(self._database(), sessions)

    def _last_sessions(self) -> pd.DataFrame:
        """The ledger's rows of each asset's last two."""
        return ledger.latest(self._database(), sessions=2)

    def _attribution(self) -> pd.DataFrame:
        return self._database().frame("SELECT * FROM attribution")

    def _database(self) -> Database:
        db = self._tonight or self._folder.read()
        if db.as_of is None and not self._tonight:
            cause = db.value("SELECT reason FROM nights ORDER BY night DESC") or "its first night has not ended"
            raise DataError(f"the store {self.path} has published nothing yet, so run `regimecl retrain`: {cause}")
        return db
