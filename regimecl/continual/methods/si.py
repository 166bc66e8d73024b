"""Synaptic intelligence (Zenke et al. 2017).

`Ω = Σ max(0, ω / (moved² + ξ))` over the closed tasks, around the latest θ*. `ω = -Σ g·Δθ` runs over a task's steps,
and g leaves out every penalty. An update that the gate shortens adds only that fraction of its path.
"""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from regimecl.continual import Descent, Part, Penalty, Plan, Task, TrainingWindow
from regimecl.continual.settings import FisherSettings
from regimecl.schema import Section


class SiSettings(Section):
    strength: NonNegativeFloat = 0.7
    """The penalty's λ."""
    damping: PositiveFloat = 0.01
    """The ξ that bounds the importance of a weight that hardly moved."""
    path: Literal["signed", "unsigned"] = "signed"
    """Sum `-g·Δθ` as in the paper, or `|g|·|Δθ|`."""


class Si(Part):
    """A weight matters as much as it lowered the loss, over the square of how far it moved."""

    name = "si"
    settings: SiSettings = SiSettings()

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        anchor = self.state.setdefault("anchor", self.learner.weights)
        if "importance" in self.state:
            plan.penalty += Penalty.around(anchor, self.settings.strength * self.state["importance"])

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        self.accumulate("path", kept * descent.paths[self.settings.path])

    def consolidate(self, task: Task) -> None:
        weights = self.learner.weights
        if "path" in self.state:
            moved = (weights - self.state["anchor"]).square()
            self.accumulate("importance", (self.state.pop("path") / (moved + self.settings.damping)).clamp(min=0))
        self.state["anchor"] = weights

    def inherit(self, task: Task) -> None:
        """There is no path to sum, but on a quadratic loss it would come to half the curvature."""
        self.accumulate("importance", self.learner.fisher(task.samples, FisherSettings()) / 2)
        self.consolidate(task)
