"""Forecasts that rest on a move which looks like a split or a bad print. It may be real, so they are only marked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regimecl.market.panel import Panel
from regimecl.market.series import levels_in
from regimecl.store.archive import stored_prices
from regimecl.store.database import Database
from regimecl.store.events import Event

SPLIT_SIZED, FORECAST_VOLATILITIES = np.log(1.45), 12
"""A move is suspect beyond either."""
MARKED_DAYS = 30
"""For so long a jump still dominates the forecasts, unless a revision takes it away."""


def note_suspects(db: Database, closed: pd.DataFrame, panel: Panel, revisions: Sequence[Event]) -> list[Event]:
    """From the champion's one-day forecasts whose outcome came tonight. Gives an event for each new suspect."""
    since = str(panel.days.max() - MARKED_DAYS)
    standing = {asset: day for asset, day in (db.get_metadata("suspects") or {}).items() if day >= since}
    for event in revisions:
        marked = standing.get(event.asset, "")
        if str(event.start) <= marked <= str(event.end) and _is_gone(db, event.asset, marked):
            del standing[event.asset]
    sizes, is_price = closed["realised_return"].abs(), ~closed["asset"].isin(panel.levels)
    jumps, events = closed[(sizes > FORECAST_VOLATILITIES * closed["vol"]) | ((sizes > SPLIT_SIZED) & is_price)], []
    for asset, move, day in zip(
        jumps["asset"], jumps["realised_return"], panel.days[panel.rows_of(jumps) + 1], strict=True
    ):
        if str(day) >= since:
            size = f"{move:+.4g}" if asset in panel.levels else f"{np.expm1(move):+.0%}"
            message = (
                f"its move of {size} on {day} looks like a split or a bad print; check it, as the forecast rests on it"
            )
            events.append(Event("suspect", asset, message, day, day))
            standing.setdefault(asset, str(day))
    db.set_metadata("suspects", standing or None)
    return events


def _is_gone(db: Database, asset: str, day: str) -> bool:
    """Whether tonight's revision took most of that day's jump away."""

    def jump(night: int) -> float:
        prices = stored_prices(db, night, {asset: np.datetime64(day) - MARKED_DAYS})
        closes = prices["close"] if asset in levels_in(prices) else np.log(prices["close"])
        return float(closes.diff()[prices["date"] == day].abs().sum())

    return jump(db.next_night) < jump(db.next_night - 1) / 2


def are_suspect(db: Database, forecasts: pd.DataFrame) -> pd.Series:
    return forecasts["date"] >= pd.to_datetime(forecasts["asset"].map(db.get_metadata("suspects") or {}))
