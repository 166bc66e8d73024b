"""What an asset sees of the others: its own market as of today's close, and the rest as of the day before."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regimecl.features.anchor import Bars, Columns
from regimecl.market.panel import Panel
from regimecl.market.past import Past

STALE_DAYS = 7
"""An asset that has not traded for longer drops out of the sums."""

COMPARED = ("variance 3", "variance 63", "trend 0", "trend 2", "trend 20", "drawdown 20", "level 250")
"""Own inputs that are compared with the peers'."""
SURPRISES = (0, 3)
LARGEST_COMPARED = 4.0


class Sums(NamedTuple):
    """Per day of one asset, over all assets that count, itself included."""

    values: np.ndarray
    assets: np.ndarray
    """[days, 1]."""
    today: np.ndarray
    """How many of the assets are seen at this day's close."""

    @property
    def means(self) -> np.ndarray:
        return self.values / np.maximum(self.assets, 1)


def cross_asset_sums(panel: Panel, name: str, values: Mapping[int, np.ndarray]) -> Iterator[Sums]:
    """For each asset that has `values`, [days, columns], the sums of the latest known of all that are `sound`.

    Sums run asset by asset, so that one which lists later changes no earlier figure, not even by rounding.
    """
    all_days, columns = panel.days.astype(int), next(iter(values.values())).shape[1]
    calendar = np.unique(all_days)
    latest_before = np.zeros((len(calendar), columns + 2))
    news = {market: np.zeros_like(latest_before) for market in set(panel.markets)}
    for asset, (rows, market) in enumerate(zip(panel.spans(), panel.markets, strict=True)):
        past = panel.past(name, asset)
        days = past.preceded(all_days[rows], 1, -np.inf)
        counted = np.ones((columns + 2, len(days) - 1))
        counted[:-2] = values[asset].T if asset in values else 0
        counted = past.preceded(counted * panel.sound[rows], 1).T
        before = np.searchsorted(days, calendar) - 1
        known = counted[before] * (calendar - days[before] <= STALE_DAYS)[:, None]
        known[:, -1] = 0
        latest_before += known
        sessions = np.searchsorted(calendar, all_days[rows])
        news[market][sessions] += counted[1:] - known[sessions]
    for asset in values:
        sessions = np.searchsorted(calendar, all_days[panel.rows(asset)])
        sums = latest_before[sessions] + news[panel.markets[asset]][sessions]
        yield Sums(sums[:, :-2], sums[:, -2:-1], sums[:, -1])


def shown_to_peers(bars: Bars, columns: Columns) -> np.ndarray:
    """What `peer_inputs` needs of each asset, [days, columns]."""
    surprises = [np.log(bars.past.ewma(bars.shocks**2, life) + 0.2) for life in SURPRISES]
    shown = np.array([*(columns[name] for name in COMPARED), *surprises, bars.shocks], np.float32)
    return shown.clip(-LARGEST_COMPARED, LARGEST_COMPARED).T


def peer_inputs(own: np.ndarray, sums: Sums, sound: np.ndarray, past: Past) -> Columns:
    """How the other assets stand beside this one, and how closely it has followed them. All 0 while it is alone."""
    peers = sums.assets[:, 0] - sound
    gaps = (sums.values - sums.assets * own) / np.maximum(sums.assets, 1) * (peers > 0)[:, None]
    names = [*COMPARED, *(f"surprise {life}" for life in SURPRISES)]
    columns = {f"peer {name}": gap for name, gap in zip(names, gaps.T, strict=False)}

    mine, ewma = own[:, -1].astype(float), past.ewma
    theirs = (sums.values[:, -1] - sound * mine) / np.maximum(peers, 1) * (peers > 0)
    squares = {life: ewma(theirs**2, life) for life in (2, 10, 15, 120)}
    usual = squares[120] + 1e-3
    for life in (15, 120):
        spread = np.sqrt((ewma(mine**2, life) + 1e-3) * (squares[life] + 1e-3))
        columns[f"peer correlation {life}"] = 2 * ewma(mine * theirs, life) / spread
    for life in (2, 10):
        columns[f"peer variance ratio {life}"] = np.log(0.8 * squares[life] / usual + 0.2) * (peers > 0)
    same_day = (sums.today - sound) / np.maximum(peers, 1)
    return columns | {"peer breadth": 1 - (1 + peers) ** -0.5, "peer same day": same_day}
