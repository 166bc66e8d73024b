"""Each asset on a book's calendar: how it moved, what was forecast of it, and a proxy for the years before it listed.

Nothing here depends on what else the book holds, so a small position cannot change the scenarios of the others.
"""

import zlib
from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.challengers import ewma
from regimecl.errors import DataError
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.portfolio.periods import Periods
from regimecl.portfolio.proxies import Proxy
from regimecl.portfolio.quotes import FEWEST_RETURNS
from regimecl.settings.forecast import headline_horizon

FITTED_PERIODS = 1250
"""A proxy is fitted on the asset's last five years."""
_YOUNG_FITS = FEWEST_RETURNS * 2 ** np.arange(4)
"""A proxy is fitted when the asset has so many moves, and from then on each January."""


class Filled(NamedTuple):
    moves: np.ndarray
    peers: tuple[str, ...] = ()
    explained: float = np.nan


class Factors:
    """Arrays have a value per day of the calendar. A move belongs to the day that ends it, a forecast to its start."""

    def __init__(self, panel: Panel, vols: pd.DataFrame, periods: Periods, proxies: Mapping[str, str]) -> None:
        """`vols` has one model's `asset`, `date`, `horizon` and `vol`."""
        self.panel, self.periods, self.named = panel, periods, proxies
        self._place = {asset: place for place, asset in enumerate(panel.assets)}
        self._vols, rows = {}, panel.rows_of(vols)
        for horizon in sorted(vols["horizon"].unique().tolist()):
            own = (vols["horizon"].to_numpy() == horizon) & (rows >= 0)
            self._vols[horizon] = np.full(len(panel.days), np.nan)
            self._vols[horizon][rows[own]] = vols["vol"].to_numpy()[own]
        self.moves, self.scale, self.fitted_on = cache(self._moves), cache(self._scale), cache(self._fitted_on)
        self.forecast, self._fill, self._shocks = cache(self._forecast), cache(self._fit), cache(self._standardised)

    def first(self, asset: str) -> int:
        """The first day with a move of its own."""
        return int(np.searchsorted(self.periods.days, self._days(asset)[0])) + 1

    def shocks(self, asset: str, horizon: int, day: int) -> np.ndarray:
        """Each move over `horizon` periods, in units of its forecast, with the proxy as it stood on `day`."""
        return self._shocks(asset, horizon, int(self.fitted_on(asset)[day]))

    def filled(self, asset: str, day: int) -> Filled:
        """Its moves, and before them those of the proxy that was last fitted by `day`."""
        return self._fill(asset, int(self.fitted_on(asset)[day]))

    def _moves(self, asset: str) -> np.ndarray:
        """Log returns, or a level's changes. NaN before its first price."""
        path, ages = np.append(0, self.panel.returns[self.panel.rows(self._place[asset])].cumsum()), self._ages(asset)
        return np.diff(np.where(ages >= 0, path[ages], np.nan), prepend=np.nan)

    def _forecast(self, asset: str, horizon: int) -> np.ndarray:
        """The model's volatility over the next `horizon` periods, by its own term structure. NaN where it has none."""
        rows, ages = self.panel.rows(self._place[asset]), np.maximum(self._ages(asset), 0)
        longer = horizon if 1 < horizon in self._vols else headline_horizon(list(self._vols))
        short, long = (np.append(np.nan, self._vols[each][rows])[ages] for each in (1, longer))
        power = np.log(long / short) / np.log(longer) if longer > 1 else 0.5
        return short * self.periods.expected_sessions(self._days(asset), horizon) ** np.maximum(power, 0.1)

    def _scale(self, asset: str, horizon: int) -> np.ndarray:
        """The volatility that scenarios are scaled to. A plain filter serves an asset too young for the model."""
        forecast = self.forecast(asset, horizon)
        young = np.isnan(forecast) & (self._ages(asset) < MIN_RETURNS)
        scale = np.where(young, _plain_scale(self.moves(asset), horizon), forecast)
        scale[: self.first(asset) + FEWEST_RETURNS - 1] = np.nan  # it has no proxy yet, and would cut the scenarios
        return scale

    def _standardised(self, asset: str, horizon: int, fit: int) -> np.ndarray:
        moves, scale = self._fill(asset, fit).moves, self.forecast(asset, horizon)
        scale = np.where(np.isnan(scale), _plain_scale(moves, horizon), scale)
        before = np.append(np.full(horizon, np.nan), scale)[: len(moves)]
        shocks = trailing_sums(moves, horizon) / np.where(before == 0, 1, before)
        # A weekend says nothing of a market that was shut, so its last session is used again.
        return shocks[np.maximum.accumulate(np.where(before == 0, 0, np.arange(len(moves))))].astype(np.float32)

    def _fitted_on(self, asset: str) -> np.ndarray:
        """Per day, the day of its proxy's last fit, or -1."""
        fits, first = np.full(len(self.periods.days), -1, np.int32), self.first(asset)
        if first > self._firsts.min():
            days = np.append(first - 1 + _YOUNG_FITS, self._new_years[self._new_years > first + _YOUNG_FITS[-1]])
            days = days[days < self.periods.sessions]
            fits[days] = days
        return np.maximum.accumulate(fits)

    def _fit(self, asset: str, end: int) -> Filled:
        first, own = self.first(asset), self.moves(asset)
        window = slice(max(first, end + 1 - FITTED_PERIODS), end + 1)
        if end < 0 or not len(places := self._candidates(asset, end)):
            return Filled(own)
        proxy = Proxy.fit(own[window], self._all_moves[places, window])
        peers = tuple(self.panel.assets[place] for place in places[proxy.peers])
        theirs = np.array([self.filled(peer, end).moves[:first] for peer in peers])
        known = ~np.isnan(theirs).any(axis=0)
        moves = own.copy()
        moves[:first][known] = proxy.moves(theirs[:, known], _draws(asset, self.periods.days[:first][known]))
        return Filled(moves, peers, proxy.explained)

    def _candidates(self, asset: str, end: int) -> np.ndarray:
        """The named proxy, or else every older asset that still traded. A tie goes by the order of the prices."""
        place, order = self._place[asset], np.arange(len(self._place))
        older = (self._firsts < self._firsts[place]) | ((self._firsts == self._firsts[place]) & (order < place))
        if named := self.named.get(asset):
            if not older[self._place[named]]:
                raise DataError(f"{named} is no older than {asset}, so it cannot be its proxy; name an older asset")
            return np.array([self._place[named]])
        return np.flatnonzero(older & self._trading[:, end])

    def _ages(self, asset: str) -> np.ndarray:
        """Per day, how many returns it has had; -1 before its first price."""
        return np.searchsorted(self._days(asset), self.periods.days, side="right") - 1

    def _days(self, asset: str) -> np.ndarray:
        """Of its first price, and of each return."""
        days, listed = self.panel.days[self.panel.rows(self._place[asset])], self.panel.listed[self._place[asset]]
        # Unchanged prices at the start are filler, and the panel has left them out.
        return np.append(max([listed, *(days[:1] - LONGEST_HOLIDAY_DAYS)]), days)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.array([self.first(asset) for asset in self.panel.assets])

    @cached_property
    def _trading(self) -> np.ndarray:
        """[assets, days]: whether a listed asset's latest price is recent enough for the gap to be a holiday."""
        since = self.periods.days - LONGEST_HOLIDAY_DAYS
        return np.array([self._days(asset)[self._ages(asset)] >= since for asset in self.panel.assets])

    @cached_property
    def _new_years(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.periods.days.astype("datetime64[Y]"))) + 1

    @cached_property
    def _all_moves(self) -> np.ndarray:
        return np.array([self.moves(asset) for asset in self.panel.assets], np.float32)


def trailing_sums(moves: np.ndarray, horizon: int) -> np.ndarray:
    """Along the last axis, each move with the `horizon - 1` before it. NaN where one of them is."""
    if horizon == 1:
        return moves
    sums, lacking = np.nancumsum(moves, axis=-1), np.isnan(moves).cumsum(axis=-1)
    totals = np.full(moves.shape, np.nan)
    whole = lacking[..., horizon:] == lacking[..., :-horizon]
    totals[..., horizon:] = np.where(whole, sums[..., horizon:] - sums[..., :-horizon], np.nan)
    return totals


def _plain_scale(moves: np.ndarray, horizon: int) -> np.ndarray:
    """RiskMetrics' volatility, which needs no fitting."""
    scale, known = np.full(len(moves), np.nan), np.flatnonzero(~np.isnan(moves))
    if len(known) >= FEWEST_RETURNS:
        scale[known[FEWEST_RETURNS - 1 :]] = ewma.volatilities(moves[known], (horizon,))[FEWEST_RETURNS - 1 :, 0]
    return scale


def _draws(asset: str, days: np.ndarray) -> np.ndarray:
    """A uniform draw for each day, which depends on the asset's name and the date alone."""
    ordinal = (days - np.datetime64("1800-01-01")).astype(int).clip(0)
    return np.random.default_rng(zlib.crc32(asset.encode())).random(ordinal.max(initial=0) + 1)[ordinal]
