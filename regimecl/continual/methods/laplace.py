"""Laplace propagation (Smola et al. 2004)."""

from typing import ClassVar

from regimecl.continual.fisher import fisher_of
from regimecl.continual.part import Part
from regimecl.continual.plan import Penalty, Plan
from regimecl.continual.samples import Task, TrainingWindow


class Laplace(Part):
    """The posterior so far is the prior of the open task: its precision is summed, its mean is the last anchor."""

    name = "laplace"
    clashes: ClassVar = {"vcl": "both carry the posterior, so every past task would count twice"}

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        laplace = self.settings.laplace
        precision = laplace.prior_precision + self.state.get("fisher", 0)
        anchor = self.state.get("anchor", 0 * self.learner.weights)
        plan.penalty += Penalty.around(anchor, precision) * (laplace.strength / len(window.task))

    def consolidate(self, task: Task) -> None:
        self.accumulate("fisher", len(task.samples) * fisher_of(self.learner, task.samples, self.settings.laplace))
        self.state["anchor"] = self.learner.weights
