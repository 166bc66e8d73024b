"""Several assets on one calendar. A day of it is over when its last market has closed."""

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.data.sessions import yearly_sessions
from regimecl.errors import DataError


class AlignedReturns:
    """Tables shaped [days, assets], on every day on which any of the `assets` has a return."""

    def __init__(self, prices: pd.DataFrame, assets: list[str]) -> None:
        places = pd.Index(assets).get_indexer(prices["asset"])
        self.panel = panel = Panel.of(prices.iloc[places.argsort(kind="stable")[(places < 0).sum() :]], filler=True)
        if not panel.counts.all():
            raise DataError(f"{assets[panel.counts.argmin()]} has a single price; give more history, or leave it out")
        self.days = days = np.unique(panel.days)
        self.dates = pd.DatetimeIndex(days, name="date").as_unit("us")
        self.assets = pd.Index(assets, name="asset")
        counts = np.column_stack([panel.days[span].searchsorted(days, side="right") for span in panel.spans()])
        self.listed = counts > 0
        self._rows = rows = panel.offsets[:-1] + counts - 1
        """The panel's row of each asset's latest session, once it has listed."""
        age = days[:, None] - panel.days[rows]
        self.traded = self.listed & (age == np.timedelta64(0))
        self.priced = self.listed & (age <= LONGEST_HOLIDAY_DAYS)
        """Whether the latest price is recent enough for the gap to be a holiday."""
        self.returns = np.where(self.traded, np.expm1(panel.returns[rows]), 0.0)
        """Simple returns, and 0 where an asset's market is shut."""
        since_first_move = (self.traded & np.logical_or.accumulate(self.returns)).cumsum(axis=0)
        self.holdable = self.priced & (since_first_move >= MIN_RETURNS)
        """Whether an asset is priced, and has enough history to be forecast."""
        self.sessions_per_year = np.concatenate([yearly_sessions(panel.days[span]) for span in panel.spans()])[rows]
        """Each asset's, as counted up to each day."""

    def latest(self, values: np.ndarray) -> np.ndarray:
        """A value per row of the panel as it stands after each day; NaN where an asset is not priced."""
        return np.where(self.priced, values[self._rows], np.nan)

    def forecast(self, forecasts: pd.DataFrame, column: str) -> np.ndarray:
        """One model's one-day forecast of each asset's next session; NaN where it made none."""
        values = np.full(len(self.panel.days) + 1, np.nan)  # the spare last place takes the rows that are not found
        values[self.panel.rows_of(forecasts)] = forecasts[column]
        return self.latest(values)
