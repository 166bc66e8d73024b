"""Whether one-day forecasts answer to the return of another day than their own.

Nearly every model raises its forecast on a large move, so a table that is a day off rises with the wrong day's.
A forecast that follows no return, such as a constant, shows nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regimecl.data.panel import Panel
from regimecl.evaluation.statistics.multiple import at_least

SHIFTS = np.array([0, -1, 1, -2, 2])
EVIDENCE, EVIDENCE_OF_ONE_AMONG_MANY = 4.0, 5.0
"""In standard errors. The second is higher because there may be thousands of assets."""
LARGEST_SURPRISE = 5.0
"""In usual volatilities."""
NEAR_BREACH = 0.85
"""A loss of this share of a historical VaR may enter the tail that the VaR is read from."""


class Shift(NamedTuple):
    sessions: int
    """Positive if a row answers to a return after its own day, and negative if to one before."""
    asset: str | None
    """None if it shows over all assets."""


class _Days(NamedTuple):
    """Rows that follow another forecast of their asset."""

    asset: np.ndarray
    day: np.ndarray
    before: np.ndarray
    change: np.ndarray
    usual: np.ndarray
    returns: np.ndarray
    """Shaped [rows, SHIFTS]."""


def find_shift(values: np.ndarray, rows: np.ndarray, panel: Panel, usual: np.ndarray) -> Shift | None:
    """For the forecasts made on the panel's `rows`, which are in order. `usual` has a volatility per panel row."""
    asset, reach, before = panel.asset_of[rows], SHIFTS.max(), np.roll(values, 1)
    inside = (rows - reach >= panel.offsets[asset]) & (rows + reach < panel.offsets[asset + 1])
    kept = inside & (np.diff(rows, prepend=-2) == 1) & (values > 0) & (before > 0) & (usual[rows] > 0)
    rows, changes = rows[kept], np.log(values[kept] / before[kept])
    around = panel.returns[rows[:, None] + SHIFTS]
    days = _Days(asset[kept], panel.days[rows].astype(int), before[kept], changes, usual[rows], around)
    for name, part in _parts(days, panel):
        evidence = np.maximum(_of_gradual(part), _of_stepwise(part))
        if evidence.max() > (EVIDENCE_OF_ONE_AMONG_MANY if name else EVIDENCE):
            return Shift(int(SHIFTS[evidence.argmax()]), name)
    return None


def _parts(days: _Days, panel: Panel) -> Iterator[tuple[str | None, _Days]]:
    """All assets together, then each of several."""
    assets, firsts = np.unique(days.asset, return_index=True)
    if len(assets):
        yield None, days
    for asset, first, last in zip(assets, firsts, [*firsts[1:], None], strict=True) if len(assets) > 1 else ():
        yield panel.assets[asset], _Days(*(column[first:last] for column in days))


def _of_gradual(days: _Days) -> np.ndarray:
    """Per shift, by how many standard errors the changes follow that return more than their own day's."""
    # Ranks, so that a few rises before earnings count for little; and by weekday, as a quiet weekend can be foreseen.
    ranks = pd.Series(np.where(days.change != 0, days.change, np.nan)).groupby(days.asset).rank(pct=True)
    ranks = (ranks - ranks.groupby([days.asset, days.day % 7]).transform("mean")).fillna(0).to_numpy()
    surprises = np.clip(days.returns / days.usual[:, None], -LARGEST_SURPRISE, LARGEST_SURPRISE)
    # A model with leverage may answer more to a return's sign than to its size.
    answers = ranks[:, None] * (np.abs(surprises) + np.sign(ranks @ surprises) * surprises / 2)
    # Summed by day, as assets move together. A sum over its own root of squares is not made large by fat tails.
    gaps = pd.DataFrame(answers - answers[:, :1]).groupby(days.day).sum().to_numpy()
    evidence = gaps.sum(axis=0) / np.maximum(np.sqrt((gaps**2).sum(axis=0)), 1e-12)
    # A smoothed forecast answers to a move over several days, but on the first of them too.
    return np.where(answers.sum(axis=0) > 3 * answers[:, 0].sum(), evidence, 0)


def _of_stepwise(days: _Days) -> np.ndarray:
    """The same for historical simulation, whose VaR rises too seldom for that, but only on a loss near to it."""
    near, rising = -days.returns > NEAR_BREACH * days.before[:, None], days.change > 0
    hits, rises = near[rising].sum(axis=0), rising.sum()
    evidence = np.zeros(len(SHIFTS))
    for shift in np.flatnonzero((hits >= 0.8 * rises) & (hits > 2 * hits[0])):
        dates = len(np.unique(days.day[rising]))  # assets that fall together are one piece of evidence
        evidence[shift] = -ndtri(at_least(dates * hits[shift] / rises, dates, near[:, shift].mean()))
    return evidence
