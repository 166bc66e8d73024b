"""What an asset sees of the others: its own market as of today's close, and the rest as of the day before."""

from collections.abc import Sequence

import numpy as np

from regimecl.market.panel import Panel

STALE_DAYS = 7
"""An asset that has not traded for longer drops out of the mean."""


def cross_asset_means(panel: Panel, values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Per asset, the mean over all seasoned assets of their latest known `values`, each [days, columns].

    Sums run asset by asset, so that one which lists later changes no earlier figure, not even by rounding.
    """
    calendar = np.unique(panel.days)
    latest_before = np.zeros((len(calendar), values[0].shape[1] + 1))
    news = {market: np.zeros_like(latest_before) for market in set(panel.markets)}
    for rows, market, own in zip(panel.spans(), panel.markets, values, strict=True):
        seasoned = panel.seasoned[rows]
        days, counted = panel.days[rows][seasoned], np.column_stack([own, np.ones(len(own))])[seasoned]
        if len(days):
            before = np.searchsorted(days, calendar) - 1
            known = counted[before] * ((before >= 0) & (calendar - days[before] <= STALE_DAYS))[:, None]
            latest_before += known
            sessions = np.searchsorted(calendar, days)
            news[market][sessions] += counted - known[sessions]
    means = []
    for rows, market in zip(panel.spans(), panel.markets, strict=True):
        sessions = np.searchsorted(calendar, panel.days[rows])
        sums = latest_before[sessions] + news[market][sessions]
        means.append(sums[:, :-1] / np.maximum(sums[:, -1:], 1))
    return means
