"""HAR's regressors from the series beside the prices. Each is 0 on a day that has no value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, BEFORE_OPEN, EVENT, IMPLIED, OUTSIDE, RESULTS, Lookup
from regimecl.data.panel import Panel
from regimecl.settings import Settings

RESULTS_RATIO = 7.0
"""A typical results day's variance over an ordinary day's."""
_HALF_LIVES = (1, 5, 30)
_PREMIUM_HALF_LIFE = 250
_OWN, _MARKET = 0.6, 0.25
"""The typical coefficient of the gap between implied variance and HAR's own forecast."""

Regressor = tuple[np.ndarray, float]
"""Its value on each day, and its typical coefficient."""


@dataclass(frozen=True)
class AssetSeries:
    """What one asset reads of the table of series."""

    days: np.ndarray
    values: list[tuple[np.ndarray, float | None]]
    """Each series by day. One that is in logs may be a volatility, and has the typical coefficient of such a gap."""
    events: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, lookup: Lookup, settings: Settings, panel: Panel, asset: str) -> Self:
        place = panel.assets.index(asset)
        market, days = panel.markets[place], panel.days[panel.rows(place)]
        values: list[tuple[np.ndarray, float | None]] = []
        own, shared = (2 * np.log(lookup.on(days, IMPLIED, owner, market)) for owner in (asset, ""))
        values += [(own, _OWN), (np.where(np.isnan(own), shared, np.nan), _MARKET), (shared + 0 * own, 0.0)]
        for name, rules in settings.outside.items():
            series = np.fmax(*(lookup.on(days, OUTSIDE + name, owner, market) for owner in (asset, "")))
            values.append((2 * np.log(series), 0.0) if rules.log else (series, None))
        kinds = {name: np.append(lookup.rows(name, asset), lookup.rows(name, "")) for name in lookup.names}
        events = {name: lookup.table.take(rows) for name, rows in kinds.items() if name.startswith(EVENT) and len(rows)}
        return cls(days, [pair for pair in values if not np.isnan(pair[0]).all()], events)

    def results_ratios(self) -> np.ndarray:
        """Per day, how many times its variance was raised by results."""
        shares = np.zeros(len(self.days) + 1)
        for sessions, known in _sessions(self.events[RESULTS]) if RESULTS in self.events else ():
            rows = np.searchsorted(self.days, sessions)
            counts = (sessions >= self.days[0]) & (known <= self.days[np.minimum(rows, len(self.days) - 1)])
            shares[np.unique(rows[counts])] += 0.5
        return 1 + (RESULTS_RATIO - 1) * shares[:-1]

    def regressors(self, forecast: np.ndarray) -> Iterator[Regressor]:
        """Each series against its own past, and a volatility against `forecast`, the log variance from prices."""
        for values, typical in self.values:
            gaps = [_less_its_mean(values, life) for life in (*_HALF_LIVES, _PREMIUM_HALF_LIFE)]
            if typical is None:
                spread = np.sqrt(pd.Series(gaps[-1] ** 2).ewm(halflife=1000, ignore_na=True).mean().to_numpy())
                gaps = [np.clip(gap / (2 * spread + 1e-12), -3, 3) for gap in gaps]
            else:
                yield np.nan_to_num(_less_its_mean(values - forecast, _PREMIUM_HALF_LIFE)), typical
            yield from ((np.nan_to_num(gap), 0.0) for gap in gaps)

    def event_regressors(self, horizon: int) -> Iterator[Regressor]:
        """By kind, the log of what results would add within the horizon, and how that changes if they come late."""
        ends = np.busday_offset(self.days, horizon, roll="backward")
        for name, events in self.events.items():
            lifts = []
            for sessions, known in _sessions(events):
                first = np.maximum(np.searchsorted(ends, sessions), np.searchsorted(self.days, known))
                last = np.maximum(np.searchsorted(self.days, sessions), first)
                steps = np.subtract(*(np.bincount(rows, minlength=len(ends) + 1) for rows in (first, last)))
                lifts.append(np.log1p((RESULTS_RATIO - 1) * np.minimum(steps.cumsum()[:-1] / horizon, 1)))
            yield (lifts[0] + lifts[1]) / 2, float(name == RESULTS)
            yield lifts[1] - lifts[0], 0.0


def _sessions(events: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weekday whose return holds each event, and when it was known. An untimed one is taken early, then late."""
    days, known = (events[name].to_numpy().astype("datetime64[D]") for name in ("date", "known"))
    timing = events["value"].to_numpy()
    delays = (timing == AFTER_CLOSE, timing != BEFORE_OPEN)
    return [(np.busday_offset(days + delay.astype(int), 0, roll="forward"), known) for delay in delays]


def _less_its_mean(values: np.ndarray, half_life: float) -> np.ndarray:
    return values - pd.Series(values).ewm(halflife=half_life, ignore_na=True).mean().to_numpy()
