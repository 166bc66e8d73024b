"""The forecaster's covariance as an estimator of skfolio, which the extra `skfolio` installs."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from regimecl.continual.descent import one_thread
from regimecl.errors import DataError
from regimecl.model.forecasting.fitted import FittedModel
from regimecl.settings import Config, load_settings

try:
    from skfolio.moments import BaseCovariance
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install it with `pip install 'regimecl[skfolio]'`", name=error.name) from None

__all__ = ["RegimeCovariance"]

_LARGEST_USUAL_RETURN = 0.25


class RegimeCovariance(BaseCovariance):
    """The covariance of the next sessions' returns: regimecl's volatilities around today's correlation.

    `X` is a frame of daily simple returns of one market, with dates as its index and a column per asset. NaN is a day
    without a price. The dates matter, as they choose a base that was trained on earlier days alone.

    Args:
        horizon: The sessions ahead that `covariance_` is the daily mean of. Give the time between two rebalancings.
        config: A TOML file of settings, or a mapping of the same shape.

    Attributes:
        covariance_: [assets, assets], per day and positive definite. It is NaN for an asset that has not moved yet,
            which is how skfolio marks one that cannot be held.

    Example:
        >>> import regimecl as rcl
        >>> from skfolio.optimization import MeanRisk
        >>> from skfolio.prior import EmpiricalPrior
        >>> closes = rcl.sample_prices().pivot(index="date", columns="asset", values="close")
        >>> returns = closes.loc["2021":, ["AAPL", "JPM", "KO"]].pct_change()[1:]
        >>> calmest = MeanRisk(prior_estimator=EmpiricalPrior(covariance_estimator=RegimeCovariance())).fit(returns)
        >>> returns.columns[calmest.weights_.argmax()]
        'KO'
    """

    def __init__(self, horizon: int = 1, config: Config = None) -> None:
        super().__init__(assume_centered=True, nearest=False)
        self.horizon = horizon
        self.config = config

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Start afresh, and walk all the days of `X`. One asset at least needs 60 returns."""
        return self._walk(X, None)

    def partial_fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Walk the days of `X`, which follow those seen so far. The result is that of one `fit` on them all."""
        return self._walk(X, getattr(self, "_model", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @one_thread()
    def _walk(self, X: pd.DataFrame, model: FittedModel | None) -> Self:
        returns = _dated(X, validate_data(self, X, reset=model is None, dtype=float, ensure_all_finite="allow-nan"))
        last = self._last if model else pd.Series(np.nan, returns.columns, name=returns.index[0] - pd.offsets.BDay())
        if returns.index[0] <= last.name:
            raise DataError(f"X begins on {returns.index[0]:%Y-%m-%d}, which was seen; give later days, or call fit")
        closes = _closes(returns, last)
        prices = closes.melt(ignore_index=False, var_name="asset", value_name="close").dropna().reset_index()
        prices = prices.assign(open=np.nan, high=np.nan, low=np.nan, market="X")
        if model is None:
            settings = load_settings(self.config, risk={"horizons": [self.horizon]})
            model = FittedModel.fit(load_settings(settings, methods=settings.methods[:1]), prices)
        elif len(prices):
            model = model.advanced(prices)
        self._model: FittedModel = model
        self._last: pd.Series = closes.ffill().iloc[-1].fillna(last).rename(returns.index[-1])
        covariance = model.covariance(self.horizon, model.moves.days[0] if model.moves else None)
        self._set_covariance(covariance.reindex(index=last.index, columns=last.index).to_numpy() / self.horizon)
        return self


def _dated(X: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    if not isinstance(getattr(X, "index", None), pd.DatetimeIndex):
        raise DataError("X has no dates, which the forecasts depend on; give a frame with a DatetimeIndex")
    days = X.index.tz_localize(None).normalize().as_unit("us").rename("date")
    if not (days.is_monotonic_increasing and days.is_unique):
        raise DataError("the dates of X repeat or are out of order; give one row a day, oldest first")
    if (values <= -1).any() or (np.abs(values) > _LARGEST_USUAL_RETURN).sum() > max(np.isfinite(values).sum() / 2, 10):
        raise DataError("X holds prices, percentages or a total loss; give simple returns, with 0.01 for 1%")
    return pd.DataFrame(values, days, X.columns.astype(str))


def _closes(returns: pd.DataFrame, last: pd.Series) -> pd.DataFrame:
    """From each asset's `last` close, whose name is its day. A new asset is worth 1 on the day before its first."""
    closes = ((1 + returns).cumprod() * last.fillna(1)).reindex(returns.index.insert(0, last.name))
    listed = closes.notna().cummax()
    return closes.mask(listed.shift(-1, fill_value=False) & ~listed & last.isna(), 1.0)
