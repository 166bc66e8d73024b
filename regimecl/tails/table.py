"""The table of forecasts that runs, stores and models all give."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regimecl.market.panel import Panel

KEYS = ["model", "asset", "date", "horizon"]


def forecast_table(
    model: str, panel: Panel, rows: np.ndarray, horizons: Sequence[int], figures: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row per panel row and horizon, from figures shaped [rows, horizons]."""
    assets = pd.array(panel.assets, dtype="str")
    count = len(rows) * len(horizons)
    keys = {
        "model": pd.array([model], dtype="str").take(np.zeros(count, int)),
        "asset": assets.take(panel.asset_of[rows].repeat(len(horizons))),
        "date": panel.days[rows].astype("datetime64[us]").repeat(len(horizons)),
        "horizon": np.tile(np.asarray(horizons, dtype=np.int64), len(rows)),
    }
    return pd.DataFrame(keys | {name: values.ravel() for name, values in figures.items()}, copy=False)
