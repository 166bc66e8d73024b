"""Implied volatilities in one unit and without bad prints. A value is judged by the values up to its own."""

import numpy as np
import pandas as pd

_LARGEST_FRACTION = 3.0
_OTHER_UNIT = 25.0
"""A move by this many times is a switch between percent and fractions."""


def as_fractions(quoted: pd.Series) -> pd.Series:
    """The positive values, with percent divided by 100. The first value shows the unit, which may switch later."""
    quoted = quoted[np.isfinite(quoted) & (quoted > 0)]
    raw = quoted.to_numpy()
    values = raw / np.where(raw[:1] > _LARGEST_FRACTION, 100, 1)
    for row in np.flatnonzero(np.abs(np.diff(np.log(raw))) > np.log(_OTHER_UNIT)) + 1:
        values[row:] = raw[row:] / (100 if raw[row] > 10 * np.median(values[max(row - 5, 0) : row]) else 1)
    return pd.Series(values, quoted.index, name=quoted.name)
