"""Highs and lows that belong to the next return.

An honest bar's range reaches back towards the previous close, and says next to nothing about the direction of the next
move. Where a row's close is the quote at the start of its bar, as in Yahoo's exchange rates, it is the other way round.
"""

import numpy as np

from regimecl.market.series import PriceSeries

_WINDOWS = (60, 250)
_STANDARD_ERRORS = 4.4
"""No window of 174 honest series, a million bars with thin markets among them, came above 4.1."""
_HELD_SESSIONS = 250
_LASTING = 20


def looks_ahead(history: PriceSeries, earlier: PriceSeries | None = None) -> np.ndarray:
    """Per bar, whether the closes up to its own show that its range cannot be used.

    A few recent bars cannot show the fault, so they are judged with the `earlier` history of the asset, if any.
    """
    if earlier is None or not (before := earlier.stamps < history.stamps[0]).any():
        return _condemned(history.bars)
    ahead = _condemned(np.hstack([earlier.bars[:, before], history.bars]))[before.sum() :]
    if _suspect(*earlier.bars[1:]).any():  # the evidence went with the ranges that were dropped from it
        dropped = np.isnan(earlier.bars[1])
        ahead |= np.isin(history.stamps, earlier.stamps[dropped])
        ahead[:_HELD_SESSIONS] |= (history.stamps > earlier.stamps[-1])[:_HELD_SESSIONS] & dropped[-_LASTING:].all()
    return ahead & (history.bars[1] > history.bars[2])


def _condemned(bars: np.ndarray) -> np.ndarray:
    """What is left shows no more, so prices that were read once read the same again."""
    _, high, low, close = bars
    found = np.zeros(len(close), bool)
    while len(close) > 2 and (new := _suspect(np.where(found, np.nan, high), low, close) & ~found).any():
        found |= new
    return found & (high > low)


def _suspect(high: np.ndarray, low: np.ndarray, close: np.ndarray) -> np.ndarray:
    # From each close, in widths of its bar: to the bar's middle, to the next close and to the previous one.
    moves = np.array([high + low - close, np.roll(close, -1), np.roll(close, 1)]) - close
    moves = np.clip(moves / (high - low), -1, 1)
    known = np.isfinite(moves).all(axis=0)
    known[[0, -1]] = False
    middle, ahead, behind = np.where(known, moves, 0)
    totals = np.cumsum([known, middle * ahead, middle * behind, middle**2, ahead**2, behind**2], axis=1)
    alarms = np.zeros(len(close), bool)
    for window in _WINDOWS:
        count, with_next, with_own, middles, aheads, behinds = _trailing(totals, window)
        middles = np.maximum(middles, count / 100)  # bars that are centred on their close leave only rounding
        foretells = with_next / np.sqrt(middles * aheads)
        # A close that bounces between bid and ask foretells a little too, but its range still tells of its own day.
        excess = foretells - np.maximum(with_own / np.sqrt(middles * behinds), 0)
        alarms[1:] |= (excess * np.sqrt(count) > _STANDARD_ERRORS)[:-1]  # a bar's evidence comes with the next close
    return _trailing(alarms.cumsum(), _HELD_SESSIONS) > 0


def _trailing(totals: np.ndarray, window: int) -> np.ndarray:
    sums = totals.copy()
    sums[..., window:] -= totals[..., :-window]
    return sums
