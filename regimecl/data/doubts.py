"""What a jump or frozen closes do to any model's forecast, and how they are told."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from regimecl.data.jumps import DOUBT_SESSIONS, STORM, ScreenedPanel

HEADROOM = 1.1
"""The ceiling on the variance is this times its estimate, and a hundredth more with each session."""
STORM_SHARE = 0.7
"""The floor is this share of what the variance since the jump has beyond that of STORM earlier volatilities."""
FORESEEN_RISE = 1.2
"""The ceiling gives way to a rise of more than this in a day, as when a model foresees results."""

LastVols = dict[str, list[Any]]
"""By asset, its last volatility that no jump or freeze had touched, and then its very last. Each is per horizon."""


class Doubt(NamedTuple):
    asset: str
    day: np.datetime64
    message: str


def bounded(
    vol: np.ndarray, horizons: Sequence[int], panel: ScreenedPanel, rows: np.ndarray, undoubted: LastVols
) -> np.ndarray:
    """`vol` [rows, horizons], within what the days since a jump bear out, and over its level before a freeze.

    `rows` rise, and follow those that `undoubted` has seen. It moves on.
    """
    assets = panel.asset_of[rows]
    since = panel.since_jump[rows]
    after_jump = since < DOUBT_SESSIONS
    first = np.diff(assets, prepend=-1) != 0
    clean = ~after_jump & (panel.returns[rows] != 0)
    before = vol.copy()
    previous = np.roll(vol, 1, axis=0)
    for row in np.flatnonzero(first & ~clean):
        before[row], previous[row] = undoubted.get(panel.assets[assets[row]], vol[[row, row]])
    before = before[np.maximum.accumulate(np.where(clean | first, np.arange(len(rows)), 0))]
    for row in np.flatnonzero(np.diff(assets, append=-1)):
        undoubted[panel.assets[assets[row]]] = [before[row].tolist(), vol[row].tolist()]
    ratio = np.maximum(panel.ceiling_ratio[rows] + panel.ceiling_variance[rows] / before[:, 0] ** 2, 1)
    ratio *= HEADROOM + since / 100
    ceiling = before * np.sqrt(1 + np.outer(ratio - 1, np.power(horizons, -0.2)))  # a storm fades over a long horizon
    ceiling *= np.maximum(vol / previous / FORESEEN_RISE * (since > 0)[:, None], 1)
    storm = STORM_SHARE * np.maximum(panel.ceiling_variance[rows] - STORM**2 * before[:, 0] ** 2, 0)
    floor = np.sqrt(np.outer(storm, np.power(horizons, 0.8)))
    vol = np.where(after_jump[:, None], np.clip(vol, np.minimum(floor, ceiling), ceiling), vol)
    return np.where(panel.frozen[rows, None], np.maximum(vol, before), vol)


def doubts(panel: ScreenedPanel, rows: np.ndarray) -> Iterator[Doubt]:
    """The jumps and freezes that the forecasts of `rows` rest on."""
    for row in panel.jumps_behind(rows):
        asset = panel.assets[panel.asset_of[row]]
        move = panel.returns[row]
        day = panel.days[row]
        size = f"{move:+.4g}" if asset in panel.levels else f"{np.expm1(move):+.0%}"
        cause = f"its move of {size} on {day} may be a split or a bad print"
        yield Doubt(asset, day, f"{cause}; check it, as the forecast takes it for real only if large moves follow")
    run = np.cumsum(~panel.frozen)  # the same throughout a freeze
    for row in np.unique(np.searchsorted(run, run[rows[panel.frozen[rows]]]) + 1):
        if panel.frozen[panel.offsets[panel.asset_of[row]] : row + 1].all():  # it began before these rows
            continue
        day = panel.days[row]
        cause = f"by {day} its close had been unchanged for improbably long"
        yield Doubt(
            panel.assets[panel.asset_of[row]], day, f"{cause}; check the feed, as the forecast is held meanwhile"
        )
