"""A book's risk as it would have been forecast on each past day, and what followed."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from regimecl.data.panel import Panel
from regimecl.portfolio.risk.factors import Factors, trailing_sums
from regimecl.portfolio.risk.measures import risk_figures
from regimecl.portfolio.risk.simulation import Scenarios, Simulator
from regimecl.portfolio.valuation.book import NEARLY_ALL, Book
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.progress import Progress, silent
from regimecl.settings import Settings

THREADED_FACTORS = 100
"""With no more, a second thread mostly waits for the interpreter."""


class BookWalk:
    """A holding counts once it has a forecast, and the book once nearly all of it does.

    Attributes:
        ahead: [factors, days], the move over the horizon that follows each day, which is look-ahead.
        idle: Per day, whether no factor then moves, as on a holiday of the whole book. Such a day tests no VaR.
        gross: [lines, days], the size of what is held.
    """

    def __init__(self, factors: Factors, history: list[Exposures], horizon: int) -> None:
        self.factors = factors
        self.history = history
        self.horizon = horizon
        self.layout = history[0].layout
        self.simulator = Simulator(factors, self.layout.factors, horizon)
        self.ahead = np.full(self.simulator.vol.shape, np.nan)
        for row, name in zip(self.ahead, self.layout.factors, strict=True):
            sums = trailing_sums(factors[name].moves, horizon)[horizon : factors.sessions]
            row[: len(sums)] = sums
        self.idle = ~(np.abs(self.ahead) > 0).any(axis=0)
        self.gross = np.abs([held.weight for held in history]).T

    def forecasts(self, start: int, progress: Progress = silent) -> dict[str, np.ndarray]:
        """`vol` and each VaR and ES, [the book and each desk, days]. They are NaN before the day `start`."""
        simulator = self.simulator
        risk = self.factors.settings.risk
        lacking, whole = self._lacking(simulator.vol)
        figures = {name: np.full((len(self.layout.groups), len(whole)), np.nan) for name in ("vol", *risk.columns)}
        days = start + np.flatnonzero(whole[start:])

        def record(day: int, scenarios: Scenarios, held: Exposures) -> None:
            for name, values in risk_figures(scenarios.gains(held), risk).items():
                figures[name][:, day] = values

        def drawn() -> Iterator[tuple]:
            for done, day in enumerate(days.tolist(), start=1):
                held = self.history[day].without(lacking[:, day]) if lacking[:, day].any() else self.history[day]
                if (past_days := simulator.past_days(day, held.needs)) is not None:
                    yield delayed(record)(day, simulator.scenarios(day, past_days, np.float32), held)
                if done % 50 == 0 or done == len(days):
                    progress("walking the book", done / len(days))

        # Days are drawn in turn, and valued side by side. BLAS's own threads would only spin on arrays this small.
        with threadpool_limits(1):
            Parallel(2 if len(simulator.names) > THREADED_FACTORS else 1, "threading")(drawn())
        return figures

    def gains(self, wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
        """[the book and each desk, days]: what followed each `wanted` day, or NaN, which is look-ahead.

        A line counts where none of its factors is NaN in `known` [factors, days].
        """
        days = self.factors.days
        lacking, whole = self._lacking(known)
        ends = np.minimum(np.arange(len(days)) + self.horizon, len(days) - 1)
        gains = np.full((len(self.layout.groups), len(days)), np.nan)
        scored = np.flatnonzero(wanted & whole & ~self.idle)
        # The days on which the book stays the same are revalued together.
        for (held, later), group in groupby(scored, lambda day: (self.history[day], self.history[ends[day]])):
            span = list(group)
            own = held.realised(np.nan_to_num(self.ahead[:, span]), days[span], days[ends[span]], later.options)
            gains[:, span] = self.layout.groups @ (own * ~lacking[:, span])
        return gains

    def outcomes(self, start: int, progress: Progress) -> pd.DataFrame:
        """By day, the `forecasts` and the `gain` that followed, for each `date` and `desk`. The book has none."""
        table = self.forecasts(start, progress)
        table["gain"] = self.gains(~np.isnan(table["vol"][0]), self.simulator.vol)
        days = self.factors.days.astype("datetime64[us]")
        return pd.concat(
            pd.DataFrame({name: values[row] for name, values in table.items()}).assign(date=days, desk=desk)
            for row, desk in enumerate([None, *self.layout.desks])
        )

    def _lacking(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[lines, days]: whether one of its factors is NaN. And per day, whether the others are nearly all."""
        lacking = self.layout.depends @ np.isnan(known) > 0
        return lacking, (self.gross * ~lacking).sum(axis=0) > NEARLY_ALL * self.gross.sum(axis=0)


def joint_risk(book: Book, forecasts: pd.DataFrame, days: np.ndarray, settings: Settings) -> np.ndarray:
    """[days, 2]: the one-day volatility and 99% VaR. Between its sessions a book keeps its risk per unit held."""
    factors = Factors(book, Panel.of(book.quotes.prices), lambda _: forecasts, settings)
    walk = BookWalk(factors, book.history(factors.days), 1)
    figures = pd.DataFrame({name: values[0] for name, values in walk.forecasts(0).items()}, factors.days)
    per_unit = figures[["vol", "var_99"]].div(walk.gross.sum(axis=0), axis=0)[: factors.sessions]
    gross = [[np.abs(held.weight).sum()] for held in book.history(days)]
    return per_unit.ffill().reindex(days, method="ffill").to_numpy() * gross
