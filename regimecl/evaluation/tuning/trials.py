"""A job of a sweep: some trials walk forward in one stack, and each is scored. This is what a worker runs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.forgetting import by_regime
from regimecl.evaluation.backtesting.retention import Retention
from regimecl.evaluation.backtesting.scoring import with_outcomes
from regimecl.evaluation.statistics.losses import fz0, qlike
from regimecl.model.forecasting.blueprint import Blueprint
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
    blueprint: Blueprint
    version: str = __version__


def score_trials(course: Course, settings: Settings) -> dict[str, Scores]:
    """The scores of each of the settings' methods, which do not depend on the trials beside it."""
    if course.version != __version__:
        raise SettingsError(f"a worker has regimecl {__version__}, and this machine {course.version}; install the same")
    walk = Walk(settings, course.prices, covariates=course.covariates, blueprint=course.blueprint)
    matrix = Retention(walk).tables([])["retention"]
    walked = walk.finish(course.first_day)
    daily, longer = (
        with_outcomes(walked.forecasts[walked.forecasts["horizon"] == horizon], walk.panel, horizon)
        .dropna(subset="realised_on")
        .set_index("model")
        for horizon in (1, headline_horizon(settings.risk.horizons))
    )
    terms = [
        pd.Series(qlike(longer["realised_vol"] ** 2, longer["vol"] ** 2)).fillna(np.inf),
        np.log(matrix[matrix["regime"] < matrix["after"]].set_index("model")["loss"]),
        by_regime(matrix)["average_forgetting"],
        pd.Series(fz0(daily["realised_return"], daily["var_975"], daily["es_975"], 0.975)).fillna(np.inf),
        walked.updates.set_index("model")["gate"] == "refused",
    ]
    scores = pd.concat([each.groupby("model").mean() for each in terms], axis=1, keys=MEASURES)
    scores["past_loss"] = np.exp(scores["past_loss"])  # a geometric mean, so that no crisis drowns the other regimes
    return scores.astype(object).where(np.isfinite(scores), None).to_dict("index")
