"""Experience replay."""

from pydantic import Field

from regimecl.continual import Part, Plan, TrainingWindow
from regimecl.schema import Section


class ReplaySettings(Section):
    share: float = Field(0.85, ge=0, lt=1)
    """The part of a batch that comes from memory."""


class Replay(Part):
    """Part of every batch comes from memory."""

    name = "replay"
    settings: ReplaySettings = ReplaySettings()
    needs_memory = True

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        members, steps, batch = plan.batches.picks.shape
        rows = int(batch * self.settings.share)
        if self.learner.memory and rows:
            rng = self.learner.rng(self.name)
            plan.rehearsal = self.learner.memory.draw((members, steps, rows), self.learner.settings.memory, rng)
