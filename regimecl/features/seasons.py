"""Jumps that come back on a schedule, such as a company's results, read from the asset's own past alone."""

import numpy as np

from regimecl.features.anchor import Bars, Columns
from regimecl.features.filters import delayed, ewma

ECHOES = {"yearly": (364, 728, 1092), "quarterly": (91, 182, 273, 455, 546, 637)}
"""Calendar days back, in whole weeks, as announcements keep their weekday."""
ORDINARY_SQUARE, LARGEST_SQUARE, USUAL_EXCESS = 3.0, 25.0, 0.25
REACH = 14
"""Calendar days in the longest window, either side of a day's echo."""
EVIDENCE_DAYS = 2500


def seasonal_inputs(bars: Bars) -> Columns:
    """How jumpy the days around each day were in earlier quarters and years."""
    days = bars.days
    excess = np.clip(bars.shocks**2, ORDINARY_SQUARE, LARGEST_SQUARE) - ORDINARY_SQUARE
    age = (days - days[:1]).astype(int)
    excess_before = np.append(0, np.bincount(age, excess - USUAL_EXCESS).cumsum())
    next_weekday = (np.busday_offset(days, 1, roll="backward") - days).astype(int)
    windows = {"tomorrow": (1, next_weekday, 1), "week": (-2, 5, 3), "ahead": (1, REACH, 5), "behind": (-REACH, 0, 5)}

    columns, calendar = {}, np.arange(-REACH, age.max(initial=0) + REACH + 2)
    for season, lags in ECHOES.items():
        echo = np.mean([excess_before.take(calendar - lag, mode="clip") for lag in lags], axis=0)
        for name, (first, last, usual) in windows.items():
            columns[f"{season} {name}"] = np.arcsinh((echo[REACH + age + last + 1] - echo[REACH + age + first]) / usual)
    signal = np.sum([columns[f"{season} {name}"] for season in ECHOES for name in ("tomorrow", "week")], axis=0)
    trust = np.clip((t_statistic(delayed(signal), excess) - 1) / 2, 0, 1)
    return {name: trust * values for name, values in columns.items()}


def t_statistic(signal: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Running evidence that the signal has foretold jumps. An index has none, and its old crashes would be noise."""

    def mean(values: np.ndarray) -> np.ndarray:
        return ewma(values, EVIDENCE_DAYS)

    centred = signal - mean(signal)
    spread = np.sqrt((mean(centred**2) + 1e-3) * (mean(outcome**2) + 1e-3))
    count = np.minimum(np.arange(1, len(signal) + 1), 2 * EVIDENCE_DAYS)
    return (mean(signal * outcome) - mean(signal) * mean(outcome)) / spread * np.sqrt(count)
