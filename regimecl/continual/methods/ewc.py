"""Elastic weight consolidation (Kirkpatrick et al. 2017)."""

from regimecl.continual.fisher import fisher_of
from regimecl.continual.part import Part
from regimecl.continual.plan import Penalty, Plan
from regimecl.continual.samples import Task, TrainingWindow


class Ewc(Part):
    """A term and an anchor per closed task, folded into two tensors so that a step's cost never grows."""

    name = "ewc"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            ewc = self.settings.ewc
            strength = ewc.strength * self.learner.tasks**ewc.growth / (len(window.task) if ewc.by_size else 1)
            plan.penalty += Penalty(self.state["stiffness"], self.state["pull"]) * strength

    def consolidate(self, task: Task) -> None:
        ewc = self.settings.ewc
        weight = (ewc.crisis_weight if task.crisis else 1) * (len(task.samples) if ewc.by_size else 1)
        importance = weight * fisher_of(self.learner, task.samples, ewc)
        self.accumulate("stiffness", importance)
        self.accumulate("pull", importance * self.learner.weights)
