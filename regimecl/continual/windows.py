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
    """The rows, with two inputs each: where their series begins in `_steps`, and their own place there."""

    def __init__(self, steps: Tensor, ends: Samples, length: int) -> None:
        vars(self).update(vars(ends), _steps=steps, _ends=ends, _length=length)

    @classmethod
    def over(cls, samples: Samples, series: np.ndarray, times: np.ndarray, length: int) -> "Windows":
        """Each row is a step of one of the `series`. A young series is filled up with its first step."""
        order = np.lexsort((times, series))
        ends = np.column_stack([np.searchsorted(series[order], series), np.argsort(order)])
        return cls(samples.inputs[order], replace(samples, inputs=torch.from_numpy(ends)), length)

    @property
    def inputs(self) -> Tensor:
        first, last = self._ends.inputs.split(1, dim=1)
        places = (last + torch.arange(1 - self._length, 1)).maximum(first)
        return torch.cat([self._steps[:, :-1][places].flatten(1), self._steps[last, -1]], dim=1)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, rows: slice | np.ndarray | Tensor) -> "Windows":
        return Windows(self._steps, self._ends[rows], self._length)

    def take(self, column: str, picks: np.ndarray, out: np.ndarray) -> None:
        out[...] = getattr(self[picks.ravel()], column).view(out.shape).numpy()
