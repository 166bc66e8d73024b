"""Implied volatilities in one unit and without bad prints. A value is judged by the values up to its own."""

import numpy as np
import pandas as pd

from regimecl.data.series import PriceSeries

_LARGEST_FRACTION = 3.0
_OTHER_UNIT = 25.0
"""A move by this many times is a switch between percent and fractions."""
_RISE, _FALL, _FARTHEST = np.log([2.6, 2.2, 5])
"""The largest real moves of a session, and of any number. Oil's index rose 2.4 times on 20 April 2020."""


def as_fractions(quoted: PriceSeries) -> pd.Series:
    """The positive values, with percent divided by 100. The first value shows the unit, which may switch later."""
    quoted = quoted.where(np.isfinite(quoted.close) & (quoted.close > 0))
    raw = quoted.close
    values = raw / np.where(raw[:1] > _LARGEST_FRACTION, 100, 1)
    for row in np.flatnonzero(np.abs(np.diff(np.log(raw))) > np.log(_OTHER_UNIT)) + 1:
        values[row:] = raw[row:] / (100 if raw[row] > 10 * np.median(values[max(row - 5, 0) : row]) else 1)
    return pd.Series(values, quoted.stamps)


def believable(days: np.ndarray, values: np.ndarray) -> np.ndarray:
    """NaN for each value that is too far from the last good one.

    The limit widens with each session, so a real leap is accepted a day late. Nothing vouches for the very first value,
    so it gives way once three others have contradicted it.
    """
    values, logs = values.copy(), np.log(values)
    for good in np.flatnonzero(np.abs(np.diff(logs)) > _FALL).tolist():
        for row in range(good + 1, len(values)) if np.isfinite(values[good]) else ():
            move = logs[row] - logs[good]
            sessions = max(np.busday_count(days[good], days[row]), 1)
            if abs(move) <= min((_RISE if move > 0 else _FALL) * sessions, _FARTHEST) or (good, row) == (0, 4):
                break
            values[row] = np.nan
    return values
