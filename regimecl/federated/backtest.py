"""The public `federate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from regimecl.evaluation.backtesting.run import Run
from regimecl.federated.roster import read_desks
from regimecl.federated.simulation import simulate
from regimecl.io.atomic import PathLike
from regimecl.progress import Progress, silent
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike


def federate(
    desks: Mapping[str, Any] | None = None,
    *,
    challengers: str | Sequence[str] | None = None,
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

    Example:
        >>> prices = rcl.sample_prices()
        >>> desks = {"banks": prices.query("asset == 'JPM'"), "drinks": prices.query("asset == 'KO'")}
        >>> brief = {"federated": {"rounds": 2, "convergence": {"rounds": 0}}}
        >>> sorted(rcl.federate(desks, challengers="none", until="1994", config=brief).methods)
        ['alone', 'fedavg', 'fedcurv', 'fedprox', 'pooled']
    """
    settings = load_settings(config, challengers=challengers, start=start, until=until, seed=seed, base=base)
    return simulate(read_desks(desks, settings), settings, progress or silent)
