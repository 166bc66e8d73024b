"""What the calendar has meant for this asset: its quiet weekdays and holidays, and the days of its results.

All of it is read from the asset's own past. The date itself is no input, as a net would learn crises by heart from it.
"""

import numpy as np
from scipy.signal import lfilter

from regimecl.features.anchor import Bars, Columns
from regimecl.features.filters import delayed, ewma
from regimecl.features.seasons import REACH, t_statistic

JUMP_RATIO = 6.0
"""A day with this many times the calm variance is as likely a jump as not."""
ECHOES = {"year": (364, 0.7), "quarter": (91, 0.87)}
"""Calendar days back, in whole weeks as announcements keep their weekday, and the weight left after each."""


class _Calendar:
    """Every calendar day from before an asset's first session to after its last."""

    def __init__(self, days: np.ndarray) -> None:
        self.days = np.arange(days[0] - REACH, days[-1] + REACH + 2)
        self.today = (days - self.days[0]).astype(int)
        next_weekday = (np.busday_offset(days, 1, roll="backward") - days).astype(int)
        trades_weekends = ewma((~np.is_busday(days)).astype(float), 20) > 0.2
        self.tomorrow = self.today + np.where(trades_weekends, 1, next_weekday)

    def earlier(self, values: np.ndarray, cycle: np.ndarray, slot: np.ndarray, decay: float) -> np.ndarray:
        """Per calendar day, the fading sum of the sessions' `values` in the same slot of all earlier cycles."""
        cycle = cycle - cycle[0]
        table = np.zeros((cycle[-1] + 1, slot.max() + 1))
        table[cycle[self.today], slot[self.today]] = values
        return lfilter([0, 1], [1, -decay], table, axis=0)[cycle, slot]

    def every(self, period: int) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(np.arange(len(self.days)), period)

    def years(self) -> tuple[np.ndarray, np.ndarray]:
        year = self.days.astype("datetime64[Y]")
        return year.astype(int), (self.days - year).astype(int)

    def window(self, daily: np.ndarray, first: int, last: int) -> np.ndarray:
        """Per session, the sum of `daily` from `first` to `last` calendar days after it."""
        before = np.append(0, daily.cumsum())
        return before[self.today + last + 1] - before[self.today + first]


def calendar_inputs(bars: Bars) -> Columns:
    calendar = _Calendar(bars.days)
    return _profiles(bars, calendar) | _echoes(bars, calendar)


def _profiles(bars: Bars, calendar: _Calendar) -> Columns:
    """How much more than usual the price has moved on days like tomorrow, shrunk while there were few."""
    size = np.minimum(bars.true_variance / bars.expected**2, 5)
    excess, ones = size - ewma(size, 250), np.ones(len(size))
    cycles = {"weekday": (calendar.every(7), 0.996, 60), "year day": (calendar.years(), 0.96, 8)}
    columns: Columns = {}
    for name, (slots, decay, prior) in cycles.items():
        total, count = (calendar.earlier(values, *slots, decay) for values in (excess, ones))
        profile = 3 * total / (count + prior)
        columns |= {f"{name} tomorrow": profile[calendar.tomorrow], f"{name} today": profile[calendar.today]}
    return columns | {
        "year day ahead": calendar.window(profile, 1, REACH) / 4,
        "year day behind": calendar.window(profile, -REACH, 0) / 4,
    }


def _echoes(bars: Bars, calendar: _Calendar) -> Columns:
    """Jumps around the same day of earlier quarters and years, and how far those have foretold this asset's."""
    calm = np.maximum(delayed(ewma(bars.calm, 10)), 0.05 * bars.variance)
    odds = ((bars.squares + bars.true_variance) / (2 * JUMP_RATIO * calm)) ** 2.5
    jump = odds / (1 + odds)
    rate = ewma(jump, 500)
    columns: Columns = {}
    for name, (period, decay) in ECHOES.items():
        echo = 4 * (1 - decay) * calendar.earlier(jump - rate, *calendar.every(period), decay)
        windows = {"week": (-2, 5), "ahead": (1, REACH), "behind": (-REACH, 0)}
        columns |= {f"{name} echo {part}": calendar.window(echo, *span) / 2 for part, span in windows.items()}
        columns |= {f"{name} echo tomorrow": echo[calendar.tomorrow], f"{name} echo today": echo[calendar.today]}
    signal = np.sum([columns[f"{name} echo {part}"] for name in ECHOES for part in ("tomorrow", "week")], axis=0)
    trust = np.clip((t_statistic(delayed(signal), jump) - 0.5) / 4, 0, 1)
    recent = {f"jumps {life}": np.sqrt(1 + 3 * life) * (ewma(jump, life) - rate) for life in (0, 2, 8)}
    trusted = {name: trust * values for name, values in columns.items()}
    return (
        trusted
        | recent
        | {"echo trust": trust, "jump rate": 20 * rate - 1, "results behind": trust * recent["jumps 8"]}
    )
