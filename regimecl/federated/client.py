"""A desk's side of a round: train from the shared model under the strategy's penalty, and reply.

FedCurv is from Shoham et al. 2019. Here the server forms each desk's sums over the others, which saves a desk one
vector, and the local steps are Adam's, whose moments stay with the desk.
"""

from dataclasses import dataclass

from torch import Tensor

from regimecl.continual import Descent, Penalty, Plan, Samples, TrainingWindow
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.settings.federated import FederatedSettings

FISHER_ROWS = 2048

Arrays = dict[str, Tensor]
"""A message: named float32 tensors, each [members, size] unless it holds exemplars. No size depends on the number of
desks or of rows.

The server sends the shared `weights`, and for FedCurv `P = Σ F_j` and, with three vectors, `Q = Σ F_j θ_j`, over the
other desks. A desk sends its `weights`; for FedCurv its `fisher`; and for A-GEM either `reference`, the gradient on its
crises, or the `inputs` and `targets` of their exemplars.
"""


@dataclass(frozen=True)
class ClientData:
    """The rows that a desk brings to a federated fit, all known before its day. They stay with the desk."""

    history: Samples
    crises: Samples
    """Exactly `crisis_rows` exemplars; all zero, which gives no gradient, if it has seen no crisis."""
    shrinkage: float = 0.0
    """The extra weight decay that so few rows would call for on their own."""


@dataclass(eq=False)
class Client:
    """One desk in one federated fit, which so many `desks` began."""

    learner: Learner
    records: ClientData
    settings: FederatedSettings
    desks: int

    def plan(self, received: Arrays) -> Plan:
        """With FedCurv's `λ Σ_{j≠s} F_j (θ - θ_j)²`, FedProx's `μ/2 (θ - θ_shared)²`, or neither."""
        settings = self.settings
        shared = received["weights"]
        self.learner.weights = shared
        # An average over K desks has 1/K of their mean variance, so it needs 1/K of their mean shrinkage.
        window = TrainingWindow(self.records.history, shrinkage=self.records.shrinkage / self.desks)
        plan = self.learner.plan(window, settings.local_steps)
        plan.rate = settings.rate
        if settings.strategy == "fedcurv":
            others = Penalty(received["P"], received.get("Q", received["P"] * shared))
            plan.penalty += others * (2 * settings.fedcurv.strength)
        if settings.strategy == "fedprox":
            plan.penalty += Penalty.around(shared, settings.fedprox.strength)
        return plan

    def reply(self, plan: Plan, descent: Descent) -> Arrays:
        """Take on the result of `plan`, and say what the server needs to know."""
        learner = self.learner
        settings = self.settings
        history = self.records.history
        crises = self.records.crises
        shared = learner.weights
        reply = {"weights": descent.weights.values}
        learner.accept(plan, descent, TrainingWindow(history))
        if settings.agem == "gradients":
            reply["reference"] = plan.model.gradient(*for_each(shared, crises))
        if settings.agem == "exemplars":
            reply |= {"inputs": crises.inputs, "targets": crises.targets}
        if settings.strategy == "fedcurv":
            if settings.fedcurv.vectors == 2:
                learner.weights = shared
            reply["fisher"] = learner.fisher(history.thinned(FISHER_ROWS), settings.fedcurv)
        return reply
