"""A job of a sweep: some trials walk forward in one stack, and each is scored. This is what a worker runs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.forgetting import by_regime
from regimecl.evaluation.backtesting.retention import Retention
from regimecl.evaluation.backtesting.scoring import with_outcomes
from regimecl.evaluation.statistics.losses import fz0, qlike
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import Settings
from regimecl.settings.forecast import headline_horizon
from regimecl.version import __version__

MEASURES = ["forecast_loss", "past_loss", "average_forgetting", "fz0", "refused"]
Scores = dict[str, float | None]
"""A trial's MEASURES; None where there was nothing to measure, or its forecasts were not finite."""


class Course(NamedTuple):
    """What every trial walks on. It holds the base itself, as a worker need not have that folder."""

    prices: pd.DataFrame
    covariates: pd.DataFrame
    first_day: np.datetime64
    model_spec: ModelSpec
    version: str = __version__


def score_trials(course: Course, settings: Settings) -> dict[str, Scores]:
    """The scores of each of the settings' methods, which do not depend on the trials beside it."""
    if course.version != __version__:
        raise SettingsError(f"a worker has regimecl {__version__}, and this machine {course.version}; install the same")
    walk = Walk(settings, course.prices, covariates=course.covariates, model_spec=course.model_spec)
    matrix = Retention(walk).tables([])["retention"]
    walked = walk.finish(course.first_day)
    headline = headline_horizon(settings.risk.horizons)
    scores = {}
    for name, forecasts in walked.forecasts.groupby("model"):
        daily, longer = (
            with_outcomes(forecasts[forecasts["horizon"] == days], walk.panel, days).dropna(subset="realised_on")
            for days in (1, headline)
        )
        returns, var, es = daily[["realised_return", "var_975", "es_975"]].to_numpy().T
        own = matrix[matrix["model"] == name]
        measures = (
            qlike(*longer[["realised_vol", "vol"]].to_numpy().T ** 2).mean(),
            # A geometric mean, so that a crisis with large losses does not drown the other regimes.
            np.exp(np.log(own.query("regime < after")["loss"]).mean()),
            by_regime(own)["average_forgetting"].mean(),
            fz0(returns, var, es, 0.975).mean(),
            walked.updates.query("model == @name")["gate"].eq("refused").mean(),
        )
        scores[name] = {
            key: float(value) if np.isfinite(value) else None for key, value in zip(MEASURES, measures, strict=True)
        }
    return scores
