"""One folder of results: a run or a store."""

import datetime as dt
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Thread

import pandas as pd

from regimecl.dashboard.ledger_tests import FEW_ASSETS, start_tests
from regimecl.errors import DataError, RegimeclError
from regimecl.evaluation.backtesting import run_folder
from regimecl.evaluation.backtesting.run import Run, load_run
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.store.database import file as store_folder
from regimecl.store.store import Store
from regimecl.views.blocks import ReportSection
from regimecl.views.ledger import ledger_run
from regimecl.views.today.freshness import Freshness, backtest_freshness, job_status, store_freshness
from regimecl.views.today.last_day import LastDay

_OF_STORES = (store_folder.MANIFEST, store_folder.DATABASE)
_OF_RUNS = (run_folder.MANIFEST, "forecasts.parquet")
"""Either is enough, so that a folder that has lost one is reported as damaged."""
_MOST_SECTIONS = 32


def holds_results(folder: Path) -> bool:
    return _has_any(folder, _OF_RUNS) or _has_any(folder, _OF_STORES)


def stamp_of(folder: Path) -> dict[str, int]:
    """It changes whenever the results do."""
    stamp = {}
    for name in (*_OF_RUNS, *_OF_STORES, "extras"):
        with suppress(OSError, ValueError):
            stamp[name] = (folder / name).stat().st_mtime_ns
    if _has_any(folder, _OF_STORES):
        with suppress(RegimeclError, OSError):  # while a reader has it open, a night leaves the database's time alone
            stamp["nights"] = len(Store(folder).nights())
    return stamp


def state_of(folder: Path) -> object:
    """All that a page depends on. A run of the job may change only the status, and figures go stale by the clock."""
    status = None
    if _has_any(folder, _OF_STORES):
        with suppress(RegimeclError, OSError):
            status = Store(folder).status()
    return stamp_of(folder), status, dt.date.today()


def _has_any(folder: Path, names: tuple[str, ...]) -> bool:
    with suppress(OSError, ValueError):
        return any((folder / name).is_file() for name in names)
    return False


class Results:
    """What a folder held when it was opened. Each part is read when first used, and raises DataError if damaged."""

    def __init__(self, folder: Path, uploaded: bool = False) -> None:
        self.folder, self.stamp, self.built_ahead, self.uploaded = folder, stamp_of(folder), False, uploaded
        if not holds_results(folder):
            raise DataError(
                f"{folder} is missing, or is neither a run folder nor a store; check the path, or make one with "
                "`regimecl backtest --out DIR` or `regimecl retrain --store DIR`"
            )
        self.store = Store(folder) if _has_any(folder, _OF_STORES) else None
        self.verdict: ReportSection | None = None
        """The latest that was drawn of this folder, which stands in while a new night is tested."""
        self._section = lru_cache(_MOST_SECTIONS)(lambda view, *choices: view(self.run, *choices))

    def section(self, view: Callable[..., ReportSection], *choices: Hashable) -> ReportSection:
        """`view(run, *choices)`, remembered, since Streamlit runs the whole page again for each control."""
        return self._section(view, *choices)

    def is_tested(self, patience: float | None = 0) -> bool:
        """Whether `run` can give its tests without a long wait. The first call starts those of a large store."""
        if not self.store or len(self.run.assets) <= FEW_ASSETS:
            return True
        self._testing.join(patience)
        return not self._testing.is_alive()

    def freshness(self) -> Freshness:
        """Never remembered, as it changes with the clock and with each run of the job."""
        as_of, today = self.last.as_of, dt.date.today()
        return store_freshness(job_status(self.store), today) if self.store else backtest_freshness(as_of, today)

    def book(self) -> BookFigures | None:
        """The last that a store published. Never remembered, as it goes stale by the clock."""
        return self.store.book() if self.store else None

    @cached_property
    def book_before(self) -> pd.Timestamp:
        """The day of the last book that the store published before that of its forecasts, or else that day's eve."""
        eve = self.last.as_of - pd.Timedelta(days=1)
        book = self.store and self.store.book(eve)
        return book.as_of if book else self.last.checks.previous or eve

    @cached_property
    def run(self) -> Run:
        """For a store, its ledger."""
        return ledger_run(self.store) if self.store else load_run(self.folder)

    @cached_property
    def _testing(self) -> Thread:
        assert self.store
        return start_tests(self.store, self.run)

    @cached_property
    def last(self) -> LastDay:
        return LastDay.of_store(self.store, self.run) if self.store else LastDay.of_run(self.run)
