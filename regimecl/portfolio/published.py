"""What portfolio tools need of a store, which lies a layer above them as it publishes their risk each night."""

from abc import ABC, abstractmethod

import pandas as pd

from regimecl.settings import Settings


class PublishedForecasts(ABC):
    @property
    @abstractmethod
    def settings(self) -> Settings: ...

    @abstractmethod
    def prices(self) -> pd.DataFrame: ...

    @abstractmethod
    def ledger(self, *, horizon: int | None = None) -> pd.DataFrame: ...
