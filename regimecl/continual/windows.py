"""Samples whose inputs are sequences."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.samples import Samples


class Windows(Samples):
    """A row's inputs are the last `length` steps of its series, oldest first and flattened, and then its last column.

    They are put together only when they are read, as all of them would take `length` times the memory.
    """

    _steps: Tensor
    _length: int
    _ends: Samples
    """The rows, with one input each: their place in `_steps`."""

    def __init__(self, steps: Tensor, ends: Samples, length: int) -> None:
        vars(self).update(vars(ends), _steps=steps, _ends=ends, _length=length)

    @classmethod
    def over(cls, steps: Tensor, places: Tensor, samples: Samples, length: int) -> "Windows":
        """The `samples`, each of which is the step at its place, and follows `length` steps of its own series."""
        return cls(steps, replace(samples, inputs=places[:, None]), length)

    @property
    def inputs(self) -> Tensor:
        last = self._ends.inputs
        window = self._steps[:, :-1][last + torch.arange(1 - self._length, 1)]
        return torch.cat([window.flatten(1), self._steps[last, -1]], dim=1)

    def with_targets(self, targets: Tensor) -> "Windows":
        return Windows(self._steps, self._ends.with_targets(targets), self._length)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, rows: slice | np.ndarray | Tensor) -> "Windows":
        return Windows(self._steps, self._ends[rows], self._length)

    def take(self, column: str, picks: np.ndarray) -> np.ndarray:
        return getattr(self[picks.ravel()], column).unflatten(0, picks.shape).numpy()
