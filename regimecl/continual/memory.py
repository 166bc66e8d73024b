"""A fixed budget of exemplars, in which crises are pinned and ordinary days compete for the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.plan import Minibatches
from regimecl.continual.samples import Samples, Task
from regimecl.continual.selection import select
from regimecl.continual.settings import MemorySettings

ORDINARY = -1
MOST_FAVOUR = 10
"""A pinned row is drawn at most this many times as often as an ordinary one, or a few rows would be learnt by heart."""
CRISIS_CLAIM = 3.0
"""How many ordinary tasks a crisis task counts for, under the `importance` allocation."""


@dataclass(frozen=True)
class Memory(Samples):
    """Exemplars. A full memory drops the rows of highest `rank`, so the ranks decide each task's share."""

    rank: Tensor
    crisis: Tensor
    """The number of the crisis that pins a row, or ORDINARY."""
    importance: Tensor
    """The model's error on a row when it was stored."""

    @classmethod
    def empty(cls) -> "Memory":
        nothing = torch.zeros(0)
        return cls(
            **Samples.of(nothing, nothing).columns(), rank=nothing.double(), crisis=nothing.long(), importance=nothing
        )

    def adding(self, samples: Samples, rank: Tensor, importance: Tensor, crisis: int = ORDINARY) -> "Memory":
        more = Memory(**samples.columns(), rank=rank, crisis=torch.full(rank.shape, crisis), importance=importance)
        return Memory.joined(self, more)

    @cached_property
    def pinned(self) -> "Memory":
        return self[self.crisis != ORDINARY]

    def draw(self, shape: tuple[int, ...], settings: MemorySettings, rng: np.random.Generator) -> Minibatches:
        """Batches of exemplars. Crises get their share of the draws even while they do not fill it with rows."""
        pinned, ordinary = self._rows_by_kind
        if settings.weighting == "importance":
            chances = self.importance.double().numpy() + 1e-9
            picks = rng.choice(len(self), shape, p=chances / chances.sum())
        elif len(pinned) and len(ordinary):
            share = min(settings.pinned_share, 1 - len(ordinary) / (len(ordinary) + MOST_FAVOUR * len(pinned)))
            *batches, rows = shape
            count = round(share * rows)
            picks = np.dstack([rng.choice(pinned, (*batches, count)), rng.choice(ordinary, (*batches, rows - count))])
        else:
            picks = rng.integers(len(self), size=shape)
        return Minibatches(self, picks)

    @cached_property
    def _rows_by_kind(self) -> tuple[np.ndarray, np.ndarray]:
        pinned = self.crisis.numpy() != ORDINARY
        return np.flatnonzero(pinned), np.flatnonzero(~pinned)


@dataclass(frozen=True)
class BufferPolicy:
    """Decides what a memory keeps."""

    settings: MemorySettings
    errors: Callable[[Samples], Tensor]
    """The present model's error on each row."""
    rng: np.random.Generator

    def add_task(self, memory: Memory, task: Task) -> Memory:
        """Let a closed task claim its share of the budget that is not pinned."""
        memory = self.admit(memory, task.samples, ORDINARY, CRISIS_CLAIM if task.crisis else 1.0)
        return self._refreshed(memory, task.samples) if self.settings.refresh and memory else memory

    def admit(self, memory: Memory, rows: Samples, crisis: int, claim: float) -> Memory:
        """Add the best of some rows, under a crisis's number or as ORDINARY. Crises share their budget by claims."""
        size = self.settings.size
        allocation = self.settings.allocation if crisis == ORDINARY else "importance"
        for _, samples in self._buffers(rows):
            candidates = samples.thinned(2 * size)
            errors = self.errors(candidates)
            chosen = select(self.settings.selection, candidates.inputs, errors, size, self.rng)
            if allocation == "reservoir":  # which keeps the rows with the lowest of a uniform number each
                rank = np.sort(self.rng.random(len(samples)))[: len(chosen)]
            else:  # as Sainte-Laguë shares seats
                claims = {"equal": 1, "importance": claim, "difficulty": float(errors[chosen].mean()) + 1e-9}
                rank = np.arange(0.5, len(chosen)) / claims[allocation]
            memory = memory.adding(candidates[chosen], torch.from_numpy(rank), errors[chosen], crisis)
        return self._within_budget(memory)

    def _classes(self, samples: Samples) -> np.ndarray:
        return samples.classes.numpy() * (self.settings.partition == "class")

    def _buffers(self, samples: Samples) -> Iterator[tuple[int, Samples]]:
        """Each class that has a buffer, with those of its rows that a memory may hold."""
        classes = self._classes(samples)
        allowed = ~samples.reserved.numpy()
        for each in np.unique(classes[allowed]) if self.settings.size else ():
            yield each, samples[allowed & (classes == each)]

    def _within_budget(self, memory: Memory) -> Memory:
        size = self.settings.size
        classes = self._classes(memory)
        by_rank = memory.rank.argsort(stable=True).numpy()
        pinned = memory.crisis.numpy()[by_rank] != ORDINARY
        crises = by_rank[pinned][: int(size * self.settings.pinned_share)]
        ordinary = by_rank[~pinned]
        buffers = np.unique(classes)
        rooms = {each: max(0, size // len(buffers) - np.sum(classes[crises] == each)) for each in buffers}
        # A class whose crises overflow its buffer keeps them, at the cost of the other classes' ordinary rows.
        shrink = min(1, (size - len(crises)) / max(1, sum(rooms.values())))
        kept = (ordinary[classes[ordinary] == each][: int(room * shrink)] for each, room in rooms.items())
        return memory[np.concatenate([crises, *kept])]

    def _refreshed(self, memory: Memory, task: Samples) -> Memory:
        """Swap unpinned exemplars that have become easy for harder rows of `task`, which inherit their ranks."""
        outside = task[~task.reserved & ~torch.isin(task.ids, memory.ids)].thinned(self.settings.size)
        held = self.errors(memory)
        for each, candidates in self._buffers(outside):
            unpinned = np.flatnonzero((self._classes(memory) == each) & (memory.crisis.numpy() == ORDINARY))
            count = min(int(self.settings.refresh * len(unpinned)), len(candidates))
            easy = unpinned[held[unpinned].argsort(stable=True)[:count].numpy()]
            errors, hard = self.errors(candidates).topk(count)
            harder = (errors > held[easy]).numpy()
            leaving = easy[harder]
            rows = np.arange(len(memory))
            rows[leaving] = len(memory) + np.arange(len(leaving))
            memory = memory.adding(candidates[hard[harder]], memory.rank[leaving], errors[harder])[rows]
        return memory
