"""Series beside the prices, as one table: implied volatilities, scheduled events and a desk's own series.

| column | meaning |
|---|---|
| `name` | `implied`, `event.KIND` or `outside.NAME` |
| `asset` | whose it is, or empty if it serves every asset |
| `market` | of an implied volatility that serves every asset: where it is quoted. Other markets read it a day later |
| `date` | the day that it describes |
| `known` | the first day at whose close it may be used |
| `value` | an annual volatility as a fraction, the series' own value, or an event's timing |

Rows are sorted by name, asset, market and date, which together are unique.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT

IMPLIED = "implied"
EVENT = "event."
OUTSIDE = "outside."
IMPLIED_VOL = "implied_vol"
"""The column in which a table of prices may carry each asset's own implied volatility."""
RESULTS = EVENT + "results"
BEFORE_OPEN, AFTER_CLOSE, ANY_TIME = 0.0, 1.0, 0.5
"""An event's value."""
LONG_AGO = np.datetime64("1700-01-01", "us")
"""When an event was known, if its calendar does not say."""

STALE_DAYS = 10
"""A value is used for so many calendar days. After that, forecasts do without the series."""
LOOKBACK = np.timedelta64(31, "D")
"""A walk that goes on from an earlier one needs the rows that became known from so long before its first day."""

SERIES = ["name", "asset", "market"]
KEYS = [*SERIES, "date"]
TYPES = {**dict.fromkeys(SERIES, TEXT), "date": "datetime64[us]", "known": "datetime64[us]", "value": float}


def covariate_table(parts: Iterable[pd.DataFrame] = ()) -> pd.DataFrame:
    """Rows in the table's types and order. A part may lack `asset`, `market` and `known`."""
    table = pd.concat([part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True)
    table = table.reindex(columns=list(TYPES)).astype(TYPES)
    table = table.fillna({"asset": "", "market": "", "known": table["date"]})
    return table.sort_values(KEYS, kind="stable", ignore_index=True)


def last_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The latest row of each series."""
    return table.drop_duplicates(SERIES, keep="last")


def recent_values(table: pd.DataFrame, day: np.datetime64) -> pd.DataFrame:
    """Of the implied and outside series up to a day, what a walk from that day on needs."""
    rows = table[~table["name"].str.startswith(EVENT) & (table["date"] <= day)]
    return rows[(rows["known"] >= day - LOOKBACK) | ~rows.duplicated(SERIES, keep="last")]


class Lookup:
    """The series of a table, as each asset may read them."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._rows = table.groupby(SERIES).indices
        self.dates, self.known = (table[name].to_numpy("datetime64[D]") for name in ("date", "known"))
        self.values = table["value"].to_numpy()
        self.names: list[str] = list(table["name"].unique())
        self._markets = [market for name, asset, market in self._rows if name == IMPLIED and not asset]

    def rows(self, name: str, asset: str, market: str = "") -> np.ndarray:
        return self._rows.get((name, asset, market), np.empty(0, int))

    def quotes(self, name: str, asset: str, market: str) -> tuple[np.ndarray, np.ndarray]:
        """The closes of a `market` from which a series' values count, and those. An empty `asset` is that for all."""
        is_markets = name == IMPLIED and not asset
        quoted_in = (market if market in self._markets else min(self._markets, default="")) if is_markets else ""
        rows = self.rows(name, asset, quoted_in)
        return self.known[rows] + int(is_markets and quoted_in != market), self.values[rows]

    def on(self, days: np.ndarray, name: str, asset: str, market: str) -> np.ndarray:
        """The value known at each of the closes of a `market`, or NaN."""
        known, values = self.quotes(name, asset, market)
        count = np.searchsorted(known, days, side="right")
        fresh = days - np.append(np.datetime64("NaT", "D"), known)[count] <= STALE_DAYS
        return np.where(fresh, np.append(np.nan, values)[count], np.nan)


def series_label(name: str, asset: str) -> str:
    """A series as a message names it."""
    if name == IMPLIED:
        return f"the implied volatility of {asset or 'the market'}"
    return f"{name} of {asset}" if asset else name
