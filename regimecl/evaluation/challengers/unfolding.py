"""History as users' code gets it: a day is copied in when it comes, so no array that it can reach holds a later one."""

import numpy as np
import pandas as pd


class Unfolding:
    """The first rows of a table on dates, at a cost that does not grow with their number."""

    def __init__(self, days: np.ndarray, values: np.ndarray, columns: pd.Index) -> None:
        self._whole = (days.astype("datetime64[us]"), values)
        self._columns = columns
        self._known = [np.zeros_like(part) for part in self._whole]
        self._size = 0

    def first(self, size: int) -> pd.DataFrame:
        """`size` may only grow. A write to the frame changes no later one."""
        for known, whole in zip(self._known, self._whole, strict=True):
            known[self._size : size] = whole[self._size : size]
        self._size = size
        days, values = (known[:size] for known in self._known)
        days.flags.writeable = values.flags.writeable = False
        # While this frame lives, pandas copies a shallow copy of it before any write. pandas 2 refuses the write.
        self._frame = pd.DataFrame(values, pd.DatetimeIndex(days, name="date", copy=False), self._columns, copy=False)
        return self._frame.copy(deep=False)
