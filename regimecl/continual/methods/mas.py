"""Memory-aware synapses (Aljundi et al. 2018)."""

from regimecl.continual.fisher import MOST_ROWS
from regimecl.continual.part import Part
from regimecl.continual.plan import Penalty, Plan
from regimecl.continual.samples import Task, TrainingWindow


class Mas(Part):
    """A weight matters as much as the outputs' squared norm depends on it. No labels are needed."""

    name = "mas"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            plan.penalty += Penalty.around(self.state["anchor"], self.settings.mas.strength * self.state["importance"])

    def consolidate(self, task: Task) -> None:
        weights, power = self.learner.weights, 2 if self.settings.mas.gradient == "squared" else 1
        self.accumulate(
            "importance", self.learner.model.sensitivity(weights, task.samples.thinned(MOST_ROWS), "outputs", power)
        )
        self.state["anchor"] = weights
