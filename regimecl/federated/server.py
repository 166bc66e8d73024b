"""The server's side of a round: check the replies, average them, guard the crises, and sum the curvature."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.federated.messages import Arrays, Broadcast
from regimecl.settings.federated import FederatedSettings

LARGEST = {"weights": 1e3, "inputs": 1e3, "targets": 1e4, "fisher": 1e12, "reference": 1e12}
"""Far beyond any sound value, and small enough that no sum overflows."""


class Server:
    """Holds the shared model. `untrained` gives its shape and first weights, and `row` a row's inputs and targets."""

    def __init__(self, untrained: Learner, desks: int, row: tuple[int, int], settings: FederatedSettings) -> None:
        self.model, self.desks, self.settings = untrained.model, desks, settings
        self.weights = untrained.weights
        self.round = 1
        self.counted: list[str] = []
        """The desks whose replies made the present weights and sums."""
        self._sums = self._summed([])
        self._shapes = {"weights": tuple(self.weights.shape)}
        if settings.strategy == "fedcurv":
            self._shapes["fisher"] = self._shapes["weights"]
        if settings.agem == "gradients":
            self._shapes["reference"] = self._shapes["weights"]
        if settings.agem == "exemplars":
            self._shapes |= {"inputs": (settings.crisis_rows, row[0]), "targets": (settings.crisis_rows, row[1])}

    def broadcast(self, desk: str) -> Broadcast:
        return Broadcast(self.round, {"weights": self.weights, **self._sums}, desk in self.counted, self.desks)

    def aggregate(self, replies: Mapping[str, Arrays]) -> dict[str, str]:
        """Close the round. Returns why each desk whose reply was of no use was left out.

        The sums are built afresh from this round's sound replies, so nothing of an absent desk lingers in them.
        """
        faults = {desk: fault for desk, reply in replies.items() if (fault := self._fault(reply))}
        self.counted = sorted(replies.keys() - faults.keys())  # rounding must not depend on who answered first
        sound = [replies[desk] for desk in self.counted]
        self._sums = self._summed(sound)
        if sound:
            update = torch.stack([reply["weights"] for reply in sound]).mean(dim=0) - self.weights
            if self.settings.agem != "off":
                update = projected(update, torch.stack([self._reference(reply, update) for reply in sound], dim=1))
            self.weights = self.weights + update
        self.round += 1
        return faults

    def _fault(self, reply: Arrays) -> str | None:
        if reply.keys() != self._shapes.keys():
            return f"it sent {sorted(reply)}, not {sorted(self._shapes)}"
        for name, array in reply.items():
            if tuple(array.shape) != self._shapes[name]:
                return f"it sent {name} of shape {tuple(array.shape)}, not {self._shapes[name]}"
            if array.dtype != torch.float32:
                return f"it sent {name} as {array.dtype}, not torch.float32"
            lowest, highest = map(float, array.aminmax())
            if not np.isfinite([lowest, highest]).all():
                return f"it sent a NaN or an infinity in {name}"
            if highest > LARGEST[name] or lowest < (0 if name == "fisher" else -LARGEST[name]):
                return f"it sent impossible values in {name}, from {lowest:g} to {highest:g}"
        return None

    def _summed(self, replies: list[Arrays]) -> Arrays:
        if self.settings.strategy != "fedcurv":
            return {}
        zero = torch.zeros_like(self.weights)
        sums = {"P": sum((reply["fisher"] for reply in replies), zero)}
        if self.settings.fedcurv.vectors == 3:
            sums["Q"] = sum((reply["fisher"] * reply["weights"] for reply in replies), zero)
        return sums

    def _reference(self, reply: Arrays, update: Tensor) -> Tensor:
        if "reference" in reply:
            return reply["reference"]
        # With the rows at hand the slope can be taken half-way along the update, which is right to second order.
        halfway = self.weights + update / 2
        gradient = self.model.gradient(*for_each(halfway, Samples.of(reply["inputs"], reply["targets"])))
        return gradient.nan_to_num(0, 0, 0)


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
