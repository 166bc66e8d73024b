"""Each asset on a book's calendar: how it moved, what was forecast of it, and a proxy for the years before it listed.

Nothing here depends on what else the book holds, so a small position cannot change the scenarios of the others.
"""

import zlib
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regimecl.data.jumps import DOUBT_SESSIONS, SPLIT_SIZE, screen
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.errors import DataError
from regimecl.evaluation.challengers import ewma
from regimecl.model.forecasting.correlation import LARGEST_SHOCK
from regimecl.portfolio.risk.margins import SHAPE
from regimecl.portfolio.risk.proxies import Proxy
from regimecl.portfolio.valuation.periods import Periods
from regimecl.portfolio.valuation.quotes import FEWEST_RETURNS, Quotes

READ = ["asset", "date", "vol", *SHAPE, "suspect"]
"""The columns of a model's forecasts that a book is built on. All but the first three may be missing."""
FITTED_PERIODS = 1250
"""A proxy is fitted on the asset's last five years."""
_YOUNG_FITS = FEWEST_RETURNS * 2 ** np.arange(4)
"""A proxy is fitted when the asset has so many moves, and from then on each January."""


class Filled(NamedTuple):
    moves: np.ndarray
    peers: tuple[str, ...] = ()
    explained: float = np.nan


class _Forecasts(NamedTuple):
    """By the panel's rows, and then one row with no forecast, which the place -1 picks."""

    vol: np.ndarray
    shapes: np.ndarray
    suspect: np.ndarray


class Factors:
    """Arrays have a value per day of the calendar. A move belongs to the day that ends it, a forecast to its start."""

    def __init__(
        self,
        panel: Panel,
        forecasts: Callable[[int], pd.DataFrame],
        periods: Periods,
        proxies: Mapping[str, str],
        quotes: Quotes,
        stale: Mapping[str, int] | None = None,
        stand_in: int = 1,
    ) -> None:
        """`forecasts` gives one model's rows at a horizon. `stale` has each stale asset's missed sessions.
        The forecast of `stand_in` sessions moves the implied volatility where no series does."""
        self.quotes, self._stand_in, self._vol_moves = quotes, stand_in, cache(self._past_vol_moves)
        self.panel, self.periods, self.named, self.stale = panel, periods, proxies, stale or {}
        self._place = {asset: place for place, asset in enumerate(panel.assets)}
        self._published = cache(lambda horizon: _by_row(panel, forecasts(horizon)))
        self.moves, self.volatility = cache(self._moves), cache(self._volatility)
        self.fitted_on, self._fill = cache(self._fitted_on), cache(self._fit)
        self._forecast, self._ages = cache(self._forecast_volatility), cache(self._count_returns)

    def latest_rows(self, asset: str) -> np.ndarray:
        """Per day, the panel's row of its latest return, or -1."""
        ages = self._ages(asset)
        return np.where(ages > 0, self.panel.offsets[self._place[asset]] + ages - 1, -1)

    def shapes(self, horizon: int) -> np.ndarray:
        """[the panel's rows, SHAPE]: each forecast's mean and tails, in units of its volatility."""
        return self._published(horizon).shapes

    def is_suspect(self, asset: str) -> bool:
        """Whether its latest forecast is so marked. A split-sized jump also marks an asset too young to have one."""
        marked = self._published(1).suspect[self.latest_rows(asset)[-1]]
        return bool(marked or self._beyond_caps[self.panel.rows(self._place[asset])][-DOUBT_SESSIONS:].any())

    def first(self, asset: str) -> int:
        """The first day with a move of its own."""
        return int(np.searchsorted(self.periods.days, self._days(asset)[0])) + 1

    def shocks(self, asset: str, horizon: int, day: int) -> np.ndarray:
        """Each move over `horizon` periods, in units of its forecast, with the proxy as it stood on `day`.

        Each day's move is capped first. The margins put the tails back.
        """
        moves = self.filled(asset, day).moves - self._disbelieved(asset)

        def forecast_of(span: int) -> np.ndarray:
            scale = self._forecast(asset, span)
            scale = np.where(np.isnan(scale), _plain_scale(moves, span), scale)
            return np.append(np.full(span, np.nan), scale)[: len(moves)]

        daily = forecast_of(1)
        before, cap = (
            daily if horizon == 1 else forecast_of(horizon),
            np.where(daily > 0, LARGEST_SHOCK * daily, np.inf),
        )
        shocks = trailing_sums(moves.clip(-cap, cap), horizon) / np.where(before == 0, 1, before)
        if self._is_younger(asset) and self.fitted_on(asset)[day] < 0:  # too few moves to tell what it follows
            return ndtri(_draws(asset, self.periods.days))
        # A weekend says nothing of a market that was shut, so its last session is used again.
        return shocks[np.maximum.accumulate(np.where(before == 0, 0, np.arange(len(moves))))]

    def vol_moves(self, asset: str, horizon: int, day: int) -> np.ndarray:
        """Each log change of its implied volatility over `horizon` periods, as it was known on `day`."""
        past, latest = self._vol_moves(asset, horizon, int(self.fitted_on(asset)[day]))
        return np.append(past[:day], latest[day])

    def filled(self, asset: str, day: int) -> Filled:
        """Its moves, and before them those of the proxy that was last fitted by `day`."""
        return self._fill(asset, int(self.fitted_on(asset)[day]))

    def _past_vol_moves(self, asset: str, horizon: int, fitted_on: int) -> np.ndarray:
        """[in hindsight and on the day itself, days]. Without a series it is the forecast's, or a plain filter's."""
        days, plain = self.periods.days, _plain_scale(self._fill(asset, fitted_on).moves, 1)
        since, forecast = np.maximum(np.arange(len(days)) - horizon, 0), self._published(self._stand_in).vol
        moves = np.array([self.quotes.implied.changes(asset, days[since], days, late) for late in (True, False)])
        for vol in (forecast[self.latest_rows(asset)], plain):
            logs = np.log(np.where(vol > 0, vol, np.nan))
            moves = np.where(np.isnan(moves), logs - logs[since], moves)
        return np.nan_to_num(moves)

    def _moves(self, asset: str) -> np.ndarray:
        """Log returns, or a level's changes. NaN before its first price."""
        return self._by_period(asset, self.panel.returns)

    def _disbelieved(self, asset: str) -> np.ndarray:
        """The part of each move that may be a lost split or a bad print, and so says nothing of correlation."""
        return np.nan_to_num(self._by_period(asset, self._beyond_caps))

    def _by_period(self, asset: str, by_row: np.ndarray) -> np.ndarray:
        path, ages = np.append(0, by_row[self.panel.rows(self._place[asset])].cumsum()), self._ages(asset)
        return np.diff(np.where(ages >= 0, path[ages], np.nan), prepend=np.nan)

    def _forecast_volatility(self, asset: str, horizon: int) -> np.ndarray:
        """The model's, for as many of the asset's own sessions as the next `horizon` periods hold. NaN without one."""
        sessions = self.periods.expected_sessions(self._days(asset), horizon)
        sessions[-1] += self.stale.get(asset, 0)  # its next price makes up for them
        return self._published(horizon).vol[self.latest_rows(asset)] * np.sqrt(sessions / horizon)

    def _volatility(self, asset: str, horizon: int) -> np.ndarray:
        """The one that scenarios are scaled to. A plain filter serves an asset too young for the model."""
        forecast, moves = self._forecast(asset, horizon), self.moves(asset) - self._disbelieved(asset)
        young = np.isnan(forecast) & (self._ages(asset) < MIN_RETURNS)
        vol, early = np.where(young, _plain_scale(moves, horizon), forecast), self.first(asset) + FEWEST_RETURNS - 1
        # Before it has a proxy, only a price that had long stood still is trusted, such as a money-market fund's.
        since = np.searchsorted(self.periods.days, self.panel.listed[self._place[asset]]) + FEWEST_RETURNS
        variance = np.nancumsum(moves[:early] ** 2) / np.maximum(self._ages(asset)[:early], 1)
        vol[:early] = np.where(np.arange(len(variance)) >= since, np.sqrt(horizon * variance), np.nan)
        return vol

    def _is_younger(self, asset: str) -> bool:
        return bool(self.first(asset) > self._firsts.min())

    def _fitted_on(self, asset: str) -> np.ndarray:
        """Per day, the day of its proxy's last fit, or -1."""
        fits, first = np.full(len(self.periods.days), -1, np.int32), self.first(asset)
        if self._is_younger(asset):
            days = np.append(first - 1 + _YOUNG_FITS, self._new_years[self._new_years > first + _YOUNG_FITS[-1]])
            days = days[days < self.periods.sessions]
            fits[days] = days
        return np.maximum.accumulate(fits)

    def _fit(self, asset: str, end: int) -> Filled:
        first, own = self.first(asset), self.moves(asset)
        window = slice(max(first, end + 1 - FITTED_PERIODS), end + 1)
        if end < 0 or not len(places := self._candidates(asset, end)):
            return Filled(own)
        proxy = Proxy.fit((own - self._disbelieved(asset))[window], self._all_moves[places, window])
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

    def _count_returns(self, asset: str) -> np.ndarray:
        """Per day, how many returns it has had; -1 before its first price."""
        return np.searchsorted(self._days(asset), self.periods.days, side="right").astype(np.int32) - 1

    def _days(self, asset: str) -> np.ndarray:
        """Of its first price, and of each return."""
        days, listed = self.panel.days[self.panel.rows(self._place[asset])], self.panel.listed[self._place[asset]]
        # Unchanged prices at the start are filler, and the panel has left them out.
        return np.append(max([listed, *(days[:1] - LONGEST_HOLIDAY_DAYS)]), days)

    @cached_property
    def _beyond_caps(self) -> np.ndarray:
        """Per row of the panel. Screening is slow, so only moves as large as a split get it."""
        panel, beyond = self.panel, np.zeros(len(self.panel.days))
        large = (np.abs(panel.returns) > SPLIT_SIZE) & ~panel.is_level[panel.asset_of]
        screened = np.isin(panel.asset_of, panel.asset_of[large])
        beyond[screened] = panel.returns[screened] - screen(panel.ending(screened)).capped
        return beyond * large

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


def _by_row(panel: Panel, forecasts: pd.DataFrame) -> _Forecasts:
    rows, places = panel.rows_of(forecasts), np.full(len(panel.days) + 1, -1)
    places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)

    def column(name: str) -> np.ndarray:
        given = forecasts[name].to_numpy(float, na_value=np.nan) if name in forecasts else np.full(len(rows), np.nan)
        return np.append(given, np.nan)[places]

    vol = column("vol")
    unit = np.where(vol > 0, vol, np.nan)
    shapes = np.stack([(column(name) / unit).astype(np.float32) for name in SHAPE], axis=1)
    return _Forecasts(vol, shapes, column("suspect") > 0)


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
