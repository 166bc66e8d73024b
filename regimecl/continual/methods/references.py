"""What continual learning is measured against."""

from typing import ClassVar

from regimecl.continual import Part, Plan, TrainingWindow


class _Reference(Part):
    clashes: ClassVar = {"*": "a reference stands alone"}


class Finetune(_Reference):
    """Learns the open task and protects nothing."""

    name = "finetune"


class Joint(_Reference):
    """Draws every batch from all of history, so it has nothing to forget."""

    name = "joint"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        plan.batches = self.learner.draw(window.history, plan.steps)
        if self.learner.tasks:
            plan.rate = self.learner.settings.optimiser.joint_rate


class Frozen(_Reference):
    """Learns the warm-up only. Where there is none, it equals `base`."""

    name = "frozen"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.learner.tasks:
            plan.rate = 0.0


class Untrained(_Reference):
    """Never learns, so it forecasts as the base does."""

    name = "base"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        plan.rate = 0.0
