"""The settings that methods share. Those of a single method are in its own file."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.schema import CapOrZero, Section

Selection = Literal["random", "uncertain", "herding", "k-centre"]

IMPORTANCE_ROWS = 4096
"""Importances are means over at most this many of a task's rows."""


class OptimiserSettings(Section):
    """Adam, with a rate that falls to zero over each update."""

    rate: PositiveFloat = 0.002
    """Learning rate at the start of an update."""
    warmup_rate: PositiveFloat = 0.01
    """Learning rate at the start of the first fit."""
    joint_rate: PositiveFloat = 0.004
    """Learning rate of `joint`, which has nothing to forget and does better with a higher one."""
    weight_decay: NonNegativeFloat = 0.004
    """Pull of every weight towards zero, where the net corrects nothing."""


class FisherSettings(Section):
    """Options that the methods built on the Fisher information share."""

    fisher: Literal["empirical", "model"] = "empirical"
    """Take gradients at the observed outcomes, or at outcomes drawn from the model."""
    cap: PositiveFloat | None = None
    """Upper bound on each weight's Fisher information."""
    layers: tuple[Annotated[int, Field(ge=0, le=100)], ...] | None = Field(None, max_length=1000)
    """The layers to protect, counted from 0 at the inputs; all by default. The skip is in layer 0. In your own network
    they are the submodules with trainable parameters, in the order of their definition."""


class MemorySettings(Section):
    """The exemplars that `agem` and `replay` share."""

    size: CapOrZero = 16384
    """The budget, in rows."""
    pinned_share: float = Field(0.03, ge=0, le=1)
    """Crises' share of the draws, and the most that they may take of the budget. Ordinary days never evict them."""
    selection: Selection = "random"
    """Which of a task's rows are kept: any, those of highest loss, those that match its mean, or a spread."""
    allocation: Literal["reservoir", "equal", "importance", "difficulty"] = "reservoir"
    """A task's share: by its rows, equal, larger for a crisis, or by its mean loss."""
    partition: Literal["none", "class"] = "none"
    """One buffer, or an equal one per asset class."""
    weighting: Literal["uniform", "importance"] = "uniform"
    """Draw exemplars evenly, or by their loss when they were stored."""
    refresh: float = Field(0.0, ge=0, le=1)
    """Share of the unpinned exemplars, easiest first, that a closing task's hardest rows may replace."""


class GateSettings(Section):
    """The check on held-out crisis days that follows each update of a method with `agem`."""

    enabled: bool = True
    """Whether there is a gate."""
    tolerance: NonNegativeFloat = 0.1
    """How far a crisis's held-out loss may rise above its level at pinning, as a fraction."""
    halvings: int = Field(3, ge=0, le=1000)
    """How often a failing update is halved before it is refused."""


class CommonSettings(Section):
    """What every method may read, beside the tables of its own parts."""

    seed: int = Field(0, ge=0, le=10**100)
    """Determines every random choice."""
    optimiser: OptimiserSettings = OptimiserSettings()
    memory: MemorySettings = MemorySettings()
    gate: GateSettings = GateSettings()
