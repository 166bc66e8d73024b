"""Continual-learning methods on a stack of small nets. Nothing here knows finance.

These names are what a file of `methods/` needs, and none of them imports torch.
"""

from regimecl.continual.part import AnchoredPart, FoldedPart, Part
from regimecl.continual.plan import Descent, Penalty, Plan
from regimecl.continual.samples import Samples, Task, TrainingWindow

__all__ = ["AnchoredPart", "Descent", "FoldedPart", "Part", "Penalty", "Plan", "Samples", "Task", "TrainingWindow"]
