"""The prices that a book is valued at."""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import currencies_in, levels_in
from regimecl.errors import DataError
from regimecl.portfolio.currencies import Route, route
from regimecl.portfolio.valuation.implied import Implied

FEWEST_RETURNS = 20
"""With fewer, not even a plain filter can tell an asset's volatility."""


class Quotes:
    def __init__(self, prices: pd.DataFrame, covariates: Callable[[], pd.DataFrame]) -> None:
        """The prices run asset after asset, each in date order. `covariates` is called only for a book with options."""
        codes, self.assets = pd.factorize(prices["asset"])
        days = prices["date"].to_numpy("datetime64[D]")
        self.prices = prices
        self._covariates = covariates
        self.levels = levels_in(prices)
        self.currencies = currencies_in(prices)
        self._keys = (codes << 32) + days.astype(int)
        self._firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        self.days = dict(zip(self.assets, np.split(days, self._firsts[1:]), strict=True))
        self.markets = prices["market"].iloc[self._firsts].set_axis(self.assets)
        self.last_day: np.datetime64 = days.max()
        self.route = cache(self._route)
        spellings = pd.Series(self.assets).groupby(self.assets.map(_letters))
        self._spellings = spellings.first()[spellings.size() == 1].to_dict()

    @cached_property
    def implied(self) -> Implied:
        return Implied(self._covariates(), self.markets.to_dict())

    def spelling(self, name: str) -> str:
        """The name of the asset that `name` is, or that alone differs from it as `brk b` and `BRK-B:xnys` do."""
        return self._spellings.get(_letters(name), name)

    def closes(self, assets: pd.Series | list[str], days: ArrayLike) -> np.ndarray:
        """Each asset's latest close on `days`, which broadcast against the assets, or its first before there is one.

        Cash, which has no name, is worth 1.
        """
        codes = self.assets.get_indexer(assets)
        rows = np.searchsorted(self._keys, (codes << 32) + np.asarray(days, "datetime64[D]").astype(int), "right") - 1
        return np.where(codes < 0, 1, self.prices["close"].to_numpy()[np.maximum(rows, self._firsts[codes])])

    def worth(self, currencies: pd.Series, reporting: str, days: ArrayLike) -> np.ndarray:
        """One unit of each currency in the `reporting` one, in the shape of `closes`."""
        worth = np.ones(np.broadcast(currencies, days).shape)
        for currency in currencies.unique():
            for rate, power in self.route(currency, reporting).items():
                worth *= self.closes([rate], days) ** np.where(currencies == currency, power, 0)
        return worth

    def require_current(self, assets: Iterable[str]) -> None:
        """Raises if one has had no price for longer than any holiday, so that its value is unknown."""
        limit = self.last_day - LONGEST_HOLIDAY_DAYS
        if missing := [f"{asset} (last on {day})" for asset in assets if (day := self.days[asset][-1]) < limit]:
            raise DataError(
                f"prices up to {self.last_day} are missing for {', '.join(missing)}; "
                "add them, take the asset out of the weights, or stop earlier with `until`"
            )

    def _route(self, currency: str, reporting: str) -> Route:
        return route(currency, reporting, self.assets.drop(self.levels, "ignore")) if currency and reporting else {}


def _letters(name: str) -> str:
    """Without letter case, a broker's code for the exchange, and the choice of mark before a class of shares."""
    return re.sub(r"[ ./](?=[abc]$)", "-", re.sub(r":x[a-z]{3}$", "", name.casefold()))
