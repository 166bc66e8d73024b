"""A book's risk as it would have been forecast on each past day, and what followed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from regimecl.market.panel import Panel
from regimecl.parallel import spare_cores
from regimecl.portfolio.book import Book, Valuation
from regimecl.portfolio.exposures import Exposures
from regimecl.portfolio.factors import Factors, trailing_sums
from regimecl.portfolio.periods import Periods
from regimecl.portfolio.simulation import HistoricalScenarios, first_shock, measures, var_99_place, window_of
from regimecl.progress import Progress, silent
from regimecl.settings import Settings
from regimecl.tails.filtered import STEERED_LEVEL

REMEMBERED_PERIODS = 500
"""Breaches scale VaR and ES for this long, so today's figure needs no longer walk."""
_FACTORS_PER_THREAD, _MOST_THREADS = 200, 4
"""Only over so many factors does numpy work long enough without the interpreter's lock."""


@dataclass(frozen=True)
class BookWalk:
    """Arrays are [book and then each desk, days]. They are NaN on days without a forecast, or without an outcome."""

    figures: np.ndarray
    """With a last axis of `vol` and each VaR and ES."""
    width: np.ndarray
    """The factor by which recent breaches have scaled VaR and ES."""
    realised: np.ndarray
    """The gain over the horizon that followed each day, which is look-ahead."""

    @classmethod
    def of(
        cls,
        factors: Factors,
        book: Valuation,
        start: int,
        horizon: int,
        settings: Settings,
        progress: Progress = silent,
    ) -> Self:
        """From the day `start` on. A holding counts once it has a forecast, and the book once nearly all of it does."""
        names, sessions = book.layout.factors, factors.periods.sessions
        scale = np.array([factors.scale(name, horizon) for name in names], np.float32)
        ahead = np.full(scale.shape, np.nan)
        for row, name in zip(ahead, names, strict=True):
            row[: max(sessions - horizon, 0)] = trailing_sums(factors.moves(name), horizon)[horizon:sessions]
        realised = book.returns(ahead, ~np.isnan(scale))
        days = np.flatnonzero(~np.isnan(realised[0]))
        days = days[days >= start - REMEMBERED_PERIODS - horizon]
        figures = np.full((*realised.shape, 1 + len(settings.risk.columns)), np.nan)

        def walk(share: np.ndarray, progress: Progress = silent) -> None:
            simulator = _Simulator(factors, book, scale, horizon, settings)
            for done, day in enumerate(share.tolist(), start=1):
                figures[:, day] = simulator.figures(day)
                if done % 50 == 0 or done == len(share):
                    progress("walking the book", done / len(share))

        threads = min(len(names) // _FACTORS_PER_THREAD, _MOST_THREADS)
        own, *others = np.array_split(days, min(threads, 1 + spare_cores()) if threads else 1)
        # BLAS's own threads would fight these for the cores.
        with threadpool_limits(1 if others else None, "blas"), ThreadPoolExecutor() as pool:
            walks = pool.map(walk, others)
            walk(own, progress)
            list(walks)
        realised[:, max(sessions - horizon, 0) :] = np.nan
        steered = figures[:, :, 1 + settings.risk.var_levels.index(STEERED_LEVEL)]
        width = widths(steered, realised, horizon, settings.tails.breach_step)
        figures[:, :, 1:] *= width[:, :, None]
        figures[:, :start] = np.nan
        return cls(figures, width, np.where(np.isnan(figures[:, :, 0]), np.nan, realised))


def joint_risk(book: Book, forecasts: pd.DataFrame, days: np.ndarray, settings: Settings) -> np.ndarray:
    """[days, 2]: the one-day volatility and 99% VaR. Between its sessions a book keeps its risk per unit held."""
    periods = Periods.of(book)
    factors = Factors(Panel.of(book.quotes.prices), forecasts, periods, book.proxies)
    held = book.history(periods.days)
    figures = BookWalk.of(factors, held, 0, 1, settings).figures[0][:, [0, var_99_place(settings.risk)]]
    per_unit = pd.DataFrame(figures, periods.days).div(np.abs(held.weight).sum(axis=1), axis=0)[: periods.sessions]
    return (
        per_unit.ffill().reindex(days, method="ffill").to_numpy()
        * np.abs(book.history(days).weight).sum(axis=1)[:, None]
    )


def widths(var: np.ndarray, realised: np.ndarray, horizon: int, step: float) -> np.ndarray:
    """Each recent breach of the unscaled `var` widens it by `step`, and each other day narrows it a little.

    Overlapping horizons breach in runs, so each of their breaches counts for less.
    """
    surprise = np.where((var > 0) & ~np.isnan(realised), (-realised > var) - (1 - STEERED_LEVEL), 0)
    known = np.pad(surprise.cumsum(axis=1), [(0, 0), (horizon + REMEMBERED_PERIODS, 0)])
    days = var.shape[1]
    recent = known[:, REMEMBERED_PERIODS : REMEMBERED_PERIODS + days] - known[:, :days]
    return np.exp(step / np.sqrt(horizon) * recent)


class _Simulator:
    """Simulates one day after another, in single precision, on shocks that are rewritten only when a proxy is."""

    def __init__(self, factors: Factors, book: Valuation, scale: np.ndarray, horizon: int, settings: Settings) -> None:
        self.factors, self.book, self.scale, self.horizon, self.settings = factors, book, scale, horizon, settings
        self._fits = np.array([factors.fitted_on(name) for name in book.layout.factors])
        self._fitted, self._since = np.full((2, len(scale)), -2)
        self._shocks = {span: np.zeros_like(scale) for span in {1, horizon}}
        self._last: tuple[bytes, Exposures] | None = None

    def figures(self, day: int) -> np.ndarray | float:
        self._refit(day)
        exposures, horizon, scale = self._exposures(day), self.horizon, np.nan_to_num(self.scale[:, day])
        window = window_of(self.factors, day, self._since[exposures.needs].max(), horizon, self.settings)
        if window is None:
            return np.nan
        shocks = self._shocks[horizon][:, window][:, horizon - 1 :], self._shocks[1][:, window]
        scenarios = HistoricalScenarios(window, *shocks, scale, self.settings.portfolio.simulation)
        gains, trace = exposures.desk_gains(scenarios.moves()), scenarios.trace(exposures.desk_deltas)
        if exposures.layout.desks:
            gains, trace = (np.vstack([each.sum(axis=0), each]) for each in (gains, trace))
        return measures(gains * scenarios.stretch(trace), self.settings.risk)

    def _refit(self, day: int) -> None:
        for row in np.flatnonzero(self._fits[:, day] != self._fitted):
            name = self.book.layout.factors[row]
            self._since[row] = first_shock(self.factors.shocks(name, 1, day))
            for span, table in self._shocks.items():
                table[row] = np.nan_to_num(self.factors.shocks(name, span, day))
        self._fitted = self._fits[:, day]

    def _exposures(self, day: int) -> Exposures:
        """The same object for as long as the book stays the same, since it caches its matrices."""
        whole, unknown = self.book.on(day), np.isnan(self.scale[:, day])
        key = whole.weight.tobytes() + whole.sensitivity.tobytes() + unknown.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, whole.without(whole.layout.depends @ unknown > 0)
        return self._last[1]
