"""Elastic weight consolidation (Kirkpatrick et al. 2017).

Each closed task adds a term with `Ω = F` around its own θ*. Unlike in the paper, a task is by default weighed by its
rows over n, as regimes last from weeks to years.
"""

from pydantic import NonNegativeFloat

from regimecl.continual import FoldedPart, Plan, Task, TrainingWindow
from regimecl.continual.settings import FisherSettings


class EwcSettings(FisherSettings):
    strength: NonNegativeFloat = 3.0
    """The penalty's λ."""
    crisis_weight: NonNegativeFloat = 1.0
    """Multiplies λ for a task that was a crisis."""
    growth: NonNegativeFloat = 0.0
    """λ is multiplied by the number of closed tasks to this power."""
    by_size: bool = True
    """Weigh each task by its rows over the open task's."""


class Ewc(FoldedPart):
    """A term and an anchor per closed task, folded into two tensors so that a step's cost never grows."""

    name = "ewc"
    settings: EwcSettings = EwcSettings()

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            ewc = self.settings
            strength = ewc.strength * self.learner.tasks**ewc.growth / (len(window.task) if ewc.by_size else 1)
            plan.penalty += self.penalty(strength)

    def consolidate(self, task: Task) -> None:
        ewc = self.settings
        weight = (ewc.crisis_weight if task.crisis else 1) * (len(task.samples) if ewc.by_size else 1)
        self.hold(weight * self.learner.fisher(task.samples, ewc))
