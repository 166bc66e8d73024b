"""The two calls that make a `Run`."""

from collections.abc import Mapping, Sequence
from typing import Any

from regimecl.api.run import Run
from regimecl.continual.flat_module import Factory
from regimecl.evaluation.backtesting.backtest import run_backtest
from regimecl.evaluation.challengers.house import Challengers, split_challengers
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

    Args:
        prices: Anything that `read_prices` takes or gives; the sample by default.
        methods: Names such as `si+agem`, as a list or joined by commas.
        challengers: Any of `gjr-fhs`, `har`, `ewma` and `historical` (all by default), files or frames of forecasts as
            `validate` takes them, and `Challenger` objects. `gjr-fhs` joins a list that has only your own, and `[]`
            runs none.
        start: The first day of the output. Learning always begins with the prices.
        until: The last day that is read, inclusive.
        lead: The asset that regimes are read from; by default the first of the oldest.
        seed: Determines every random choice.
        base: What the methods start from: `default`, `none` or a folder that `pretrain` wrote.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.
        network: Gives every method your own `torch.nn.Module` to train, as in `Forecaster`.
        window: The sessions of an asset's past that `network` reads.

    Returns:
        A `Run`. Its forecasts are of log returns over each horizon, as fractions, and VaR and ES are positive losses.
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

    A federated fit uses only labels that closed before its day, and between fits each desk learns alone with the first
    of the settings' `methods`.

    Args:
        desks: Each desk's prices or sources, by name; by default the sample, by sector.
        challengers: Any of `gjr-fhs`, `har`, `ewma` and `historical`; all by default.
        start: The first day of the output. Learning always begins with the prices.
        until: The last day that is read, inclusive.
        seed: Determines every random choice.
        base: What the methods start from: `default`, `none` or a folder that `pretrain` wrote.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        A `Run`. Its forecasts are of log returns over each horizon, as fractions, and VaR and ES are positive losses.
        It has no forgetting tables, and its `extras` hold these.

        federation_desks: Per desk, `period` and model, the ten-day `qlike`, `over_alone` and `over_reference`.
        federation_meetings: Per fit, strategy and desk, the `rows`, and a round's `bytes_down` and `bytes_up`.
        federation_curves: Per `epochs`, `round`, model and desk, the training `loss`, and the `progress` from the
            untrained net (0) to the best of `pooled` (1).
        federation_rounds: The `rounds` until `progress` reaches a `target`; missing if that took more than `tried`.
    """
    from regimecl.federated.simulation import simulate_federation  # here, so that a backtest starts sooner
    from regimecl.federated.tables import desk_table

    settings = load_settings(config, challengers=challengers, start=start, until=until, seed=seed, base=base)
    fields, holdings = simulate_federation(desks, settings, progress or silent)
    run = Run(**fields)
    run.extras = {"federation_desks": desk_table(run, holdings), **run.extras}
    return run
