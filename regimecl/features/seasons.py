"""Jumps that come back on a schedule, such as a company's results, read from the asset's own past alone."""

import numpy as np

from regimecl.features.anchor import Bars, Columns
from regimecl.market.past import Past

ECHOES = {"yearly": (364, 728, 1092), "quarterly": (91, 182, 273, 455, 546, 637)}
"""Calendar days back, in whole weeks, as announcements keep their weekday."""
ORDINARY_SQUARE, LARGEST_SQUARE, USUAL_EXCESS = 3.0, 25.0, 0.25
REACH = 14
"""Calendar days in the longest window, either side of a day's echo."""
EVIDENCE_DAYS = 2500
_LOOK_BACK = max(ECHOES["yearly"]) + REACH


def seasonal_inputs(bars: Bars) -> Columns:
    """How jumpy the days around each day were in earlier quarters and years."""
    past = bars.past
    excess = np.clip(bars.shocks**2, ORDINARY_SQUARE, LARGEST_SQUARE) - ORDINARY_SQUARE
    age, next_weekday = (bars.days - bars.origin).astype(int), bars.to_next_weekday
    # Per calendar day from _LOOK_BACK before the origin on, the sum over all days before it.
    earlier = past.recall(np.zeros(_LOOK_BACK + 1))
    since = np.append(earlier[-1], np.bincount(age, excess - USUAL_EXCESS)).cumsum()
    excess_before = np.append(earlier[:-1], since)
    past.keep(excess_before[age[past.stop - 1] + 1 :][: _LOOK_BACK + 1])
    windows = {"tomorrow": (1, next_weekday, 1), "week": (-2, 5, 3), "ahead": (1, REACH, 5), "behind": (-REACH, 0, 5)}

    columns, length = {}, age[-1] + 2 * REACH + 2
    for season, lags in ECHOES.items():
        echo = np.mean([excess_before[_LOOK_BACK - REACH - lag :][:length] for lag in lags], axis=0)
        for name, (first, last, usual) in windows.items():
            columns[f"{season} {name}"] = np.arcsinh((echo[REACH + age + last + 1] - echo[REACH + age + first]) / usual)
    signal = np.sum([columns[f"{season} {name}"] for season in ECHOES for name in ("tomorrow", "week")], axis=0)
    trust = np.clip((t_statistic(past.delayed(signal), excess, past) - 1) / 2, 0, 1)
    return {name: trust * values for name, values in columns.items()}


def t_statistic(signal: np.ndarray, outcome: np.ndarray, past: Past) -> np.ndarray:
    """Running evidence that the signal has foretold jumps. An index has none, and its old crashes would be noise."""

    def mean(values: np.ndarray) -> np.ndarray:
        return past.ewma(values, EVIDENCE_DAYS)

    usual = mean(signal)
    centred = signal - usual
    spread = np.sqrt((mean(centred**2) + 1e-3) * (mean(outcome**2) + 1e-3))
    count = np.minimum(past.ages(len(signal)) + 1, 2 * EVIDENCE_DAYS)
    return (mean(signal * outcome) - usual * mean(outcome)) / spread * np.sqrt(count)
