"""One folder of results: a run or a store."""

import datetime as dt
import operator
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, lru_cache
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from regimecl.dashboard.jobs import Job
from regimecl.dashboard.tasks import ledger_tests
from regimecl.errors import DataError, RegimeclError
from regimecl.evaluation.backtesting import run_folder
from regimecl.evaluation.backtesting.run import Run, load_run
from regimecl.store.database.file import DATABASE, MANIFEST
from regimecl.store.store import Store
from regimecl.views.blocks import ReportSection
from regimecl.views.book.today import book_today
from regimecl.views.ledger import last_day_of, ledger_run
from regimecl.views.store.job import job_status, store_freshness
from regimecl.views.today.freshness import Freshness, backtest_freshness
from regimecl.views.today.last_day import LastDay

FEW_ASSETS = 25
"""So many are tested sooner than a process starts."""

_OF_STORES = (MANIFEST, DATABASE)
_OF_EITHER = (*_OF_STORES, run_folder.MANIFEST, "forecasts.parquet")
"""One is enough, so that a folder that has lost another is reported as damaged."""
_MOST_KEPT = 64


def holds_results(folder: Path, names: tuple[str, ...] = _OF_EITHER) -> bool:
    return any(isfile(folder / name) for name in names)  # noqa: PTH113 (it never raises)


def stamp_of(folder: Path) -> dict[str, int]:
    """It changes whenever the results do."""
    stamp = {}
    for name in (*_OF_EITHER, "extras"):
        with suppress(OSError, ValueError):
            stamp[name] = (folder / name).stat().st_mtime_ns
    if DATABASE in stamp:
        with suppress(RegimeclError, OSError):  # while a reader has it open, a night leaves the database's time alone
            stamp["nights"] = len(Store(folder).nights())
    return stamp


def state_of(folder: Path) -> object:
    """All that a page depends on. A run of the job may change only the status, and figures go stale by the clock."""
    status = None
    if holds_results(folder, _OF_STORES):
        with suppress(RegimeclError, OSError):
            status = Store(folder).status()
    return stamp_of(folder), status, dt.date.today()


class Results:
    """What a folder held when it was opened. Each part is read when first used, and raises DataError if damaged."""

    def __init__(self, folder: Path, uploaded: bool = False, verdict: ReportSection | None = None) -> None:
        self.folder = folder
        self.stamp = stamp_of(folder)
        self.built_ahead = False
        self.uploaded = uploaded
        if not holds_results(folder):
            raise DataError(
                f"{folder} is missing, or is neither a run folder nor a store; check the path, or make one with "
                "`regimecl backtest --out DIR` or `regimecl retrain --store DIR`"
            )
        self.store = Store(folder) if holds_results(folder, _OF_STORES) else None
        self.verdict = verdict
        """The latest that was drawn of this folder, which stands in while a new night is tested."""
        self.kept: Callable[..., Any] = lru_cache(_MOST_KEPT)(operator.call)
        """Calls a function with its arguments only once, since Streamlit runs the whole page again for each control."""
        self._seen: object = None

    def section(self, view: Callable[..., ReportSection], *choices: Hashable) -> ReportSection:
        return self.kept(view, self.run, *choices)

    def is_tested(self, patience: float | None = 0) -> bool:
        """Whether `run` can give its tests without a long wait. The first call starts those of a large store.

        If their process fails, the run makes them itself when asked, and so meets the cause.
        """
        if not self.store or len(self.run.assets) <= FEW_ASSETS:
            return True
        self._testing.join(patience)
        if "result" in self._testing.report:
            self.run._validation = self._testing.report["result"]
            return True
        return not self._testing.is_alive()

    def freshness(self) -> Freshness:
        """It changes with the clock and with each run of the job. Until then it is the same object."""
        last = self.last
        today = dt.date.today()
        status = self.store and job_status(self.store)
        if self._seen != (today, status):
            self._freshness = store_freshness(status, today) if status else backtest_freshness(last, today)
            self._seen = today, status
        return self._freshness

    def book_today(self, freshness: Freshness) -> ReportSection | None:
        """Its breaches are those since the book that was published before the forecasts' day, or else since its eve."""
        if not (self.store and (book := self.store.book())):
            return None
        before = self.store.book(eve := self.last.as_of - pd.Timedelta(days=1))
        return book_today(
            book, freshness, self.last.as_of, before.as_of if before else self.last.checks.previous or eve
        )

    @cached_property
    def run(self) -> Run:
        """For a store, its ledger."""
        return ledger_run(self.store) if self.store else load_run(self.folder)

    @cached_property
    def last(self) -> LastDay:
        return last_day_of(self.store, self.run) if self.store else LastDay.of_run(self.run)

    @cached_property
    def _testing(self) -> Job:
        return Job(ledger_tests, self.folder)
