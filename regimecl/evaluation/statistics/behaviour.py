"""How a forecast behaves, apart from how accurate it is, and the days on which that matters most."""

import numpy as np
import pandas as pd

STORM_HALF_LIFE = 10
STORMY_SHARE = 0.1
FEWEST_DAYS = 250


def movement(forecasts: np.ndarray) -> float:
    """The mean absolute change from one day to the next, in logs."""
    return float(np.abs(np.diff(np.log(forecasts))).mean()) if len(forecasts) > 1 else np.nan


def peak_to_trough(forecasts: np.ndarray) -> float:
    """The highest over the lowest, as clearing houses measure a margin's procyclicality."""
    return float(forecasts.max() / forecasts.min()) if len(forecasts) else np.nan


def stormy_days(returns: np.ndarray) -> np.ndarray:
    """Whether recent variance stands in the top tenth of its own past. It takes no hindsight."""
    recent = pd.Series(returns**2).ewm(halflife=STORM_HALF_LIFE).mean()
    return (recent > recent.expanding(FEWEST_DAYS).quantile(1 - STORMY_SHARE)).to_numpy()
