"""Laplace propagation (Smola et al. 2004).

`Ω = (prior_precision + Σ rows · F) / n` around the latest θ*, where the sum runs over the closed tasks.
"""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat

from regimecl.continual import Part, Penalty, Plan, Task, TrainingWindow
from regimecl.continual.settings import FisherSettings


class LaplaceSettings(FisherSettings):
    strength: NonNegativeFloat = 1.0
    """1 is the Bayesian value."""
    fisher: Literal["empirical", "model"] = "model"
    """Take gradients at the observed outcomes, or at outcomes drawn from the model."""
    prior_precision: NonNegativeFloat = 1.0
    """Precision of each weight before any data."""


class Laplace(Part):
    """The posterior so far is the prior of the open task: its precision is summed, its mean is the last anchor."""

    name = "laplace"
    settings: LaplaceSettings = LaplaceSettings()
    clashes: ClassVar = {"vcl": "both carry the posterior, so every past task would count twice"}

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        laplace = self.settings
        precision = laplace.prior_precision + self.state.get("fisher", 0)
        anchor = self.state.get("anchor", self.learner.model.at_rest(self.learner.weights))
        plan.penalty += Penalty.around(anchor, precision) * (laplace.strength / len(window.task))

    def consolidate(self, task: Task) -> None:
        self.accumulate("fisher", len(task.samples) * self.learner.fisher(task.samples, self.settings))
        self.state["anchor"] = self.learner.weights
