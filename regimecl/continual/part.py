"""A method is a set of parts. A part is three hooks and a dictionary of tensors."""

from typing import TYPE_CHECKING, ClassVar

from torch import Tensor

from regimecl.continual.plan import Descent, Plan
from regimecl.continual.samples import Task, TrainingWindow

if TYPE_CHECKING:
    from regimecl.continual.learner import Learner


class Part:
    """To add one, put a subclass with a `name` in a file of `methods/`."""

    name: ClassVar[str]
    needs_memory: ClassVar[bool] = False
    gated: ClassVar[bool] = False
    """Whether the part brings the crisis gate with it."""
    clashes: ClassVar[dict[str, str]] = {}
    """Parts that this one cannot join, or `*` for all, each with the reason."""

    def __init__(self, learner: "Learner") -> None:
        self.learner = learner
        self.settings = learner.spec.settings
        self.state: dict[str, Tensor] = {}
        """All that the part remembers. It is saved with the model; replace its tensors, never change them."""

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        """Add this part's wishes to the plan of an update."""

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        """Take note of an update, of which the learner kept a fraction. A refused one is never observed."""

    def consolidate(self, task: Task) -> None:
        """A task has closed."""

    def forecasters(self, weights: Tensor) -> Tensor:
        """The weights to forecast with, given those that the parts before this one chose."""
        return weights

    def accumulate(self, key: str, term: Tensor) -> None:
        self.state[key] = self.state.get(key, 0) + term
