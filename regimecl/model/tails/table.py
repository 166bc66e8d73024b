"""The table of forecasts that runs, stores and models all give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import Panel
from regimecl.io.dtypes import TEXT

KEYS = ["model", "asset", "date", "horizon"]

NORMAL_MULTIPLES = {"vol": 1.0, "var_99": 2.326, "var_975": 1.96, "es_975": 2.338}
"""The figures that the tests need, each in volatilities if returns were normal."""

Role = Literal["method", "challenger", "external", "ablation"]
"""A method is a net that learns, and a challenger is what it is measured against. An external model is a table of
forecasts under validation, and an ablation is the champion without one kind of series."""

Figures = dict[int, list[str]]
"""By horizon, the columns that a model fills."""


@dataclass(frozen=True)
class ModelOutput:
    """What some models forecast on one panel: model after model, asset after asset, by date."""

    roles: dict[str, Role]
    forecasts: pd.DataFrame
    pit: np.ndarray
    """Per row of `forecasts`, the forecast probability of a return under the realised one; NaN while that is open."""
    notices: list[str] = field(default_factory=list)
    """Such as fits that were replaced. Show them wherever these models are scored."""
    partial: dict[str, Figures] = field(default_factory=dict)
    """For each model of a user's, which may fill only some columns."""

    def since(self, day: np.datetime64) -> Self:
        return self.where((self.forecasts["date"] >= day).to_numpy())

    def at(self, horizons: Sequence[int]) -> Self:
        return self.where(self.forecasts["horizon"].isin(horizons).to_numpy())

    def where(self, shown: np.ndarray) -> Self:
        return replace(self, forecasts=self.forecasts[shown], pit=self.pit[shown])


def forecast_table(
    model: str, panel: Panel, rows: np.ndarray, horizons: Sequence[int], figures: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row per panel row and horizon, from figures shaped [rows, horizons]."""
    keys = {
        "model": pd.array([model], TEXT).repeat(len(rows) * len(horizons)),
        "asset": pd.array(panel.assets, TEXT).take(panel.asset_of[rows].repeat(len(horizons))),
        "date": panel.days[rows].astype("datetime64[us]").repeat(len(horizons)),
        "horizon": np.tile(horizons, len(rows)),
    }
    return pd.DataFrame(keys | {name: values.ravel() for name, values in figures.items()}, copy=False)


def published_table(
    model: str, panel: ScreenedPanel, rows: np.ndarray, horizons: Sequence[int], figures: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """`forecast_table`, with the mark of the forecasts that rest on a jump or on frozen closes."""
    return forecast_table(
        model, panel, rows, horizons, {**figures, "suspect": panel.suspect[rows].repeat(len(horizons))}
    )
