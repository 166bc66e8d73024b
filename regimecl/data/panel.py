"""Checked prices as flat arrays of daily returns, and what came after each day."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from regimecl.data.filters import FilterBank, Filters
from regimecl.data.series import levels_in
from regimecl.errors import DataError, SettingsError, suggestion

MIN_RETURNS = 60
"""An asset is forecast from the close that gives it this many returns."""

LONGEST_HOLIDAY_DAYS = 11
"""Calendar days between two sessions of a market that still trades, as in Tokyo in 2019."""

LEAD_SLACK = np.timedelta64(30, "D")
"""Histories that begin this close together count as equally long."""

NEVER = np.datetime64("9999-12-31")
"""The closing day of an outcome that is still open."""


class Outcomes(NamedTuple):
    """What the sessions after each row brought, on that asset's own calendar. NaN while still open."""

    closes: np.ndarray
    """The day on whose close the outcome is known, or NEVER. Using it any earlier is look-ahead."""
    total: np.ndarray
    """The log return over the horizon, or a level's change."""
    variance: np.ndarray
    """The sum of squared daily log returns over the horizon."""


@dataclass(frozen=True)
class Panel:
    """A row per daily return, asset after asset, each in date order. Days are `datetime64[D]`.

    A return is a log return, or the plain difference for the assets in `levels`.
    """

    assets: tuple[str, ...]
    markets: tuple[str, ...]
    listed: np.ndarray
    """Per asset, the day of its first price, which has no return and so no row."""
    offsets: np.ndarray
    """Asset `i` owns the rows `offsets[i]:offsets[i + 1]`."""
    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    """Log of the high over the close; NaN where there is none. Likewise `low`."""
    low: np.ndarray
    levels: frozenset[str] = frozenset()
    earlier: np.ndarray | int = 0
    """Per asset, how many returns it had before these rows."""
    _outcomes: dict[int, Outcomes] = field(default_factory=dict, init=False, repr=False)

    ROW_COLUMNS: ClassVar[tuple[str, ...]] = ("days", "returns", "high", "low")

    @staticmethod
    def of(prices: pd.DataFrame, earlier: Mapping[str, int] | None = None, *, filler: bool = False) -> "Panel":
        """From prices as `as_prices` returns them, which follow the `earlier` returns of some assets.

        An asset's history begins with its first move, as unchanged closes before that are `filler`.
        """
        codes, assets = pd.factorize(prices["asset"])
        opens = np.diff(codes, prepend=-1) != 0
        first = np.flatnonzero(opens)
        counts = np.array([(earlier or {}).get(asset, 0) for asset in assets], int)
        days = prices["date"].to_numpy("datetime64[D]")
        close = prices["close"].to_numpy(float)
        levels = levels_in(prices)
        before = np.roll(close, 1)
        moves = np.cumsum(close != before)
        kept = ~opens & ((moves > moves[first][codes]) | (counts > 0)[codes] | filler)
        with np.errstate(all="ignore"):  # a level may be zero, and has no range
            returns = np.where(assets.isin(levels)[codes], close - before, np.log(close / before))
        return Panel(
            assets=tuple(assets),
            markets=tuple(prices["market"].iloc[first]),
            listed=days[first],
            offsets=np.append(kept.cumsum()[first], kept.sum()),
            days=days[kept],
            returns=returns[kept],
            high=np.log(prices["high"].to_numpy(float) / close)[kept],
            low=np.log(prices["low"].to_numpy(float) / close)[kept],
            levels=levels,
            earlier=counts,
        )

    def ending(self, kept: np.ndarray) -> Self:
        """The rows that are `kept`, which must be the last of each asset."""
        sizes = np.bincount(self.asset_of[kept], minlength=len(self.assets))
        columns = {name: getattr(self, name)[kept] for name in self.ROW_COLUMNS}
        return replace(self, offsets=np.append(0, sizes.cumsum()), earlier=self.counts - sizes, **columns)

    def last(self, counts: np.ndarray | int) -> np.ndarray:
        """Per row, whether it is among the last `counts` of its asset."""
        return np.arange(len(self.days)) >= (self.offsets[1:] - counts)[self.asset_of]

    def after(self, before: Self) -> Self:
        """These rows behind those of `before`, whose assets must be the first of these."""
        order = np.argsort(np.append(before.asset_of, self.asset_of), kind="stable")
        columns: dict[str, Any]
        columns = {name: np.append(getattr(before, name), getattr(self, name))[order] for name in self.ROW_COLUMNS}
        added = np.pad(before.offsets, (0, len(self.assets) - len(before.assets)), "edge")
        return replace(self, offsets=self.offsets + added, earlier=self.earlier - np.diff(added), **columns)

    def filtered(self, bank: FilterBank) -> Iterator[tuple[int, slice, Filters]]:
        """Each asset that has rows, with those rows and its filters, which have seen all rows before them."""
        ages = (self.counts - np.diff(self.offsets)).tolist()
        for asset in np.flatnonzero(np.diff(self.offsets)).tolist():
            yield asset, self.rows(asset), bank.of(self.assets[asset], ages[asset])

    @property
    def counts(self) -> np.ndarray:
        """Per asset, how many returns it has had."""
        return self.earlier + np.diff(self.offsets)

    @cached_property
    def is_level(self) -> np.ndarray:
        """Per asset."""
        return np.array([asset in self.levels for asset in self.assets], bool)

    @cached_property
    def asset_of(self) -> np.ndarray:
        """Per row, the index of its asset."""
        return np.repeat(np.arange(len(self.assets)), np.diff(self.offsets))

    @property
    def age(self) -> np.ndarray:
        """Per row, how many returns its asset has had by then."""
        return np.arange(len(self.days)) - (self.offsets[:-1] - self.earlier)[self.asset_of] + 1

    @cached_property
    def has_min_history(self) -> np.ndarray:
        """Per row, whether its asset has enough history by then to be forecast."""
        return self.age >= MIN_RETURNS

    def rows(self, asset: int) -> slice:
        return slice(int(self.offsets[asset]), int(self.offsets[asset + 1]))

    def price_days(self, asset: int) -> np.ndarray:
        """The day of its first price, and then those of its rows."""
        return np.append(self.listed[asset], self.days[self.rows(asset)])

    def spans(self) -> Iterator[slice]:
        """Each asset's rows."""
        return map(self.rows, range(len(self.assets)))

    def assets_on(self, rows: np.ndarray) -> list[str]:
        """The assets that own any of the `rows`, in the order that they first appear there."""
        return [self.assets[asset] for asset in pd.unique(self.asset_of[rows])]

    def find(self, assets: np.ndarray, days: np.ndarray) -> np.ndarray:
        """The row of each asset index and day, or -1 where there is none."""
        keys = (self.asset_of << 32) + self.days.astype(int)
        wanted = (assets << 32) + days.astype(int)
        rows = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, np.iinfo(int).max)[rows] == wanted, rows, -1)

    def rows_of(self, forecasts: pd.DataFrame) -> np.ndarray:
        """The row of each `asset` and `date` of a table, or -1 where there is none."""
        assets = places_in(self.assets, forecasts["asset"])
        return self.find(assets, forecasts["date"].to_numpy("datetime64[D]"))

    def by_seniority(self) -> list[str]:
        """The assets that gain the history for a forecast on these rows, in that order."""
        of_age = np.flatnonzero(self.age == MIN_RETURNS)
        return self.assets_on(of_age[np.argsort(self.days[of_age], kind="stable")])

    def lead(self, lead: str | None) -> str:
        return self.assets[self.lead_index(lead)]

    def lead_index(self, lead: str | None) -> int:
        """The asset that the `lead` setting names, or else the first of those with the longest history.

        That is judged on the first day that can be forecast, so no later price or listing changes it.
        """
        if lead in self.assets:
            return self.assets.index(lead)
        if lead is not None:
            raise SettingsError(f"lead: there is no asset {lead!r} in the prices; {suggestion(lead, self.assets)}")
        if not self.has_min_history.any():
            return 0
        day = self.days[self.has_min_history].min()
        trading = np.unique(self.asset_of[(self.days <= day) & (self.days >= day - LONGEST_HOLIDAY_DAYS)])
        return int(trading[np.argmax(self.listed[trading] <= self.listed[trading].min() + LEAD_SLACK)])

    def warmup_end(self, lead: str | None, warmup_years: float) -> np.datetime64:
        """The first calendar day on which forecasts may begin. Raises if the prices do not reach it."""
        if not self.has_min_history.any():
            raise DataError(
                f"too little history: no asset has the {MIN_RETURNS} returns that a forecast needs; give more"
            )
        index = self.lead_index(lead)
        days = self.price_days(index)
        end = max(days[0] + round(365.25 * warmup_years), self.days[self.has_min_history].min(), *days[1:2])
        if len(days) == 1 or (self.days if lead is None else days).max() < end:
            raise DataError(
                f"too little history: {self.assets[index]} runs from {days[0]} to {days[-1]}, and the warm-up "
                f"lasts until {end}; give more history or another lead"
                + (f", or lower warmup_years (now {warmup_years:g})" if warmup_years else "")
            )
        return end

    def outcomes(self, horizon: int) -> Outcomes:
        """For each row, the `horizon` sessions that follow it."""
        if horizon not in self._outcomes:
            size = len(self.days)
            padded = np.append(self.returns, np.zeros(horizon))
            last = np.arange(size) + horizon
            closed = last < self.offsets[self.asset_of + 1]
            total, variance = np.where([closed, closed], 0.0, np.nan)
            squares = padded**2
            for ahead in range(1, horizon + 1):
                total += padded[ahead : ahead + size]
                variance += squares[ahead : ahead + size]
            closes = np.where(closed, self.days.take(last, mode="clip"), NEVER)
            self._outcomes[horizon] = Outcomes(closes, total, variance)
        return self._outcomes[horizon]

    def outcomes_of(self, horizons: Sequence[int]) -> Outcomes:
        """The same, [rows, horizons]."""
        return Outcomes(*map(np.column_stack, zip(*map(self.outcomes, horizons), strict=True)))


def places_in(assets: Sequence[str], column: pd.Series) -> np.ndarray:
    """Each cell's place among `assets`, or -1. Looking up only the distinct names is many times faster."""
    codes, names = pd.factorize(column, use_na_sentinel=False)
    return pd.Index(assets).get_indexer(names)[codes]
