"""One federated fit, in one process: every strategy and both references, on equal terms.

A fit starts from the seed's untrained net, so it depends on no earlier one, and every desk counts equally.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from regimecl.continual import Samples
from regimecl.continual.descent import descend, one_thread
from regimecl.continual.learner import Learner
from regimecl.federated.client import Client, ClientData
from regimecl.federated.server import Note, Server
from regimecl.settings.federated import FederatedSettings

STRATEGIES = ("fedavg", "fedprox", "fedcurv")
MODELS = ("alone", *STRATEGIES, "pooled")
POOL = ""
"""The one client of `pooled`. No desk can have this name."""


class FederatedFit:
    """`alone` has a server for each desk. `pooled` is one client with every desk's rows, and a batch for each.

    Only the method, the net and the batch size of `like` count.
    """

    def __init__(
        self,
        like: Learner,
        records: Mapping[str, ClientData],
        settings: FederatedSettings,
        note: Note,
        models: Iterable[str] = MODELS,
    ) -> None:
        self.servers: dict[tuple[str, str], Server] = {}
        """By model and desk."""
        self.clients: dict[Server, dict[str, Client]] = {}
        """By server and desk."""
        for model in models:
            rules = settings.model_copy(update={"strategy": model if model in STRATEGIES else "fedavg"})
            for desks in [[desk] for desk in records] if model == "alone" else [list(records)]:
                server = Server(like.untrained(), rules, note)
                held = {desk: records[desk] for desk in desks}
                batch = like.batch
                if model == "pooled":
                    held = {POOL: _pooled(*held.values())}
                    batch = batch * len(desks)
                self.servers |= {(model, desk): server for desk in desks}
                self.clients[server] = {
                    desk: Client(like.untrained(batch), own, rules, len(held)) for desk, own in held.items()
                }

    @one_thread()
    def play_round(self, number: int) -> None:
        """Rounds are counted from 1. All clients of all models descend together."""
        plans = {
            client: client.plan(server.broadcast(desk))
            for server, clients in self.clients.items()
            for desk, client in clients.items()
        }
        descents = zip(plans.items(), descend(list(plans.values()), noise_seed=number), strict=True)
        replies = {client: client.reply(plan, descent) for (client, plan), descent in descents}
        for server, clients in self.clients.items():
            server.aggregate(number, {desk: replies[client] for desk, client in clients.items()})

    def state(self, model: str, desk: str) -> dict[str, Any]:
        """What a desk goes on with: the shared weights, with its own optimiser and its method's state."""
        server = self.servers[model, desk]
        learner = self.clients[server][POOL if model == "pooled" else desk].learner
        learner.weights = server.weights
        return learner.to_plain()


def _pooled(*records: ClientData) -> ClientData:
    """Shorter histories are repeated to the length of the longest, as each desk has an equal say in an average."""
    rows = np.arange(max(len(each.history) for each in records))
    histories = [each.history[rows * len(each.history) // len(rows)] for each in records]
    crises = Samples.joined(*(each.crises for each in records))
    shrinkage = sum(each.shrinkage for each in records) / len(records) ** 2
    return ClientData(Samples.joined(*histories), crises.thinned(len(records[0].crises)), shrinkage)
