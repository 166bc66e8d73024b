"""The check after each update: no crisis may be forgotten beyond a tolerance.

A-GEM's one averaged, first-order constraint can trade one crisis for another, and it drifts. The gate measures each
crisis on its own, on rows that no memory holds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from regimecl.continual.model import Model
from regimecl.continual.samples import Samples
from regimecl.continual.settings import GateSettings

MOST_ROWS = 512
"""Held-out rows kept per crisis."""


class GateDecision(NamedTuple):
    kept: float
    """The fraction of the update that may stay."""
    worst_crisis: int
    worst_ratio: float
    """The highest held-out loss over its level at pinning, with the weights that stay."""


@dataclass(frozen=True)
class Gate:
    samples: Samples
    crisis: Tensor
    """Per held-out row, the number of its crisis."""
    share: Tensor
    """Per row, 1 over its crisis's summed loss at pinning."""

    @classmethod
    def empty(cls) -> "Gate":
        nothing = torch.zeros(0)
        return cls(Samples.of(nothing, nothing), nothing.long(), nothing)

    def guarding(self, crisis: Samples, number: int, model: Model, weights: Tensor) -> "Gate":
        """The gate that also holds a crisis's reserved rows to their loss under `weights`."""
        held_out = crisis[crisis.reserved].thinned(MOST_ROWS)
        if not held_out:
            return self
        share = 1 / model.errors_on(weights, held_out).sum().clamp(min=1e-12)
        return Gate(
            Samples.joined(self.samples, held_out),
            torch.cat([self.crisis, torch.full((len(held_out),), number)]),
            torch.cat([self.share, share.expand(len(held_out))]),
        )

    def ratios(self, model: Model, weights: Tensor) -> Tensor:
        """By crisis number, the held-out loss over its level at pinning; 0 for a crisis that is not guarded."""
        return torch.bincount(self.crisis, model.errors_on(weights, self.samples) * self.share)

    def rule(self, model: Model, before: Tensor, after: Tensor, settings: GateSettings) -> GateDecision:
        """Keep the longest of the update, its half, its quarter and so on that passes, or else none of it."""
        for kept in (*(0.5**halvings for halvings in range(settings.halvings + 1)), 0.0):
            ratios = self.ratios(model, torch.lerp(before, after, kept) if kept else before)
            if ratios.max() <= 1 + settings.tolerance:
                break
        return GateDecision(kept, int(ratios.argmax()), float(ratios.max()))
