"""What the portfolio tools read of a run or a store."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.settings import Settings


class PublishedBooks(NamedTuple):
    """A store's own."""

    days: list[str]
    """Those on which a book was published."""
    on: Callable[[np.datetime64], BookFigures | None]
    """What the last book up to a day held, and its figures."""
    record: pd.DataFrame
    """Each VaR that was published, and what followed it."""


class SavedForecasts(NamedTuple):
    settings: Settings
    prices: pd.DataFrame
    covariates: Callable[[], pd.DataFrame]
    """Gives the series beside the prices."""
    forecasts: dict[str, Callable[[int], pd.DataFrame]]
    """By model, what gives its rows at a horizon. The champion is the first."""
    attribution: pd.DataFrame | None = None
    """What moved each asset's last volatility."""
    updates: pd.DataFrame | None = None
    stale: Collection[str] = ()
    """The assets whose last forecast is known to be out of date."""
    books: PublishedBooks | None = None


@runtime_checkable
class KeepsForecasts(Protocol):
    """A store, which lies a layer above the portfolio tools as it publishes their figures each night."""

    def saved_forecasts(self) -> SavedForecasts: ...
