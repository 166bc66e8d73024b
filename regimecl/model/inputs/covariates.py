"""Inputs from the series beside the prices. Each is 0 wherever its series is missing."""

from collections import defaultdict
from functools import partial

import numpy as np

from regimecl.data.covariates import IMPLIED, OUTSIDE, Lookup
from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.events import MONTH, EventVariance
from regimecl.model.inputs.matrix import LARGEST_INPUT
from regimecl.model.inputs.names import EVENTS, MARKET_IMPLIED, series_inputs
from regimecl.model.inputs.quotes import AssetRows, read_quotes
from regimecl.settings import Settings

SESSIONS_A_YEAR = 252
USUAL_PREMIUM = 0.35
"""The log of implied over forecast variance, as it commonly is."""
OUTSIDE_HOLD = 5
"""Sessions for which an outside series' value stands, as it may be weekly."""


def series_columns(
    lookup: Lookup,
    events: EventVariance | None,
    panel: ScreenedPanel,
    variance: np.ndarray,
    bank: FilterBank,
    settings: Settings,
) -> Columns:
    """The inputs of every series that has begun. `variance` is the mean of the next ten days', by the prices alone."""
    columns: Columns = defaultdict(lambda: np.zeros(len(panel.days), np.float32))
    for place, rows, filters in panel.filtered(bank):
        asset = panel.assets[place]
        market = panel.markets[place]
        prices = AssetRows(asset, bank, filters, panel.days[rows], panel.guarded[rows], np.log(variance[rows]))
        own = read_quotes(IMPLIED, lookup.quotes(IMPLIED, asset, market), prices, _implied_inputs)
        owned = own.get("implied one", 0)
        markets = read_quotes(MARKET_IMPLIED, lookup.quotes(IMPLIED, "", market), prices, _market_inputs)
        # An asset's own series holds much of what the market's says.
        own |= {name: values * (1 - owned / 2) for name, values in markets.items()}
        for series, rules in settings.outside.items():
            name = OUTSIDE + series
            quotes = lookup.quotes(name, asset if len(lookup.rows(name, asset)) else "", market)
            own |= read_quotes(name, quotes, prices, partial(_outside_inputs, rules.log), OUTSIDE_HOLD)
        if events:
            own |= _event_inputs(EventVariance(*(column[rows] for column in events)), prices, owned)
        for name, values in own.items():
            columns[name][rows] = values.clip(-LARGEST_INPUT, LARGEST_INPUT)
    return dict(columns)


def _implied_inputs(quotes: np.ndarray, prices: AssetRows, sessions: np.ndarray, filters: Filters) -> Columns:
    """With x the log implied variance, f the forecast and Eₕ a mean of half-life h:

        move h = k · (x - Eₕx),    gap h = move h - (f - Eₕf)

    The means take out the risk premium and a vendor's level. A longer tenor swings less, so k scales x to f's swings.
    """
    implied = np.log(quotes**2 / SESSIONS_A_YEAR)
    forecast = prices.forecast[sessions]
    ewma = filters.ewma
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
    ewma = filters.ewma
    implied = np.log(quotes**2)
    change = np.clip(implied - filters.delayed("implied", implied, implied[0]), -0.5, 0.5)
    shock = np.clip(prices.returns[sessions] / np.exp(prices.forecast[sessions] / 2), -4, 4)
    spread = np.sqrt(ewma("changes", change**2, 120) * ewma("shocks", shock**2, 120)) + 1e-6
    link = np.abs(ewma("joint", change * shock, 120)) / spread * (1 - 0.5 ** (filters.ages(len(shock)) / 10))
    return {name: 1.5 * link * values for name, values in _implied_inputs(quotes, prices, sessions, filters).items()}


def _outside_inputs(
    log: bool, quotes: np.ndarray, prices: AssetRows, sessions: np.ndarray, filters: Filters
) -> Columns:
    """How far the series stands from its own means, and from where the forecast would put it, in its own deviations."""
    values = np.log(quotes) if log else quotes
    forecast = prices.forecast[sessions]
    ewma = filters.ewma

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


def _event_inputs(events: EventVariance, prices: AssetRows, owned: np.ndarray | int) -> Columns:
    """The events' share of the variance ahead, and the results that lie just behind.

    `owned` tells whether the asset has an implied volatility of its own, which holds its next results too.
    """
    daily = np.exp(prices.forecast)
    filters = prices.filters
    tomorrow, ahead, month = (
        added / (added + days * daily) for added, days in zip(events.ahead.T[[0, 1, -1]], (1, 10, MONTH), strict=True)
    )
    behind = {life: filters.fading_sum(f"results {life}", events.results_share, 0.5 ** (1 / life)) for life in (2, 8)}
    storm = np.tanh(prices.forecast - filters.ewma("events' forecast", prices.forecast, 250, prices.forecast[0]))
    columns = [events.results_due * 1.0, tomorrow, ahead, events.results_share, behind[2], behind[8]]
    columns += [tomorrow * events.novelty, ahead * events.novelty, tomorrow * storm, ahead * storm]
    columns += [owned * month, owned * behind[2], owned * behind[8]]
    return dict(zip(series_inputs(EVENTS), columns, strict=True))
