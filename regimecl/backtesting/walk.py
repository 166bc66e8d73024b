"""A backtest: the methods' walk, the challengers on the same days, and hindsight on forgetting."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regimecl.backtesting.retention import Retention
from regimecl.backtesting.run import Run
from regimecl.challengers.walk import walk_challengers
from regimecl.errors import SettingsError
from regimecl.forecasting.stack import recipes_of
from regimecl.forecasting.walk import Walk
from regimecl.market.panel import Panel
from regimecl.market.sources import as_prices
from regimecl.regimes.crises import Crisis, ended_crises, named_crises
from regimecl.regimes.ledger import regime_table
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike

Names = str | Sequence[str] | None


def backtest(
    prices: Any = None,
    methods: Names = None,
    *,
    challengers: Names = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Callable[[str, float], None] | None = None,
) -> Run:
    """Walk `prices` (the sample by default) forward with each method and challenger. The first method is the champion.

    Learning always begins after the warm-up; `start` only chooses where the output begins. `challengers=[]` runs none.
    `progress` is called with a stage's name and the fraction of it that is done.
    """
    settings = load_settings(
        config, methods=methods, challengers=challengers, start=start, until=until, lead=lead, seed=seed
    )
    recipes_of(settings)
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    first_day, notices = output_start(settings, panel)

    walk = Walk(settings, panel)
    retention = Retention(walk)
    for training in walk.steps(progress):
        retention.before(training)
    matrix, crisis_losses = retention.tables(named_crises(settings))
    walked, crises = walk.finish(first_day), crisis_table(walk)
    del walk, retention  # the examples are the largest thing in memory

    forecasts, pits = [walked.forecasts], [walked.pit]
    for rival in walk_challengers(panel, settings, progress=progress).values():
        shown = (rival.forecasts["date"] >= first_day).to_numpy()
        forecasts.append(rival.forecasts[shown])
        pits.append(rival.pit[shown])
        notices += rival.notices
    cursor = walked.stack.cursor
    return Run(
        settings=settings,
        champion=settings.methods[0],
        lead=cursor.lead,
        prices=prices,
        forecasts=pd.concat(forecasts, ignore_index=True),
        pit=np.concatenate(pits),
        regimes=regime_table(cursor.regimes, panel, cursor.lead),
        crises=crises,
        retention=matrix,
        crisis_losses=crisis_losses,
        updates=walked.updates,
        memory=walked.stack.exemplars(),
        notices=notices,
    )


def output_start(settings: Settings, panel: Panel) -> tuple[np.datetime64, list[str]]:
    """The first day of a run's output, and a notice if that is not the day asked for."""
    warmup_end = panel.warmup_end(settings.lead, settings.warmup_years)
    start = warmup_end if settings.start is None else np.datetime64(settings.start)
    if start > panel.days.max():
        raise SettingsError(f"start: {start} is after the last price, of {panel.days.max()}; choose an earlier day")
    if start >= warmup_end:
        return start, []
    notice = f"the start, {start}, lies inside the warm-up, so forecasts begin at its end, {warmup_end}"
    logging.getLogger(__name__).warning(notice)
    return warmup_end, [notice]


def crisis_table(walk: Walk) -> pd.DataFrame:
    """The named crises that the prices reach and the detected ones that have ended, with the day each was pinned."""
    regimes, last_day = walk.stack.cursor.regimes, walk.panel.days.max()
    begun = [crisis for crisis in named_crises(walk.settings) if crisis.start <= last_day < crisis.end]
    crises: list[Crisis] = ended_crises(regimes, walk.settings, last_day) + begun
    pinned = {crisis.name: training.day for training in reversed(walk.trainings) for crisis in training.crises}
    rows = [(each.name, each.start, each.end, pinned.get(each.name), each.named) for each in crises]
    return pd.DataFrame(rows, columns=["name", "start", "end", "pinned", "named"])
