"""The views of results that a run holds only sometimes."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec

import pandas as pd

from regimecl.charts.section import Section

VIEWS = {
    "portfolio": ("portfolio", "strategy", "allocation"),
    "scenarios": ("scenario",),
    "federation": ("federation",),
    "tuning": ("tuning",),
}
"""Modules of this package, and how the names of their tables begin.

Each has `sections(extras)`, which is empty when its tables are absent.
"""


def extra_sections(view: str, extras: Mapping[str, pd.DataFrame]) -> list[Section]:
    name = f"regimecl.charts.{view}"
    return import_module(name).sections(extras) if extras and find_spec(name) else []
