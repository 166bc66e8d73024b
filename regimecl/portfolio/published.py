"""What portfolio tools need of a store, which lies a layer above them as it publishes their risk each night."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.settings import Settings


class PublishedBook(NamedTuple):
    about: pd.Series
    """A night's row of `portfolio_risk`."""
    positions: pd.DataFrame
    desks: pd.DataFrame | None
    outcomes: pd.DataFrame | None
    """Of the VaRs that had been published before."""


class PublishedForecasts(ABC):
    @property
    @abstractmethod
    def settings(self) -> Settings: ...

    @abstractmethod
    def quotes(self) -> pd.DataFrame: ...

    @abstractmethod
    def ledger(self, *, horizon: int | None = None) -> pd.DataFrame: ...

    @abstractmethod
    def updates(self) -> pd.DataFrame: ...

    @abstractmethod
    def _attribution(self) -> pd.DataFrame:
        """What moved each asset's last volatility, as a run keeps it."""

    @abstractmethod
    def _volatilities(self, model: str) -> pd.DataFrame:
        """The ledger's `asset`, `date`, `horizon` and `vol`. It is far quicker than `ledger`."""

    @abstractmethod
    def _book_on(self, day: np.datetime64) -> PublishedBook | None:
        """The last that was published up to a day."""
