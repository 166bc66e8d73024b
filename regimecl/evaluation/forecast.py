"""The next sessions' risk in one call, beside GJR-FHS's."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.doubts import doubts
from regimecl.data.panel import MIN_RETURNS
from regimecl.data.readers.sources import as_prices
from regimecl.evaluation.backtesting.notices import lead_notices
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.io.atomic import PathLike
from regimecl.model.forecasting.fitted import RECENT, FittedModel
from regimecl.model.forecasting.outlook import Outlook
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import GARCH, Config, Settings, load_settings
from regimecl.settings.dates import DateLike
from regimecl.settings.forecast import horizon_settings
from regimecl.wording import listed

log = logging.getLogger(__name__)


def forecast(
    prices: Any,
    horizon: int | Sequence[int] | None = None,
    *,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    config: Config = None,
    **options: Any,
) -> pd.DataFrame:
    """Each asset's volatility, VaR and ES over the next sessions, by the net and by GJR-FHS.

    They are the figures of a backtest's last day. Nothing is stored, and doubts about the data are logged as warnings.

    Args:
        prices: Anything that `read_prices` takes or gives, such as a file's name or a Series of closes.
        horizon: Sessions ahead, one or several; 1 and 10 by default. One day is always included.
        until: The last day that is read, inclusive.
        lead: The asset that regimes are read from; by default the first of the oldest.
        seed: Determines every random choice.
        base: What the net corrects: `default`, `none` or a folder that `pretrain` wrote.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        **options: The settings of the table `[data]`, such as `implied="vix.csv"` or `events="results.csv"`.

    Returns:
        The net's rows as `Forecaster.forecast` gives them, and then GJR-FHS's. `annual_vol` is `vol` for a year of 252
        sessions, or of 365 if the asset trades at weekends. `regime` is the lead's: calm, normal or crisis.

    Example:
        >>> rows = rcl.forecast(rcl.sample_prices().query("asset == 'SP500'"), horizon=5, until="1992")
        >>> rows.query("model == 'gjr-fhs'")["horizon"].tolist()
        [1, 5]
    """
    flags = {"until": until, "lead": lead, "seed": seed, "base": base, "data": options}
    return outlook(prices, load_settings(config, risk=horizon_settings(horizon), **flags)).rows


def outlook(prices: Any, settings: Settings) -> Outlook:
    """By the first of the settings' methods. GJR-FHS stands beside it if it is among their challengers."""
    prices = as_prices(prices, settings)
    last_day = prices["date"].max()
    rivals = tuple({GARCH} & {*settings.challengers})
    settings = settings.model_copy(update={"methods": settings.methods[:1], "challengers": rivals, "start": None})
    walk = Walk(settings, prices)
    for training in walk.trainings:
        walk.learn(training)
    model = FittedModel.of(walk, walk.finish(np.datetime64(last_day - RECENT, "D")))
    panel = walk.panel
    challenged = walk_challengers(panel, settings.model_copy(update={"start": last_day.date()})).values()

    notices = [f"{doubt.asset}: {doubt.message}" for doubt in doubts(panel, np.unique(panel.rows_of(model.latest)))]
    if missing := sorted({*panel.assets} - {*model.latest["asset"]}):
        needs = f"{MIN_RETURNS} returns, and a price near {last_day:%Y-%m-%d}"
        notices.append(f"there is no forecast of {listed(missing)}, as an asset needs {needs}")
    for notice in (*notices, *lead_notices(settings, panel), *(line for each in challenged for line in each.notices)):
        log.warning(notice)
    return Outlook.of(model, *(each.forecasts for each in challenged))
