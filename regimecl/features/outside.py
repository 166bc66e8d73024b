"""Series that are inputs but are not forecast, such as VIX, each behind its stated lag."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.features.anchor import Columns
from regimecl.features.names import OUTSIDE_HALF_LIVES, outside_name
from regimecl.market.panel import Panel
from regimecl.market.past import Past
from regimecl.readers import sources
from regimecl.settings import Settings
from regimecl.settings.forecast import OutsideSeries

STALE_DAYS = 10

Outside = Mapping[str, pd.Series]


def read_outside(settings: Settings) -> dict[str, pd.Series]:
    return {name: sources.read_series(series.source, settings) for name, series in settings.outside.items()}


def usable_days(series: pd.Series, rules: OutsideSeries) -> np.ndarray:
    return series.index.to_numpy().astype("datetime64[D]") + rules.lag_days


def outside_inputs(name: str, series: pd.Series, rules: OutsideSeries, panel: Panel, rows: np.ndarray) -> Columns:
    """For each of the panel's `rows`, how far the series stood from its own recent means, in its own deviations.

    The inputs are 0 before the series starts and wherever it is stale.
    """
    values = series.to_numpy(float)
    if rules.log and (values <= 0).any():
        raise DataError(f"outside.{name} is not positive on {series.index[values <= 0][0]:%Y-%m-%d}; set log = false")
    values = np.log(values) if rules.log else values
    usable, past = usable_days(series, rules), Past()
    if panel.cut and panel.wider:
        past = panel.cut.resuming("outside", name, int(usable.searchsorted(panel.cut.day)))
    elif panel.cut:
        past = panel.cut.keeping("outside", name, usable)
    values = values[past.age :]
    gaps = np.array([values - past.ewma(values, life) for life in OUTSIDE_HALF_LIVES])
    standardised = past.preceded(gaps / (np.sqrt(past.ewma(gaps**2, 1000)) + 1e-12) / 2, 1)
    days = panel.days[rows]
    known = np.searchsorted(usable, days, side="right")
    fresh = (known > 0) & (days - usable[known - 1] <= STALE_DAYS)
    if not fresh[days.argmax()]:
        logging.getLogger(__name__).warning(f"outside.{name} has no recent value for {days.max()}, so it was not used")
    return {
        outside_name(name, life): gap[known - past.age] * fresh
        for life, gap in zip(OUTSIDE_HALF_LIVES, standardised, strict=True)
    }
