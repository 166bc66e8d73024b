"""Highs and lows that contain all or part of the next return.

An honest bar says next to nothing about the direction of the next move, and no more about its size than about the size
of the move after it. Each test below sums one kind of evidence to the contrary over trailing windows. Its limit lies
above all that 182 honest series reached, in over a million bars with thin markets among them.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regimecl.data.filters import trailing
from regimecl.data.series import PriceSeries

_WINDOWS = (60, 250, 450)
_STANDARD_ERRORS = 4.8
_HONEST_CORRELATION = 0.12
_CORRELATION_ERRORS = 3.6
_SHARES_OF_A_MOVE = (0.95, 0.45, 0.2, 0.09)
_SHORT_WICK_WINDOWS = (100, 250)
_SHORT_WICKS = 25
_WEIGHT_OF_AN_EXCEPTION = 10
_TICK_SESSIONS = 60
_USUAL_RANGE_SESSIONS = 10
_FEWEST_BARS = 20
_HELD_SESSIONS = 250
_LASTING = 20


def looks_ahead(history: PriceSeries, earlier: PriceSeries | None) -> np.ndarray:
    """Per bar, whether the closes up to its own show that its range cannot be used.

    A few recent bars cannot show the fault, so they are judged with the `earlier` history of the asset, if any.
    """
    if earlier is None or not (before := earlier.stamps < history.stamps[0]).any():
        return _condemned(history.bars)
    ahead = _condemned(np.hstack([earlier.bars[:, before], history.bars]))[before.sum() :]
    dropped = np.isnan(earlier.bars[1])
    if dropped.any() and _suspect(*earlier.bars[1:]).any():  # later evidence went with the ranges that were dropped
        ahead |= np.isin(history.stamps, earlier.stamps[dropped])
        ahead[:_HELD_SESSIONS] |= (history.stamps > earlier.stamps[-1])[:_HELD_SESSIONS] & dropped[-_LASTING:].all()
    return ahead & (history.bars[1] > history.bars[2])


def _condemned(bars: np.ndarray) -> np.ndarray:
    """The bars to drop. The rest are tested again, so that prices that were read once read the same again."""
    _, high, low, close = bars
    found = np.zeros(len(close), bool)
    while (new := _suspect(np.where(found, np.nan, high), low, close) & ~found).any():
        found |= new
    return found & (high > low)


def _suspect(high: np.ndarray, low: np.ndarray, close: np.ndarray) -> np.ndarray:
    """Per bar, whether a test has raised an alarm lately. A bar's evidence counts from the close that completes it."""
    alarms = np.zeros(len(close), bool)
    if len(close) < _FEWEST_BARS:
        return alarms
    move = np.append(np.diff(close), np.nan)
    sizes = np.append(np.full(_TICK_SESSIONS - 1, np.inf), np.where(np.abs(move) > 0, np.abs(move), np.inf))
    tick = sliding_window_view(sizes, _TICK_SESSIONS).min(axis=1)
    # From each close to the end of its range in the direction of the next move, and to the other end.
    toward, away = np.where(move > 0, [high - close, close - low], [close - low, high - close]) + 0 * (high - low)
    for alarm in (
        *_foretells_direction(high, low, close, tick),
        *_never_falls_short(toward, away, np.abs(move)),
        *_ends_at_next_close(toward, away, np.abs(move), tick),
    ):
        alarms[1:] |= alarm[:-1]
    for alarm in _foretells_size(np.log(high / low), np.abs(move) / close):
        alarms[2:] |= alarm[:-2]
    return trailing(alarms.cumsum(), _HELD_SESSIONS) > 0


def _foretells_direction(
    high: np.ndarray, low: np.ndarray, close: np.ndarray, tick: np.ndarray
) -> Iterator[np.ndarray]:
    """The middle of the range leans towards the next close, as when a bar runs on for hours after its close."""
    # From each close, in widths of its bar: to the bar's middle, to the next close and to the previous one.
    moves = np.array([high + low - close, np.roll(close, -1), np.roll(close, 1)]) - close
    moves = np.clip(moves / (high - low), -1, 1)
    known = np.isfinite(moves).all(axis=0) & (high - low > 10 * tick)
    known[[0, -1]] = False
    middle, ahead, behind = np.where(known, moves, 0)
    totals = np.cumsum([known, middle * ahead, behind * ahead, middle**2, ahead**2, behind**2], axis=1)
    for window in _WINDOWS:
        count, with_next, reversals, middles, aheads, behinds = trailing(totals, window)
        middles = np.maximum(middles, count / 100)  # bars that are centred on their close leave only rounding
        # A close that bounces between bid and ask foretells a little too, and shows in returns that are reversed.
        correlation = with_next / np.sqrt(middles * aheads) - np.maximum(reversals / np.sqrt(aheads * behinds), 0)
        yield (correlation - _HONEST_CORRELATION) * np.sqrt(count) > _CORRELATION_ERRORS


def _never_falls_short(toward: np.ndarray, away: np.ndarray, size: np.ndarray) -> Iterator[np.ndarray]:
    """The range nearly always covers some share of the next move, although it often lacks that on its other side."""
    needed = np.outer(_SHARES_OF_A_MOVE, size)
    totals = np.cumsum((away < needed) - _WEIGHT_OF_AN_EXCEPTION * (toward < needed), axis=1)
    for window in _SHORT_WICK_WINDOWS:
        yield trailing(totals, window).max(axis=0) > _SHORT_WICKS


def _ends_at_next_close(
    toward: np.ndarray, away: np.ndarray, size: np.ndarray, tick: np.ndarray
) -> Iterator[np.ndarray]:
    """The high or low is exactly the next close, more often than coarse ticks explain."""
    hits = (np.abs(np.array([toward, away]) - size) < size / 1000) & (size > 6 * tick)
    return _above_zero(hits[0].astype(float) - hits[1])


def _foretells_size(width: np.ndarray, size: np.ndarray) -> Iterator[np.ndarray]:
    """An unusually wide range comes before a move that is larger than the one after it."""
    known = np.isfinite(width)
    total, count = trailing(np.cumsum([np.where(known, width, 0), known], axis=1), _USUAL_RANGE_SESSIONS)
    surprise = np.clip(np.log(width / np.append(np.nan, (total / count)[:-1])), -1, 1)
    later = np.append(size[1:], np.nan)
    return _above_zero(np.nan_to_num(surprise * (size - later) / (size + later)))


def _above_zero(evidence: np.ndarray) -> Iterator[np.ndarray]:
    """For each window, where the sum of the evidence is too large for chance."""
    totals = np.cumsum([evidence, evidence**2], axis=1)
    for window in _WINDOWS:
        total, squares = trailing(totals, window)
        yield total > _STANDARD_ERRORS * np.sqrt(squares) + 1e-9
