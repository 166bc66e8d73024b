"""A strategy's accounts: orders, drift, costs and interest, day by day."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.settings.portfolio import TradingSettings


def check_timing(aligned: AlignedReturns, trading: TradingSettings) -> None:
    """Refuse a same-day trade across markets: Tokyo would trade on a close that New York has yet to print."""
    markets = list(dict.fromkeys(aligned.panel.markets))
    if not trading.delay and len(markets) > 1:
        raise SettingsError(
            f"portfolio.trading.delay = 0 needs assets that close together, and these are in the markets {markets[0]} "
            f"and {markets[1]}; use a delay of 1, or group them with data.market"
        )


def cash_returns(days: np.ndarray, yearly_rate: float) -> np.ndarray:
    """Interest since the day before, by calendar days."""
    return yearly_rate * np.diff(days, prepend=days[0]).astype(float) / 365


def trade(aligned: AlignedReturns, orders: Mapping[str, np.ndarray], trading: TradingSettings) -> pd.DataFrame:
    """Follow each strategy's orders, from all cash: a row per strategy and day, from the day of the first trade.

    Orders are [days, assets]: the weights decided after each day's last close, or NaN to let the positions drift. An
    order is filled at each asset's first close that is `delay` days on, unless a newer one has come by then. The
    columns are `return` (simple, net of costs), `exposure` (gross, after the day's trades), `turnover` and `cost`.
    An asset whose market is shut drifts until it opens, and a strategy that loses all its capital stays at zero.
    """
    wanted = np.stack(list(orders.values()), axis=1)
    markets = pd.get_dummies(list(aligned.panel.markets)).to_numpy(float)
    lending = cash_returns(aligned.days, trading.cash_rate)
    borrowing = cash_returns(aligned.days, trading.cash_rate + trading.borrowing_spread)
    # An asset whose prices have stopped is sold at the last of them.
    can_trade = aligned.traded | ~aligned.priced
    first = int(np.isfinite(wanted).any(axis=(1, 2)).argmax()) + trading.delay

    weights = np.zeros(wanted.shape[1:])
    pending = np.full(wanted.shape[1:], np.nan)
    solvent = np.ones(len(orders), bool)
    records = np.zeros((len(orders), len(aligned.days), 4))
    for day in range(first, len(aligned.days)):
        gains = weights * aligned.returns[day]
        cash = 1 - weights.sum(axis=1)
        interest = cash * np.where(cash < 0, borrowing[day], lending[day])
        growth = 1 + gains.sum(axis=1) + interest
        ruined = growth <= 0
        growth[ruined] = 1
        drifted = (weights + gains) / growth[:, None]
        # A trade is sized on the capital that its own market can see, as another may close later that day.
        seen = 1 + interest[:, None] + gains @ markets @ markets.T
        order = wanted[day - trading.delay]
        pending = np.where(np.isnan(order), pending, order)
        filled = can_trade[day] & ~np.isnan(pending)
        solvent &= ~ruined
        weights = np.where(filled, pending * seen / growth[:, None], drifted) * solvent[:, None]
        pending[filled] = np.nan
        turnover = abs(weights - drifted).sum(axis=1) * solvent
        cost = turnover * trading.cost_bps / 1e4
        net = np.where(solvent, growth * (1 - cost) - 1, -1.0 * ruined)
        records[:, day] = np.transpose([net, abs(weights).sum(axis=1), turnover, cost])

    keys = pd.MultiIndex.from_product([list(orders), aligned.dates[first:]], names=["strategy", "date"])
    return pd.DataFrame(
        records[:, first:].reshape(-1, 4), keys, ["return", "exposure", "turnover", "cost"]
    ).reset_index()
