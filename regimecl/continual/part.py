"""A method is a set of parts. A part is its settings, a few hooks and a dictionary of tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from regimecl.continual.plan import Descent, Penalty, Plan
from regimecl.continual.samples import Task, TrainingWindow
from regimecl.schema import Section

if TYPE_CHECKING:
    from torch import Tensor

    from regimecl.continual.state import LearnerState


class Part:
    """To add one, put a subclass with a `name` in a file of `methods/`. It takes random numbers from `learner.rng`."""

    name: ClassVar[str]
    settings: Section | None = None
    """On the class, the defaults of its table in the settings file, if it has one. On a part, the user's values."""
    needs_memory: ClassVar[bool] = False
    gated: ClassVar[bool] = False
    """Whether the part brings the crisis gate with it."""
    clashes: ClassVar[dict[str, str]] = {}
    """Parts that this one cannot join, or `*` for all, each with the reason."""

    def __init__(self, learner: LearnerState) -> None:
        self.learner = learner
        self.settings = getattr(learner.settings, self.table(), None)
        self.state: dict[str, Tensor] = {}
        """All that the part remembers. It is saved with the model; replace its tensors, never change them."""

    @classmethod
    def table(cls) -> str:
        """The name of its table in the settings file."""
        return cls.name.replace("-", "_")

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        """Add this part's wishes to the plan of an update."""

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        """Take note of an update, of which the learner kept a fraction. A refused one is never observed."""

    def consolidate(self, task: Task) -> None:
        """A task has closed."""

    def inherit(self, task: Task) -> None:
        """The learner starts from a pretrained model. `task` stands for what that knows, and was not trained on."""
        self.consolidate(task)

    def forecasters(self, weights: Tensor) -> Tensor:
        """The weights to forecast with, given those that the parts before this one chose."""
        return weights

    def unlearnt(self) -> dict[str, float]:
        """What `state` holds for a weight that joins a running net, by key, where that is not 0."""
        return {}

    def accumulate(self, key: str, term: Tensor) -> None:
        self.state[key] = self.state.get(key, 0) + term


class AnchoredPart(Part):
    """A part with one penalty term: its `strength` times an importance, around the weights at the last task's close."""

    settings: Any
    importance: ClassVar[str] = "importance"
    """The key of Ω in `state`. Without one, every weight matters alike."""

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if "anchor" in self.state:
            importance = self.state.get(self.importance, 1)
            plan.penalty += Penalty.around(self.state["anchor"], self.settings.strength * importance)

    def consolidate(self, task: Task) -> None:
        self.state["anchor"] = self.learner.weights


class FoldedPart(Part):
    """A part that adds up penalty terms, each with an anchor of its own, in two tensors."""

    def penalty(self, strength: float) -> Penalty:
        """The sum of the terms so far, of which there must be one."""
        return Penalty(self.state["stiffness"], self.state["pull"]) * strength

    def hold(self, importance: Tensor) -> None:
        """Add a term around the present weights."""
        self.accumulate("stiffness", importance)
        self.accumulate("pull", importance * self.learner.weights)
