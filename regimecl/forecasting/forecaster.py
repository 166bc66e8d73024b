"""One method, for use from a script: fit, update, forecast, recall, save and load."""

import logging
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from regimecl.continual.descent import one_thread
from regimecl.errors import DataError, SettingsError
from regimecl.features.outside import read_outside
from regimecl.forecasting.examples import Examples
from regimecl.forecasting.fitted import FittedModel
from regimecl.forecasting.prediction import Moments
from regimecl.forecasting.walk import Walk
from regimecl.io.atomic import PathLike
from regimecl.market.panel import Panel
from regimecl.readers.loading import anchored
from regimecl.readers.sources import as_prices
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike, first_day, last_day
from regimecl.tails.table import forecast_table

log = logging.getLogger(__name__)


class Forecaster:
    """A net that forecasts volatility, VaR and ES for all of its assets, and learns regime by regime.

    The model on a day depends on the prices up to that day and the settings alone, so fitting to a day equals
    fitting to an earlier one and updating. `method` is parts joined by `+`; by default, the first of the settings'.
    """

    def __init__(
        self, method: str | None = None, *, seed: int | None = None, lead: str | None = None, config: Config = None
    ) -> None:
        settings = load_settings(config, methods=None if method is None else [method], seed=seed, lead=lead)
        outside = {
            name: each.model_copy(update={"source": anchored(each.source)}) for name, each in settings.outside.items()
        }
        self.settings = settings.model_copy(update={"methods": settings.methods[:1], "outside": outside, "until": None})
        self._fit_until = settings.until
        self.method = self.settings.method_specs()[0].name
        self._model: FittedModel | None = None

    def __repr__(self) -> str:
        return f"<Forecaster {self.method}, {'not fitted' if self.as_of is None else f'as of {self.as_of:%Y-%m-%d}'}>"

    @property
    def as_of(self) -> pd.Timestamp | None:
        """The last day walked."""
        return None if self._model is None else pd.Timestamp(self._model.state.cursor.as_of)

    def fit(self, prices: Any, until: DateLike = None) -> Self:
        """Start afresh: warm up on the first years of `prices`, then walk to `until`, inclusive, or to their end."""
        walk = Walk(self.settings, Panel.of(as_prices(prices, self.settings, until or self._fit_until)))
        self._model = FittedModel.of(walk.run(), walk.panel)
        return self

    def update(self, prices: Any, until: DateLike = None) -> Self:
        """Walk the new days, in place. `prices` holds the whole history, as inputs look years back."""
        state, last = self._fitted().state, last_day(until)
        if last is not None and pd.Timestamp(last) < self.as_of:
            raise SettingsError(f"until: the model has walked to {state.cursor.as_of}, past {last}; use fit to go back")
        panel = self._continuation(prices, until)
        if state.cursor.lead not in panel.assets:
            raise DataError(
                f"the prices lack {state.cursor.lead}, the asset that this model reads regimes from; add it"
            )
        self._model = FittedModel.of(Walk(self.settings, panel, state).run(), panel, self._model)
        return self

    def forecast(self, prices: Any = None) -> pd.DataFrame:
        """The forecasts made on the last day walked, a row per asset and horizon.

        An asset whose market was shut that day keeps the forecast of its last session, under that date. Given
        `prices`, only their assets are returned, and later days in them are pointed out, not walked.
        """
        as_of, latest = self._fitted().state.cursor.as_of, self._fitted().latest
        if prices is None:
            return latest.copy()
        given = as_prices(prices, self.settings)
        if given["date"].max() > as_of:
            log.info(f"the forecast is as of {as_of}; call update to walk the later days of these prices")
        latest = latest[latest["asset"].isin(given["asset"].unique())]
        if latest.empty:
            raise DataError(f"the model has no forecast as of {as_of} for any asset of these prices; fit or update it")
        return latest.reset_index(drop=True)

    def recall(self, prices: Any, start: DateLike = None, until: DateLike = None) -> pd.DataFrame:
        """Hindsight: what today's weights and tails say on past days, to measure forgetting. Never a forecast."""
        state = self._fitted().state
        panel = self._continuation(prices, until or self.as_of)
        cursor, outside = state.cursor, read_outside(self.settings)
        examples = Examples.of(panel, self.settings, state.inputs, cursor.regimes, list(cursor.walked), outside)
        chosen = np.argsort(examples.rows)
        chosen = chosen[examples.days[chosen] >= np.datetime64(first_day(start) or "0001-01-01")]
        if not len(chosen):
            raise DataError(f"the prices have no day to recall from {start} until {until or cursor.as_of}")
        rows = examples.rows[chosen]
        with one_thread():
            predicted = state.predict(self.method, examples.samples.inputs[torch.from_numpy(chosen)])
        moments = Moments.of(predicted, examples.anchor[chosen])
        risk = state.tails[self.method].today(panel, rows, moments.mean, moments.vol)
        return forecast_table(self.method, panel, rows, self.settings.risk.horizons, moments.figures(risk))

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load` opens. An earlier model there is replaced, and nothing else is."""
        self._fitted().save(folder, self.settings)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """The model that `save` wrote. It goes on exactly as the saved one would have."""
        fitted = FittedModel.load(folder)
        forecaster = cls(config=fitted.state.settings)
        forecaster._model = fitted
        return forecaster

    def _fitted(self) -> FittedModel:
        if self._model is None:
            raise SettingsError("the model is not fitted; call fit first")
        return self._model

    def _continuation(self, prices: Any, until: DateLike) -> Panel:
        panel = Panel.of(as_prices(prices, self.settings, until))
        self._fitted().check_continued_by(panel)
        return panel
