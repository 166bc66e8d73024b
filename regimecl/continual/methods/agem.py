"""Averaged gradient episodic memory (Chaudhry et al. 2019)."""

from regimecl.continual.part import Part
from regimecl.continual.plan import Plan
from regimecl.continual.samples import TrainingWindow


class Agem(Part):
    """No step may raise the loss on a batch from memory, to first order."""

    name = "agem"
    needs_memory = True
    gated = True

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        memory = self.learner.memory
        if self.settings.agem.reference == "pinned":
            memory = memory.pinned or memory
        if memory:
            plan.reference = memory.draw(plan.batches.picks.shape, self.settings.memory, self.learner.rng(self.name))
