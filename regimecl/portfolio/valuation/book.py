"""Positions valued at the market's prices, in the reporting currency."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from regimecl.data.readers.covariates import read_covariates
from regimecl.errors import DataError, blaming
from regimecl.portfolio.positions import ALWAYS, Positions, Weights, read_positions
from regimecl.portfolio.valuation.exposures import LINE, Exposures, Layout
from regimecl.portfolio.valuation.options import contracts_of, options_on
from regimecl.portfolio.valuation.quotes import Quotes
from regimecl.portfolio.valuation.refusals import refuse
from regimecl.portfolio.valuation.sizes import sizes_of
from regimecl.portfolio.valuation.terms import with_terms
from regimecl.settings import Settings
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.wording import listed

BASIS_POINT = 0.01
"""Of a level that is quoted in percent."""
VALUE_OF_A_DV01 = 1000
"""A DV01 has no market value, so it counts as a bond with a duration of ten years."""
MOST, NEARLY_ALL = 0.47, 0.93
"""Shares of gross exposure. They are odd, so that no book of round weights sits where a cent would tip it."""

_LEAST_PRICE = 1e-4
"""Of its underlying's. In the gross value an option counts for no less, so that a worthless one leaves a capital."""


class Book:
    """Each date gives the whole book, which is held from that date's close until the next date's."""

    def __init__(self, positions: Positions, quotes: Quotes, rules: PortfolioSettings, standing: bool = False) -> None:
        """A `standing` book is read night after night, so an option in it may since have expired."""
        self.quotes = quotes
        self.rules = rules
        self.name = positions.name
        self.last_day = quotes.last_day
        self.notices: list[str] = []
        with blaming(self.name):
            self.rows, self.currency = with_terms(self._held(positions.rows, standing), quotes, rules.currency)
            self._size()
        self.notices = [*positions.notices, *(f"{self.name}: {notice}" for notice in self.notices)]
        self.on = cache(lambda day: self._valued(np.array([day]))[0])
        """What is held from the close of a day, at that day's prices, and the capital, if it is known."""

    def history(self, days: np.ndarray) -> list[Exposures]:
        """What is held on each day. Before its first date, or without one, the book has the same weights all along."""
        first = self.dates[0] if self.dated else self.last_day
        valued_on, places = np.unique(np.maximum(days, first), return_inverse=True)
        valued = self._valued(valued_on)
        return [valued[place][0] for place in places]

    def _held(self, given: pd.DataFrame, standing: bool) -> pd.DataFrame:
        """The rows that hold something up to the last day, with their `period` and the day they were `opened`."""
        rows = given[given["date"] <= self.last_day]
        later = given["date"][given["date"] > self.last_day].min()
        if rows.empty:
            raise DataError(
                f"the weights begin on {later:%Y-%m-%d}, after {self.last_day}; give later prices or earlier weights"
            )
        if len(rows) < len(given):
            self.notices.append(
                f"the rows from {later:%Y-%m-%d} on are after the last price, and were left out; to hold them now, "
                f"date them {self.last_day}"
            )
        self.dates, period = np.unique(rows["date"].to_numpy("datetime64[D]"), return_inverse=True)
        self.dated = rows["date"].min() > ALWAYS
        self.desks = sorted(set(rows["desk"]) - {""})
        """With those that hold nothing."""
        opened = rows["date"] if self.dated else pd.Timestamp(self.last_day)
        rows = rows.assign(period=period, latest=period == period.max(), opened=opened)[rows["amount"] != 0]
        fault = (
            "{label} expired on {expiry:%Y-%m-%d}, before the positions' day, {opened:%Y-%m-%d}; correct its expiry, "
            "or take it out"
        )
        refuse(rows, {fault: (rows["expiry"] < rows["opened"]) & (not standing)})
        if len(gone := rows[rows["expiry"] < np.append(self.dates[1:], self.last_day + 1)[rows["period"]]][::-1]):
            names = gone["label"] + gone["expiry"].dt.strftime(" (%Y-%m-%d)")
            self.notices.append(f"expired, and left out from then on, with no delivery: {listed(names)}")
        if (rows := rows[~(rows["expiry"] <= rows["opened"])]).empty:
            what = "nothing that has not expired" if len(gone) else "nothing"
            raise DataError(f"the weights hold {what} up to {self.last_day}; give later prices or earlier weights")
        return rows

    def _size(self) -> None:
        """Sum the rows by date and line, and keep the options apart."""
        rows = self.rows
        quotes = self.quotes
        self.layout = Layout(rows, quotes, self.currency)
        worth, stated = (quotes.worth(rows[name], self.currency, rows["opened"]) for name in ("currency", "stated_in"))
        rows = rows.assign(worth=worth, exchange=stated / worth, close=quotes.closes(rows["factor"], rows["opened"]))
        rows["line"] = rows.groupby(LINE, sort=False).ngroup()
        self.contracts, late = contracts_of(rows[rows["option"]], quotes, self.rules, self.currency)
        sizes, notices = sizes_of(rows, self.dated)
        self.notices += late + notices
        self._sizes = np.zeros((len(sizes), len(self.dates), len(self.layout.lines)))
        np.add.at(self._sizes.T, (rows["line"], rows["period"]), sizes.T)

    def _valued(self, days: np.ndarray) -> list[tuple[Exposures, float | None]]:
        """The capital is as given, or else what weights and their values imply, or else the gross value."""
        lines = self.layout.lines
        periods = np.maximum(np.searchsorted(self.dates, days, side="right") - 1, 0)
        weight, money, units, dv01, stated = self._sizes[:, periods]
        worth = self.quotes.worth(lines["currency"], self.currency, days[:, None])
        closes = self.quotes.closes(lines["factor"], days[:, None])
        value = money + units * closes + dv01 * VALUE_OF_A_DV01
        sensitivity = money + units * np.where(lines["factor"].isin(self.quotes.levels), 1, closes) - dv01 / BASIS_POINT
        cash = lines["factor"].eq("") & lines["currency"].eq(self.currency)
        gross = np.abs(value * worth)[:, ~cash].sum(axis=1) + np.abs(value[:, cash].sum(axis=1))

        options, day = options_on(self.contracts, days, periods, self.quotes, self.rules)
        cells = day, options["line"]
        np.add.at(value, cells, options["units"] * options["price"])
        least = np.maximum(options["price"], _LEAST_PRICE * options["spot"])
        np.add.at(gross, day, np.abs(options["units"]) * least * worth[cells])

        weights = pd.Series(np.abs(weight).sum(axis=1))
        implied = ((stated * worth).sum(axis=1) / weights).where(weights > 0, gross).replace(0, np.nan)
        capital = np.full(len(days), self.rules.capital or implied, float)
        if (np.isnan(capital) & (gross > 0)).any():
            raise DataError(f"{self.name}: some rows are weights and others are not; give --capital to join them")
        share = np.nan_to_num(worth / capital[:, None])
        options["units"] *= share[cells]
        by_day = np.split(options, np.searchsorted(day, range(1, len(days))))
        held = map(partial(Exposures, self.layout), weight + value * share, weight + sensitivity * share, by_day)
        return list(zip(held, [each or None for each in np.nan_to_num(capital).tolist()], strict=True))


def read_book(
    weights: Weights | None,
    prices: pd.DataFrame,
    settings: Settings,
    covariates: Callable[[], pd.DataFrame] | None = None,
    standing: bool = False,
) -> Book | None:
    """The given positions, or else those of the settings, if any. So too for the `covariates`."""
    portfolio = settings.portfolio
    if (given := portfolio.weights if weights is None else weights) is None:
        return None
    quotes = Quotes(prices, covariates or partial(read_covariates, settings, prices))
    positions = read_positions(given, settings.data, columns=portfolio.columns, priced=quotes.days)
    return Book(positions, quotes, portfolio, standing)
