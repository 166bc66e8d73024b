"""A book's risk as it would have been forecast on each past day, and what followed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.portfolio.risk.factors import Factors, trailing_sums
from regimecl.portfolio.risk.revaluation import risk_figures
from regimecl.portfolio.risk.simulation import Simulator
from regimecl.portfolio.valuation.book import Book, Valuation
from regimecl.portfolio.valuation.periods import Periods
from regimecl.progress import Progress, silent
from regimecl.settings import Settings


@dataclass(frozen=True)
class BookWalk:
    """Arrays are [book and then each desk, days]. They are NaN on days without a forecast, or without an outcome."""

    figures: np.ndarray
    """With a last axis of `vol` and each VaR and ES."""
    realised: np.ndarray
    """The gain over the horizon that followed each day, which is look-ahead."""

    @classmethod
    def of(
        cls, simulator: Simulator, book: Valuation, start: int, settings: Settings, progress: Progress = silent
    ) -> Self:
        """From the day `start` on. A holding counts once it has a forecast, and the book once nearly all of it does."""
        unknown = np.isnan(simulator.vol)
        ahead = moves_ahead(simulator.factors, book, simulator.horizon)
        realised = book.returns(ahead, ~unknown, simulator.horizon, start)
        days, held = start + np.flatnonzero(~np.isnan(realised[0, start:])), b""
        figures = np.full((*realised.shape, 1 + len(settings.risk.columns)), np.nan)
        for done, day in enumerate(days.tolist(), start=1):
            whole = book.on(day)
            # Exposures cache their matrices, so one object serves for as long as the book stays the same.
            state = whole.weight, whole.sensitivity, book.spans[day], unknown[:, day]
            if held != (held := b"".join(each.tobytes() for each in state)):
                exposures = whole.without(whole.layout.depends @ unknown[:, day] > 0)
            if (past_days := simulator.past_days(day, exposures.needs)) is not None:
                gains = simulator.scenarios(day, past_days, np.float32).desk_gains(exposures)
                gains = np.hstack([gains.sum(axis=1, keepdims=True), gains[:, : len(book.layout.desks)]])
                figures[:, day] = risk_figures(gains, settings.risk)
            if done % 50 == 0 or done == len(days):
                progress("walking the book", done / len(days))
        return cls(figures, np.where(np.isnan(figures[:, :, 0]) | are_idle(ahead), np.nan, realised))


def moves_ahead(factors: Factors, book: Valuation, horizon: int) -> np.ndarray:
    """[factors, days]: the move over the `horizon` periods that follow each day, which is look-ahead."""
    ahead, sessions = np.full((len(book.layout.factors), len(factors.periods.days)), np.nan), factors.periods.sessions
    for row, name in zip(ahead, book.layout.factors, strict=True):
        row[: max(sessions - horizon, 0)] = trailing_sums(factors.moves(name), horizon)[horizon:sessions]
    return ahead


def are_idle(moves: np.ndarray) -> np.ndarray:
    """Per day, whether no factor moves, as on a holiday of the whole book. Such a day tests no VaR."""
    return ~(np.abs(moves) > 0).any(axis=0)


def joint_risk(book: Book, forecasts: pd.DataFrame, days: np.ndarray, settings: Settings) -> np.ndarray:
    """[days, 2]: the one-day volatility and 99% VaR. Between its sessions a book keeps its risk per unit held."""
    periods = Periods.of(book)
    factors = Factors(Panel.of(book.quotes.prices), lambda _: forecasts, periods, book.proxies, book.quotes)
    held, simulator = (
        book.history(periods.days),
        Simulator(factors, book.layout.factors, 1, settings.portfolio.simulation),
    )
    figures = BookWalk.of(simulator, held, 0, settings).figures[0][:, [0, 1 + settings.risk.columns.index("var_99")]]
    per_unit = pd.DataFrame(figures, periods.days).div(np.abs(held.weight).sum(axis=1), axis=0)[: periods.sessions]
    return (
        per_unit.ffill().reindex(days, method="ffill").to_numpy()
        * np.abs(book.history(days).weight).sum(axis=1)[:, None]
    )
