"""Online EWC: one anchor, and a Fisher that fades."""

from regimecl.continual.fisher import fisher_of
from regimecl.continual.part import Part
from regimecl.continual.plan import Descent, Penalty, Plan
from regimecl.continual.samples import Samples, Task, TrainingWindow


class OnlineEwc(Part):
    name = "online-ewc"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if "anchor" in self.state:
            plan.penalty += Penalty.around(
                self.state["anchor"], self.settings.online_ewc.strength * self.state["fisher"]
            )

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        if self.settings.online_ewc.every == "update":
            self._refresh(window.task)

    def consolidate(self, task: Task) -> None:
        if self.settings.online_ewc.every == "task" or "fisher" not in self.state:
            self._refresh(task.samples)
        self.state["anchor"] = self.learner.weights

    def _refresh(self, samples: Samples) -> None:
        fisher = fisher_of(self.learner, samples, self.settings.online_ewc)
        self.state["fisher"] = fisher.lerp(self.state.get("fisher", fisher), self.settings.online_ewc.decay)
