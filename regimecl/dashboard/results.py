"""One folder of results: a run or a store."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd

from regimecl.api.run import Run, load_run
from regimecl.api.store import ledger_run
from regimecl.backtesting import run_folder
from regimecl.errors import DataError
from regimecl.reporting.blocks import ReportSection
from regimecl.store import folder as store_folder
from regimecl.store.store import Store

_MARKS = (run_folder.MANIFEST, store_folder.MANIFEST, store_folder.DATABASE, "extras")
_MOST_SECTIONS = 32


def stamp_of(folder: Path) -> dict[str, int]:
    """It changes whenever the results do, and is empty for a folder that holds none."""
    stamp = {}
    for name in _MARKS:
        with suppress(OSError, ValueError):
            stamp[name] = (folder / name).stat().st_mtime_ns
    return stamp


class Results:
    """What a folder held when it was opened. Each part is read when first used, and raises DataError if damaged."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.stamp = folder, stamp_of(folder)
        if not self.stamp:
            raise DataError(
                f"{folder} is missing, or is neither a run folder nor a store; check the path, or make one with "
                "`regimecl backtest --out DIR` or `regimecl retrain --store DIR`"
            )
        self.store = Store(folder) if {store_folder.MANIFEST, store_folder.DATABASE} & set(self.stamp) else None
        self._section = lru_cache(_MOST_SECTIONS)(lambda view, *choices: view(self.run, *choices))

    def section(self, view: Callable[..., ReportSection], *choices: Hashable) -> ReportSection:
        """`view(run, *choices)`, remembered, since Streamlit runs the whole page again for each control."""
        return self._section(view, *choices)

    @cached_property
    def run(self) -> Run:
        return _run_of(self.store) if self.store else load_run(self.folder)

    @cached_property
    def extras(self) -> dict[str, pd.DataFrame]:
        if self.store:
            return self.store.extras() if self.store.status()["as_of"] else {}
        return self.run.extras


def _run_of(store: Store) -> Run:
    run = ledger_run(store)
    run.summary()  # the tests run now, once, rather than under some later click
    return run
