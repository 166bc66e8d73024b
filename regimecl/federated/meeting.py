"""A meeting in one process: every strategy and both references, on the same rows for the same number of steps."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from regimecl.continual.descent import descend, one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.samples import Samples
from regimecl.federated.messages import Arrays, size_in_bytes
from regimecl.federated.party import Party, Records, untrained
from regimecl.federated.server import Server
from regimecl.settings.federated import FederatedSettings

STRATEGIES = ("fedavg", "fedprox", "fedcurv")
MODELS = ("alone", *STRATEGIES, "pooled")


class Circle:
    """A server and the parties that answer it."""

    def __init__(self, like: Learner, records: Mapping[str, Records], settings: FederatedSettings, batch: int) -> None:
        self.parties = {desk: Party(untrained(like, batch), own, settings) for desk, own in records.items()}
        row = next(iter(records.values())).history
        self.server = Server(untrained(like), len(records), (row.inputs.shape[1], row.targets.shape[1]), settings)
        self.bytes_down = self.bytes_up = 0
        """The size of a desk's messages in the last round."""

    def learner(self, desk: str) -> Learner:
        """What a desk takes home: the shared weights, with its own optimiser and its method's state."""
        learner = self.parties[desk].learner
        learner.weights = self.server.weights
        return learner


class Meeting:
    """`alone` is a circle for each desk. `pooled` is one party with every desk's rows, and a batch for each."""

    def __init__(
        self, like: Learner, records: Mapping[str, Records], settings: FederatedSettings, models: Sequence[str] = MODELS
    ) -> None:
        self.circles: dict[tuple[str, str], Circle] = {}
        """By model and desk."""
        self.notices: list[str] = []
        averaging = settings.model_copy(update={"strategy": "fedavg"})
        for model in models:
            if model == "alone":
                circles = {desk: Circle(like, {desk: own}, averaging, like.batch) for desk, own in records.items()}
            elif model == "pooled":
                pool = Circle(like, {model: _pooled(list(records.values()))}, averaging, like.batch * len(records))
                circles = dict.fromkeys(records, pool)
            else:
                shared = Circle(like, records, settings.model_copy(update={"strategy": model}), like.batch)
                circles = dict.fromkeys(records, shared)
            self.circles |= {(model, desk): circle for desk, circle in circles.items()}

    def play_round(self) -> None:
        stacks: dict[int, list[tuple[Circle, str, Party]]] = defaultdict(list)
        for circle in dict.fromkeys(self.circles.values()):
            for desk, party in circle.parties.items():
                stacks[party.learner.batch].append((circle, desk, party))
        replies: dict[Circle, dict[str, Arrays]] = defaultdict(dict)
        with one_thread():
            for stack in stacks.values():
                calls = [circle.server.broadcast(desk) for circle, desk, _ in stack]
                plans = [party.plan(call) for (_, _, party), call in zip(stack, calls, strict=True)]
                descents = descend(stack[0][2].learner.model, plans, noise_seed=calls[0].round)
                for (circle, desk, party), call, plan, descent in zip(stack, calls, plans, descents, strict=True):
                    replies[circle][desk] = reply = party.reply(call, plan, descent)
                    circle.bytes_down, circle.bytes_up = size_in_bytes(call.arrays), size_in_bytes(reply)
            for circle, answers in replies.items():
                number = circle.server.round
                for desk, fault in circle.server.aggregate(answers).items():
                    self.notices.append(f"{desk} was left out of round {number}: {fault}")

    def learner(self, model: str, desk: str) -> Learner:
        circle = self.circles[model, desk]
        return copy.deepcopy(circle.learner(model)) if model == "pooled" else circle.learner(desk)


def _pooled(records: Sequence[Records]) -> Records:
    """Shorter histories are repeated to the length of the longest, as each desk has an equal say in an average."""
    rows = np.arange(max(len(each.history) for each in records))
    histories = [each.history[rows * len(each.history) // len(rows)] for each in records]
    crises = Samples.joined(*(each.crises for each in records))
    shrinkage = sum(each.shrinkage for each in records) / len(records) ** 2
    return Records(Samples.joined(*histories), crises.thinned(len(records[0].crises)), shrinkage)
