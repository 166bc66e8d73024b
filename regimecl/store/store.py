"""A store: the nightly job, and the calls that look after it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from regimecl.io.atomic import PathLike
from regimecl.progress import Progress, silent
from regimecl.settings import Config
from regimecl.settings.dates import DateLike, last_day
from regimecl.store.disk.backup import back_up
from regimecl.store.disk.folder import damage, held, writing
from regimecl.store.reading import StoreReader


class Store(StoreReader):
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
        from regimecl.store.nightly.job import Call, retrain

        named: dict[str, Any] = {"until": until, "methods": methods, "lead": lead, "seed": seed, "base": base}
        named["store"] = {"set_aside": set_aside, "accept": accept}
        return retrain(self.path, Call(sources, config, named, repair), existing, progress or silent)

    def verify(self) -> list[str]:
        """Check every file, and every row of the database. It only reads, so a night may be running.

        Returns:
            A line for each thing that is damaged, and none for a sound store.
        """
        return damage(self.path)

    def backup(self, folder: PathLike) -> None:
        """Copy the store as its last night left it, and verify the copy. A night may be running.

        Args:
            folder: A new or empty folder. It appears whole or not at all, and is a store like this one.
        """
        back_up(self.path, folder)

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
        with held(self.path):
            from regimecl.store.nightly.reproduction import roll_back, rollback_target

            target = rollback_target(self._database(), to)  # a refusal migrates nothing
            with writing(self.path) as db:
                roll_back(db, target)
        return self.status()

    def reproduce(self, until: DateLike = None) -> pd.DataFrame:
        """The forecasts up to `until`, computed again from the stored data, settings and events alone.

        Args:
            until: The last day to compute, inclusive; all by default.

        Returns:
            The rows of the ledger, without their outcomes.
        """
        from regimecl.store.nightly.reproduction import reproduce

        return reproduce(self._database(), str(last_day(until) or "9999-12-31"))
