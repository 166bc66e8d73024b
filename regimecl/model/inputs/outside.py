"""Series that are inputs but are not forecast, such as VIX, each behind its stated lag."""

import logging

import numpy as np
import pandas as pd

from regimecl.data.filters import Filters
from regimecl.data.panel import Panel
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.names import OUTSIDE_HALF_LIVES, outside_name
from regimecl.settings.forecast import OutsideSeries

STALE_DAYS = 10


def outside_inputs(name: str, series: pd.DataFrame, rules: OutsideSeries, panel: Panel, rows: np.ndarray) -> Columns:
    """For each of the panel's `rows`, how far the series stood from its own recent means, in its own deviations."""
    values = series["value"].to_numpy()
    values = np.log(values) if rules.log else values
    usable, ewma = series["known"].to_numpy().astype("datetime64[D]"), Filters().ewma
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
