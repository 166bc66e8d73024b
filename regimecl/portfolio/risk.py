"""From positions and prices to a book's risk, where it comes from, and how such forecasts have fared."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.traffic_light import WINDOW
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS
from regimecl.portfolio.basel import exceptions, outcomes_of
from regimecl.portfolio.book import Book
from regimecl.portfolio.cautions import cautions, data_table
from regimecl.portfolio.change import change_since
from regimecl.portfolio.coverage import coverage_verdict, history_of, scorecard
from regimecl.portfolio.outlook import Outlook
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.result import PortfolioRisk
from regimecl.portfolio.shocks import Shocks
from regimecl.portfolio.simulation import var_99_place
from regimecl.portfolio.source import ForecastSource
from regimecl.portfolio.stress import Replay
from regimecl.portfolio.track_record import TrackRecord
from regimecl.portfolio.walk import BookWalk
from regimecl.progress import Progress
from regimecl.regimes.crises import named_crises
from regimecl.settings import Config
from regimecl.settings.dates import DateLike

LARGE_BOOK = 100
"""With more risk factors, the history is of the last year unless `start` asks for more."""


def portfolio_risk(
    source: Any = None,
    weights: Weights | None = None,
    *,
    capital: float | None = None,
    model: str | None = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
    horizon: int = 1,
    currency: str | None = None,
    what_if: Weights | None = None,
    shock: Shocks | None = None,
) -> PortfolioRisk:
    """Volatility, VaR, ES, component ES and stressed ES of a portfolio, after the last close.

    Args:
        source: Prices (the sample by default), a Run or a Store.
        weights: The positions, as a file, a mapping, a Series or a DataFrame; by default those of the settings.
            Only linear positions are in scope.
        capital: What the losses are fractions of, in the reporting currency; by default what weights and their
            values imply, or else the gross value.
        model: The model that forecasts each asset's volatility; by default the champion.
        start: The day on which the history and its tests begin. It does not change today's figures.
        until: The last day that is read.
        lead: The asset that regimes are read from.
        seed: The seed of the net.
        config: A settings file, or a mapping of the same shape.
        progress: Called with a stage's name and the fraction of it that is done.
        horizon: The number of the book's sessions that the figures cover. A run or store must have forecast it.
        currency: The reporting currency, such as `"USD"`. Exchange rates are assets named like `EURUSD`.
        what_if: Trades to try, as `PortfolioRisk.what_if` takes them. `to_dict()` then has the answer.
        shock: Moves to try, as `PortfolioRisk.shock` takes them. `to_dict()` then has the answer.

    Returns:
        A `PortfolioRisk`, whose losses are positive fractions of capital.
    """
    portfolio = {"capital": capital, "currency": currency}
    opened = ForecastSource.of(source, config, progress, portfolio, start=start, until=until, lead=lead, seed=seed)
    risk = Assessment(opened, weights, model, horizon).risk(horizon)
    asked: dict[str, Any] = {}
    if what_if is not None:
        asked["what_if"] = risk.what_if(what_if)
    if shock is not None:
        asked["shock"] = {"text": str(shock), "alone": risk.shock(shock), "followed": risk.shock(shock, follow=True)}
    for notice in risk.notices:
        logging.getLogger(__name__).warning(notice)
    return replace(risk, _asked=asked)


@dataclass
class Assessment:
    """One book on one model's forecasts. `longest` is a horizon beside one day that it will be asked about."""

    source: ForecastSource
    weights: Weights | None
    model: str | None = None
    longest: int = 1
    brief: bool = False
    """Whether the history is of the last year only."""

    def __post_init__(self) -> None:
        source, book = self.source, self.source.book(self.weights)
        if book is None:
            raise SettingsError(
                "no weights were given; name a file of asset,weight with --weights or portfolio.weights"
            )
        self.book: Book = book
        self.exposures, self.capital = book.on(source.last_day)
        if not self.exposures.needs.any():
            raise DataError(
                f"the portfolio holds nothing on {source.last_day}, so it has no risk; stop earlier with `until`"
            )
        self.champion = self.model or source.champion
        self.factors = source.factors(book, self.champion, self.longest)
        self.days = self.factors.periods.days
        self.valuation, self.walk = book.history(self.days), cache(self._walk)
        self._record = TrackRecord(source, self.weights, book, self.factors)

    def outlook(self, horizon: int) -> Outlook:
        outlook = Outlook.of(self.factors, self.exposures, len(self.days) - 1, horizon, self.source.settings)
        return replace(outlook, width=float(self.walk(horizon).width[0, -1]))

    def desks(self, outlook: Outlook) -> pd.DataFrame:
        return outlook.desk_figures(self.walk(outlook.scenarios.horizon).width[1:, -1])

    def by_horizon(self, parts: Callable[[Outlook], pd.DataFrame], of: str) -> pd.DataFrame:
        """At each horizon, a row for the book, for each desk, and for each of its `parts`, which are named by asset."""
        tables = []
        for horizon in self.source.settings.risk.horizons:
            outlook = self.outlook(horizon)
            kinds = {
                "book": pd.DataFrame([outlook.figures()]).assign(name=""),
                "desk": self.desks(outlook).rename_axis("name").reset_index(),
                of: parts(outlook).rename(columns={"asset": "name"}),
            }
            tables += [table.assign(horizon=horizon, of=kind) for kind, table in kinds.items()]
        return pd.concat(tables, ignore_index=True)

    def risk(self, horizon: int) -> PortfolioRisk:
        source, settings, outlook = self.source, self.source.settings, self.outlook(horizon)
        replay = Replay.of(outlook)
        stressed, gaps = replay.crises([each for each in named_crises(settings) if each.known <= source.last_day])
        history, remarks = history_of(self.champion, outlook, self.walk(horizon), self.valuation, self._first_shown())
        desks, outcomes = self.book.layout.desks, self._record.outcomes()
        counts = exceptions(outcomes_of(self.walk(1), self.days, desks, settings), outcomes, desks)
        scores = scorecard(history, horizon)
        data = data_table(outlook, self.book)
        change, worst_year = self._change(outlook), replay.worst_year()
        starts = pd.to_datetime(
            [*stressed.dropna()["start"], *([worst_year["start"]] if worst_year else [])], format="mixed"
        )
        notices = [*cautions(outlook, self.book, data, history, starts.min()), *gaps, *source.notices, *remarks]
        return PortfolioRisk(
            as_of=pd.Timestamp(source.last_day),
            model=self.champion,
            horizon=horizon,
            capital=self.capital,
            reporting_currency=self.book.currency,
            figures=outlook.figures(),
            components=outlook.components(),
            positions=outlook.positions(),
            desks=self.desks(outlook).join(counts[1:].drop(columns=["zone", "published"]).set_axis(desks)),
            exceptions=counts.to_dict("records")[0],
            change=change,
            stressed=stressed,
            stressed_es=worst_year,
            data=data,
            history=history,
            scores=scores,
            notices=list(dict.fromkeys([*self.book.notices, *self._record.notices, *notices])),
            _verdict=coverage_verdict(scores, settings.validation.significance, horizon),
            _outlook=outlook,
            _book=self.book,
            _outcomes=outcomes,
        )

    def breaches_after(self, day: np.datetime64) -> pd.DataFrame:
        """The one-day breaches that later sessions brought, of the VaR that was published where there is one."""
        walk, place, rows = self.walk(1), var_99_place(self.source.settings.risk), []
        for end in range(max(int(np.searchsorted(self.days, day, side="right")), 1), self.factors.periods.sessions):
            var, gain = walk.figures[0, end - 1, place], walk.realised[0, end - 1]
            if book := self._record.on(end - 1):
                var, gain = book.about["var_99"], self._record.gains(book, end).sum()
            if -gain > var > 0:
                rows.append((str(self.days[end - 1]), str(self.days[end]), float(var), float(gain)))
        return pd.DataFrame(rows, columns=["date", "realised_on", "var_99", "simple_return"])

    def _walk(self, horizon: int) -> BookWalk:
        """At least the year that exceptions are counted in."""
        start = min(self._first_shown() if horizon == self.longest else len(self.days), len(self.days) - WINDOW - 2)
        return BookWalk.of(
            self.factors, self.valuation, max(start, 0), horizon, self.source.settings, self.source.progress
        )

    def _first_shown(self) -> int:
        """A snapshot of the book has no past of its own, so it is tested as if it had always been held."""
        dates, source = self.book.dates, self.source
        snapshot = len(dates) == 1 and dates[0] + LONGEST_HOLIDAY_DAYS >= source.last_day
        first = int(np.searchsorted(self.days, source.first_day if snapshot else max(source.first_day, dates[0])))
        if self.brief or (len(self.book.layout.factors) > LARGE_BOOK and not source.settings.start):
            return max(first, self.factors.periods.sessions - WINDOW - self.longest)
        return first

    def _change(self, now: Outlook) -> dict[str, Any] | None:
        # The last session's width is read from today's walk, as one at its own weights would double the work.
        day, horizon, published = now.day - 1, now.scenarios.horizon, None
        (exposures, capital), width = self.book.on(self.days[day]), self.walk(horizon).width[0, day]
        if book := self._record.up_to(day):
            about = book.about
            exposures, capital = self._record.exposures(book), None if pd.isna(about["capital"]) else about["capital"]
            if (about["as_of"], about["horizon"], about["model"]) == (self.days[day], horizon, self.champion):
                width, published = about["width"], float(about["var_99"])
        try:
            before = replace(Outlook.of(self.factors, exposures, day, horizon, now.settings), width=float(width))
        except DataError:  # the history was too short then
            return None
        retraining = self.source.retraining(self.champion, horizon, self.days[day])
        return change_since(before, now, retraining, published) | {"previous_capital": capital and float(capital)}
