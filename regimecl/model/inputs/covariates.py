"""Inputs from the series beside the prices. Each is 0 wherever its series is missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from regimecl.data.calendars import EVERY_DAY, Calendar
from regimecl.data.covariates import EVENT, IMPLIED, OUTSIDE
from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.events import EventVariance, Schedule, event_variance
from regimecl.model.inputs.matrix import LARGEST_INPUT
from regimecl.model.inputs.names import EVENTS, MARKET_IMPLIED, series_inputs
from regimecl.model.inputs.quotes import NO_QUOTES, AssetRows, Quotes, read_quotes
from regimecl.settings import Settings

SESSIONS_A_YEAR, MONTH = 252, 21
USUAL_PREMIUM = 0.35
"""The log of implied over forecast variance, as it commonly is."""
OUTSIDE_HOLD = 5
"""Sessions for which an outside series' value stands, as it may be weekly."""
FIRST_SESSIONS = 30
"""An asset trades every day if it had more than four weekend days among so many of its first sessions."""


@dataclass
class Covariates:
    """The table's rows by owner, on the new rows of `panel`, which follow those that the `bank` has seen."""

    table: pd.DataFrame
    panel: ScreenedPanel
    bank: FilterBank
    settings: Settings
    begun: bool
    """Whether the model reads any series. Its inputs go on fading after the table's last row."""

    def __post_init__(self) -> None:
        self._quotes: dict[tuple[str, str], Quotes] = {}
        self._markets: dict[str, Quotes] = {}
        is_event = self.table["name"].str.startswith(EVENT)
        for (name, asset, market), rows in self.table[~is_event].groupby(["name", "asset", "market"], sort=False):
            if name == IMPLIED and not asset:
                self._markets[market] = Quotes.of(rows)
            else:
                self._quotes[name, asset] = Quotes.of(rows)
        self._events = dict(iter(self.table[is_event].groupby("asset", sort=False)))
        self._variances: dict[int, EventVariance] = {}

    def without_events(self, horizons: Sequence[int]) -> tuple[ScreenedPanel, np.ndarray, np.ndarray]:
        """The panel with each event's move shrunk to an ordinary day's, so that no filter takes it for a storm.

        With it come the variance that events add, [rows, horizons], and whether a row has results ahead.
        """
        panel = self.panel
        added, due = np.zeros((len(panel.days), len(horizons)), np.float32), np.zeros(len(panel.days), bool)
        if not (len(due) and (self._events or self.settings.data.events)):
            return panel, added, due
        scale, years = np.ones(len(due)), panel.days.astype("datetime64[Y]")
        first_year, last_year = years.min() - 1, years.max() + 3
        for asset, rows, filters in panel.filtered(self.bank):
            name, days = panel.assets[asset], panel.days[rows]
            weekends = filters.cumsum(
                "early weekends", ~np.is_busday(days) & (filters.ages(len(days)) < FIRST_SESSIONS)
            )
            store, week = self.settings.store, EVERY_DAY if weekends[-1] > 4 else None
            calendar = Calendar.of(name, panel.markets[asset], week, store.closes, store.calendar)
            sessions = calendar.sessions(first_year, last_year)
            listed = [self._events[owner] for owner in (name, "") if owner in self._events]
            schedules = Schedule.by_kind(pd.concat(listed)) if listed else {}
            own = event_variance(schedules, days, panel.capped[rows], sessions, [*horizons, MONTH], filters)
            self._variances[asset] = own
            added[rows], due[rows], scale[rows] = own.ahead[:, :-1], own.results_due, np.sqrt(1 - own.share)
        calm = replace(panel, guarded=panel.guarded * scale, high=panel.high * scale, low=panel.low * scale)
        return calm, added, due

    def inputs(self, calm: ScreenedPanel, variance: np.ndarray) -> Columns:
        """After `without_events`. `variance` is the mean of the next ten days', by the prices alone."""
        columns: Columns = defaultdict(lambda: np.zeros(len(calm.days), np.float32))
        for asset, rows, filters in calm.filtered(self.bank) if self.begun or len(self.table) else ():
            name, forecast = calm.assets[asset], np.log(variance[rows])
            prices = AssetRows(name, self.bank, filters, calm.days[rows], calm.guarded[rows], forecast)
            own = self._implied(prices, calm.markets[asset]) | self._outside(prices)
            if asset in self._variances:
                own |= _event_inputs(self._variances[asset], prices, own, filters)
            for column, values in own.items():
                columns[column][rows] = values.clip(-LARGEST_INPUT, LARGEST_INPUT)
        return dict(columns)

    def _implied(self, prices: AssetRows, market: str) -> Columns:
        own = read_quotes(IMPLIED, self._quotes.get((IMPLIED, prices.name), NO_QUOTES), prices, _implied_inputs)
        quotes = self._markets.get(market) or next(iter(self._markets.values()), NO_QUOTES).a_day_later()
        left = 1 - own.get("implied one", 0) / 2  # an asset's own series holds much of what the market's says
        markets = read_quotes(MARKET_IMPLIED, quotes, prices, _market_inputs)
        return own | {name: values * left for name, values in markets.items()}

    def _outside(self, prices: AssetRows) -> Columns:
        columns: Columns = {}
        for series, rules in self.settings.outside.items():
            name = OUTSIDE + series
            quotes = self._quotes.get((name, prices.name)) or self._quotes.get((name, ""), NO_QUOTES)
            columns |= read_quotes(name, quotes, prices, partial(_outside_inputs, rules.log), OUTSIDE_HOLD)
        return columns


def _implied_inputs(quotes: np.ndarray, prices: AssetRows, sessions: np.ndarray, filters: Filters) -> Columns:
    """With x the log implied variance, f the forecast and Eₕ a mean of half-life h:

        move h = k · (x - Eₕx),    gap h = move h - (f - Eₕf)

    The means take out the risk premium and a vendor's level. A longer tenor swings less, so k scales x to f's swings.
    """
    implied, forecast, ewma = np.log(quotes**2 / SESSIONS_A_YEAR), prices.forecast[sessions], filters.ewma
    moves = {life: implied - ewma("implied", implied, life) for life in (1, 5, 20, 250)}
    levels = {life: forecast - ewma("forecast", forecast, life) for life in (20, 250)}
    prior = 0.5 ** (filters.ages(len(implied)) / 20) / 10 + 1e-4
    scale = np.sqrt((ewma("levels", levels[20] ** 2, 500) + prior) / (ewma("moves", moves[20] ** 2, 500) + prior))
    columns = {f"move {life}": scale * move * (1 + 3 / life) for life, move in moves.items() if life < 250}
    columns |= {f"gap {life}": scale * moves[life] - level for life, level in levels.items()}
    premium = np.clip(ewma("premium", implied - forecast, 250) - USUAL_PREMIUM, -1, 1)
    return columns | {"premium": premium, "one": np.ones(len(implied))}


def _market_inputs(quotes: np.ndarray, prices: AssetRows, sessions: np.ndarray, filters: Filters) -> Columns:
    """The same, times how closely the asset has followed the series. Gold thus reads little into VIX."""
    ewma, implied = filters.ewma, np.log(quotes**2)
    change = np.clip(implied - filters.delayed("implied", implied, implied[0]), -0.5, 0.5)
    shock = np.clip(prices.returns[sessions] / np.exp(prices.forecast[sessions] / 2), -4, 4)
    spread = np.sqrt(ewma("changes", change**2, 120) * ewma("shocks", shock**2, 120)) + 1e-6
    link = np.abs(ewma("joint", change * shock, 120)) / spread * (1 - 0.5 ** (filters.ages(len(shock)) / 10))
    return {name: 1.5 * link * values for name, values in _implied_inputs(quotes, prices, sessions, filters).items()}


def _outside_inputs(
    log: bool, quotes: np.ndarray, prices: AssetRows, sessions: np.ndarray, filters: Filters
) -> Columns:
    """How far the series stands from its own means, and from where the forecast would put it, in its own deviations."""
    values, forecast, ewma = np.log(quotes) if log else quotes, prices.forecast[sessions], filters.ewma

    def standardised(name: str, gap: np.ndarray) -> np.ndarray:
        return gap / (np.sqrt(ewma(f"spread {name}", gap**2, 1000)) + 1e-12)

    gaps = {life: values - ewma("mean", values, life) for life in (1, 5, 30, 500)}
    columns = {str(life): standardised(str(life), gap) / 2 for life, gap in gaps.items()}
    for life in (30, 500):
        level = forecast - ewma("forecast", forecast, life)
        slope = ewma(f"joint {life}", gaps[life] * level, 1000) / (ewma(f"levels {life}", level**2, 1000) + 1e-9)
        columns[f"beyond {life}"] = standardised(f"beyond {life}", gaps[life] - slope * level)
        columns[f"forecast {life}"] = level
    return columns | {"one": np.full(len(values), 0.5)}


def _event_inputs(events: EventVariance, prices: AssetRows, series: Columns, filters: Filters) -> Columns:
    """The events' share of the variance ahead, and the results that lie just behind."""
    daily = np.exp(prices.forecast)
    tomorrow, ahead, month = (
        added / (added + days * daily) for added, days in zip(events.ahead.T[[0, 1, -1]], (1, 10, MONTH), strict=True)
    )
    behind = {life: filters.fading_sum(f"results {life}", events.results_share, 0.5 ** (1 / life)) for life in (2, 8)}
    storm = np.tanh(prices.forecast - filters.ewma("events' forecast", prices.forecast, 250))
    owned = series.get("implied one", 0)
    columns = [events.results_due * 1.0, tomorrow, ahead, events.results_share, behind[2], behind[8]]
    columns += [tomorrow * events.novelty, ahead * events.novelty, tomorrow * storm, ahead * storm]
    columns += [owned * month, owned * behind[2], owned * behind[8]]
    return dict(zip(series_inputs(EVENTS), columns, strict=True))
