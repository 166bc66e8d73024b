"""EWC that needs no task boundaries: it consolidates when new rows surprise it.

When the error on the new rows is over `threshold` running deviations above its running mean, a term with `Ω = F` on
the latest earlier rows is added around the present weights. It still trains on the open task, so that only
consolidation differs from `ewc`.
"""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.continual import FoldedPart, Plan, TrainingWindow
from regimecl.continual.settings import IMPORTANCE_ROWS, FisherSettings

SETTLING_UPDATES = 3
"""Losses to see before their deviation means anything."""


class SurpriseEwcSettings(FisherSettings):
    strength: NonNegativeFloat = 3.0
    """The penalty's λ."""
    threshold: PositiveFloat = 2.0
    """The z-score of the loss on new rows above which it fires."""
    decay: float = Field(0.95, ge=0, lt=1)
    """Memory of the loss's running mean and deviation, per update."""


class SurpriseEwc(FoldedPart):
    name = "surprise-ewc"
    settings: SurpriseEwcSettings = SurpriseEwcSettings()

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        settings = self.settings
        learner = self.learner
        seen = window.history[: window.fresh_start]
        fresh = window.history[window.fresh_start :]
        if seen and fresh:
            error = float(learner.model.errors_on(learner.weights, fresh.thinned(IMPORTANCE_ROWS)).mean())
            plan.surprised = self._is_surprising(error)
            if plan.surprised:
                self.hold(learner.fisher(seen[-IMPORTANCE_ROWS:], settings))
        if "pull" in self.state:
            plan.penalty += self.penalty(settings.strength)

    def _is_surprising(self, error: float) -> bool:
        """Compare with the running mean and deviation, then move them."""
        settings = self.settings
        count, mean, variance = self.state["errors"].tolist() if "errors" in self.state else (0, 0.0, 0.0)
        gap = error - mean
        step = max(1 - settings.decay, 1 / (count + 1))
        moved = [count + 1, mean + step * gap, (1 - step) * (variance + step * gap**2)]
        self.state["errors"] = self.learner.weights.double().new_tensor(moved)
        return count >= SETTLING_UPDATES and gap > settings.threshold * variance**0.5
