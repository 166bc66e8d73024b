"""From positions and prices to a book's risk, where it comes from, and how such forecasts have fared."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.model.regimes.crises import named_crises
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.risk.cautions import cautions, data_table
from regimecl.portfolio.risk.change import change_since
from regimecl.portfolio.risk.coverage import coverage_verdict, history_of, scorecard
from regimecl.portfolio.risk.figures import BookFigures, as_record
from regimecl.portfolio.risk.greeks import option_tables
from regimecl.portfolio.risk.limits import WHOLE, check_limits, limit_use
from regimecl.portfolio.risk.record import backtested, exceptions, exposures_of, settled
from regimecl.portfolio.risk.result import PortfolioRisk
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.shocks import Shocks
from regimecl.portfolio.risk.simulation import Simulator
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.risk.stress import Replay
from regimecl.portfolio.risk.walk import BookWalk, are_idle, moves_ahead
from regimecl.portfolio.valuation.book import Book
from regimecl.progress import Progress
from regimecl.settings import Config
from regimecl.settings.dates import DateLike
from regimecl.wording import listed

LARGE_BOOK = 100
"""With more risk factors and options, or as a store's own, a book has a year's history unless `start` asks for more."""
MANY_OPTIONS = 500
"""With more, there is no history unless `start` asks for one."""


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
            They are linear positions, and listed calls and puts.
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

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> risk = rcl.portfolio_risk(prices, {"JPM": 0.6, "KO": 0.4}, until="1992")
        >>> risk.figures["es_975"] > risk.figures["var_975"] > 0
        True
    """
    portfolio = {"capital": capital, "currency": currency}
    opened = ForecastSource.of(source, config, progress, portfolio, start=start, until=until, lead=lead, seed=seed)
    risk = Assessment(opened, weights, model, horizon).risk(horizon)
    for notice in risk.notices:
        logging.getLogger(__name__).warning(notice)
    return risk._answering(what_if, shock)


@dataclass
class Assessment:
    """One book on one model's forecasts. `longest` is a horizon beside one day that it will be asked about."""

    source: ForecastSource
    weights: Weights | None
    model: str | None = None
    longest: int = 1

    def __post_init__(self) -> None:
        source, book = self.source, self.source.book(self.weights, self._is_published)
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
        self.limits = self._limits()
        self.untested = len(self.exposures.options) > MANY_OPTIONS and not source.settings.start
        if self.untested:
            source.notices.append(f"a book of over {MANY_OPTIONS} options is backtested only if --start asks for it")
        self.champion = self.model or source.champion
        self.factors = source.factors(book, self.champion, self.longest)
        self.days = self.factors.periods.days
        self.valuation = book.history(self.days)
        self.simulator, self.today, self.walk = cache(self._simulator), cache(self._today), cache(self._walk)

    def by_horizon(self, parts: Callable[[Revaluation], pd.DataFrame], of: str) -> pd.DataFrame:
        """At each horizon, a row for the book, for each desk, and for each of its `parts`, which are named by asset."""
        tables = []
        for today in map(self.today, self.source.settings.risk.horizons):
            kinds = {
                "book": pd.DataFrame([today.figures()]).assign(name=""),
                "desk": today.desk_figures().rename_axis("name").reset_index(),
                of: parts(today).rename(columns={"asset": "name"}),
            }
            tables += [table.assign(horizon=today.horizon, of=kind) for kind, table in kinds.items()]
        return pd.concat(tables, ignore_index=True)

    def risk(self, horizon: int) -> PortfolioRisk:
        source, settings, today, desks = self.source, self.source.settings, self.today(horizon), self.book.layout.desks
        replay = Replay.of(today)
        stressed, gaps = replay.crises([each for each in named_crises(settings) if each.known <= source.last_day])
        history, remarks = history_of(self.champion, today, self.walk(horizon), self.valuation, self._first_shown())
        counts = backtest = exceptions(backtested(self.walk(1), self.days, desks, settings), desks).assign(published=0)
        record, saved = as_record(pd.DataFrame()), source.saved
        if self._is_published and saved and saved.book_on and saved.record is not None:
            record = settled(saved.record, saved.book_on, self.factors, self.exposures)
            counts = exceptions(record, desks).assign(published=lambda table: table["days"])
        scores, positions = scorecard(history, horizon), today.positions()
        data = data_table(today, self.book, positions)
        change, worst_year = self._change(today), replay.worst_year()
        starts = pd.to_datetime(
            [*stressed.dropna()["start"], *([worst_year["start"]] if worst_year else [])], format="mixed"
        )
        limits = limit_use(self.limits, self.today(1) if self.limits else today, self.capital)
        over = [
            f"{row.name} is over its VaR limit, at {row.use:.1%} of it" for row in limits.itertuples() if row.exceeded
        ]
        notices = [*cautions(today, self.book, data, history, starts.min()), *gaps, *source.notices, *remarks]
        return PortfolioRisk(
            as_of=pd.Timestamp(source.last_day),
            model=self.champion,
            horizon=horizon,
            capital=self.capital,
            reporting_currency=self.book.currency,
            figures=today.figures(),
            components=today.components(),
            positions=positions,
            desks=today.desk_figures().join(counts[1:].drop(columns=["zone", "published"]).set_axis(desks)),
            exceptions=counts.to_dict("records")[0],
            backtest_exceptions=backtest.to_dict("records")[0],
            change=change,
            stressed=stressed,
            stressed_es=worst_year,
            data=data,
            history=history,
            scores=scores,
            record=record,
            limits=limits,
            **option_tables(self.exposures, self.capital, source.last_day),
            notices=list(dict.fromkeys([*over, *self.book.notices, *notices])),
            _verdict=coverage_verdict(scores, settings.validation.significance, horizon),
            _today=today,
            _one_day=self.today(1) if self.limits else today,
            _book=self.book,
        ).marked()

    @cached_property
    def _is_published(self) -> bool:
        """Whether this is the book that a store publishes each night."""
        source, saved = self.source, self.source.saved
        if not (saved and saved.book_on and (own := saved.settings.portfolio.weights)):
            return False
        given = source.settings.portfolio.weights if self.weights is None else self.weights
        if isinstance(given, str | os.PathLike) and isinstance(own, str):
            same = Path(given).resolve() == Path(own).resolve()
        else:
            same = isinstance(given, Mapping) and given == own
        if not same:
            source.notices.append(
                "this is not the book that the store publishes, so its change and its exceptions are a backtest"
            )
        return same

    def _limits(self) -> dict[str, float]:
        """A store's limits are its own book's. Another book is held to those of them that it can be."""
        given, saved = self.source.settings.portfolio, self.source.saved
        limits = given.limits
        if saved and (own := saved.settings.portfolio).weights and limits == own.limits and not self._is_published:
            names = (WHOLE, *self.book.desks) if self.capital and given.currency == own.currency else ()
            limits = {name: most for name, most in limits.items() if name in names}
            if others := [name for name in given.limits if name not in limits]:
                self.source.notices.append(f"the saved limits of {listed(others)} do not apply to this book")
        check_limits(limits, self.book.desks, self.capital)
        return limits

    def _simulator(self, horizon: int) -> Simulator:
        return Simulator(self.factors, self.book.layout.factors, horizon, self.source.settings.portfolio.simulation)

    def _today(self, horizon: int) -> Revaluation:
        return Revaluation.of(self.simulator(horizon), self.exposures, len(self.days) - 1, self.source.settings)

    def _walk(self, horizon: int) -> BookWalk:
        """Over one day, at least the year that exceptions are counted in."""
        start = self._first_shown() if horizon == self.longest else len(self.days)
        if horizon == 1:
            traded = np.flatnonzero(~are_idle(moves_ahead(self.factors, self.valuation, 1)))
            start = int(traded[-WINDOW:].min(initial=start))
        start = len(self.days) if self.untested else start
        return BookWalk.of(self.simulator(horizon), self.valuation, start, self.source.settings, self.source.progress)

    def _first_shown(self) -> int:
        """A snapshot of the book has no past of its own, so it is tested as if it had always been held."""
        dates, source = self.book.dates, self.source
        snapshot = len(dates) == 1 and dates[0] + LONGEST_HOLIDAY_DAYS >= source.last_day
        first = int(np.searchsorted(self.days, source.first_day if snapshot else max(source.first_day, dates[0])))
        size = len(self.book.layout.factors) + len(self.exposures.options)
        if (self._is_published or size > LARGE_BOOK) and not source.settings.start:
            return max(first, self.factors.periods.sessions - WINDOW - self.longest)
        return first

    def _change(self, now: Revaluation) -> dict[str, Any] | None:
        day, horizon, published = now.day - 1, now.horizon, None
        exposures, capital = self.book.on(self.days[day])
        if (book := self._published_by(day)) and (held := exposures_of(book, self.book.quotes)):
            exposures, capital = held, book.capital
            if (book.as_of, book.horizon, book.model) == (self.days[day], horizon, self.champion):
                published = book.figures["var_99"]
        simulator = self.simulator(horizon)
        if exposures.layout.factors != simulator.names:
            simulator = Simulator(self.factors, exposures.layout.factors, horizon, simulator.rules)
        try:
            before = Revaluation.of(simulator, exposures, day, now.settings)
        except DataError:  # the history was too short then
            return None
        growth = self.capital / capital if self.capital and capital else 1.0
        retraining = self.source.retraining(self.champion, horizon, self.days[day])
        return change_since(before, now, growth, retraining, published) | {"previous_capital": capital}

    def _published_by(self, day: int) -> BookFigures | None:
        """The store's last book up to a day, if it is this one and in today's currency."""
        saved = self.source.saved
        book = saved.book_on(self.days[day]) if self._is_published and saved and saved.book_on else None
        return book if book and book.reporting_currency == self.book.currency else None
