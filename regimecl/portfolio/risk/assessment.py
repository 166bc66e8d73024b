"""From positions and prices to a book's risk, where it comes from, and how such forecasts have fared."""

import logging
import os
from collections.abc import Callable, Mapping
from functools import cache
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
from regimecl.portfolio.risk.coverage import coverage_verdict, scorecard, with_rival
from regimecl.portfolio.risk.greeks import option_tables
from regimecl.portfolio.risk.limits import WHOLE, check_limits, limit_use
from regimecl.portfolio.risk.record import exceptions, exposures_of, settled
from regimecl.portfolio.risk.result import PortfolioRisk
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.saved import PublishedBooks
from regimecl.portfolio.risk.shocks import Shocks
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.risk.stress import Replay
from regimecl.portfolio.risk.walk import BookWalk
from regimecl.progress import Progress
from regimecl.settings import Config
from regimecl.settings.dates import DateLike
from regimecl.wording import counted, listed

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
        lead: The asset that regimes and betas are read from. Name the index that hedges the book.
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


class Assessment:
    """One book on one model's forecasts. `longest` is a horizon beside one day that it will be asked about."""

    def __init__(self, source: ForecastSource, weights: Weights | None, model: str | None = None, longest: int = 1):
        self.source = source
        self.model = model or source.champion
        self.published = _published(source, weights)
        if (book := source.book(weights, bool(self.published))) is None:
            raise SettingsError(
                "no weights were given; name a file of asset,weight with --weights or portfolio.weights"
            )
        self.book = book
        self.exposures, self.capital = book.on(book.last_day)
        if not self.exposures.needs.any():
            raise DataError(
                f"the portfolio holds nothing on {book.last_day}, so it has no risk; stop earlier with `until`"
            )
        self.limits = self._limits()
        self.factors = factors = source.factors(book, self.model, longest)
        history = book.history(factors.days)
        self.walk = cache(lambda horizon: BookWalk(factors, history, horizon))
        self.today = cache(lambda horizon: Revaluation(self.walk(horizon).simulator, self.exposures, len(history) - 1))

    def by_horizon(self, parts: Callable[[Revaluation], pd.DataFrame], of: str) -> pd.DataFrame:
        """At each horizon, a row for the book, for each desk, and for each of its `parts`, which are named by asset."""
        tables = []
        for today in map(self.today, self.source.settings.risk.horizons):
            kinds = {
                "book": pd.DataFrame([today.figures]).assign(name=""),
                "desk": today.desks.reset_index(names="name"),
                of: parts(today).rename(columns={"asset": "name"}),
            }
            tables += [table.assign(horizon=today.horizon, of=kind) for kind, table in kinds.items()]
        return pd.concat(tables, ignore_index=True)

    def risk(self, horizon: int) -> PortfolioRisk:
        source = self.source
        book = self.book
        today = self.today(horizon)
        notices = source.notices
        replay = Replay(today)
        one_day = self.today(1) if self.limits else today
        desks = book.layout.desks
        stressed, gaps = replay.crises([each for each in named_crises(source.settings) if each.known <= book.last_day])
        notices += gaps
        history, daily = self._backtest(today)
        counts = backtest = exceptions(daily, desks)
        tables = option_tables(self.exposures, self.capital, book.last_day)
        if self.published:
            tables["record"], missed = settled(self.published, self.factors, self.exposures)
            counts = exceptions(tables["record"], desks, missed)
        if count := counts["missed"][0]:
            notices.append(
                f"no book was published on {counted(count, 'session')}, which Basel counts among the exceptions"
            )
        scores = scorecard(history, horizon)
        positions = today.positions()
        worst_year = replay.worst_year()
        data = data_table(today, positions)
        limits = limit_use(self.limits, [one_day], self.capital)
        starts = pd.DatetimeIndex([*stressed.dropna()["start"], worst_year and worst_year["start"]])
        over = [
            f"{row.name} is over its VaR limit, at {row.use:.1%} of it" for row in limits.itertuples() if row.exceeded
        ]
        return PortfolioRisk(
            as_of=pd.Timestamp(book.last_day),
            model=self.model,
            horizon=horizon,
            capital=self.capital,
            reporting_currency=book.currency or None,
            figures=today.figures,
            components=today.components(),
            positions=positions,
            desks=today.desks.join(counts.loc[1:, :"within_limits"].set_axis(desks)),
            exceptions=counts.to_dict("records")[0],
            backtest_exceptions=backtest.to_dict("records")[0],
            change=self._change(today),
            stressed=stressed,
            stressed_es=worst_year,
            data=data,
            history=history,
            scores=scores,
            limits=limits,
            **tables,
            notices=list(
                dict.fromkeys([*over, *book.notices, *cautions(today, book, data, history, starts.min()), *notices])
            ),
            _verdict=coverage_verdict(scores, source.settings.validation.significance, horizon),
            _today=today,
            _one_day=one_day,
            _book=book,
        ).marked()

    def _limits(self) -> dict[str, float]:
        """A store's limits are its own book's. Another book is held to those of them that it can be."""
        given = self.source.settings.portfolio
        own = self.source.saved.settings.portfolio
        limits = given.limits
        names = [WHOLE, *self.book.desks]
        if self.source.saved.forecasts and own.weights and limits == own.limits and not self.published:
            comparable = self.capital and given.currency == own.currency
            limits = {name: most for name, most in limits.items() if comparable and name in names}
            if others := listed(name for name in given.limits if name not in limits):
                self.source.notices.append(f"the saved limits of {others} do not apply to this book")
        check_limits(limits, names, self.capital)
        return limits

    def _backtest(self, today: Revaluation) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The history at today's horizon, and the one-day outcomes of at least the year that exceptions count in."""
        source = self.source
        horizon = today.horizon
        first = self._first_shown(horizon)
        start = first
        year = np.flatnonzero(~self.walk(1).idle)[-WINDOW:].min(initial=today.day)
        if len(self.exposures.options) > MANY_OPTIONS and not source.settings.start:
            source.notices.append(f"a book of over {MANY_OPTIONS} options is backtested only if --start asks for it")
            start = year = today.day + 1
        daily = self.walk(1).outcomes(min(year, start) if horizon == 1 else year, source.progress)
        outcomes = daily if horizon == 1 else self.walk(horizon).outcomes(start, source.progress)
        own = outcomes[outcomes["desk"].isna()].assign(model=self.model).rename(columns={"gain": "simple_return"})
        own.loc[today.day, list(today.figures)] = today.figures  # the walk is in single precision
        history = own[["model", "date", *today.figures, "simple_return"]][min(first, today.day) :].dropna(subset="vol")
        if start <= today.day:
            history, remarks = with_rival(history, self.walk(1), horizon)
            source.notices += remarks
        return history.reset_index(drop=True), daily.dropna(subset="gain")

    def _first_shown(self, horizon: int) -> int:
        """A snapshot of the book has no past of its own, so it is tested as if it had always been held."""
        dates = self.book.dates
        source = self.source
        snapshot = len(dates) == 1 and dates[0] + LONGEST_HOLIDAY_DAYS >= source.last_day
        first = np.searchsorted(self.factors.days, source.first_day if snapshot else max(source.first_day, dates[0]))
        size = len(self.book.layout.factors) + len(self.exposures.options)
        if (self.published or size > LARGE_BOOK) and not source.settings.start:
            first = max(first, self.factors.sessions - WINDOW - horizon)
        return int(first)

    def _change(self, now: Revaluation) -> dict[str, Any] | None:
        """From the store's last book, if it is this one and in today's currency, or else from yesterday's positions."""
        since = self.factors.days[now.day - 1]
        horizon = now.horizon
        book = self.book
        published = None
        exposures, capital = book.on(since)
        last = self.published and self.published.on(since)
        if last and (last.reporting_currency or "") == book.currency and (held := exposures_of(last, book.quotes)):
            exposures = held
            capital = last.capital
            if (last.as_of, last.horizon, last.model) == (since, horizon, self.model):
                published = last.figures["var_99"]
        try:
            before = Revaluation(self.walk(horizon).simulator, exposures, now.day - 1)
        except DataError:  # the history was too short then
            return None
        growth = self.capital / capital if self.capital and capital else 1.0
        retraining = self.source.retraining(self.model, horizon, since)
        return change_since(before, now, growth, retraining, published) | {"previous_capital": capital}


def _published(source: ForecastSource, weights: Weights | None) -> PublishedBooks | None:
    """A store's books, if these positions are the ones that it publishes each night."""
    own = source.saved.settings.portfolio.weights
    books = source.saved.books
    given = source.settings.portfolio.weights if weights is None else weights
    if not (books and own):
        return None
    if isinstance(given, str | os.PathLike) and isinstance(own, str):
        same = Path(given).resolve() == Path(own).resolve()
    else:
        same = isinstance(given, Mapping) and given == own
    if not same:
        source.notices.append(
            "this is not the book that the store publishes, so its change and its exceptions are a backtest"
        )
    return books if same else None
