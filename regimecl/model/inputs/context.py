"""What an asset sees of the others: its own market as of today's close, and the rest as of the day before."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.model.inputs.bars import Bars, Columns

STALE_DAYS = 7
"""An asset that has not traded for longer drops out of the sums."""

KEPT_SESSIONS = 20
"""What an asset showed is kept for so long, for the peers whose bars come late."""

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


def cross_asset_sums(
    name: str, values: Mapping[int, np.ndarray], panel: ScreenedPanel, bank: FilterBank
) -> Iterator[Sums]:
    """For each asset with new rows, whose `values` are [days, columns], the sums of the latest known of all assets.

    Sums run asset by asset, so that one which lists later changes no earlier figure, not even by rounding.
    """
    all_days = panel.days.astype(int)
    usable = panel.usable
    columns = next(iter(values.values())).shape[1]
    calendar = np.unique(all_days)
    latest_before = np.zeros((len(calendar), columns + 2))
    news = {panel.markets[asset]: np.zeros_like(latest_before) for asset in values}
    for asset, (rows, market) in enumerate(zip(panel.spans(), panel.markets, strict=True)):
        filters = bank.of(panel.assets[asset], 0)
        days = filters.preceded(f"{name} days", all_days[rows], KEPT_SESSIONS, -np.inf)
        counted = np.ones((columns + 2, rows.stop - rows.start))
        counted[:-2] = values[asset].T if asset in values else 0
        counted = filters.preceded(name, counted * usable[rows], KEPT_SESSIONS).T
        place = np.searchsorted(days, calendar)
        known = counted[place - 1] * ((place > 0) & (calendar - days[place - 1] <= STALE_DAYS))[:, None]
        known[:, -1] = 0
        latest_before += known
        if market in news:
            sessions = np.flatnonzero(days.take(place, mode="clip") == calendar)
            news[market][sessions] += counted[place[sessions]] - known[sessions]
    for asset in values:
        sessions = np.searchsorted(calendar, all_days[panel.rows(asset)])
        sums = latest_before[sessions] + news[panel.markets[asset]][sessions]
        yield Sums(sums[:, :-2], sums[:, -2:-1], sums[:, -1])


def shown_to_peers(bars: Bars, columns: Columns) -> np.ndarray:
    """What `peer_inputs` needs of each asset, [days, columns]."""
    surprises = [np.log(bars.filters.ewma("squared shocks", bars.shocks**2, life) + 0.2) for life in SURPRISES]
    shown = np.array([*(columns[name] for name in COMPARED), *surprises, bars.shocks], np.float32)
    return shown.clip(-LARGEST_COMPARED, LARGEST_COMPARED).T


def peer_inputs(own: np.ndarray, sums: Sums, usable: np.ndarray, filters: Filters) -> Columns:
    """How the other assets stand beside this one, and how closely it has followed them. All 0 while it is alone."""
    peers = sums.assets[:, 0] - usable
    gaps = (sums.values - sums.assets * own) / np.maximum(sums.assets, 1) * (peers > 0)[:, None]
    names = [*COMPARED, *(f"surprise {life}" for life in SURPRISES)]
    columns = {f"peer {name}": gap for name, gap in zip(names, gaps.T, strict=False)}

    mine = own[:, -1].astype(float)
    ewma = filters.ewma
    theirs = (sums.values[:, -1] - usable * mine) / np.maximum(peers, 1) * (peers > 0)
    squares = {life: ewma("peers' shocks", theirs**2, life) for life in (2, 10, 15, 120)}
    usual = squares[120] + 1e-3
    for life in (15, 120):
        spread = np.sqrt((ewma("own shocks", mine**2, life) + 1e-3) * (squares[life] + 1e-3))
        columns[f"peer correlation {life}"] = 2 * ewma("joint shocks", mine * theirs, life) / spread
    for life in (2, 10):
        columns[f"peer variance ratio {life}"] = np.log(0.8 * squares[life] / usual + 0.2) * (peers > 0)
    same_day = (sums.today - usable) / np.maximum(peers, 1)
    return columns | {"peer breadth": 1 - (1 + peers) ** -0.5, "peer same day": same_day}
