"""The plainest penalty: `Ω = 1` around the latest θ*, so every weight matters alike."""

from pydantic import NonNegativeFloat

from regimecl.continual import Part, Penalty, Plan, Task, TrainingWindow
from regimecl.schema import Section


class L2Settings(Section):
    strength: NonNegativeFloat = 1.0
    """The penalty's λ."""


class L2(Part):
    name = "l2"
    settings: L2Settings = L2Settings()

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            plan.penalty += Penalty.around(self.state["anchor"], self.settings.strength)

    def consolidate(self, task: Task) -> None:
        self.state["anchor"] = self.learner.weights
