"""Each asset on a book's calendar: how it moved, what was forecast of it, and a proxy for the years before it listed.

Nothing here depends on what else the book holds, so a small position cannot change the scenarios of the others.
"""

import zlib
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import take
from scipy.special import ndtri

from regimecl.data.jumps import DOUBT_SESSIONS, SPLIT_SIZE, screen
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.errors import DataError
from regimecl.evaluation.challengers import ewma
from regimecl.model.forecasting.correlation import LARGEST_SHOCK, LeadBeta, Shocks, earlier
from regimecl.portfolio.risk.margins import SHAPE
from regimecl.portfolio.risk.proxies import Proxy
from regimecl.portfolio.valuation.book import Book
from regimecl.portfolio.valuation.periods import Periods, latest_where
from regimecl.portfolio.valuation.quotes import FEWEST_RETURNS
from regimecl.settings import Settings

FITTED_PERIODS = 1250
"""A proxy is fitted on the asset's last five years."""
_SCREENED_SESSIONS = 250
_YOUNG_FITS = FEWEST_RETURNS * 2 ** np.arange(4)
"""A proxy is fitted when the asset has so many moves, and from then on each January."""


class Filled(NamedTuple):
    """An asset's moves, after those of its proxy on some `peers`, which explain a share of its variance."""

    moves: np.ndarray
    peers: tuple[str, ...] = ()
    explained: float = np.nan


class Factors(dict[str, "Factor"]):
    """Every asset of the prices as a `Factor`, by its name."""

    def __init__(
        self, book: Book, panel: Panel, forecasts: Callable[[int], pd.DataFrame], settings: Settings, stand_in: int = 1
    ) -> None:
        """`forecasts` gives one model's rows at a horizon. That of `stand_in` sessions moves the implied volatility
        where no series does."""
        self.quotes = book.quotes
        self.panel = panel
        self.settings = settings
        self.stand_in = stand_in
        self.periods = Periods(book)
        self.days = self.periods.days
        self.sessions = self.periods.sessions
        self.named_proxies = book.rows.query("proxy != '' and factor == asset").set_index("asset")["proxy"].to_dict()
        self.stale: Mapping[str, int] = {}
        """Each stale asset's missed sessions."""
        self._forecasts = cache(lambda horizon: self._located(forecasts(horizon)))
        self.update({name: Factor(self, place) for place, name in enumerate(panel.assets)})
        lead = self[panel.lead(settings.lead)]
        self.lead = cache(lambda horizon: lead.standardised(lead.believed, horizon))
        self.names = np.array(panel.assets)
        self.firsts = np.array([factor.first for factor in self.values()])
        self.new_years = np.flatnonzero(np.diff(self.days.astype("datetime64[Y]"))) + 1

    @cached_property
    def beyond_caps(self) -> np.ndarray:
        """Per row of the panel, the part of its move that may be a lost split or a bad print.

        Screening is slow, so only moves as large as a split get it, with the year before each.
        """
        panel = self.panel
        beyond = np.zeros(len(panel.days))
        large = (np.abs(panel.returns) > SPLIT_SIZE) & ~panel.is_level[panel.asset_of]
        screened = np.zeros_like(large)
        screened[(np.flatnonzero(large)[:, None] - np.arange(_SCREENED_SESSIONS)).clip(0)] = True
        beyond[screened] = panel.returns[screened] - screen(panel.ending(screened)).capped
        return beyond * large

    @cached_property
    def all_moves(self) -> np.ndarray:
        """[assets, days], which proxies are fitted on."""
        return np.array([factor.moves for factor in self.values()], np.float32)

    def published(self, horizon: int, column: str, rows: np.ndarray) -> np.ndarray:
        """A figure of the forecasts made on some of the panel's `rows`. NaN where there is none, as for the row -1."""
        places, columns = self._forecasts(horizon)
        return take(columns[column], places[rows], allow_fill=True)

    def _located(self, forecasts: pd.DataFrame) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each row of the panel's place among the forecasts, or -1, and their columns, which are too long to copy."""
        places = np.full(len(self.panel.days) + 1, -1)
        places[self.panel.rows_of(forecasts)] = np.arange(len(forecasts))
        places[-1] = -1
        columns = forecasts.reindex(columns=["vol", *SHAPE, "suspect"])
        return places, {name: column.to_numpy(float, na_value=np.nan) for name, column in columns.items()}


class Factor:
    """Arrays have a value per day of the calendar. A move belongs to the day that ends it, a forecast to its start.

    Attributes:
        days: Those of its first price, and of each return.
        first: The first day of the calendar with a move of its own.
    """

    def __init__(self, factors: Factors, place: int) -> None:
        panel = factors.panel
        self._factors = factors
        self._place = place
        self._calendar = factors.days
        self.name = panel.assets[place]
        self._rows = panel.rows(place)
        self._listed = panel.listed[place]
        returns = panel.days[self._rows]
        # Unchanged prices at the start are filler, and the panel has left them out.
        self.days = np.append(max([self._listed, *(returns[:1] - LONGEST_HOLIDAY_DAYS)]), returns)
        self.first = int(np.searchsorted(factors.days, self.days[0])) + 1
        self._forecast = cache(self._published)
        self._fill = cache(self._fit)
        self._vol_moves = cache(self._past_vol_moves)
        self._betas: dict[int, LeadBeta] = {}

    @cached_property
    def ages(self) -> np.ndarray:
        """How many returns it has had; -1 before its first price."""
        return np.searchsorted(self.days, self._calendar, side="right") - 1

    @property
    def latest_rows(self) -> np.ndarray:
        """The panel's row of its latest return, or -1."""
        return np.where(self.ages > 0, self._rows.start + self.ages - 1, -1)

    @cached_property
    def moves(self) -> np.ndarray:
        """Log returns, or a level's changes. NaN before its first price."""
        return self._by_period(self._factors.panel.returns)

    @cached_property
    def believed(self) -> np.ndarray:
        """The `moves` without what may be a lost split or a bad print, as that says nothing of correlation."""
        return self.moves - self._by_period(self._factors.beyond_caps)

    @property
    def is_suspect(self) -> bool:
        """Whether its latest forecast is so marked. A split-sized jump also marks an asset too young to have one."""
        marked = self._factors.published(1, "suspect", self.latest_rows[-1:]) > 0
        return bool(marked or self._factors.beyond_caps[self._rows][-DOUBT_SESSIONS:].any())

    @cached_property
    def fitted_on(self) -> np.ndarray:
        """The day of its proxy's last fit, or -1."""
        factors = self._factors
        fits = np.full(len(self._calendar), -1)
        early = self.first - 1 + _YOUNG_FITS
        days = np.append(early, factors.new_years[factors.new_years > early[-1] + 1])
        days = days[(days < factors.sessions) & self._is_younger]
        fits[days] = days
        return np.maximum.accumulate(fits)

    def filled(self, day: int) -> Filled:
        """With the proxy that was last fitted by `day`."""
        return self._fill(self.fitted_on[day])

    def volatility(self, horizon: int) -> np.ndarray:
        """The one that scenarios are scaled to, or NaN. A plain filter serves an asset too young for the model."""
        vol = np.where(self.ages < MIN_RETURNS, self._scale(self.believed, horizon), self._forecast(horizon))
        # Before it has a proxy, only a price that had long stood still is trusted, such as a money-market fund's.
        early = self.first + FEWEST_RETURNS - 1
        since = np.searchsorted(self._calendar, self._listed) + FEWEST_RETURNS
        vol[:early] = np.sqrt(horizon * np.nancumsum(self.believed[:early] ** 2) / np.maximum(self.ages[:early], 1))
        vol[: min(early, since)] = np.nan
        return vol

    def shocks(self, horizon: int, day: int) -> Shocks:
        """Its moves over `horizon` periods in units of their forecasts, with the proxy as it stood on `day`."""
        shocks = self.standardised(np.where(np.isnan(self.moves), self.filled(day).moves, self.believed), horizon)
        if self._is_younger and self.fitted_on[day] < 0:  # too few moves to tell what it follows
            return shocks._replace(values=ndtri(self._draws))
        return shocks

    def beside_lead(self, horizon: int, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Those `shocks`, as `LeadBeta` splits them."""
        factors = self._factors
        fit = self.fitted_on[day]
        own = self.shocks(horizon, day)
        if fit not in self._betas:
            daily = self.shocks(1, day) if horizon > 1 else own
            self._betas[fit] = LeadBeta(daily, factors.lead(1), factors.settings.portfolio.simulation)
        return self._betas[fit].split(own, factors.lead(horizon), horizon)

    def standardised(self, moves: np.ndarray, horizon: int) -> Shocks:
        """Each day's move is capped first. The margins put the tails back."""
        scales = {span: self._scale(moves, span) for span in {1, horizon}}
        daily = earlier(scales[1], 1)
        before = earlier(scales[horizon], horizon)
        cap = np.where(daily > 0, LARGEST_SHOCK * daily, np.inf)
        shocks = trailing_sums(moves.clip(-cap, cap), horizon) / np.where(before == 0, 1, before)
        # A weekend says nothing of a market that was shut, so its last session is used again.
        return Shocks(shocks[latest_where(before != 0)], scales[horizon][latest_where(scales[horizon] != 0)])

    def vol_moves(self, horizon: int, day: int) -> np.ndarray:
        """Each log change of its implied volatility over `horizon` periods, as it was known on `day`."""
        past, latest = self._vol_moves(horizon, self.fitted_on[day])
        return np.append(past[:day], latest[day])

    def _past_vol_moves(self, horizon: int, fitted_on: int) -> np.ndarray:
        """[in hindsight and on the day itself, days]. Without a series it is the forecast's, or a plain filter's."""
        factors = self._factors
        days = self._calendar
        since = earlier(days, horizon)
        moves = np.array([factors.quotes.implied.changes(self.name, since, days, late) for late in (True, False)])
        forecast = factors.published(factors.stand_in, "vol", self.latest_rows)
        for vol in (forecast, _plain_scale(self._fill(fitted_on).moves, 1)):
            logs = np.log(np.where(vol > 0, vol, np.nan))
            moves = np.where(np.isnan(moves), logs - earlier(logs, horizon), moves)
        return np.nan_to_num(moves)

    def _by_period(self, by_row: np.ndarray) -> np.ndarray:
        path = np.append(0, by_row[self._rows].cumsum())
        return np.diff(np.where(self.ages >= 0, path[self.ages], np.nan), prepend=np.nan)

    def _published(self, horizon: int) -> np.ndarray:
        """The model's volatility, for as many of its own sessions as the next `horizon` periods hold, or NaN."""
        sessions = self._factors.periods.expected_sessions(self.days, horizon)
        sessions[-1] += self._factors.stale.get(self.name, 0)  # its next price makes up for them
        return self._factors.published(horizon, "vol", self.latest_rows) * np.sqrt(sessions / horizon)

    def _scale(self, moves: np.ndarray, horizon: int) -> np.ndarray:
        scale = self._forecast(horizon).copy()
        lacking = np.flatnonzero(np.isnan(scale))
        scale[lacking] = _plain_scale(moves[: lacking.max(initial=0) + 1], horizon)[lacking]
        return scale

    def _fit(self, end: int) -> Filled:
        """On the named proxy, or else on every older asset that still traded. A tie goes by the order of the prices."""
        if end < 0:
            return Filled(self.moves)
        factors = self._factors
        names = factors.names
        first = self.first
        older = factors.firsts < first + (np.arange(len(names)) < self._place)
        trading = factors.all_moves[:, end - LONGEST_HOLIDAY_DAYS : end + 1].any(axis=1)
        named = factors.named_proxies.get(self.name)
        places = np.flatnonzero(older & (names == named if named else trading))
        if not len(places):
            if named:
                raise DataError(f"{named} is no older than {self.name}, so it cannot be its proxy; name an older asset")
            return Filled(self.moves)
        window = slice(max(first, end + 1 - FITTED_PERIODS), end + 1)
        proxy = Proxy.fit(self.believed[window], factors.all_moves[places, window])
        peers = tuple(names[places[proxy.peers]].tolist())
        theirs = np.array([factors[peer].filled(end).moves[:first] for peer in peers])
        known = np.flatnonzero(~np.isnan(theirs).any(axis=0))
        moves = self.moves.copy()
        moves[known] = proxy.moves(theirs[:, known], self._draws[known])
        return Filled(moves, peers, proxy.explained)

    @property
    def _is_younger(self) -> bool:
        return self.first > self._factors.firsts.min()

    @property
    def _draws(self) -> np.ndarray:
        """A uniform draw for each day, which depends on the asset's name and the date alone."""
        ordinal = (self._calendar - np.datetime64("1800-01-01")).astype(int).clip(0)
        return np.random.default_rng(zlib.crc32(self.name.encode())).random(ordinal[-1] + 1)[ordinal]


def trailing_sums(moves: np.ndarray, horizon: int) -> np.ndarray:
    """Each move with the `horizon - 1` before it. NaN where one of them is, or is lacking."""
    return np.convolve(np.append(np.full(horizon - 1, np.nan), moves), np.ones(horizon), "valid")


def _plain_scale(moves: np.ndarray, horizon: int) -> np.ndarray:
    """RiskMetrics' volatility, which needs no fitting."""
    scale = np.full(len(moves), np.nan)
    known = np.flatnonzero(~np.isnan(moves))
    if len(known) >= FEWEST_RETURNS:
        scale[known] = ewma.volatilities(moves[known], (horizon,))[:, 0]
        scale[known[: FEWEST_RETURNS - 1]] = np.nan
    return scale
