"""What a method asks of one update, and what comes of it. Plain data: `descend` does the work."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from regimecl.continual.samples import Samples

if TYPE_CHECKING:
    from torch import Tensor

    from regimecl.continual.model import Model


@dataclass(frozen=True)
class Adam:
    """Values under optimisation, [members, size], with Adam's running moments."""

    values: Tensor
    momentum: Tensor
    power: Tensor
    steps: int = 0

    @classmethod
    def at(cls, values: Tensor) -> Adam:
        return cls(values, values.new_zeros(values.shape), values.new_zeros(values.shape))


@dataclass(frozen=True)
class Penalty:
    """Any sum of terms `Ω/2 · (θ - θ*)²`, folded into `Σ Ω` and `Σ Ω θ*`. Its gradient is `θ Σ Ω - Σ Ω θ*`."""

    importance: Tensor
    weighted_anchor: Tensor

    @classmethod
    def around(cls, anchor: Tensor, importance: Tensor | float) -> Penalty:
        return cls(importance * anchor.new_ones(anchor.shape), importance * anchor)

    def __add__(self, other: Penalty) -> Penalty:
        return Penalty(self.importance + other.importance, self.weighted_anchor + other.weighted_anchor)

    def __mul__(self, factor: Tensor | float) -> Penalty:
        return Penalty(self.importance * factor, self.weighted_anchor * factor)


@dataclass(frozen=True)
class Minibatches:
    """Batches, as row numbers [members, steps, rows per batch] into `source`."""

    source: Samples
    picks: np.ndarray


@dataclass(frozen=True)
class WeightVariances:
    """The log-variances of Gaussian weights, and the KL term that holds them."""

    start: Tensor
    rate: float
    prior_precision: Tensor
    kl_weight: float


@dataclass(eq=False)
class Plan:
    model: Model
    weights: Adam
    rate: float
    batches: Minibatches
    penalty: Penalty
    rehearsal: Minibatches | None = None
    """Rows that take the last places of each batch."""
    reference: Minibatches | None = None
    """No step may raise the loss on these rows."""
    variances: WeightVariances | None = None
    surprised: bool = False
    """Whether a part found the new rows surprising, as the update's report then says."""

    @property
    def steps(self) -> int:
        return self.batches.picks.shape[1]

    def draws(self) -> list[Minibatches]:
        """What each batch is made of, in order."""
        if not self.rehearsal:
            return [self.batches]
        return [replace(self.batches, picks=self.batches.picks[..., : -self.rehearsal.picks.shape[2]]), self.rehearsal]


@dataclass(frozen=True)
class Descent:
    """The result of a plan. Nothing has changed until a learner accepts it."""

    weights: Adam
    paths: dict[str, Tensor]
    """The `signed` `Σ -g·Δθ` and the `unsigned` `Σ |g·Δθ|` over the steps, where `g` leaves out the penalty."""
    projected: float
    """Steps on which the projection acted, averaged over members."""
    log_variances: Tensor | None
