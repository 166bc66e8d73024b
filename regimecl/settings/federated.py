"""How desks train together."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from regimecl.continual.settings import FisherSettings
from regimecl.schema import Batch, Cap, Section, Steps
from regimecl.settings.dates import FirstDay

Strategy = Literal["fedavg", "fedprox", "fedcurv"]


class FedCurvSettings(FisherSettings):
    """`fedcurv`: each desk is held to the others' weights, where their Fisher information says that it matters."""

    strength: NonNegativeFloat = 0.05
    """The penalty's λ."""
    vectors: Literal[2, 3] = 3
    """3 sends the model, P and Q. 2 takes the Fisher at the shared model and anchors there, which needs no Q."""


class FedProxSettings(Section):
    """`fedprox`: each desk is held to the shared model, every weight alike."""

    strength: NonNegativeFloat = 0.003
    """The μ of `μ/2 · ‖θ - θ_shared‖²`."""


class ConvergenceSettings(Section):
    """The simulation's count of rounds to a target loss, on what the desks knew at their last federated fit."""

    rounds: int = Field(15, ge=0, le=10_000)
    """The most rounds that are tried; 0 leaves the count out."""
    epochs: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = Field((1, 16), min_length=1, max_length=100)
    """Passes over a desk's rows in one round."""
    rows: int = Field(4096, ge=1, le=100_000_000)
    """Rows per desk, so that an epoch is the same work on each."""
    targets: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field((0.7, 0.8, 0.9), min_length=1, max_length=1000)
    """Target losses, as shares of the way from the untrained net's loss to the lowest that `pooled` reaches."""


class FederatedSettings(Section):
    strategy: Strategy = "fedcurv"
    """What a deployment runs. A simulation runs all three, with this one as its champion."""
    rounds: int = Field(10, ge=1, le=10_000)
    """Exchanges with the server in one federated fit."""
    local_steps: Steps = 30
    """Steps that a desk takes in one round."""
    rate: PositiveFloat = 0.01
    """Learning rate at the start of a round."""
    meeting: Annotated[FirstDay, AfterValidator(lambda day: day.replace(day=1))] | None = None
    """The month of a deployment's federated fit, by default the latest that every desk has prices in, and of a
    simulation's first, by default the first January after a warm-up."""
    every_months: Cap = 12
    """Months between a simulation's federated fits."""
    agem: Literal["off", "gradients", "exemplars"] = "gradients"
    """What a desk shares of its crises, so that no round may raise their loss. `exemplars` sends rows of data."""
    crisis_rows: Batch = 512
    """Rows that stand for a desk's crises."""
    timeout_seconds: PositiveFloat = 600.0
    """How long a deployment waits for the desks to connect, and for each reply."""
    fedcurv: FedCurvSettings = FedCurvSettings()
    fedprox: FedProxSettings = FedProxSettings()
    convergence: ConvergenceSettings = ConvergenceSettings()
