"""Which weekdays make an asset's week, and how many sessions its year."""

import numpy as np
import pandas as pd

from regimecl.data.filters import trailing
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import weekday

_YEAR = 365.25
_USUAL = 252.0
_TOO_SHORT_DAYS = 14
_RECENT_SESSIONS = 30
WEEKDAYS = np.arange(7)


def yearly_sessions(days: np.ndarray) -> np.ndarray:
    """Sessions a year, counted up to each of the rising `days`: about 252 for a stock, 261 for FX, 365 for Bitcoin.

    Only whole weeks count, so the figure does not swing with the weekday, and the weeks of a suspension do not.
    """
    gaps = np.diff(days, prepend=days[:1]) // np.timedelta64(1, "D")
    age = np.where(gaps > LONGEST_HOLIDAY_DAYS, (gaps - 1) % 7 + 1, gaps).cumsum()
    span = age - age % 7
    counted = np.round(_YEAR * np.searchsorted(age, span) / np.maximum(span, 1))
    return np.where(span < _TOO_SHORT_DAYS, _USUAL, counted)


def sessions_per_year(prices: pd.DataFrame) -> pd.Series:
    """Per asset, the sessions in its first year: about 252 for a stock and 365 for Bitcoin.

    Later years do not count, so the figure is final once an asset is a year old. Until then it is scaled up
    from the days so far.
    """
    days = prices.groupby("asset", sort=False)["date"]
    return days.agg(_first_year).astype(float).rename("sessions_per_year")


def usual_week(days: np.ndarray) -> np.ndarray:
    """After each of an asset's sessions, the weekdays on which it has lately traded more than once, as bits."""
    counts = trailing(np.cumsum(weekday(days) == WEEKDAYS[:, None], axis=1, dtype=np.int32), _RECENT_SESSIONS)
    week = (1 << WEEKDAYS) @ (counts > 1)
    week[: _RECENT_SESSIONS // 2] |= 0b11111
    return week


def _first_year(dates: pd.Series) -> float:
    days = dates.to_numpy()
    return yearly_sessions(days[days - days[0] < np.timedelta64(365, "D")])[-1]
