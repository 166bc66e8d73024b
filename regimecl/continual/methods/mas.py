"""Memory-aware synapses (Aljundi et al. 2018).

`Ω = Σ mean |∂‖outputs‖² / ∂θ|` over the closed tasks, around the latest θ*.
"""

from typing import Literal

from pydantic import NonNegativeFloat

from regimecl.continual import AnchoredPart, Task
from regimecl.continual.settings import IMPORTANCE_ROWS, FisherSettings
from regimecl.schema import Section


class MasSettings(Section):
    strength: NonNegativeFloat = 0.3
    """The penalty's λ."""
    gradient: Literal["absolute", "squared"] = "absolute"
    """Average the gradient's absolute value as in the paper, or its square."""


class Mas(AnchoredPart):
    """A weight matters as much as the outputs' squared norm depends on it. No labels are needed."""

    name = "mas"
    settings: MasSettings = MasSettings()

    def consolidate(self, task: Task) -> None:
        power = 2 if self.settings.gradient == "squared" else 1
        rows = task.samples.thinned(IMPORTANCE_ROWS)
        self.accumulate("importance", self.learner.model.sensitivity(self.learner.weights, rows, "outputs", power))
        super().consolidate(task)

    def inherit(self, task: Task) -> None:
        """A net that corrects a base starts silent, where its norm has no gradient, so the Fisher stands in."""
        self.accumulate("importance", self.learner.fisher(task.samples, FisherSettings()))
        super().consolidate(task)
