"""Jumps that come back on a schedule, such as a company's results, read from the asset's own past alone."""

import numpy as np

from regimecl.data.filters import Filters
from regimecl.model.inputs.bars import Bars, Columns

ECHOES = {"yearly": (364, 728, 1092), "quarterly": (91, 182, 273, 455, 546, 637)}
"""Calendar days back, in whole weeks, as announcements keep their weekday."""
ORDINARY_SQUARE = 3.0
LARGEST_SQUARE = 25.0
USUAL_EXCESS = 0.25
REACH = 14
"""Calendar days in the longest window, either side of a day's echo."""
EVIDENCE_DAYS = 2500
_LOOK_BACK = max(ECHOES["yearly"]) + REACH


def seasonal_inputs(bars: Bars) -> Columns:
    """How jumpy the days around each day were in earlier quarters and years."""
    filters = bars.filters
    excess = np.clip(bars.shocks**2 * ~bars.jumped, ORDINARY_SQUARE, LARGEST_SQUARE) - ORDINARY_SQUARE
    age = (bars.days - bars.origin).astype(int)
    next_weekday = bars.to_next_weekday
    # Per calendar day from _LOOK_BACK before the origin on, the sum over all days before it.
    earlier = filters.states.get("excess", np.zeros(_LOOK_BACK + 1))
    counted = ~np.isin(np.arange(1, len(age) + 1), filters.undoing)  # a bad print is no part of any season
    so_far = earlier[-2 if 0 in filters.undoing else -1]
    since = np.append(so_far, np.bincount(age, (excess - USUAL_EXCESS) * counted)).cumsum()
    excess_before = np.append(earlier[:-1], since)
    filters.states["excess"] = excess_before[-_LOOK_BACK - 1 :].copy()
    windows = {"tomorrow": (1, next_weekday, 1), "week": (-2, 5, 3), "ahead": (1, REACH, 5), "behind": (-REACH, 0, 5)}

    columns = {}
    length = age[-1] + 2 * REACH + 2
    for season, lags in ECHOES.items():
        echo = np.mean([excess_before[_LOOK_BACK - REACH - lag :][:length] for lag in lags], axis=0)
        for name, (first, last, usual) in windows.items():
            columns[f"{season} {name}"] = np.arcsinh((echo[REACH + age + last + 1] - echo[REACH + age + first]) / usual)
    signal = np.sum([columns[f"{season} {name}"] for season in ECHOES for name in ("tomorrow", "week")], axis=0)
    trust = np.clip((t_statistic("season", signal, excess, filters) - 1) / 2, 0, 1)
    return {name: trust * values for name, values in columns.items()}


def t_statistic(name: str, signal: np.ndarray, outcome: np.ndarray, filters: Filters) -> np.ndarray:
    """The running t-statistic of the correlation between a signal and the next day's outcome.

    An index has no such evidence, and its old crashes would be noise.
    """

    def mean(part: str, values: np.ndarray) -> np.ndarray:
        return filters.ewma(f"{name} {part}", values, EVIDENCE_DAYS)

    signal = filters.delayed(f"{name} signal", signal)
    usual = mean("signal", signal)
    spread = np.sqrt((mean("variance", (signal - usual) ** 2) + 1e-3) * (mean("outcome squared", outcome**2) + 1e-3))
    count = np.minimum(filters.ages(len(signal)) + 1, 2 * EVIDENCE_DAYS)
    return (mean("product", signal * outcome) - usual * mean("outcome", outcome)) / spread * np.sqrt(count)
