"""Averaged gradient episodic memory (Chaudhry et al. 2019).

With r the gradient on a batch from memory, a step becomes `Δθ - max(0, Δθ·r) / ‖r‖² · r`. The paper projects the
gradient instead, which Adam's rescaling would undo. Nor does the paper have the gate that this part brings.
"""

from typing import Literal

from regimecl.continual import Part, Plan, TrainingWindow
from regimecl.schema import Section


class AgemSettings(Section):
    reference: Literal["pinned", "all"] = "all"
    """Take the reference gradient from crisis exemplars once there are any, or from all of memory."""


class Agem(Part):
    """No step may raise the loss on a batch from memory, to first order."""

    name = "agem"
    settings: AgemSettings = AgemSettings()
    needs_memory = True
    gated = True

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        memory = self.learner.memory
        if self.settings.reference == "pinned":
            memory = memory.pinned or memory
        if memory:
            rng = self.learner.rng(self.name)
            plan.reference = memory.draw(plan.batches.picks.shape, self.learner.settings.memory, rng)
