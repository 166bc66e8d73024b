"""One method, for use from a script: fit, update, forecast, recall, save and load."""

import logging
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from regimecl.continual.descent import one_thread
from regimecl.errors import DataError, SettingsError
from regimecl.features.outside import read_outside
from regimecl.forecasting.blueprint import Blueprint
from regimecl.forecasting.examples import Examples
from regimecl.forecasting.fitted import FittedModel
from regimecl.forecasting.walk import Walk
from regimecl.io.atomic import PathLike
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.readers.loading import anchored
from regimecl.readers.sources import as_prices
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike, first_day, last_day
from regimecl.tails.table import forecast_table

log = logging.getLogger(__name__)


class Forecaster:
    """A net that forecasts volatility, VaR and ES for all of its assets, and learns regime by regime.

    The model on a day depends on the prices up to that day, the base and the settings alone, so fitting to a day
    equals fitting to an earlier one and updating. `method` is parts joined by `+`; by default, the first of the
    settings'. `base` is `default`, `none` or a folder that `pretrain` wrote.
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        seed: int | None = None,
        lead: str | None = None,
        base: PathLike | None = None,
        config: Config = None,
    ) -> None:
        settings = load_settings(config, methods=None if method is None else [method], seed=seed, lead=lead, base=base)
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
        """Start afresh, and walk `prices` to `until`, inclusive, or to their end. A loaded model keeps its base."""
        blueprint = Blueprint.new(self.settings, self._model.state.blueprint.base if self._model else None)
        panel = Panel.of(as_prices(prices, self.settings, until or self._fit_until))
        walk = Walk(self.settings, panel, blueprint=blueprint)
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
        `prices`, only their assets are returned, and later days in them are pointed out, not walked. An asset that the
        model has not walked is forecast with today's weights and the pooled tails, and teaches the model nothing.
        """
        cursor, latest = self._fitted().state.cursor, self._fitted().latest
        if prices is None:
            return latest.copy()
        given = as_prices(prices, self.settings)
        if given["date"].max() > cursor.as_of:
            log.info(f"the forecast is as of {cursor.as_of}; call update to walk the later days of these prices")
        assets = pd.Index(given["asset"].unique())
        tables = [latest[latest["asset"].isin(assets)]]
        if strangers := [asset for asset in assets if asset not in cursor.walked]:
            tables += self._forecast_strangers(Panel.of(given), strangers)
        latest = pd.concat(tables, ignore_index=True)
        if latest.empty:
            raise DataError(
                f"the model has no forecast as of {cursor.as_of} for any asset of these prices; each needs "
                f"{MIN_RETURNS} returns, and a price near that day or after it"
            )
        return latest

    def _forecast_strangers(self, panel: Panel, strangers: list[str]) -> list[pd.DataFrame]:
        """As of the last day walked, or on its own last day for an asset that came of age only later."""
        as_of, rows = max(self._fitted().state.cursor.walked.values()), []
        for asset in strangers:
            own = np.flatnonzero(panel.seasoned & (panel.asset_of == panel.assets.index(asset)))
            recent = own[panel.days[own] >= as_of - LONGEST_HOLIDAY_DAYS]
            by_then = recent[panel.days[recent] <= as_of]
            rows += (by_then if len(by_then) else recent)[-1:].tolist()
            if not len(recent):
                log.warning(f"{asset} gets no forecast, as it has under {MIN_RETURNS} returns or no price near {as_of}")
        return [self._with_todays_weights(panel, np.array(rows))] if rows else []

    def recall(self, prices: Any, start: DateLike = None, until: DateLike = None) -> pd.DataFrame:
        """Hindsight: what today's weights and tails say on past days, to measure forgetting. Never a forecast."""
        panel = self._continuation(prices, until or self.as_of)
        rows = np.flatnonzero(panel.seasoned & (panel.days >= np.datetime64(first_day(start) or "0001-01-01")))
        if not len(rows):
            last = until or self._fitted().state.cursor.as_of
            raise DataError(f"the prices have no day to recall from {start} until {last}")
        return self._with_todays_weights(panel, rows)

    def _with_todays_weights(self, panel: Panel, rows: np.ndarray) -> pd.DataFrame:
        """Forecasts for `rows`. All days are predicted, as each forecast is held steady around the one before."""
        state, outside = self._fitted().state, read_outside(self.settings)
        cursor = state.cursor
        examples = Examples.of(panel, self.settings, state.blueprint, cursor.regimes, list(cursor.walked), outside)
        by_row = np.argsort(examples.rows)
        with one_thread():
            predicted = state.predict(self.method, examples.samples.inputs[torch.from_numpy(by_row)])
        moments, shown = state.moments(predicted, examples, by_row, {}), np.searchsorted(examples.rows[by_row], rows)
        risk = state.tails[self.method].today(panel, rows, moments.mean[shown], moments.vol[shown])
        return forecast_table(self.method, panel, rows, self.settings.risk.horizons, moments.figures(risk, shown))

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
