"""Online EWC: one anchor, and a Fisher that fades.

`Ω = F` around the latest θ*, with `F ← βF + (1-β)F_new`. The first F is taken whole, as a fading start would leave the
first task unprotected. It is refreshed once an update at most, as a Fisher per step would cost more than the step.
"""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from regimecl.continual import AnchoredPart, Descent, Samples, Task, TrainingWindow
from regimecl.continual.settings import FisherSettings


class OnlineEwcSettings(FisherSettings):
    strength: NonNegativeFloat = 30.0
    """The penalty's λ."""
    decay: float = Field(0.9, ge=0, lt=1)
    """The β of `F ← βF + (1-β)F_new`."""
    every: Literal["task", "update"] = "task"
    """When the Fisher is refreshed. The anchor moves when a task closes."""


class OnlineEwc(AnchoredPart):
    name = "online-ewc"
    settings: OnlineEwcSettings = OnlineEwcSettings()
    importance = "fisher"

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        if self.settings.every == "update":
            self._refresh(window.task)

    def consolidate(self, task: Task) -> None:
        if self.settings.every == "task" or "fisher" not in self.state:
            self._refresh(task.samples)
        super().consolidate(task)

    def _refresh(self, samples: Samples) -> None:
        fisher = self.learner.fisher(samples, self.settings)
        self.state["fisher"] = fisher.lerp(self.state.get("fisher", fisher), self.settings.decay)
