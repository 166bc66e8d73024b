"""Series that are inputs but are not forecast, such as VIX, each behind its stated lag."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.features.filters import ewma
from regimecl.features.names import OUTSIDE_HALF_LIVES, outside_name
from regimecl.readers import sources
from regimecl.settings import Settings
from regimecl.settings.forecast import OutsideSeries

STALE_DAYS = 10

Outside = Mapping[str, pd.Series]


def read_outside(settings: Settings) -> dict[str, pd.Series]:
    return {name: sources.read_series(series.source, settings) for name, series in settings.outside.items()}


def outside_inputs(name: str, series: pd.Series, rules: OutsideSeries, days: np.ndarray) -> dict[str, np.ndarray]:
    """For each of `days`, how far the series stood from its own recent means, in its own deviations.

    The inputs are 0 before the series starts and wherever it is stale.
    """
    values = series.to_numpy(float)
    if rules.log and (values <= 0).any():
        raise DataError(f"outside.{name} is not positive on {series.index[values <= 0][0]:%Y-%m-%d}; set log = false")
    values = np.log(values) if rules.log else values
    gaps = np.array([values - ewma(values, life) for life in OUTSIDE_HALF_LIVES])
    standardised = gaps / (np.sqrt(ewma(gaps**2, 1000)) + 1e-12) / 2
    usable = series.index.to_numpy().astype("datetime64[D]") + rules.lag_days
    latest = np.searchsorted(usable, days, side="right") - 1
    fresh = (latest >= 0) & (days - usable[latest] <= STALE_DAYS)
    if not fresh[days.argmax()]:
        logging.getLogger(__name__).warning(f"outside.{name} has no recent value for {days.max()}, so it was not used")
    return {
        outside_name(name, life): gap[latest] * fresh
        for life, gap in zip(OUTSIDE_HALF_LIVES, standardised, strict=True)
    }
