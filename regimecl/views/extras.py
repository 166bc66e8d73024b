"""The views of results that a run holds only sometimes."""

from collections.abc import Iterator, Mapping
from importlib import import_module

import pandas as pd

from regimecl.views.blocks import ReportSection

VIEWS = {
    "portfolio": ("portfolio", "strategy", "allocation"),
    "scenarios": ("scenario",),
    "federation": ("federation",),
    "tuning": ("tuning",),
}
"""Modules of this package, and how the names of their tables begin.

Each has `sections(extras)`, which is empty when its tables are absent.
"""


def extra_sections(view: str, extras: Mapping[str, pd.DataFrame]) -> list[ReportSection]:
    return import_module(f"regimecl.views.{view}").sections(extras) if extras else []


def every_section(extras: Mapping[str, pd.DataFrame]) -> Iterator[ReportSection]:
    for view, prefixes in VIEWS.items():
        if any(name.startswith(prefixes) for name in extras):
            yield from extra_sections(view, extras)
