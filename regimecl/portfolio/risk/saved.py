"""What the portfolio tools read of a run or a store."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from regimecl.data.covariates import covariate_table
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.settings import Settings


class SavedForecasts(NamedTuple):
    settings: Settings
    prices: pd.DataFrame
    models: list[str]
    """The champion is the first."""
    forecasts: Callable[[str, int], pd.DataFrame]
    """A model's rows at a horizon."""
    attribution: pd.DataFrame | None
    """What moved each asset's last volatility."""
    updates: pd.DataFrame | None
    stale: Collection[str] = ()
    """The assets whose last forecast is known to be out of date."""
    book_on: Callable[[np.datetime64], BookFigures | None] | None = None
    """The last book that a store published up to a day."""
    record: pd.DataFrame | None = None
    """A store's published VaRs, and what followed each."""
    covariates: Callable[[], pd.DataFrame] = covariate_table
    """Gives the series beside the prices."""


@runtime_checkable
class KeepsForecasts(Protocol):
    """A store, which lies a layer above the portfolio tools as it publishes their figures each night."""

    def saved_forecasts(self) -> SavedForecasts: ...
