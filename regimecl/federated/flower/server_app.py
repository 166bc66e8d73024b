"""The server on Flower. It sees no prices.

The run's configuration gives `desks` (how many to wait for), and optionally `config` (a settings file) and `minutes`
(a JSON file to write), both on the SuperLink's host.
"""

from pathlib import Path

from flwr.app import ArrayRecord, Context
from flwr.serverapp import Grid, ServerApp

from regimecl.errors import RegimeclError
from regimecl.federated.flower.round_log import RoundLog
from regimecl.federated.flower.strategy import FedCurv
from regimecl.settings import load_settings

app = ServerApp()


@app.main()
def run_fit(grid: Grid, context: Context) -> None:
    given = context.run_config
    round_log = RoundLog(Path(str(given["minutes"])) if given.get("minutes") else None)
    try:
        settings = load_settings(str(given.get("config", "")) or None)
        strategy = FedCurv(grid, settings, int(given["desks"]), round_log)
        strategy.start(grid, ArrayRecord(), settings.federated.rounds, strategy.timeout)
    except RegimeclError as error:
        round_log.note(str(error))
        raise
