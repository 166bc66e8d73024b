"""A backtest: the methods' walk, the challengers on the same days, and hindsight on forgetting."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regimecl import parallel
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import inspect_covariates
from regimecl.data.readers.notices import price_notices
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.backtesting.record import JOINT
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.evaluation.challengers.house import Challengers, HouseModel, HouseModels, split_challengers
from regimecl.io.atomic import PathLike
from regimecl.model.tails.table import ModelOutput
from regimecl.progress import Progress, silent
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike

if TYPE_CHECKING:
    from regimecl.continual.flat_module import Factory

METHODS_PER_SHARE = 3
SHARED_ROWS = range(30_000, 1_000_000)
"""With fewer returns a second process costs more time than it saves, and with more, too much memory."""


def backtest(
    prices: Any = None,
    methods: str | Sequence[str] | None = None,
    *,
    challengers: Challengers = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    config: Config = None,
    progress: Progress | None = None,
    network: "Factory | None" = None,
    window: int | None = None,
) -> Run:
    """Walk `prices` (the sample by default) forward with each method and challenger. The first method is the champion.

    Args:
        prices: Anything that `read_prices` takes or gives; the sample by default.
        methods: Such as `si+agem`, as a list or joined by commas.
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

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> run = rcl.backtest(prices, "ewc", challengers="gjr-fhs", until="1991")
        >>> run.summary().index.tolist()
        ['ewc', 'gjr-fhs']
    """
    names, house = split_challengers(challengers)
    settings = load_settings(
        config, methods=methods, challengers=names, start=start, until=until, lead=lead, seed=seed, base=base
    )
    progress = progress or silent
    specs = settings.method_specs()
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    first_day, notices = max(output_start(each, panel) for each in settings.by_base())
    covariates, series_notices = inspect_covariates(settings, prices)
    notices = [*price_notices(prices), *series_notices, *notices]
    house_outputs = list(_house_outputs(house, panel, settings, first_day, progress))  # first, as they may be refused
    spare = parallel.spare_cores() if len(panel.days) in SHARED_ROWS else 0
    for_methods = spare if network is None else 0  # a factory may not survive pickling
    own, *others = (share for each in settings.by_base() for share in _shares(each, for_methods))
    challenge = partial(walk_challengers, panel, covariates=covariates)
    apart = spare and settings.challengers and not (others or settings.scheduler)
    with parallel.started(challenge, [settings] if apart else []) as challenged:
        # Only now, so that the challengers are under way while torch loads.
        from regimecl.evaluation.backtesting.notices import fairness_notices
        from regimecl.evaluation.backtesting.walks import Walks, assemble
        from regimecl.model.forecasting.base import open_base
        from regimecl.model.forecasting.own_network import check_request, network_notice

        check_request(network, window, specs)
        pretrained = open_base(settings.base)
        remarks = [*fairness_notices(settings, [(panel, first_day)], pretrained)]
        if network is not None:
            remarks.append(network_notice(network, window))
        walk = Walks(prices, covariates, pretrained, network, window, first_day, settings.champion)
        with parallel.started(walk, others if for_methods else []) as others_done:
            shares = [walk(own, progress), *(others_done() or map(walk, others))]
        (rivals,) = challenged() or [challenge(settings, progress=progress)]
    notices += [*shares[0][0][0].notices, *remarks]
    walked = sorted((each for own, _ in shares for each in own), key=lambda each: "ablation" in each.roles.values())
    outputs = [*walked, *(rival.since(first_day) for rival in rivals.values()), *house_outputs]
    tables = _joined([tables for _, tables in shares], settings.methods)
    about = {"settings": settings, "champion": settings.champion, "lead": panel.lead(settings.lead)}
    return Run(**assemble(outputs, notices, pretrained, prices=prices, covariates=covariates, **about, **tables))


def _house_outputs(
    house: Sequence[HouseModel], panel: Panel, settings: Settings, first_day: np.datetime64, progress: Progress
) -> Iterator[ModelOutput]:
    models = HouseModels(panel, settings, reserved=[JOINT, *settings.methods])
    for output in (output for given in house for output in models.outputs(given, progress)):
        shown = output.since(first_day).at(settings.risk.horizons)
        if shown.forecasts.empty:
            raise DataError(
                f"{next(iter(output.roles))} has no forecast from {first_day} on; start earlier, or extend it"
            )
        yield shown


def _shares(settings: Settings, spare_cores: int) -> list[Settings]:
    """The methods, split over the cores where that pays. The first share is the largest, as the others start late."""
    count = max(1, min(1 + spare_cores, len(settings.methods) // METHODS_PER_SHARE))
    shares = np.array_split(np.array(settings.methods, dtype=object), count)
    return [settings.model_copy(update={"methods": tuple(methods)}) for methods in shares]


def _joined(shares: Sequence[dict[str, pd.DataFrame]], methods: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Method after method, so that a table does not depend on how many cores made it. All have the same regimes."""
    tables = dict(shares[0])
    for name in (name for name, table in shares[0].items() if "model" in table):
        rows = pd.concat([share[name] for share in shares])
        tables[name] = rows.sort_values("model", key=pd.Index(methods).get_indexer, kind="stable", ignore_index=True)
    return tables
