"""How many sessions make an asset's year."""

import numpy as np
import pandas as pd

_YEAR = 365.25
_USUAL = 252.0
_TOO_SHORT_DAYS = 14


def sessions_per_year(prices: pd.DataFrame) -> pd.Series:
    """Per asset, the sessions in its first year: about 252 for a stock and 365 for Bitcoin.

    Later years do not count, so the figure is final once an asset is a year old. Until then it is scaled up
    from the days so far.
    """
    days = prices.groupby("asset", sort=False)["date"]
    return days.agg(lambda dates: _first_year(dates.to_numpy())).astype(float).rename("sessions_per_year")


def _first_year(dates: np.ndarray) -> float:
    age = (dates - dates[0]) / np.timedelta64(1, "D")
    if age[-1] >= 365:
        return float(np.count_nonzero(age < 365))
    return _USUAL if age[-1] < _TOO_SHORT_DAYS else float(min(365, round(_YEAR * (len(age) - 1) / age[-1])))
