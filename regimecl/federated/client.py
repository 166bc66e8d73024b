"""A desk's side of a round: train from the shared model under the strategy's penalty, and reply.

FedCurv is from Shoham et al. 2019. Here the server forms `F_j θ_j` itself, which saves a desk one vector, and the local
steps are Adam's, whose moments stay with the desk.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from regimecl.continual import Descent, Penalty, Plan, Samples, TrainingWindow
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.errors import DataError
from regimecl.federated.messages import Arrays, Broadcast
from regimecl.settings.federated import FederatedSettings

FISHER_ROWS = 2048


@dataclass(frozen=True)
class ClientData:
    """The rows that a desk brings to a federated fit, all known before its day. They stay with the desk."""

    history: Samples
    crises: Samples
    """Exactly `crisis_rows` exemplars; all zero, which gives no gradient, if it has seen no crisis."""
    shrinkage: float = 0.0
    """The extra weight decay that so few rows would call for on their own."""

    @cached_property
    def for_fisher(self) -> Samples:
        return self.history.thinned(FISHER_ROWS)


@dataclass
class Client:
    """One desk in one federated fit."""

    learner: Learner
    records: ClientData
    settings: FederatedSettings
    answered: int = 0
    """The last round that it replied to."""
    share: Arrays = field(default_factory=dict)
    """What that reply adds to `P` and `Q`, if the server counted it."""

    def plan(self, broadcast: Broadcast) -> Plan:
        penalty = self.penalty(broadcast)
        self.learner.weights = broadcast.arrays["weights"]
        # An average over K desks has 1/K of their mean variance, so it needs 1/K of their mean shrinkage.
        window = TrainingWindow(self.records.history, shrinkage=self.records.shrinkage / broadcast.desks)
        plan = self.learner.plan(window, self.settings.local_steps)
        plan.rate = self.settings.rate
        plan.penalty += penalty
        return plan

    def penalty(self, broadcast: Broadcast) -> Penalty:
        """FedCurv's `λ Σ_{j≠s} F_j (θ - θ_j)²`, FedProx's `μ/2 (θ - θ_shared)²`, or nothing."""
        shared, strategy = broadcast.arrays["weights"], self.settings.strategy
        if strategy != "fedcurv":
            return Penalty.around(shared, self.settings.fedprox.strength if strategy == "fedprox" else 0.0)
        if broadcast.counted and self.answered != broadcast.round - 1:
            raise DataError(f"it has lost its reply to round {broadcast.round - 1}, which it must take out of P and Q")
        others = {
            name: total - self.share[name] if broadcast.counted else total
            for name, total in broadcast.arrays.items()
            if name != "weights"
        }
        weighted_anchor = others["Q"] if self.settings.fedcurv.vectors == 3 else others["P"] * shared
        return Penalty(others["P"], weighted_anchor) * (2 * self.settings.fedcurv.strength)

    def reply(self, broadcast: Broadcast, plan: Plan, descent: Descent) -> Arrays:
        """Take on the result of `plan`, and say what the server needs to know."""
        learner, settings = self.learner, self.settings
        reply = self._about_crises(broadcast.arrays["weights"])
        if settings.strategy == "fedcurv" and settings.fedcurv.vectors == 2:
            reply["fisher"] = learner.fisher(self.records.for_fisher, settings.fedcurv)
        learner.accept(plan, descent, TrainingWindow(self.records.history))
        if settings.strategy == "fedcurv" and settings.fedcurv.vectors == 3:
            reply["fisher"] = learner.fisher(self.records.for_fisher, settings.fedcurv)
        self.answered = broadcast.round
        if "fisher" in reply:
            self.share = {"P": reply["fisher"], "Q": reply["fisher"] * descent.weights.values}
        return {"weights": descent.weights.values, **reply}

    def _about_crises(self, shared: Tensor) -> Arrays:
        crises = self.records.crises
        if self.settings.agem == "gradients":
            return {"reference": self.learner.model.gradient(*for_each(shared, crises))}
        return {"inputs": crises.inputs, "targets": crises.targets} if self.settings.agem == "exemplars" else {}

    def to_plain(self) -> dict[str, Any]:
        """What it must remember from one round to the next."""
        return {"learner": self.learner.to_plain(), "answered": self.answered, "share": self.share}

    def restore(self, plain: dict[str, Any]) -> None:
        self.learner.restore(plain["learner"])
        self.answered, self.share = plain["answered"], plain["share"]


def untrained(like: Learner, batch: int | None = None) -> Learner:
    """A learner of the same method at its first weights, which the seed makes the same on every desk."""
    return Learner(like.model, like.spec, len(like.weights), batch or like.batch)


def no_crises(like: Samples, rows: int) -> Samples:
    return Samples.of(torch.zeros(rows, like.inputs.shape[1]), torch.zeros(rows, like.targets.shape[1]))
