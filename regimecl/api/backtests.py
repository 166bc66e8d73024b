"""The two calls that make a `Run`."""

from collections.abc import Mapping, Sequence
from typing import Any

from regimecl.api.run import Run
from regimecl.backtesting.backtest import run_backtest
from regimecl.challengers.house import Challengers, split_challengers
from regimecl.continual.flat_module import Factory
from regimecl.federated.simulation import simulate_federation
from regimecl.federated.tables import desk_table
from regimecl.io.atomic import PathLike
from regimecl.progress import Progress, silent
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike

Names = str | Sequence[str] | None


def backtest(
    prices: Any = None,
    methods: Names = None,
    *,
    challengers: Challengers = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    config: Config = None,
    progress: Progress | None = None,
    network: Factory | None = None,
    window: int | None = None,
) -> Run:
    """Walk `prices` (the sample by default) forward with each method and challenger. The first method is the champion.

    Learning always begins with the prices; `start` only chooses where the output begins. `challengers=[]` runs none.
    `base` is what the methods start from: `default`, `none` or a folder that `pretrain` wrote.
    `network` and `window` give every method your own `torch.nn.Module` to train, as in `Forecaster`.
    `progress` is called with a stage's name and the fraction of it that is done.
    """
    names, house = split_challengers(challengers)
    settings = load_settings(
        config, methods=methods, challengers=names, start=start, until=until, lead=lead, seed=seed, base=base
    )
    return Run(**run_backtest(prices, settings, progress or silent, network, window, house))


def federate(
    desks: Mapping[str, Any] | None = None,
    *,
    challengers: Names = None,
    start: DateLike = None,
    until: DateLike = None,
    seed: int | None = None,
    base: PathLike | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Run:
    """Backtest desks that share no prices, with the models `alone`, `fedavg`, `fedprox`, `fedcurv` and `pooled`.

    `desks` maps a name to that desk's prices or sources; by default it is the sample, by sector. A meeting uses only
    labels that closed before its day, and between meetings each desk learns alone with the first of the settings'
    `methods`. The results per desk are the tables `federation_*` of `Run.extras`.
    """
    settings = load_settings(config, challengers=challengers, start=start, until=until, seed=seed, base=base)
    fields, holdings = simulate_federation(desks, settings, progress or silent)
    run = Run(**fields)
    run.extras = {"federation_desks": desk_table(run, holdings), **run.extras}
    return run
