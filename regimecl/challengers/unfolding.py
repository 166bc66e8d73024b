"""History as users' code gets it: a day is copied in when it comes, so no array that it can reach holds a later one."""

import numpy as np


class Unfolding:
    """The first rows of an array. Even its spare room says nothing of how many are to come."""

    def __init__(self, whole: np.ndarray) -> None:
        self._whole, self._known, self._size = whole, np.zeros_like(whole[:0]), 0

    def first(self, size: int) -> np.ndarray:
        """The first `size` rows, read-only. `size` may only grow."""
        if size > len(self._known):
            self._known, self._size = np.zeros((2 * size, *self._whole.shape[1:]), self._whole.dtype), 0
        self._known[self._size : size], self._size = self._whole[self._size : size], size
        view = self._known[:size]
        view.flags.writeable = False
        return view
