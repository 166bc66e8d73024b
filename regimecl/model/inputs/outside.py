"""Series that are inputs but are not forecast, such as VIX, each behind its stated lag."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.data.filters import Filters
from regimecl.data.panel import Panel
from regimecl.data.readers import sources
from regimecl.errors import DataError
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.names import OUTSIDE_HALF_LIVES, outside_name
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
    usable, ewma = usable_days(series, rules), Filters().ewma
    gaps = {life: values - ewma("mean", values, life) for life in OUTSIDE_HALF_LIVES}
    standardised = [gap / (np.sqrt(ewma(f"spread {life}", gap**2, 1000)) + 1e-12) / 2 for life, gap in gaps.items()]
    days = panel.days[rows]
    known = np.searchsorted(usable, days, side="right")
    fresh = (known > 0) & (days - usable[known - 1] <= STALE_DAYS)
    if len(days) and not fresh[days.argmax()]:
        logging.getLogger(__name__).warning(f"outside.{name} has no recent value for {days.max()}, so it was not used")
    return {
        outside_name(name, life): gap[known - 1] * fresh
        for life, gap in zip(OUTSIDE_HALF_LIVES, standardised, strict=True)
    }
