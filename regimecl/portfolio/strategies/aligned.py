"""Several assets on one calendar. A day of it is over when its last market has closed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.data.sessions import yearly_sessions
from regimecl.errors import DataError


@dataclass(frozen=True)
class AlignedReturns:
    """Tables shaped [days, assets], on every day on which any of the assets has a return."""

    panel: Panel
    days: np.ndarray
    rows: np.ndarray
    """The panel's row of each asset's latest session, or -1 before its first."""

    @classmethod
    def of(cls, prices: pd.DataFrame, assets: Sequence[str]) -> Self:
        """The columns follow `assets`."""
        places = pd.Index(assets).get_indexer(prices["asset"])
        panel = Panel.of(prices.iloc[np.argsort(places, kind="stable")[(places < 0).sum() :]], filler=True)
        for asset, sessions in zip(panel.assets, np.diff(panel.offsets), strict=True):
            if not sessions:
                raise DataError(f"{asset} has a single price; give more history, or leave it out")
        days = np.unique(panel.days)
        counts = np.column_stack([np.searchsorted(panel.days[span], days, side="right") for span in panel.spans()])
        return cls(panel, days, np.where(counts > 0, panel.offsets[:-1] + counts - 1, -1))

    @property
    def assets(self) -> list[str]:
        return list(self.panel.assets)

    @cached_property
    def traded(self) -> np.ndarray:
        return (self.rows >= 0) & (self.panel.days[self.rows] == self.days[:, None])

    @cached_property
    def priced(self) -> np.ndarray:
        """Whether an asset has listed, and its latest price is recent enough for the gap to be a holiday."""
        return (self.rows >= 0) & (self.days[:, None] - self.panel.days[self.rows] <= LONGEST_HOLIDAY_DAYS)

    @cached_property
    def seasoned(self) -> np.ndarray:
        """Whether an asset is priced, and has enough history since its first move to be forecast."""
        return self.priced & ((self.traded & np.logical_or.accumulate(self.returns)).cumsum(axis=0) >= MIN_RETURNS)

    @cached_property
    def returns(self) -> np.ndarray:
        """Simple returns, and 0 where an asset's market is shut."""
        return np.where(self.traded, np.expm1(self.panel.returns[self.rows]), 0.0)

    @cached_property
    def sessions_per_year(self) -> np.ndarray:
        """Each asset's, as counted up to each day."""
        return np.concatenate([yearly_sessions(self.panel.days[span]) for span in self.panel.spans()])[self.rows]

    def latest(self, values: np.ndarray) -> np.ndarray:
        """A value per row of the panel as it stands after each day; NaN where an asset is not priced."""
        return np.where(self.priced, values[self.rows], np.nan)

    def forecast(self, forecasts: pd.DataFrame, column: str) -> np.ndarray:
        """One model's one-day forecast of each asset's next session; NaN where it made none."""
        rows = self.panel.rows_of(forecasts)
        values = np.full(len(self.panel.days), np.nan)
        values[rows[rows >= 0]] = forecasts[column].to_numpy()[rows >= 0]
        return self.latest(values)
