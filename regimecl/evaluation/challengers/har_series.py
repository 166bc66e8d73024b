"""HAR's regressors from the series beside the prices. Each is 0 on a day that has no value."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, BEFORE_OPEN, EVENT, IMPLIED, OUTSIDE, RESULTS, Lookup
from regimecl.data.panel import Panel
from regimecl.settings import Settings

RESULTS_RATIO = 7.0
"""A typical results day's variance over an ordinary day's."""
_HALF_LIVES = (1, 5, 30, 250)
"""The last is that of a volatility's premium too."""
_OWN, _MARKET = 0.6, 0.25
"""The typical coefficient of the gap between implied variance and HAR's own forecast."""

Regressor = tuple[np.ndarray, float]
"""Its value on each day, and its typical coefficient."""


class AssetSeries:
    """What one asset reads of the table of series."""

    def __init__(self, lookup: Lookup, settings: Settings, panel: Panel, rows: slice) -> None:
        place, self._days = panel.asset_of[rows.start], panel.days[rows]
        owners = panel.assets[place], ""

        def read(name: str) -> list[np.ndarray]:
            """The asset's own series of this name, and the one for all."""
            return [lookup.on(self._days, name, owner, panel.markets[place]) for owner in owners]

        # A series in logs may be a volatility, and has the typical coefficient of its gap to the forecast.
        own, shared = 2 * np.log(read(IMPLIED))
        series: list[tuple[np.ndarray, float | None]]
        series = [(own, _OWN), (np.where(np.isnan(own), shared, np.nan), _MARKET), (shared + 0 * own, 0.0)]
        for name, rules in settings.outside.items():
            values = np.fmax(*read(OUTSIDE + name))
            series.append((2 * np.log(values), 0.0) if rules.log else (values, None))
        self._series = [pair for pair in series if not np.isnan(pair[0]).all()]
        kinds = {name: np.hstack([lookup.rows(name, owner) for owner in owners]) for name in lookup.names}
        self._events = {
            name: _sessions(lookup.table.take(rows))
            for name, rows in kinds.items()
            if name.startswith(EVENT) and len(rows)
        }

    def results_ratios(self) -> np.ndarray:
        """Per day, how many times its variance was raised by results."""
        days, shares = self._days, np.zeros(len(self._days) + 1)
        for sessions, known in self._events.get(RESULTS, ()):
            rows = days.searchsorted(sessions)
            shares[rows[(sessions >= days[0]) & (known <= days.take(rows, mode="clip"))]] += 0.5
        return 1 + (RESULTS_RATIO - 1) * shares[:-1]

    def regressors(self, forecast: np.ndarray) -> Iterator[Regressor]:
        """Each series against its own past, and a volatility against `forecast`, the log variance from prices."""
        for values, typical in self._series:
            gaps = [values - _mean(values, life) for life in _HALF_LIVES]
            if typical is None:
                spread = np.sqrt(_mean(gaps[-1] ** 2, 1000))
                gaps = [np.clip(gap / (2 * spread + 1e-12), -3, 3) for gap in gaps]
            else:
                yield np.nan_to_num(values - forecast - _mean(values - forecast, _HALF_LIVES[-1])), typical
            yield from ((np.nan_to_num(gap), 0.0) for gap in gaps)

    def event_regressors(self, horizon: int) -> Iterator[Regressor]:
        """By kind, the log of what results would add within the horizon, and how that changes if they come late."""
        days, ends = self._days, np.busday_offset(self._days, horizon, roll="backward")

        def lift(sessions: np.ndarray, known: np.ndarray) -> np.ndarray:
            first = np.maximum(ends.searchsorted(sessions), days.searchsorted(known))
            last = np.maximum(days.searchsorted(sessions), first)
            begun, ended = (np.sort(rows).searchsorted(np.arange(len(days)), "right") for rows in (first, last))
            return np.log1p((RESULTS_RATIO - 1) * np.minimum((begun - ended) / horizon, 1))

        for name, timings in self._events.items():
            early, late = (lift(*timing) for timing in timings)
            yield (early + late) / 2, name == RESULTS
            yield late - early, 0.0


def _sessions(events: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weekday whose return holds each event, and when it was known. An untimed one is taken early, then late."""
    days, known = events[["date", "known"]].to_numpy().T.astype("datetime64[D]")
    timing = events["value"].to_numpy()
    delays = (timing == AFTER_CLOSE, timing != BEFORE_OPEN)
    return [(np.busday_offset(days + delay.astype(int), 0, roll="forward"), known) for delay in delays]


def _mean(values: np.ndarray, half_life: float) -> np.ndarray:
    return pd.Series(values).ewm(halflife=half_life, ignore_na=True).mean().to_numpy()
