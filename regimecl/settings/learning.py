"""How a method learns."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from regimecl.schema import Section

Selection = Literal["random", "uncertain", "herding", "k-centre"]


class OptimiserSettings(Section):
    """Adam, with a rate that falls to zero over each update."""

    rate: PositiveFloat = 0.001
    """Learning rate at the start of an update."""
    warmup_rate: PositiveFloat = 0.01
    """Learning rate at the start of the first fit."""
    joint_rate: PositiveFloat = 0.005
    """Learning rate of `joint`, which has nothing to forget and does better with a higher one."""
    weight_decay: NonNegativeFloat = 0.004
    """Pull of every weight towards zero, where the net equals its anchor."""


class FisherSettings(Section):
    """Options that the methods built on the Fisher information share."""

    fisher: Literal["empirical", "model"] = "empirical"
    """Take gradients at the observed outcomes, or at outcomes drawn from the model."""
    cap: PositiveFloat | None = None
    """Upper bound on each weight's Fisher information."""
    layers: tuple[NonNegativeInt, ...] | None = None
    """The layers to protect, counted from the inputs; all by default."""


class EwcSettings(FisherSettings):
    """`ewc`: a penalty per closed task."""

    strength: NonNegativeFloat = 3.0
    """The penalty's λ."""
    crisis_weight: NonNegativeFloat = 1.0
    """Multiplies λ for a task that was a crisis."""
    growth: NonNegativeFloat = 0.0
    """λ is multiplied by the number of closed tasks to this power."""
    by_size: bool = True
    """Weigh each task by its rows over the open task's."""


class OnlineEwcSettings(FisherSettings):
    """`online-ewc`: one anchor and a running Fisher."""

    strength: NonNegativeFloat = 30.0
    """The penalty's λ."""
    decay: float = Field(0.9, ge=0, lt=1)
    """The β of `F ← βF + (1-β)F_new`."""
    every: Literal["task", "update"] = "task"
    """When the Fisher is refreshed. The anchor moves when a task closes."""


class SurpriseEwcSettings(FisherSettings):
    """`surprise-ewc`: consolidates when the loss jumps, not when a regime closes."""

    strength: NonNegativeFloat = 3.0
    """The penalty's λ."""
    threshold: PositiveFloat = 2.0
    """The z-score of the loss on new rows above which it fires."""
    decay: float = Field(0.95, ge=0, lt=1)
    """Memory of the loss's running mean and deviation, per update."""


class LaplaceSettings(FisherSettings):
    """`laplace`: a Gaussian posterior whose precision adds up over tasks."""

    strength: NonNegativeFloat = 1.0
    """1 is the Bayesian value."""
    fisher: Literal["empirical", "model"] = "model"
    """Take gradients at the observed outcomes, or at outcomes drawn from the model."""
    prior_precision: NonNegativeFloat = 1.0
    """Precision of each weight before any data."""


class L2Settings(Section):
    """`l2`: every weight is held alike."""

    strength: NonNegativeFloat = 1.0
    """The penalty's λ."""


class SiSettings(Section):
    """`si`: importance from each weight's part in lowering the loss."""

    strength: NonNegativeFloat = 0.7
    """The penalty's λ."""
    damping: PositiveFloat = 0.01
    """The ξ that bounds the importance of a weight that hardly moved."""
    path: Literal["signed", "unsigned"] = "signed"
    """Sum `-g·Δθ` as in the paper, or `|g|·|Δθ|`."""


class MasSettings(Section):
    """`mas`: importance from the outputs' sensitivity."""

    strength: NonNegativeFloat = 0.3
    """The penalty's λ."""
    gradient: Literal["absolute", "squared"] = "absolute"
    """Average the gradient's absolute value as in the paper, or its square."""


class VclSettings(Section):
    """`vcl`: a Gaussian over the weights, each task's posterior being the next one's prior."""

    strength: NonNegativeFloat = 5.0
    """Weight of the KL term; 1 is the Bayesian value, and 0 turns the method off."""
    prior_variance: PositiveFloat = 1.0
    """Variance of each weight before any data."""
    initial_log_variance: float = -6.0
    """Where the posterior's log-variances start."""
    variance_rate: PositiveFloat = 0.05
    """Learning rate of the log-variances."""
    settle_steps: PositiveInt = 40
    """Steps that fit the posterior to a task as it closes, or a copy to the coreset."""
    draws: PositiveInt = 4
    """Antithetic pairs of weight samples per member that a forecast averages."""
    coreset: NonNegativeInt = 0
    """Rows withheld from the posterior, on which a throwaway copy is fitted before forecasting."""
    coreset_selection: Selection = "random"
    """How a task's coreset rows are chosen."""
    heads: bool = False
    """Give each regime state its own output layer on a shared body."""


class MemorySettings(Section):
    """The exemplars that `agem` and `replay` share."""

    size: NonNegativeInt = 16384
    """The budget, in rows."""
    pinned_share: float = Field(0.35, ge=0, le=1)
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


class AgemSettings(Section):
    """`agem`: no step may raise the loss on memory."""

    reference: Literal["pinned", "all"] = "all"
    """Take the reference gradient from crisis exemplars once there are any, or from all of memory."""


class ReplaySettings(Section):
    """`replay`: memory rows in every batch."""

    share: float = Field(0.75, ge=0, lt=1)
    """The part of a batch that comes from memory."""


class GateSettings(Section):
    """The check on held-out crisis days that follows each update of a method with `agem`."""

    enabled: bool = True
    """Whether there is a gate."""
    tolerance: NonNegativeFloat = 0.1
    """How far a crisis's held-out loss may rise above its level at pinning, as a fraction."""
    halvings: NonNegativeInt = 3
    """How often a failing update is halved before it is refused."""


class LearningSettings(Section):
    """All that may differ between two methods of one stack."""

    seed: NonNegativeInt = 0
    """Determines every random choice."""
    optimiser: OptimiserSettings = OptimiserSettings()
    ewc: EwcSettings = EwcSettings()
    online_ewc: OnlineEwcSettings = OnlineEwcSettings()
    surprise_ewc: SurpriseEwcSettings = SurpriseEwcSettings()
    laplace: LaplaceSettings = LaplaceSettings()
    l2: L2Settings = L2Settings()
    si: SiSettings = SiSettings()
    mas: MasSettings = MasSettings()
    vcl: VclSettings = VclSettings()
    memory: MemorySettings = MemorySettings()
    agem: AgemSettings = AgemSettings()
    replay: ReplaySettings = ReplaySettings()
    gate: GateSettings = GateSettings()
