"""The results that `--run DIR` adds to a run, which keeps each as a group of tables."""

from collections.abc import Iterator, Mapping
from importlib import import_module

import pandas as pd

from regimecl.views.blocks import ReportSection

Tables = Mapping[str, pd.DataFrame]

_PAGES = {
    "Portfolio": ("portfolio", "strategy", "allocation"),
    "Scenarios": ("scenarios",),
    "Federation": ("federation",),
    "Tuning": ("tuning",),
}
"""By the title of a page, how the names of its tables begin. The module of that name draws it."""


def added_pages(tables: Tables) -> list[str]:
    """The titles of those that the tables fill."""
    return [title for title, prefixes in _PAGES.items() if any(name.startswith(prefixes) for name in tables)]


def added_sections(tables: Tables, *titles: str) -> Iterator[ReportSection]:
    """Of those pages, or of all. A page's module is imported only here, so that a plain report never waits for it."""
    for title in titles or added_pages(tables):
        yield from import_module(f"{__package__}.{title.lower()}").sections(tables)
