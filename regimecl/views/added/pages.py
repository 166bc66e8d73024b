"""The results that `--run DIR` adds to a run, which keeps each as a group of tables."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from regimecl.views.added import federation, portfolio, scenarios, tuning
from regimecl.views.blocks import ReportSection

_PAGES = {
    "Portfolio": (portfolio, ("portfolio", "strategy", "allocation")),
    "Scenarios": (scenarios, ("scenarios",)),
    "Federation": (federation, ("federation",)),
    "Tuning": (tuning, ("tuning",)),
}
"""By title, the module that draws a page, and how the names of its tables begin."""


def added_pages(tables: Mapping[str, pd.DataFrame]) -> dict[str, Callable[[], list[ReportSection]]]:
    """By title, what builds each page that the tables fill."""
    return {
        title: partial(view.sections, tables)
        for title, (view, prefixes) in _PAGES.items()
        if any(name.startswith(prefixes) for name in tables)
    }
