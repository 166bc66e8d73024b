"""A fixed budget of exemplars, in which crises are pinned and ordinary days compete for the rest."""

from collections.abc import Callable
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
class Memory:
    """Exemplars. A full memory drops the rows of highest `rank`, so the ranks decide each task's share."""

    samples: Samples
    rank: Tensor
    crisis: Tensor
    """The number of the crisis that pins a row, or ORDINARY."""
    importance: Tensor
    """The model's error on a row when it was stored."""

    @classmethod
    def empty(cls) -> "Memory":
        nothing = torch.zeros(0)
        return cls(Samples.of(nothing, nothing), nothing.double(), nothing.long(), nothing)

    @classmethod
    def from_columns(cls, columns: dict[str, Tensor]) -> "Memory":
        rest = dict(columns)
        own = [rest.pop(name) for name in ("rank", "crisis", "importance")]
        return cls(Samples(**rest), *own)

    def columns(self) -> dict[str, Tensor]:
        return self.samples.columns() | {"rank": self.rank, "crisis": self.crisis, "importance": self.importance}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: Tensor) -> "Memory":
        return Memory.from_columns({name: column[rows] for name, column in self.columns().items()})

    def __add__(self, other: "Memory") -> "Memory":
        more = other.columns()
        return Memory.from_columns({name: torch.cat([column, more[name]]) for name, column in self.columns().items()})

    @cached_property
    def pinned(self) -> "Memory":
        return self[self.crisis != ORDINARY]

    def draw(self, shape: tuple[int, ...], settings: MemorySettings, rng: np.random.Generator) -> Minibatches:
        """Batches of exemplars. Crises get their share of the draws even while they do not fill it with rows."""
        pinned, ordinary = self._rows_by_kind
        if settings.weighting == "importance":
            chances = self.importance.double().numpy() + 1e-9
            return Minibatches(self.samples, rng.choice(len(self), size=shape, p=chances / chances.sum()))
        if not len(pinned) or not len(ordinary):
            return Minibatches(self.samples, rng.integers(len(self), size=shape))
        share = min(settings.pinned_share, 1 - len(ordinary) / (len(ordinary) + MOST_FAVOUR * len(pinned)))
        count = round(share * shape[-1])
        picks = rng.choice(pinned, (*shape[:-1], count)), rng.choice(ordinary, (*shape[:-1], shape[-1] - count))
        return Minibatches(self.samples, np.concatenate(picks, axis=-1))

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
        allocation = self.settings.allocation
        for samples in self._buffers(task.samples):
            chosen, importance = self._choose(samples)
            if allocation == "reservoir":
                # Keeping the rows with the lowest of a uniform number each is reservoir sampling.
                rank = torch.from_numpy(np.sort(self.rng.random(len(samples)))[: len(chosen)])
            elif allocation == "difficulty":
                rank = _seats(len(chosen), float(importance.mean()) + 1e-9)
            else:
                rank = _seats(len(chosen), CRISIS_CLAIM if task.crisis and allocation == "importance" else 1.0)
            memory += Memory(chosen, rank, torch.full((len(chosen),), ORDINARY), importance)
        memory = self._within_budget(memory)
        return self._refreshed(memory, task.samples) if self.settings.refresh and memory else memory

    def pin(self, memory: Memory, crisis: Samples, number: int, claim: float) -> Memory:
        """Pin a crisis. Crises share the pinned budget in proportion to their claims."""
        for samples in self._buffers(crisis):
            chosen, importance = self._choose(samples)
            memory += Memory(chosen, _seats(len(chosen), claim), torch.full((len(chosen),), number), importance)
        return self._within_budget(memory)

    def _classes(self, samples: Samples) -> Tensor:
        return samples.classes if self.settings.partition == "class" else torch.zeros_like(samples.classes)

    def _buffers(self, samples: Samples) -> list[Samples]:
        classes, allowed = self._classes(samples), ~samples.reserved
        return (
            [samples[allowed & (classes == each)] for each in classes[allowed].unique()] if self.settings.size else []
        )

    def _choose(self, samples: Samples) -> tuple[Samples, Tensor]:
        samples = samples.thinned(2 * self.settings.size)
        errors = self.errors(samples)
        chosen = select(self.settings.selection, samples.inputs, errors, self.settings.size, self.rng)
        return samples[chosen], errors[chosen]

    def _within_budget(self, memory: Memory) -> Memory:
        by_rank = memory.rank.argsort(stable=True)
        classes, pinned = self._classes(memory.samples), memory.crisis[by_rank] != ORDINARY
        crises, ordinary = by_rank[pinned][: int(self.settings.size * self.settings.pinned_share)], by_rank[~pinned]
        buffers = classes.unique()
        rooms = [max(0, self.settings.size // len(buffers) - int((classes[crises] == each).sum())) for each in buffers]
        # A class whose crises overflow its buffer keeps them, at the cost of the other classes' ordinary rows.
        shrink = min(1, (self.settings.size - len(crises)) / max(1, sum(rooms)))
        kept = [
            ordinary[classes[ordinary] == each][: int(room * shrink)] for each, room in zip(buffers, rooms, strict=True)
        ]
        return memory[torch.cat([crises, *kept])]

    def _refreshed(self, memory: Memory, task: Samples) -> Memory:
        """Swap unpinned exemplars that have become easy for harder rows of `task`, which inherit their ranks."""
        outside = task[~task.reserved & ~torch.isin(task.ids, memory.samples.ids)].thinned(self.settings.size)
        held = self.errors(memory.samples)
        for candidates in self._buffers(outside):
            same_buffer = self._classes(memory.samples) == self._classes(candidates)[0]
            unpinned = torch.nonzero(same_buffer & (memory.crisis == ORDINARY))[:, 0]
            count = min(int(self.settings.refresh * len(unpinned)), len(candidates))
            easy = unpinned[held[unpinned].argsort(stable=True)[:count]]
            errors, hard = self.errors(candidates).topk(count)
            harder = errors > held[easy]
            leaving = easy[harder]
            rows = torch.arange(len(memory))
            rows[leaving] = len(memory) + torch.arange(len(leaving))
            joining = Memory(candidates[hard[harder]], memory.rank[leaving], memory.crisis[leaving], errors[harder])
            memory = (memory + joining)[rows]
        return memory


def _seats(count: int, claim: float) -> Tensor:
    """Ranks that share a budget in proportion to claims, as Sainte-Laguë shares seats."""
    return (torch.arange(count, dtype=torch.float64) + 0.5) / claim
