"""The prices that a book is valued at, asset by asset."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from regimecl.data.covariates import covariate_table
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import currencies_in, levels_in, rows_of_each
from regimecl.errors import DataError
from regimecl.portfolio.valuation.implied import Implied

FEWEST_RETURNS = 20
"""With fewer, not even a plain filter can tell an asset's volatility."""


class Quotes:
    def __init__(self, prices: pd.DataFrame, covariates: Callable[[], pd.DataFrame] = covariate_table) -> None:
        """`covariates` is called only for a book with options."""
        self._covariates = covariates
        codes, names = pd.factorize(prices["asset"])
        self.assets: list[str] = list(names)
        self.prices, self.levels = prices, levels_in(prices)
        self.currencies = currencies_in(prices)
        self._rows = dict(zip(self.assets, rows_of_each(codes, len(names)), strict=True))
        self._days, self._closes = prices["date"].to_numpy().astype("datetime64[D]"), prices["close"].to_numpy()
        self.last_day: np.datetime64 = self._days.max()

    @cached_property
    def implied(self) -> Implied:
        markets = self.prices["market"].array
        return Implied(self._covariates(), {asset: markets[rows][-1] for asset, rows in self._rows.items()})

    def spelling(self, name: str) -> str:
        """The name of the asset that `name` is, or that alone differs from it as `brk b` and `BRK-B:xnys` do."""
        alike = self._by_letters.get(_letters(name), [])
        return alike[0] if len(alike) == 1 else name

    def days(self, asset: str) -> np.ndarray:
        return self._days[self._rows[asset]]

    def has_history(self, asset: str) -> bool:
        return asset in self._rows and len(self.days(asset)) > FEWEST_RETURNS

    def closes(self, assets: Sequence[str], days: np.ndarray) -> np.ndarray:
        """[days, assets]: the latest close, or the first before there is one. Cash, which has no name, is worth 1."""
        table = np.ones((len(days), len(assets)))
        for column, asset in enumerate(assets):
            if asset:
                latest = np.maximum(np.searchsorted(self.days(asset), days, side="right") - 1, 0)
                table[:, column] = self._closes[self._rows[asset]][latest]
        return table

    def require_current(self, assets: Sequence[str]) -> None:
        """Raises if one has had no price for longer than any holiday, so that its value is unknown."""
        last = {asset: self.days(asset)[-1] for asset in assets}
        if missing := [
            f"{asset} (last on {day})" for asset, day in last.items() if day < self.last_day - LONGEST_HOLIDAY_DAYS
        ]:
            raise DataError(
                f"prices up to {self.last_day} are missing for {', '.join(missing)}; "
                "add them, take the asset out of the weights, or stop earlier with `until`"
            )

    @cached_property
    def _by_letters(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for asset in self.assets:
            names.setdefault(_letters(asset), []).append(asset)
        return names


def _letters(name: str) -> str:
    """Without letter case, a broker's code for the exchange, and the choice of mark before a class of shares."""
    return re.sub(r"[ ./](?=[abc]$)", "-", re.sub(r":x[a-z]{3}$", "", name.casefold()))
