"""A job of a sweep: some trials walk forward in one stack, and each is scored. This is what a worker runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.forgetting import by_regime
from regimecl.evaluation.statistics.losses import fz0, qlike
from regimecl.settings import Settings
from regimecl.settings.forecast import headline_horizon
from regimecl.version import __version__

MEASURES = ("forecast_loss", "past_loss", "average_forgetting", "fz0", "refused")
Scores = dict[str, float | None]
"""A trial's MEASURES; None where there was nothing to measure."""


@dataclass(frozen=True)
class TrialBatch:
    settings: Settings
    """Its methods are the trials."""
    prices: pd.DataFrame
    covariates: pd.DataFrame
    first_day: np.datetime64
    """Of the forecasts that are scored."""
    base: dict[str, Any] | None = None
    """In plain form, as a worker need not have the base's folder."""
    version: str = __version__


def score_trials(job: TrialBatch) -> dict[str, Scores]:
    """Each trial's scores, which do not depend on the trials beside it."""
    # A Dask scheduler imports this module to read a job, and answers nobody meanwhile. So torch comes only here.
    from regimecl.evaluation.backtesting.retention import Retention
    from regimecl.model.forecasting.base import Base
    from regimecl.model.forecasting.blueprint import Blueprint
    from regimecl.model.forecasting.walk import Walk

    if job.version != __version__:
        raise SettingsError(f"a worker has regimecl {__version__}, and this machine {job.version}; install the same")
    blueprint = Blueprint.new(job.settings, Base.from_plain(job.base) if job.base else None)
    walk = Walk(job.settings, job.prices, covariates=job.covariates, blueprint=blueprint)
    matrix = Retention(walk).tables([])["retention"]
    walked = walk.finish(job.first_day)

    past = matrix[matrix["regime"] < matrix["after"]]
    forgetting = by_regime(matrix).groupby("model").mean()
    scores = {}
    for name, forecasts in walked.forecasts.groupby("model", sort=False):
        forecast_loss, tail_loss = _forecast_losses(forecasts, walk.panel, job)
        measures = (
            forecast_loss,
            # A geometric mean, so that a crisis with large losses does not drown the other regimes.
            np.exp(np.log(past.loc[past["model"] == name, "loss"]).mean()),
            forgetting["average_forgetting"].get(name, np.nan),
            tail_loss,
            (walked.updates.loc[walked.updates["model"] == name, "gate"] == "refused").mean(),
        )
        scores[name] = {
            key: float(value) if np.isfinite(value) else None for key, value in zip(MEASURES, measures, strict=True)
        }
    return scores


def _forecast_losses(forecasts: pd.DataFrame, panel: Panel, job: TrialBatch) -> tuple[float, float]:
    """Mean QLIKE at the headline horizon and mean one-day FZ0, over the forecasts whose outcome is known."""
    headline = headline_horizon(job.settings.risk.horizons)
    daily, longer = (forecasts[forecasts["horizon"] == horizon] for horizon in (1, headline))
    rows = panel.rows_of(daily)
    variance, returns = panel.outcomes(headline).variance[rows], panel.outcomes(1).total[rows]
    by_variance = qlike(variance, longer["vol"].to_numpy() ** 2)
    by_tail = fz0(returns, daily["var_975"].to_numpy(), daily["es_975"].to_numpy(), 0.975)
    return by_variance[~np.isnan(variance)].mean(), by_tail[~np.isnan(returns)].mean()
