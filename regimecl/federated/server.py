"""The server's side of a round: check the replies, average them, guard the crises, and sum the curvature."""

import math
from collections.abc import Callable, Mapping
from typing import cast

import torch
from scipy.optimize import nnls
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.continual.network import Network
from regimecl.federated.client import Arrays
from regimecl.settings.federated import FederatedSettings

LARGEST = {"weights": 1e3, "inputs": 1e3, "targets": 1e4, "fisher": 1e12, "reference": 1e12}
"""Far beyond any sound value, and small enough that no sum overflows."""

Note = Callable[[str], None]
"""Takes a notice for the user."""


class Server:
    """Holds the shared model, which starts as `untrained`."""

    def __init__(self, untrained: Learner, settings: FederatedSettings, note: Note) -> None:
        self.net = net = cast(Network, untrained.model)
        self.weights = untrained.weights
        self.settings = settings
        self.note = note
        self.counted: dict[str, Arrays] = {}
        """The last round's sound replies, by desk. So nothing of an absent desk lingers."""
        vector = tuple(self.weights.shape)
        rows = settings.crisis_rows
        self._shapes = {"weights": vector}
        if settings.strategy == "fedcurv":
            self._shapes["fisher"] = vector
        if settings.agem == "gradients":
            self._shapes["reference"] = vector
        if settings.agem == "exemplars":  # a row ends in the regime's state
            self._shapes |= {"inputs": (rows, net.inputs + 1), "targets": (rows, net.outputs)}

    def broadcast(self, desk: str) -> Arrays:
        """What opens a round for one desk."""
        sent = {"weights": self.weights}
        zero = torch.zeros_like(self.weights)
        others = [reply for name, reply in self.counted.items() if name != desk]
        if self.settings.strategy == "fedcurv":
            sent["P"] = sum((reply["fisher"] for reply in others), zero)
            if self.settings.fedcurv.vectors == 3:
                sent["Q"] = sum((reply["fisher"] * reply["weights"] for reply in others), zero)
        return sent

    def traffic(self, desk: str) -> tuple[int, int]:
        """The bytes that a desk receives in a round, and those that it sends."""
        return len(self.broadcast(desk)) * self.weights.nbytes, 4 * sum(map(math.prod, self._shapes.values()))

    def aggregate(self, number: int, replies: Mapping[str, Arrays]) -> None:
        """Close the round of that number. A reply that is of no use gets a notice."""
        self.counted = {}
        for desk in sorted(replies):  # rounding must not depend on who answered first
            if fault := self._fault(replies[desk]):
                self.note(f"{desk} was left out of round {number}: it sent {fault}")
            else:
                self.counted[desk] = replies[desk]
        if sound := self.counted.values():
            update = torch.stack([reply["weights"] for reply in sound]).mean(dim=0) - self.weights
            if self.settings.agem != "off":
                update = projected(update, torch.stack([self._reference(reply, update) for reply in sound], dim=1))
            self.weights = self.weights + update

    def _fault(self, reply: Arrays) -> str | None:
        shapes = {name: tuple(array.shape) for name, array in reply.items()}
        if shapes != self._shapes:
            return f"the shapes {shapes}, not {self._shapes}"
        for name, array in reply.items():
            if array.dtype != torch.float32:
                return f"{name} as {array.dtype}, not torch.float32"
            lowest, highest = map(float, array.aminmax())
            if not (0 if name == "fisher" else -LARGEST[name]) <= lowest <= highest <= LARGEST[name]:
                return f"impossible values in {name}, from {lowest:g} to {highest:g}"
        return None

    def _reference(self, reply: Arrays, update: Tensor) -> Tensor:
        if "reference" in reply:
            return reply["reference"]
        # With the rows at hand the slope can be taken half-way along the update, which is right to second order.
        crises = Samples.of(reply["inputs"], reply["targets"])
        return self.net.gradient(*for_each(self.weights + update / 2, crises)).nan_to_num(0, 0, 0)


def projected(update: Tensor, references: Tensor) -> Tensor:
    """The nearest thing to `update` [members, size] that climbs none of the `references` [members, desks, size].

    Each desk is a constraint of its own, as a mean of them could trade one desk's crisis for another's. The
    multipliers solve a non-negative least squares problem; for one desk this is A-GEM's formula.
    """
    directions = torch.nn.functional.normalize(references.double(), dim=2).numpy()
    steps = update.double().numpy()
    for step, rows in zip(steps, directions, strict=True):
        if (rows @ step > 0).any():
            step -= nnls(rows.T, step)[0] @ rows
    return torch.from_numpy(steps).float()
