"""Implied volatility as a book reads it: each asset's own series, and the market's."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regimecl.data.covariates import IMPLIED, Lookup


class Implied:
    def __init__(self, covariates: pd.DataFrame, markets: Mapping[str, str]) -> None:
        """`markets` has each asset's."""
        self._series = Lookup(covariates)
        self._markets = markets

    def levels(self, asset: str, days: ArrayLike) -> np.ndarray:
        """Of the asset's own series, or NaN."""
        return self._series.on(_as_days(days), IMPLIED, asset, "")

    def reaches(self, asset: str, day: np.datetime64) -> bool:
        """Whether the asset's own series has a value of that very day."""
        return day in self._series.dates[self._series.rows(IMPLIED, asset)]

    def changes(self, asset: str, since: ArrayLike, until: ArrayLike, hindsight: bool = True) -> np.ndarray:
        """Log changes of the asset's series, or else of the market's. NaN where neither has one.

        Another market's series counts a day later. One whose market is not known may close after the asset, so it
        counts on its own date only in `hindsight`, once that day is over.
        """
        own = np.log(self.levels(asset, until) / self.levels(asset, since))
        market = self._markets[asset]
        if hindsight and not len(self._series.rows(IMPLIED, "", market)):
            market = ""
        then, now = (self._series.on(_as_days(days), IMPLIED, "", market) for days in (since, until))
        return np.where(np.isnan(own), np.log(now / then), own)


def _as_days(days: ArrayLike) -> np.ndarray:
    return np.array(days, "datetime64[D]", ndmin=1)
