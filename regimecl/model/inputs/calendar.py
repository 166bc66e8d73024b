"""What the calendar has meant for this asset: its quiet weekdays and holidays, and the days of its results.

All of it is read from the asset's own past. The date itself is no input, as a net would learn crises by heart from it.
"""

import numpy as np

from regimecl.data.filters import fading_sum
from regimecl.model.inputs.bars import Bars, Columns
from regimecl.model.inputs.seasons import REACH, t_statistic

JUMP_RATIO = 6.0
"""A day with this many times the calm variance is as likely a jump as not."""
LEAP_YEAR = 366
ECHOES = {"year": (364, 0.7), "quarter": (91, 0.87)}
"""Calendar days back, in whole weeks as announcements keep their weekday, and the weight left after each."""


class _Calendar:
    """Every calendar day from before an asset's first session at hand to after its last."""

    def __init__(self, bars: Bars) -> None:
        days = bars.days
        self._states = bars.filters.states
        self.days = np.arange(bars.origin - REACH, days[-1] + REACH + 2)
        self.today = (days - self.days[0]).astype(int)
        trades_weekends = bars.filters.ewma("weekend", ~np.is_busday(days), 20) > 0.2
        self.tomorrow = self.today + np.where(trades_weekends, 1, bars.to_next_weekday)
        self._misprinted = np.append(REACH - 1, self.today[:-1])[list(bars.filters.undoing)]
        self._restart = self.today[-1] + 1 - REACH  # where the next rows' calendar begins

    def earlier(self, name: str, values: np.ndarray, period: int, decay: float) -> np.ndarray:
        """Per calendar day, the fading sum of the sessions' `values` on the same day of all earlier periods."""
        states = self._states
        restart = self._restart
        numbers = self.days.astype(int)
        if period == LEAP_YEAR:  # every year has the room of one
            year = self.days.astype("datetime64[Y]")
            numbers = LEAP_YEAR * year.astype(int) + (self.days - year).astype(int)
        places = numbers - numbers[0]
        daily = np.zeros((places[-1] // period + 1, period))
        first = states.get(name, np.zeros(period))
        daily.put(places[:REACH], states.get(f"{name} lately", 0))
        daily.put(places[self.today], values)
        daily.put(places[self._misprinted], 0)
        sums = np.append(first, fading_sum(daily.T, decay, first).T)
        states[f"{name} lately"] = daily.take(places[restart:][:REACH])
        states[name] = sums[places[restart] :][:period].copy()
        return sums[places]

    def windows(self, name: str, daily: np.ndarray, **spans: tuple[int, int]) -> Columns:
        """Per span and session, the sum of `daily` from the span's first to its last calendar day after the session."""
        before = np.append(self._states.get(f"{name} total", 0.0), daily).cumsum()
        self._states[f"{name} total"] = before.item(self._restart)
        today = self.today
        return {span: before[today + last + 1] - before[today + first] for span, (first, last) in spans.items()}


def calendar_inputs(bars: Bars) -> Columns:
    calendar = _Calendar(bars)
    return _profiles(bars, calendar) | _echoes(bars, calendar)


def _profiles(bars: Bars, calendar: _Calendar) -> Columns:
    """How much more than usual the price has moved on days like tomorrow, shrunk while there were few."""
    size = np.minimum(bars.true_variance / bars.expected**2, 5)
    excess = size - bars.filters.ewma("day size", size, 250)
    ones = np.ones(len(size))
    columns: Columns = {}
    for name, period, decay, prior in ("weekday", 7, 0.996, 60), ("year day", LEAP_YEAR, 0.96, 8):
        count = calendar.earlier(f"{name} count", ones, period, decay)
        profile = 3 * calendar.earlier(name, excess, period, decay) / (count + prior)
        columns |= {f"{name} tomorrow": profile[calendar.tomorrow], f"{name} today": profile[calendar.today]}
    windows = calendar.windows("year day", profile, ahead=(1, REACH), behind=(-REACH, 0))
    return columns | {f"year day {part}": total / 4 for part, total in windows.items()}


def _echoes(bars: Bars, calendar: _Calendar) -> Columns:
    """Jumps around the same day of earlier quarters and years, and how far those have foretold this asset's."""
    ewma = bars.filters.ewma
    delayed = bars.filters.delayed
    calm = np.maximum(delayed("calm", ewma("calm before a jump", bars.calm, 10)), 0.05 * bars.variance)
    odds = ((bars.squares + bars.true_variance) / (2 * JUMP_RATIO * calm)) ** 2.5
    jump = odds / (1 + odds)
    rate = ewma("jumps", jump, 500)
    recurring = np.where(bars.jumped, 0, jump - rate)
    columns: Columns = {}
    for name, (period, decay) in ECHOES.items():
        echo = 4 * (1 - decay) * calendar.earlier(f"{name} echo", recurring, period, decay)
        windows = calendar.windows(f"{name} echo", echo, week=(-2, 5), ahead=(1, REACH), behind=(-REACH, 0))
        columns |= {f"{name} echo {part}": total / 2 for part, total in windows.items()}
        columns |= {f"{name} echo tomorrow": echo[calendar.tomorrow], f"{name} echo today": echo[calendar.today]}
    signal = np.sum([columns[f"{name} echo {part}"] for name in ECHOES for part in ("tomorrow", "week")], axis=0)
    trust = np.clip((t_statistic("echo", signal, jump, bars.filters) - 0.5) / 4, 0, 1)
    recent = {f"jumps {life}": np.sqrt(1 + 3 * life) * (ewma("jumps", jump, life) - rate) for life in (0, 2, 8)}
    trusted = {name: trust * values for name, values in columns.items()}
    return (
        trusted
        | recent
        | {"echo trust": trust, "jump rate": 20 * rate - 1, "results behind": trust * recent["jumps 8"]}
    )
