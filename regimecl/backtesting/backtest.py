"""A backtest: the methods' walk, the challengers on the same days, and hindsight on forgetting."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regimecl import parallel
from regimecl.backtesting.retention import Retention
from regimecl.backtesting.run import Run
from regimecl.challengers.forecasts import walk_challengers
from regimecl.errors import SettingsError
from regimecl.features.outside import Outside, read_outside
from regimecl.forecasting.walk import Walk
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.progress import Progress
from regimecl.readers.loading import sample_assets
from regimecl.readers.sources import as_prices
from regimecl.regimes.crises import named_crises
from regimecl.regimes.detection import regime_table
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike

Names = str | Sequence[str] | None

METHODS_PER_SHARE = 3
SHARED_ROWS = range(30_000, 1_000_000)
"""With fewer returns a second process costs more time than it saves, and with more, too much memory."""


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
    progress: Progress | None = None,
) -> Run:
    """Walk `prices` (the sample by default) forward with each method and challenger. The first method is the champion.

    Learning always begins after the warm-up; `start` only chooses where the output begins. `challengers=[]` runs none.
    `progress` is called with a stage's name and the fraction of it that is done.
    """
    settings = load_settings(
        config, methods=methods, challengers=challengers, start=start, until=until, lead=lead, seed=seed
    )
    settings.method_specs()
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    first_day, notices = output_start(settings, panel)
    notices += _cautions(settings, panel)

    own, *others = _shares(settings, panel)
    outside = read_outside(settings)
    # The others get a panel of their own, because this one fills its caches while they are being sent theirs.
    others_done = parallel.start(partial(_walk_methods, replace(panel), outside, first_day), others)
    shares = [_walk_methods(panel, outside, first_day, own, progress), *others_done()]
    regimes, crises, lead = shares[0].regimes, shares[0].crises, panel.assets[panel.lead_index(settings.lead)]

    forecasts, pits = [share.tables.pop("forecasts") for share in shares], [share.pit for share in shares]
    for rival in walk_challengers(panel, settings, progress=progress).values():
        shown = (rival.forecasts["date"] >= first_day).to_numpy()
        forecasts.append(rival.forecasts[shown])
        pits.append(rival.pit[shown])
        notices += rival.notices
    tables = {name: pd.concat([share.tables[name] for share in shares], ignore_index=True) for name in shares[0].tables}
    return Run(
        settings=settings,
        champion=settings.methods[0],
        lead=lead,
        prices=prices,
        forecasts=pd.concat(forecasts, ignore_index=True),
        pit=np.concatenate(pits),
        regimes=regimes,
        crises=crises,
        notices=notices,
        **_in_order_of(settings.methods, tables),
    )


@dataclass(frozen=True)
class _Share:
    """What some of a run's methods gave. No method's result depends on which others walk with it."""

    tables: dict[str, pd.DataFrame]
    pit: np.ndarray
    regimes: pd.DataFrame
    crises: pd.DataFrame


def _shares(settings: Settings, panel: Panel) -> list[Settings]:
    """The methods, split over the cores where that pays. The first share is the largest, as the others start late."""
    worthwhile = len(panel.days) in SHARED_ROWS
    count = max(1, min(1 + parallel.spare_cores(), len(settings.methods) // METHODS_PER_SHARE)) if worthwhile else 1
    shares = np.array_split(np.array(settings.methods, dtype=object), count)
    return [settings.model_copy(update={"methods": tuple(methods)}) for methods in shares]


def _walk_methods(
    panel: Panel, outside: Outside, first_day: np.datetime64, settings: Settings, progress: Progress | None = None
) -> _Share:
    walk = Walk(settings, panel, outside=outside)
    retention = Retention(walk)
    for training in walk.steps(progress):
        retention.before(training)
    tables = retention.tables(named_crises(settings))
    walked = walk.finish(first_day)
    tables |= {"forecasts": walked.forecasts, "updates": walked.updates, "memory": walked.state.exemplars()}
    cursor = walked.state.cursor
    return _Share(tables, walked.pit, regime_table(cursor.regimes, panel, cursor.lead), walk.crisis_table())


def _in_order_of(methods: Sequence[str], tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Method after method, so that a table does not depend on how many cores made it."""
    return {
        name: table.sort_values("model", key=pd.Index(methods).get_indexer, kind="stable", ignore_index=True)
        for name, table in tables.items()
    }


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


def _cautions(settings: Settings, panel: Panel) -> Iterator[str]:
    lead = panel.lead_index(settings.lead)
    last = panel.days[panel.rows(lead)][-1]
    if panel.days.max() - last > LONGEST_HOLIDAY_DAYS:
        yield f"the lead, {panel.assets[lead]}, ends on {last}, so no later regime is detected; set another as lead"
    if panel.assets == sample_assets():
        yield "the defaults were chosen on this sample, among other data to 2022, so these figures flatter the net"
