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

IMPLIED, EVENT, OUTSIDE = "implied", "event.", "outside."
IMPLIED_VOL = "implied_vol"
"""The column in which a table of prices may carry each asset's own implied volatility."""
RESULTS = EVENT + "results"
BEFORE_OPEN, AFTER_CLOSE, ANY_TIME = 0.0, 1.0, 0.5
"""An event's value."""
LONG_AGO = np.datetime64("1700-01-01", "us")
"""When an event was known, if its calendar does not say."""

KEYS = ["name", "asset", "market", "date"]
_TYPES = {**dict.fromkeys(KEYS[:3], TEXT), "date": "datetime64[us]", "known": "datetime64[us]", "value": float}


def covariate_table(parts: Iterable[pd.DataFrame] = ()) -> pd.DataFrame:
    """Rows in the table's types and order. A part may leave out `asset`, `market` and `known`."""
    whole = [
        pd.DataFrame({"asset": "", "market": "", "known": part["date"], **part})[list(_TYPES)].astype(_TYPES)
        for part in parts
    ]
    table = pd.concat(whole) if whole else pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)
    return table.sort_values(KEYS, kind="stable", ignore_index=True)
