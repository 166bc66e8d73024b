"""A backtest: the methods' walk, the challengers on the same days, and hindsight on forgetting.

A federation assembles its run with the same two functions.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regimecl import parallel
from regimecl.continual.flat_module import Factory
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import inspect_covariates
from regimecl.data.readers.notices import price_notices
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.notices import doubt_notices, fairness_notices, lead_notices
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.backtesting.record import JOINT, RunFields, joined_outputs
from regimecl.evaluation.backtesting.retention import Retention
from regimecl.evaluation.backtesting.rivals import start_rivals
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.tables import memory_tables
from regimecl.evaluation.challengers.house import Challengers, HouseModel, HouseModels, split_challengers
from regimecl.io.atomic import PathLike
from regimecl.model.forecasting.base import Base
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.own_network import check_request, network_notice
from regimecl.model.forecasting.refusals import lock_notice, locked
from regimecl.model.forecasting.walk import Walk, WalkResult
from regimecl.model.inputs.names import kinds_of
from regimecl.model.regimes.crises import named_crises
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.progress import Progress, silent
from regimecl.settings import NO_BASE, Config, Settings, load_settings
from regimecl.settings.dates import DateLike

Tables = dict[str, pd.DataFrame]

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
    network: Factory | None = None,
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
    check_request(network, window, settings.method_specs())
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    first_day, notices = max(output_start(each, panel) for each in settings.by_base())
    covariates, series_notices = inspect_covariates(settings, prices)
    notices = [*price_notices(prices), *series_notices, *notices]
    blueprint = Blueprint.new(settings).with_network(network, window)
    house_outputs = list(_house_outputs(house, panel, settings, first_day, progress))  # first, as they may be refused
    remarks = [*fairness_notices(settings, [(panel, first_day)], blueprint.base)]
    if network is not None:
        remarks.append(network_notice(network, window))

    shared = network is None and _spare_cores(panel)  # a factory may not survive pickling
    own, *others = (share for each in settings.by_base() for share in _shares(each, shared))
    walk = partial(_walk_methods, prices, blueprint, covariates, first_day, settings.methods[0])
    others_done = parallel.start(walk, others) if shared else lambda: list(map(walk, others))
    rivals_done = start_rivals(panel, covariates, settings, cores=0 if others else _spare_cores(panel))
    shares = [walk(own, progress), *others_done()]
    notices += [*shares[0][0][0].notices, *remarks]
    rivals = rivals_done(progress)
    walked = sorted((each for own, _ in shares for each in own), key=lambda each: "ablation" in each.roles.values())
    outputs = [*walked, *(rival.since(first_day) for rival in rivals), *house_outputs]
    tables = _joined([tables for _, tables in shares], settings.methods)
    champion, lead = settings.methods[0], panel.assets[panel.lead_index(settings.lead)]
    about = {"settings": settings, "champion": champion, "lead": lead, "prices": prices, "covariates": covariates}
    return Run(**assemble(outputs, notices, blueprint.base, **about, **tables))


def walk_tables(walk: Walk, walked: WalkResult) -> Tables:
    """A finished walk's regimes and crises, and what its methods did and hold."""
    tables = {"regimes": walk.regime_table(), "crises": walk.crisis_table()}
    return tables | memory_tables(walked.state.exemplars()) | {"updates": walked.updates, "attribution": walk.changes()}


def assemble(outputs: Sequence[ModelOutput], notices: Sequence[str], base: Base | None, **about: Any) -> RunFields:
    """The outputs' forecasts and notices in their order, with the run's other fields, which `about` gives."""
    by_model = about["updates"].groupby("model", sort=False)
    locks = [lock_notice(model, updates) for model, updates in by_model if locked(updates).any()]
    notices = [*notices, *locks, *(notice for output in outputs for notice in output.notices)]
    joined = joined_outputs(outputs, about["settings"])
    return about | joined | {"base_digest": base.digest if base else None, "notices": list(dict.fromkeys(notices))}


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


def _spare_cores(panel: Panel) -> int:
    return parallel.spare_cores() if len(panel.days) in SHARED_ROWS else 0


def _shares(settings: Settings, spare_cores: int) -> list[Settings]:
    """The methods, split over the cores where that pays. The first share is the largest, as the others start late."""
    count = max(1, min(1 + spare_cores, len(settings.methods) // METHODS_PER_SHARE))
    shares = np.array_split(np.array(settings.methods, dtype=object), count)
    return [settings.model_copy(update={"methods": tuple(methods)}) for methods in shares]


def _walk_methods(
    prices: pd.DataFrame,
    blueprint: Blueprint,
    covariates: pd.DataFrame,
    first_day: np.datetime64,
    champion: str,
    settings: Settings,
    progress: Progress = silent,
) -> tuple[list[ModelOutput], Tables]:
    """One share of the methods, and the champion's ablations. No result depends on which others walk with it."""
    if settings.base == NO_BASE and blueprint.base:
        own, blueprint = blueprint.own_network, Blueprint.new(settings)
        blueprint = blueprint.with_network(own.factory, own.window) if own else blueprint
    walk = Walk(settings, prices, covariates=covariates, blueprint=blueprint)
    hindsight = Retention(walk, progress).tables(named_crises(settings))
    walked = walk.finish(first_day)
    doubts = [*doubt_notices(walk.panel, first_day), *lead_notices(settings, walk.panel)]
    ablations = _ablations(walk, first_day) if settings.challengers and champion in walked.roles else ()
    return [ModelOutput(walked.roles, walked.forecasts, walked.pit, doubts), *ablations], walk_tables(
        walk, walked
    ) | hindsight


def _ablations(walk: Walk, first_day: np.datetime64) -> Iterator[ModelOutput]:
    """The champion's volatilities, had it learnt without each kind of series in turn."""
    for kind in kinds_of(walk.covariates).unique():
        learning, name = walk.without(kind), f"without {kind}"
        for training in learning.trainings:
            learning.learn(training)
        rows, moments = learning.moments(walk.settings.methods[0])
        shown, horizons = walk.panel.days[rows] >= first_day, walk.settings.risk.horizons
        table = published_table(name, walk.panel, rows[shown], horizons, moments.figures({}, shown))
        filled = {name: {horizon: ["vol"] for horizon in horizons}}
        yield ModelOutput({name: "ablation"}, table, np.full(len(table), np.nan), partial=filled)


def _joined(shares: Sequence[Tables], methods: Sequence[str]) -> Tables:
    """Method after method, so that a table does not depend on how many cores made it. All have the same regimes."""
    tables = dict(shares[0])
    for name in (name for name, table in shares[0].items() if "model" in table):
        rows = pd.concat([share[name] for share in shares])
        tables[name] = rows.sort_values("model", key=pd.Index(methods).get_indexer, kind="stable", ignore_index=True)
    return tables
