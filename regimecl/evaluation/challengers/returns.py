"""One asset as a built-in challenger sees it, and when the challenger refits on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS, Panel

DECIMALS = 8
"""Returns are rounded far below any tick, so that rescaled prices give the very same fits."""

VARIANCE_FLOOR = 1e-10
"""Keeps a daily variance positive while the price has not moved."""

DOUBLINGS = (120, 240, 480, 960)
"""A young asset is also refitted on reaching each of these numbers of returns."""

Forecasts = dict[str, np.ndarray]
"""By column, the figures forecast at each of some closes, [closes, horizons]; NaN where there is none.

GARCH adds `fault`, which says for each close why a stand-in served, or is empty.
"""


class History(NamedTuple):
    """An asset's `rows` of a screened panel. `returns` are the guarded ones."""

    asset: str
    rows: slice
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    live: np.ndarray
    filters: Filters
    fits: dict[int, slice]
    """For each fit, how many returns it learns from, and the days that it forecasts from.

    The first is made at the end of the warm-up, or on the first MIN_RETURNS of a later listing. It also covers its own
    sample, which seeds the tails. Later prices only add fits.
    """


def histories_of(panel: ScreenedPanel, first_day: np.datetime64, monthly: bool, bank: FilterBank) -> Iterator[History]:
    """Of each asset that can be forecast on any of its rows."""
    due = refit_rows(panel, monthly)
    for asset, rows, filters in panel.filtered(bank):
        if panel.has_min_history[rows.stop - 1]:
            first = max(int(panel.days[rows].searchsorted(first_day)), MIN_RETURNS)
            sizes = np.flatnonzero(due[rows])
            later = sizes[sizes > first].tolist()
            fits = dict(zip([first, *later], map(slice, [0, *later], [*later, None]), strict=True))
            returns, high, low = rounded(rows, panel.guarded, panel.high, panel.low)
            yield History(panel.assets[asset], rows, returns, high, low, panel.live[rows], filters, fits)


def refit_rows(panel: Panel, monthly: bool) -> np.ndarray:
    """Per row, whether it opens a year or a month, or follows a young asset's doubling."""
    periods = panel.days.astype("datetime64[M]" if monthly else "datetime64[Y]")
    return (periods > np.roll(periods, 1)) | np.isin(panel.age - 1, DOUBLINGS)


def rounded(rows: slice, *columns: np.ndarray) -> np.ndarray:
    return np.round([column[rows] for column in columns], DECIMALS) + 0.0  # which turns -0 into 0


def joined(parts: list[Forecasts]) -> Forecasts:
    """One part after another."""
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
