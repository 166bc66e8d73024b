"""Experience replay."""

from regimecl.continual.part import Part
from regimecl.continual.plan import Plan
from regimecl.continual.samples import TrainingWindow


class Replay(Part):
    """Part of every batch comes from memory."""

    name = "replay"
    needs_memory = True

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        members, steps, batch = plan.batches.picks.shape
        rows = int(batch * self.settings.replay.share)
        if self.learner.memory and rows:
            plan.rehearsal = self.learner.memory.draw(
                (members, steps, rows), self.settings.memory, self.learner.rng(self.name)
            )
