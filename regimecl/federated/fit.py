"""One federated fit, in one process: every strategy and both references, on equal terms.

A fit starts from the seed's untrained net, so it depends on no earlier one, and every desk counts equally.
"""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from regimecl.continual import Samples
from regimecl.continual.descent import descend, one_thread
from regimecl.continual.learner import Learner
from regimecl.federated.client import Client, ClientData, untrained
from regimecl.federated.messages import Arrays, size_in_bytes
from regimecl.federated.server import Server
from regimecl.settings.federated import FederatedSettings

STRATEGIES = ("fedavg", "fedprox", "fedcurv")
MODELS = ("alone", *STRATEGIES, "pooled")


class Federation:
    """A server and the clients that answer it."""

    def __init__(
        self, like: Learner, records: Mapping[str, ClientData], settings: FederatedSettings, batch: int
    ) -> None:
        self.clients = {desk: Client(untrained(like, batch), own, settings) for desk, own in records.items()}
        row = next(iter(records.values())).history
        self.server = Server(untrained(like), len(records), (row.inputs.shape[1], row.targets.shape[1]), settings)
        self.bytes_down = self.bytes_up = 0
        """The size of a desk's messages in the last round."""

    def learner(self, desk: str) -> Learner:
        """What a desk goes on with: the shared weights, with its own optimiser and its method's state."""
        learner = self.clients[desk].learner
        learner.weights = self.server.weights
        return learner


class FederatedFit:
    """`alone` is a federation for each desk. `pooled` is one client with every desk's rows, and a batch for each."""

    def __init__(
        self,
        like: Learner,
        records: Mapping[str, ClientData],
        settings: FederatedSettings,
        models: Sequence[str] = MODELS,
    ) -> None:
        self.federations: dict[tuple[str, str], Federation] = {}
        """By model and desk."""
        self.notices: list[str] = []
        averaging = settings.model_copy(update={"strategy": "fedavg"})
        for model in models:
            if model == "alone":
                federations = {
                    desk: Federation(like, {desk: own}, averaging, like.batch) for desk, own in records.items()
                }
            elif model == "pooled":
                pool = Federation(like, {model: _pooled(list(records.values()))}, averaging, like.batch * len(records))
                federations = dict.fromkeys(records, pool)
            else:
                shared = Federation(like, records, settings.model_copy(update={"strategy": model}), like.batch)
                federations = dict.fromkeys(records, shared)
            self.federations |= {(model, desk): federation for desk, federation in federations.items()}

    def play_round(self) -> None:
        stacks: dict[int, list[tuple[Federation, str, Client]]] = defaultdict(list)
        for federation in dict.fromkeys(self.federations.values()):
            for desk, client in federation.clients.items():
                stacks[client.learner.batch].append((federation, desk, client))
        replies: dict[Federation, dict[str, Arrays]] = defaultdict(dict)
        with one_thread():
            for stack in stacks.values():
                calls = [federation.server.broadcast(desk) for federation, desk, _ in stack]
                plans = [client.plan(call) for (_, _, client), call in zip(stack, calls, strict=True)]
                descents = descend(plans, noise_seed=calls[0].round)
                for (federation, desk, client), call, plan, descent in zip(stack, calls, plans, descents, strict=True):
                    replies[federation][desk] = reply = client.reply(call, plan, descent)
                    federation.bytes_down, federation.bytes_up = size_in_bytes(call.arrays), size_in_bytes(reply)
            for federation, answers in replies.items():
                number = federation.server.round
                for desk, fault in federation.server.aggregate(answers).items():
                    self.notices.append(f"{desk} was left out of round {number}: {fault}")

    def learner(self, model: str, desk: str) -> Learner:
        federation = self.federations[model, desk]
        return copy.deepcopy(federation.learner(model)) if model == "pooled" else federation.learner(desk)


def _pooled(records: Sequence[ClientData]) -> ClientData:
    """Shorter histories are repeated to the length of the longest, as each desk has an equal say in an average."""
    rows = np.arange(max(len(each.history) for each in records))
    histories = [each.history[rows * len(each.history) // len(rows)] for each in records]
    crises = Samples.joined(*(each.crises for each in records))
    shrinkage = sum(each.shrinkage for each in records) / len(records) ** 2
    return ClientData(Samples.joined(*histories), crises.thinned(len(records[0].crises)), shrinkage)
