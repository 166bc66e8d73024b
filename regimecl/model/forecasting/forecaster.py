"""One method, for use from a script: fit, update, forecast, recall, save and load."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from regimecl.continual.flat_module import Factory
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.data.readers.loading import with_anchored_series
from regimecl.data.readers.sources import as_prices
from regimecl.display import backend
from regimecl.errors import DataError, SettingsError
from regimecl.io.atomic import PathLike
from regimecl.model.forecasting.estimator import Estimator
from regimecl.model.forecasting.fitted import FittedModel
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.new_series import with_series_of
from regimecl.model.forecasting.outlook import Outlook
from regimecl.model.forecasting.own_network import check_request, network_words
from regimecl.model.forecasting.recall import recalled
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike, first_day, last_day
from regimecl.settings.forecast import horizon_settings
from regimecl.wording import counted, listed

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Forecaster(Estimator):
    """A net that forecasts volatility, VaR and ES for all of its assets, and learns regime by regime.

    The model on a day depends on the prices up to that day, the base and the settings alone, so fitting to a day
    equals fitting to an earlier one and updating. `get_params`, `set_params` and `sklearn.base.clone` work on it.

    Args:
        method: Parts joined by `+`, such as "si+agem". By default, the first of the settings' methods.
        horizon: Sessions ahead, one or several; 1 and 10 by default. One day is always included.
        seed: Determines every random choice. No global generator is read or changed.
        lead: The asset that regimes are read from. By default, the first of those with the longest history.
        base: What the net corrects: "default", "none" or a folder that `pretrain` wrote.
        config: A TOML file of settings, or a mapping of the same shape. The other parameters beat it.
        network: `network(inputs, outputs)` returns a new `torch.nn.Module` from [batch, inputs] to [batch, outputs],
            which takes the place of the built-in net. Its outputs correct the log variance at one day and at ten, and
            then the two means. It runs in float32 on one thread, and is in training mode only on an update's batches.
        window: Sessions of an asset's own past that `network` reads. It then gets [batch, window, inputs], oldest
            first, and a young asset's is filled up with its first day. The memory is `window` times as large.

    Example:
        >>> closes = rcl.sample_prices().query("asset == 'SP500'").set_index("date")["close"].rename("SP500")
        >>> model = rcl.Forecaster(horizon=5).fit(closes[:"1991"]).update(closes["1992":"1992"])
        >>> model.as_of, model.predict()["horizon"].tolist()
        (Timestamp('1992-12-31 00:00:00'), [1, 5])
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        horizon: int | Sequence[int] | None = None,
        seed: int | None = None,
        lead: str | None = None,
        base: PathLike | None = None,
        config: Config = None,
        network: Factory | None = None,
        window: int | None = None,
    ) -> None:
        self._model: FittedModel | None = None
        self._history: tuple[pd.DataFrame, ModelSpec] | None = None  # of `fit`, to serve another horizon
        super().__init__(
            method=method,
            horizon=horizon,
            seed=seed,
            lead=lead,
            base=base,
            config=config,
            network=network,
            window=window,
        )

    def _configure(
        self, method: str | None, network: Factory | None, window: int | None, horizon: Any, **others: Any
    ) -> None:
        settings = load_settings(methods=None if method is None else [method], risk=horizon_settings(horizon), **others)
        own = with_anchored_series(settings).model_copy(update={"methods": settings.methods[:1], "until": None})
        check_request(network, window, own.method_specs())
        self.settings = own
        self._fit_until = settings.until

    @property
    def method(self) -> str:
        """The method that `fit` uses, whether it was given or comes from the settings."""
        return self.settings.champion

    def __repr__(self) -> str:
        given = {name: self._params[name] for name in ("horizon", "seed", "lead", "base")}
        words = [self.method, *(f"{name}={value}" for name, value in given.items() if value is not None)]
        if self._params["network"] is not None:
            words.append(network_words(self._params["network"], self._params["window"]))
        cursor = self._model and self._model.state.cursor
        words += [counted(len(cursor.walked), "asset"), f"as of {cursor.as_of}"] if cursor else ["not fitted"]
        return f"<Forecaster {', '.join(words)}>"

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    @property
    def as_of(self) -> pd.Timestamp | None:
        """The last day walked, or None before `fit`."""
        return None if self._model is None else pd.Timestamp(self._model.state.cursor.as_of)

    def fit(self, prices: Any, until: DateLike = None) -> Self:
        """Start afresh, and walk `prices` to `until`, inclusive, or to their end. A loaded model keeps its base.

        Args:
            prices: What `read_prices` returns or takes, or closes with a column per asset and dates as the index.
            until: The last day to walk. "2008" and "2008-09" stand for their last day.

        Returns:
            This one, fitted.
        """
        earlier = self._model and self._model.state
        base = earlier.model_spec.base if earlier and earlier.settings.base == self.settings.base else None
        model_spec = ModelSpec.new(self.settings, base).with_network(self._params["network"], self._params["window"])
        history = as_prices(prices, self.settings, until or self._fit_until)
        self._model = FittedModel.fit(self.settings, history, model_spec)
        self._history = (history, model_spec)
        return self

    def update(self, prices: Any, until: DateLike = None, *, config: Config = None) -> Self:
        """Walk the new days, in place.

        Args:
            prices: As for `fit`: the new days alone, or with any before them, and with any new assets. To correct
                a past price, give the whole history.
            until: The last day to walk, which may not lie before `as_of`. By default, the last of the prices.
            config: Series to read from now on, under `data.implied`, `data.events` or `outside`, as do those in the
                parameter `config`. With the whole history, the model also learns from a new series' past.

        Returns:
            This one. If the walk fails or is interrupted, it stays as it was.
        """
        model = self._fitted()
        last = last_day(until)
        state = model.state
        cursor = state.cursor
        if last is not None and pd.Timestamp(last) < self.as_of:
            raise SettingsError(f"until: the model has walked to {cursor.as_of}, past {last}; use fit to go back")
        settings = with_series_of(state.settings, self.settings, config)
        given = model.read(prices, settings, until)
        lead = cursor.lead
        in_time = given["date"].max() <= cursor.walked.get(lead, cursor.first_day) + LONGEST_HOLIDAY_DAYS
        if lead not in set(given["asset"]) and not (state.past and in_time):
            raise DataError(f"the prices lack {lead}, the asset that this model reads regimes from; add it")
        self._model = model.advanced(given, settings)
        self._history = None
        return self

    def forecast(self, prices: Any = None, horizon: int | None = None) -> pd.DataFrame:
        """The forecasts made on the last day, a row per asset and horizon. The model does not change.

        An asset whose market was shut that day keeps the forecast of its last session, under that date. Given
        `prices`, only their assets are returned, and any later or corrected days in them count as they would after
        `update`. An asset that the model has not walked is forecast with today's weights and the pooled tails.

        Args:
            prices: As for `fit`. By default, the result covers every asset that was walked and still trades.
            horizon: Only this many sessions ahead. One that was not fitted costs a second fit, and cannot be had after
                `update` or `load`.

        Returns:
            A frame of `model`, `asset`, `date` (the session at whose close it is made) and `horizon` (sessions ahead);
            the `mean` and `vol` of the log return over the horizon, as fractions that are not annualised; and `var_99`,
            `var_975` and `es_975`, losses of log return as positive fractions. Those of `data.levels` are in the
            series' unit. `var_99_up` and so on are those of a rise, and `suspect` marks a forecast that rests on a jump
            or on frozen closes. `vcl` adds `uncertainty`, the standard deviation of `vol` over samples of the weights.
        """
        model = self._fitted(horizon)
        return _at(
            model.latest if prices is None else model.forecast(model.read(prices, model.state.settings)), horizon
        )

    predict = forecast

    def quantiles(self, levels: float | Sequence[float], horizon: int | None = None) -> pd.DataFrame:
        """The distribution of each asset's log return, as `forecast` has it: the quantile at 0.01 is minus `var_99`.

        Args:
            levels: Probabilities, from 0.0001 to 0.9999.
            horizon: As for `forecast`.

        Returns:
            A frame on the index `asset`, `date` and `horizon`, with a column per level.

        Example:
            >>> model = rcl.Forecaster().fit(rcl.sample_prices().query("asset == 'SP500'"), until="1991")
            >>> model.quantiles([0.05, 0.5, 0.95]).shape
            (2, 3)
        """
        wanted = np.ravel(levels).tolist()
        if not wanted or not all(isinstance(level, float) and 0.0001 <= level <= 0.9999 for level in wanted):
            raise SettingsError(f"levels: give probabilities from 0.0001 to 0.9999, such as 0.05, and not {levels!r}")
        model = self._fitted(horizon)
        rows = _at(model.latest, horizon)
        state = model.state
        values = state.tails[state.settings.champion].quantiles(rows, wanted)
        return pd.DataFrame(values, pd.MultiIndex.from_frame(rows[["asset", "date", "horizon"]]), wanted)

    def plot(self, asset: str | None = None) -> "go.Figure":
        """An asset's last year of returns against its 99% VaR, and its volatility at each of the model's horizons.

        Args:
            asset: The lead asset by default. A loaded model draws only the days that it has walked since.

        Returns:
            A Plotly figure, which is yours to change.
        """
        outlook = Outlook.of(self._fitted())
        return backend().plot_outlook(outlook, asset or outlook.lead)

    def covariance(self, horizon: int = 1) -> pd.DataFrame:
        """The covariance of the assets' log returns: the forecast volatilities around today's correlation.

        It is positive definite, whatever the gaps and the number of assets. An asset that is too young for a forecast
        has the volatility of its own moves.

        Args:
            horizon: The sessions ahead that it covers, as for `forecast`.

        Returns:
            A row and a column per asset that still trades. It is not annualised, and a level's is in its own unit.

        Example:
            >>> closes = rcl.sample_prices().query("asset in ('JPM', 'KO')")
            >>> rcl.Forecaster().fit(closes, until="1991").covariance(10).columns.tolist()
            ['JPM', 'KO']
        """
        return self._fitted(horizon).covariance(horizon)

    def recall(self, prices: Any, start: DateLike = None, until: DateLike = None) -> pd.DataFrame:
        """Hindsight: what today's weights and tails say on past days, to measure forgetting. Never a forecast.

        Args:
            prices: The whole history.
            start: The first day. By default, the first that can be forecast.
            until: The last day. By default, `as_of`.

        Returns:
            A frame with a row per asset, day and horizon, in the columns and units of `forecast`.
        """
        model = self._fitted()
        given = as_prices(prices, model.state.settings, until or self.as_of)
        model.require_whole(panel := Panel.of(given))
        rows = np.flatnonzero(panel.has_min_history & (panel.days >= np.datetime64(first_day(start) or "0001-01-01")))
        if not len(rows):
            raise DataError(f"the prices have no day to recall from {start} until {until or model.state.cursor.as_of}")
        return recalled(model.state, given, rows)

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load` opens. An earlier model there is replaced, and nothing else is.

        Args:
            folder: It gets the weights, the memory, the tails, the settings and a copy of the base, and never any code.
        """
        self._fitted().save(folder, self._fitted().state.settings)

    @classmethod
    def load(cls, folder: PathLike, *, network: Factory | None = None, window: int | None = None) -> Self:
        """The model that `save` wrote. It goes on exactly as the saved one would have.

        Args:
            folder: What `save` wrote, in this release or an earlier one.
            network: The factory of a model that was fitted with one. Its module must match the saved weights.
            window: The model knows its own, so another is refused.

        Returns:
            A fitted `Forecaster`, with the saved settings as its `config`.
        """
        fitted = FittedModel.load(folder, network, window)
        own = fitted.state.model_spec.own_network
        forecaster = cls(config=fitted.state.settings, network=network, window=own.window if own else None)
        forecaster._model = fitted
        return forecaster

    def _fitted(self, horizon: int | None = None) -> FittedModel:
        """The model, or its twin with one more horizon, which has the same figures at the others."""
        if self._model is None:
            raise SettingsError("the model is not fitted; call fit first")
        settings = self._model.state.settings
        if horizon in (None, *(fitted := settings.risk.horizons)):
            return self._model
        settings = load_settings(settings, risk={"horizons": [*fitted, horizon]})
        if self._history is None:
            raise SettingsError(
                f"horizon: the model forecasts {listed(map(str, fitted), None)} sessions ahead, and no longer has its "
                f"history; fit it again as Forecaster(horizon={[*fitted, horizon]})"
            )
        return FittedModel.fit(settings, *self._history)


def _at(forecasts: pd.DataFrame, horizon: int | None) -> pd.DataFrame:
    """A copy of the rows of one horizon, or of all."""
    return (forecasts if horizon is None else forecasts[forecasts["horizon"] == horizon]).reset_index(drop=True)
