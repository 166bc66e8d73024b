"""Whether one-day forecasts answer to the return of another day than their own.

Nearly every model raises its forecast on a large move, so a table that is a day off rises with the wrong day's.
A forecast that follows no return, such as a constant, shows nothing.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regimecl.data.panel import Panel
from regimecl.evaluation.statistics.multiple import at_least

SHIFTS = np.array([0, -1, 1, -2, 2])
EVIDENCE = 4.0
"""In standard errors."""
EVIDENCE_OF_ONE_AMONG_MANY = 5.0
"""Higher, because there may be thousands of assets."""
LARGEST_SURPRISE = 5.0
"""In usual volatilities."""
NEAR_BREACH = 0.85
"""A loss of this share of a historical VaR may enter the tail that the VaR is read from."""


class Shift(NamedTuple):
    sessions: int
    """Positive if a row answers to a return after its own day, and negative if to one before."""
    assets: str
    """Those on which it shows, in words."""


def find_shift(values: np.ndarray, rows: np.ndarray, panel: Panel, usual: np.ndarray) -> Shift | None:
    """For the forecasts made on the panel's `rows`, which are in order. `usual` has a volatility per panel row."""
    asset = panel.asset_of[rows]
    reach = SHIFTS.max()
    before = np.roll(values, 1)
    inside = (rows - reach >= panel.offsets[asset]) & (rows + reach < panel.offsets[asset + 1])
    kept = inside & (np.diff(rows, prepend=-2) == 1) & (values > 0) & (before > 0) & (usual[rows] > 0)
    rows, asset, before, change = rows[kept], asset[kept], before[kept], np.log(values[kept] / before[kept])
    days = panel.days[rows].astype(int)
    returns = panel.returns[rows[:, None] + SHIFTS]
    # Ranks, so that a few rises before earnings count for little; and by weekday, as a quiet weekend can be foreseen.
    ranks = pd.Series(change).where(change != 0).groupby(asset).rank(pct=True)
    by_asset = ranks.groupby(asset).indices
    ranks = ranks - ranks.groupby([asset, days % 7]).transform("mean")
    ranks = np.nan_to_num(ranks)
    surprises = np.clip(returns / usual[rows, None], -LARGEST_SURPRISE, LARGEST_SURPRISE)
    near = -returns > NEAR_BREACH * before[:, None]
    singly = [(panel.assets[each], own, EVIDENCE_OF_ONE_AMONG_MANY) for each, own in by_asset.items()]
    for name, own, needed in [("all assets", slice(None), EVIDENCE), *singly]:
        evidence = np.maximum(
            _of_gradual(ranks[own], surprises[own], days[own]), _of_stepwise(change[own] > 0, near[own], days[own])
        )
        if evidence.max() > needed:
            return Shift(SHIFTS.item(evidence.argmax()), name)
    return None


def _of_gradual(ranks: np.ndarray, surprises: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Per shift, by how many standard errors the `ranks` of the changes follow that return more than their own."""
    # A model with leverage may answer more to a return's sign than to its size.
    answers = ranks[:, None] * (np.abs(surprises) + np.sign(ranks @ surprises) * surprises / 2)
    # Summed by day, as assets move together. A sum over its own root of squares is not made large by fat tails.
    gaps = pd.DataFrame(answers - answers[:, :1]).groupby(days).sum()
    evidence = gaps.sum() / np.maximum(np.linalg.norm(gaps, axis=0), 1e-12)
    # A smoothed forecast answers to a move over several days, but on the first of them too.
    return np.where(answers.sum(axis=0) > 3 * answers[:, 0].sum(), evidence, 0)


def _of_stepwise(rising: np.ndarray, near: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The same for historical simulation, whose VaR rises too seldom for that, but only on a loss `near` to it."""
    hits = near[rising].sum(axis=0)
    rises = rising.sum()
    evidence = np.zeros(len(SHIFTS))
    dates = len(np.unique(days[rising]))  # assets that fall together are one piece of evidence
    for shift in np.flatnonzero((hits >= 0.8 * rises) & (hits > 2 * hits[0])):
        evidence[shift] = -ndtri(at_least(dates * hits[shift] / rises, dates, near[:, shift].mean()))
    return evidence
