"""The plainest penalty: every weight matters alike."""

from regimecl.continual.part import Part
from regimecl.continual.plan import Penalty, Plan
from regimecl.continual.samples import Task, TrainingWindow


class L2(Part):
    name = "l2"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            plan.penalty += Penalty.around(self.state["anchor"], self.settings.l2.strength)

    def consolidate(self, task: Task) -> None:
        self.state["anchor"] = self.learner.weights
