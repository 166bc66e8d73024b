"""The server on Flower. It sees no prices, and only carries messages: the mathematics is that of `federated.server`.

The run's configuration gives `desks` (how many to wait for), and optionally `config` (a settings file) and `minutes`
(a JSON file to write), both on the SuperLink's host.
"""

from functools import partial

import numpy as np
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from regimecl.errors import RegimeclError, SourceError
from regimecl.federated.flower.nodes import Nodes
from regimecl.federated.flower.round_log import RoundLog
from regimecl.federated.flower.wire import ADJOURN, ROUND
from regimecl.federated.server import Server
from regimecl.model.forecasting.state import new_learner
from regimecl.model.inputs.names import series_inputs
from regimecl.settings import Settings, load_settings

app = ServerApp()


@app.main()
def run_fit(grid: Grid, context: Context) -> None:
    given = {key: str(value) for key, value in context.run_config.items()}
    log = RoundLog(path=given.get("minutes", ""))
    try:
        _fit(grid, load_settings(given.get("config") or None), int(given["desks"]), log)
    except RegimeclError as error:
        log.note(str(error))
        raise


def _fit(grid: Grid, settings: Settings, expected: int, log: RoundLog) -> None:
    """Agree with the desks that come on the net's shape and the fit's day, play the rounds, and have them save."""
    federated = settings.federated
    nodes = Nodes(grid, settings, log.note)
    nodes.wait_for(expected)
    nodes.roll_call()
    desks = list(nodes.desks.values())
    if len(desks) < 2:
        raise SourceError("fewer than two desks could take part; see their SuperNodes' logs")
    log.day = str(np.datetime64(federated.meeting or min(each.last_month for each in desks), "D"))
    series = sorted({name for each in desks for name in each.series})
    inputs = desks[0].inputs + len(series_inputs(*series))
    server = Server(new_learner(settings.method_specs()[0], settings, inputs, desks[0].targets), federated, log.note)
    log.say(f"{federated.strategy} on what {len(desks)} desks knew before {log.day}")

    exchange = partial(nodes.exchange, day=log.day, series=series, desks=len(desks))
    for number in range(1, federated.rounds + 1):
        server.aggregate(number, exchange(ROUND, f"round {number}", server.broadcast, round=number))
        log.rounds.append(list(server.counted))
        log.say(f"round {number}: {', '.join(server.counted) or 'no desk'}")
    if not any(log.rounds):
        raise SourceError("no desk completed a round, so no model was replaced; see their SuperNodes' logs")
    log.saved = sorted(exchange(ADJOURN, "the saving", lambda desk: {"weights": server.weights}))
    log.say(f"saved a model: {', '.join(log.saved) or 'no desk'}")
