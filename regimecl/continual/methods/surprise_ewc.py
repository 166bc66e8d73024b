"""EWC that needs no task boundaries: it consolidates when new rows surprise it."""

import torch

from regimecl.continual.fisher import MOST_ROWS, fisher_of
from regimecl.continual.part import Part
from regimecl.continual.plan import Penalty, Plan
from regimecl.continual.samples import TrainingWindow

SETTLING_UPDATES = 3
"""Losses to see before their deviation means anything."""


class SurpriseEwc(Part):
    name = "surprise-ewc"

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        settings, learner = self.settings.surprise_ewc, self.learner
        seen, fresh = window.history[: window.fresh_start], window.history[window.fresh_start :]
        if seen and fresh:
            error = float(learner.model.errors_on(learner.weights, fresh.thinned(MOST_ROWS)).mean())
            plan.remarks["surprised"] = self._is_surprising(error)
            if plan.remarks["surprised"]:
                fisher = fisher_of(learner, seen[-MOST_ROWS:], settings)
                self.accumulate("stiffness", fisher)
                self.accumulate("pull", fisher * learner.weights)
        if "stiffness" in self.state:
            plan.penalty += Penalty(self.state["stiffness"], self.state["pull"]) * settings.strength

    def _is_surprising(self, error: float) -> bool:
        """Compare with the running mean and deviation, then move them."""
        settings = self.settings.surprise_ewc
        count, mean, variance = self.state["errors"].tolist() if "errors" in self.state else (0, 0.0, 0.0)
        gap, step = error - mean, max(1 - settings.decay, 1 / (count + 1))
        moved = [count + 1, mean + step * gap, (1 - step) * (variance + step * gap**2)]
        self.state["errors"] = torch.tensor(moved, dtype=torch.float64)
        return count >= SETTLING_UPDATES and gap > settings.threshold * variance**0.5
