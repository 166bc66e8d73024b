"""Forecasts against the clock: each is for its market's next session, and is of no use once that is over."""

import datetime as dt
import zoneinfo
from collections.abc import Mapping
from functools import cache

import numpy as np

from regimecl.market.panel import LONGEST_HOLIDAY_DAYS

CLOSES = {
    "us": "16:00 America/New_York",
    **dict.fromkeys(("LSE", "FGI"), "16:30 Europe/London"),
    **dict.fromkeys(("GER", "PAR", "AMS", "MIL"), "17:30 Europe/Berlin"),
    **dict.fromkeys(("JPX", "OSA"), "15:30 Asia/Tokyo"),
    "HKG": "16:00 Asia/Hong_Kong",
    "CCY": "24:00 Europe/London",
}
"""By market, with Yahoo's names for exchanges."""
UNKNOWN_CLOSE = "24:00 UTC"
"""That of crypto, and later than any exchange's."""

MARGIN = dt.timedelta(hours=6)
"""A forecast is late with less than this left of its session, and a job is due this long after a close."""
WEEKDAYS, EVERY_DAY = 0b0011111, 0b1111111


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


def is_live(as_of: str, published: dt.datetime) -> bool:
    """A night that walks old prices replays history, and the clock says nothing about it."""
    return (published.date() - dt.date.fromisoformat(as_of)).days <= LONGEST_HOLIDAY_DAYS


def next_close(day: str, week: int | None, market: str, closes: Mapping[str, str]) -> dt.datetime:
    """When the session after `day` ends, for an asset that trades on the weekdays whose bits `week` has."""
    return _next_close(day, week or WEEKDAYS, closes.get(market) or CLOSES.get(market, UNKNOWN_CLOSE))


@cache
def _next_close(day: str, week: int, close: str) -> dt.datetime:
    time, zone = close.split()
    session = np.busday_offset(day, 1, roll="backward", weekmask=[week >> bit & 1 for bit in range(7)])
    midnight = dt.datetime.fromisoformat(str(session)).replace(tzinfo=zoneinfo.ZoneInfo(zone))
    return midnight + dt.timedelta(hours=int(time[:-3]), minutes=int(time[-2:]))
