"""Rows of training data, and the windows and tasks that are cut from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Samples:
    inputs: Tensor
    """[rows, inputs], float32."""
    targets: Tensor
    """[rows, targets], float32."""
    ids: Tensor
    """What the caller knows a row by."""
    classes: Tensor
    """The buffer that a row belongs to in a partitioned memory."""
    reserved: Tensor
    """Rows that no memory may hold, so that the gate has some that were never rehearsed."""

    @classmethod
    def of(cls, inputs: Tensor, targets: Tensor) -> Samples:
        """Rows that are numbered in order, of one class, with none reserved."""
        import torch  # here, as the methods' files import this one

        ids = torch.arange(len(inputs))
        return cls(inputs, targets, ids, torch.zeros_like(ids), torch.zeros(len(ids), dtype=torch.bool))

    @classmethod
    def joined(cls, *parts: Samples) -> Self:
        import torch

        return cls(*(torch.cat([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    def columns(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def with_targets(self, targets: Tensor) -> Samples:
        return replace(self, targets=targets)

    def __len__(self) -> int:
        return self.inputs.shape[0]

    def __getitem__(self, rows: slice | np.ndarray | Tensor) -> Self:
        import torch

        picks = rows if isinstance(rows, slice) else np.asarray(rows)  # NumPy picks a few rows several times faster
        return type(self)(*(torch.from_numpy(column.numpy()[picks]) for column in self.columns().values()))

    def take(self, column: str, picks: np.ndarray) -> np.ndarray:
        """The rows `picks` of a column, [*picks.shape, width]."""
        return getattr(self, column).numpy().take(picks, axis=0)

    def thinned(self, most: int) -> Samples:
        """At most `most` rows, always the same ones, so that a cost does not grow with a task's length."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]


@dataclass(frozen=True)
class TrainingWindow:
    """What one update may learn from."""

    history: Samples
    """The rows known so far, oldest first. Only for `joint` do they reach back further than the open task needs."""
    task_start: int = 0
    """Where the open task begins in `history`."""
    fresh_start: int = 0
    """Where the rows begin that no earlier update could see."""
    shrinkage: float = 0.0
    """Weight decay for this update, on top of the learner's own."""

    @cached_property
    def task(self) -> Samples:
        return self.history[self.task_start :]


@dataclass(frozen=True)
class Task:
    """A stretch of rows that has ended."""

    samples: Samples
    crisis: bool = False
