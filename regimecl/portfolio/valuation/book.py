"""Positions valued at the market's prices, in the reporting currency."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.readers.covariates import read_covariates
from regimecl.errors import DataError
from regimecl.portfolio.currencies import HUNDREDTHS, Route, route
from regimecl.portfolio.positions import ALWAYS, Kind, Positions, Weights, read_positions
from regimecl.portfolio.valuation.exposures import Exposures, Layout
from regimecl.portfolio.valuation.options import NO_OPTIONS, Contracts, marked
from regimecl.portfolio.valuation.quotes import Quotes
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
LINE = ["desk", "asset", "currency", "funded", "factor"]

_FAR_FROM_THE_CLOSE = 1.25
_ANOTHER_UNIT = 50
_DAYS_AT_ONCE = 500
_LEAST_PRICE = 1e-4
"""Of its underlying's. In the gross value an option counts for no less, so that a worthless one leaves a capital."""


class Valuation(NamedTuple):
    """A book on several days. `weight` and `sensitivity` are [days, lines], as in `Exposures`."""

    layout: Layout
    weight: np.ndarray
    sensitivity: np.ndarray
    capital: np.ndarray
    """NaN where it is not known."""
    spans: np.ndarray
    """[days, 2]: where each day's `options` start and stop."""
    options: np.ndarray
    days: np.ndarray
    quotes: Quotes

    def on(self, day: int) -> Exposures:
        return Exposures(self.layout, self.weight[day], self.sensitivity[day], self.options[slice(*self.spans[day])])

    def returns(self, moves: np.ndarray, known: np.ndarray, horizon: int = 1, first: int = 0) -> np.ndarray:
        """[book and desks, days]: the gain on each day's `moves`, of the lines whose factors are all `known` on it.

        Both are [factors, days], and the moves are over the next `horizon` days. It is NaN before the day `first`, and
        where the other lines are more than a small part of the book.
        """
        layout, table = self.layout, np.full((1 + len(self.layout.desks), len(self.days)), np.nan)
        ends = np.minimum(np.arange(len(self.days)) + horizon, len(self.days) - 1)
        vols = cache(lambda name: np.nan_to_num(self.quotes.implied.changes(name, self.days, self.days[ends])))
        for start in range(first, len(self.days), _DAYS_AT_ONCE):
            days = slice(start, start + _DAYS_AT_ONCE)
            weight, present = self.weight[days].T, layout.depends @ ~known[:, days] == 0
            gains = np.add(*layout.gains(weight, self.sensitivity[days].T, np.nan_to_num(moves[:, days])))
            for day in (start + np.flatnonzero(np.diff(self.spans[days]))).tolist():
                gains[:, day - start] += self._option_gains(day, ends[day], np.nan_to_num(moves[:, [day]]), vols)
            gains *= present
            whole = np.abs(weight * present).sum(axis=0) > NEARLY_ALL * np.abs(weight).sum(axis=0)
            table[:, days] = np.where(whole, np.vstack([gains.sum(axis=0), layout.by_desk @ gains]), np.nan)
        return table

    def _option_gains(self, day: int, end: int, moves: np.ndarray, vols: Callable[[str], np.ndarray]) -> np.ndarray:
        held, elapsed = self.on(day), (self.days[end] - self.days[day]).astype(int)
        held = replace(held, options=marked(held.options, self.on(end).options))
        return held.option_gains(moves, lambda name: vols(name)[day], elapsed, np.arange(len(held.weight))).ravel()


class Book:
    """Each date gives the whole book, which is held from that date's close until the next date's."""

    def __init__(self, positions: Positions, quotes: Quotes, rules: PortfolioSettings, standing: bool = False) -> None:
        """A `standing` book is read night after night, so an option in it may since have expired."""
        self.quotes, self.rules, self.given_capital, self.name = quotes, rules, rules.capital, positions.name
        self.notices, self.last_day = list(positions.notices), quotes.last_day
        rows = positions.rows[positions.rows["date"] <= self.last_day]
        if rows.empty:
            raise DataError(
                f"the weights begin on {positions.rows['date'].min():%Y-%m-%d}, after {self.last_day}; "
                "give later prices or earlier weights"
            )
        if len(later := positions.rows["date"].drop(rows.index)):
            self.notices.append(
                f"{self.name}: the rows from {later.min():%Y-%m-%d} on are after the last price, and were left out; "
                f"to hold them now, date them {self.last_day}"
            )
        self.dates = np.unique(rows["date"].to_numpy().astype("datetime64[D]"))
        self.desks = sorted(set(rows["desk"]) - {""})
        """With those that hold nothing."""
        rows = self._unexpired(rows[rows["amount"] != 0], standing)
        if rows.empty:
            what = "nothing" if positions.rows["contract"].eq("").all() else "nothing that has not expired"
            raise DataError(f"the weights hold {what} up to {self.last_day}; give later prices or earlier weights")
        try:
            self.rows, self.currency = with_terms(rows, quotes, rules.currency)
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None
        self.layout = layout_of(self.rows, quotes, self.currency)
        self._line_of = pd.MultiIndex.from_frame(self.layout.lines).get_indexer(
            pd.MultiIndex.from_frame(self.rows[LINE])
        )
        self._date_of = self.rows["period"].to_numpy()
        self._exchange = self._worth_of("stated_in") / self._worth_of("currency")
        self.contracts, self.on = self._contracts(), cache(self._on)

    @property
    def dated(self) -> bool:
        return bool(self.dates[0] > np.datetime64(ALWAYS))

    @cached_property
    def proxies(self) -> dict[str, str]:
        """Those that the user named for assets which have prices of their own."""
        named = self.rows[(self.rows["proxy"] != "") & (self.rows["factor"] == self.rows["asset"])]
        return dict(zip(named["asset"], named["proxy"], strict=True))

    def _on(self, day: np.datetime64) -> tuple[Exposures, float | None]:
        """What is held from the close of a day, at that day's prices, and the capital."""
        valuation = self._valued(np.array([day]))
        return valuation.on(0), None if np.isnan(valuation.capital[0]) else float(valuation.capital[0])

    def history(self, days: np.ndarray) -> Valuation:
        """Before its first date, or without one, the book is taken to have had the same weights all along."""
        valued_on, place = np.unique(
            np.maximum(days, self.dates[0] if self.dated else self.last_day), return_inverse=True
        )
        valued = self._valued(valued_on)
        tables: dict[str, Any] = {
            name: table[place] if len(table) > 1 else np.broadcast_to(table, (len(days), *table.shape[1:]))
            for name, table in valued._asdict().items()
            if name in ("weight", "sensitivity", "capital", "spans")
        }
        return valued._replace(days=days, **tables)

    def _unexpired(self, rows: pd.DataFrame, standing: bool) -> pd.DataFrame:
        """The rows, with their `period` among the dates and the day on which they were `opened`."""
        period = np.searchsorted(self.dates, rows["date"].to_numpy().astype("datetime64[D]"))
        rows = rows.assign(period=period, opened=rows["date"] if self.dated else pd.Timestamp(self.last_day))
        if len(past := rows[rows["expiry"] < rows["opened"]]) and not standing:
            row = past.iloc[0]
            raise DataError(
                f"{self.name}: {row['label']} expired on {row['expiry']:%Y-%m-%d}, before the positions' day, "
                f"{row['opened']:%Y-%m-%d}; correct its expiry, or take it out"
            )
        if len(gone := rows[rows["expiry"] < np.append(self.dates[1:], self.last_day + 1)[period]][::-1]):
            names = gone["label"] + gone["expiry"].dt.strftime(" (%Y-%m-%d)")
            self.notices.append(f"{self.name}: expired, and left out from then on, with no delivery: {listed(names)}")
        return rows[~(rows["expiry"] <= rows["opened"])]

    def _contracts(self) -> Contracts | None:
        rows = self.rows
        if not (option := rows["contract"] != "").any():
            return None
        # Without a price, the value tells it, if there is no doubt of its currency.
        at_home = rows["currency"].eq(self.currency or "") & (self._exchange == 1) & ~rows["in_pence"]
        each = (rows["value"] / rows["amount"] / rows["multiplier"]).abs().where(at_home & rows["value"].ne(0))
        price = (rows["price"] * self._exchange * np.where(rows["in_pence"], 100, 1)).fillna(each)
        rows = rows.assign(price=price, line=self._line_of, contract=rows["asset"] + " " + rows["contract"])
        try:
            contracts = Contracts(rows[option], self.quotes, self.rules)
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None
        self.notices += contracts.notices(len(self.dates) - 1)
        return contracts

    def _valued(self, days: np.ndarray) -> Valuation:
        lines, current = self.layout.lines, np.maximum(np.searchsorted(self.dates, days, side="right") - 1, 0)
        weight, money, units, dv01, stated = (table[current] for table in self._amounts)
        worth = self._worth(list(lines["currency"]), days)
        value = money + dv01 * VALUE_OF_A_DV01
        sensitivity = money - dv01 / BASIS_POINT
        if units.any():
            closes = self.quotes.closes(list(lines["factor"]), days)
            value = value + units * closes
            sensitivity = sensitivity + units * np.where(lines["factor"].isin(self.quotes.levels), 1, closes)
        cash = (lines["factor"].eq("") & lines["currency"].eq(self.currency or "")).to_numpy()
        gross = np.abs(value * worth)[:, ~cash].sum(axis=1) + np.abs(value[:, cash].sum(axis=1))
        options, day = self.contracts.held(days, current) if self.contracts else (NO_OPTIONS.copy(), np.zeros(0, int))
        cells = day, options["line"]
        np.add.at(value, cells, options["units"] * options["price"])
        sizes = np.abs(options["units"]) * np.maximum(options["price"], _LEAST_PRICE * options["spot"])
        np.add.at(gross, day, sizes * worth[cells])
        capital = self._capital(gross, np.abs(weight).sum(axis=1), (stated * worth).sum(axis=1))
        share = np.nan_to_num(worth / capital[:, None])
        options["units"] *= share[cells]
        spans = np.searchsorted(day, np.arange(len(days))[:, None] + [0, 1])
        tables = weight + value * share, weight + sensitivity * share, capital
        return Valuation(self.layout, *tables, spans, options, days, self.quotes)

    def _capital(self, gross: np.ndarray, weights: np.ndarray, stated: np.ndarray) -> np.ndarray:
        """As given, or else what weights and their values imply, or else the gross value."""
        if self.given_capital:
            return np.full(len(gross), float(self.given_capital))
        capital = np.where(weights > 0, stated / np.where(weights > 0, weights, 1), np.where(gross > 0, gross, np.nan))
        if (np.isnan(capital) & (gross > 0)).any():
            raise DataError(f"{self.name}: some rows are weights and others are not; give --capital to join them")
        return capital

    @cached_property
    def _amounts(self) -> np.ndarray:
        """[5, dates, lines]: weights; money, units and DV01 in the line's currency; the value beside the weights."""
        rows, amount, measure = self.rows, self.rows["amount"].to_numpy(), self.rows["measure"].to_numpy()
        exchange, worth = self._exchange, self._worth_of("currency")
        counted = (measure == "quantity") & rows["contract"].eq("").to_numpy()
        units = amount * rows["multiplier"].fillna(1).to_numpy()
        parts = [
            amount * (measure == "weight"),
            amount * exchange * (measure == "position"),
            np.where(counted, units * self._scales(counted), 0) if counted.any() else 0,
            amount * exchange * (measure == "dv01"),
            np.where(measure == "weight", rows["value"].abs() * exchange, 0),
        ]
        self._check_values(exchange, worth)
        self._check_weights(amount * (measure == "weight"), parts[-1] * worth)
        tables = np.zeros((len(parts), len(self.dates), len(self.layout.lines)))
        for table, part in zip(tables, parts, strict=True):
            np.add.at(table, (self._date_of, self._line_of), part)
        return tables

    def _check_values(self, exchange: np.ndarray, worth: np.ndarray) -> None:
        """A value must be its quantity times its price, which may be in the value's currency or in the asset's."""
        rows = self.rows
        value = rows["value"].abs() * exchange
        implied = (rows["quantity"] * rows["price"] * rows["multiplier"].fillna(1)).abs()
        bond = rows["kind"] == Kind.BOND
        # Brokers convert at rates of their own, and add a bond's accrued interest.
        leeway = np.where(bond | (exchange != 1), 0.15, 0.03) * value + 1e-4 * (value * worth).sum() / worth
        in_hundredths = bond | (rows["currency"].isin(HUNDREDTHS.values()) & rows["stated_in"].ne(rows["currency"]))
        scales = (1, exchange, np.where(in_hundredths, 0.01, 1), np.where(bond, 0.01 * exchange, 1))
        misfit = np.all([(implied * scale - value).abs() > leeway for scale in scales], axis=0)
        misfit &= rows["measure"].ne("dv01") & rows["factor"].ne("") & (value > 0) & (implied > 0)
        misfit &= rows["funded"] | rows["multiplier"].notna()
        if misfit.any():
            row = misfit.idxmax()
            raise DataError(
                f"{self.name}: {rows['label'][row]} has a value of {abs(rows['value'][row]):,.2f}, but its quantity "
                f"and price come to {implied[row]:,.2f}; correct one of them, or give its multiplier, its type or the "
                "currency of each"
            )

    def _check_weights(self, weights: np.ndarray, values: np.ndarray) -> None:
        """Beside their values, weights must all be of the same capital."""
        both = pd.DataFrame({"weight": np.abs(weights), "value": values})[values > 0]
        totals = both.groupby(self._date_of[values > 0]).transform("sum")
        misfit = (both["value"] / totals["value"] * totals["weight"] - both["weight"]).abs() - 0.1 * both["weight"]
        if misfit.max() > 0.01:
            raise DataError(
                f"{self.name}: the weight of {self.rows['asset'].iloc[misfit.idxmax()]} does not fit its value, as "
                "when each account has weights of its own; remove the weights, or add a column account"
            )

    def _scales(self, counted: np.ndarray) -> np.ndarray:
        """Per row, the money that one point of its factor's close is worth to one unit."""
        rows, (codes, factors) = self.rows, pd.factorize(self.rows["factor"])
        closes = self.quotes.closes(list(factors), self._opening_days)[self._date_of, codes]
        exchange, pence = self._exchange, np.where(rows["in_pence"], 100, 1)
        priced = counted & rows["price"].notna() & ~rows["factor"].isin(self.quotes.levels)
        scales = np.where(priced, rows["price"] * exchange / np.where(priced, closes, 1), 1 / pence)
        own = counted & (rows["factor"] == rows["asset"])
        latest = self._date_of == len(self.dates) - 1
        if (other_unit := own & (not self.dated) & (scales > _ANOTHER_UNIT)).any():
            raise DataError(
                f"{self.name}: the price given for {rows['asset'][other_unit].iloc[0]} is {scales[other_unit][0]:,.0f} "
                "times its last close; if it is in pence write GBp as its currency, or else give its value"
            )
        if (far := own & latest & (np.abs(np.log(scales * pence)) > np.log(_FAR_FROM_THE_CLOSE))).any():
            self.notices.append(
                f"{self.name}: the price given for {listed(rows['asset'][far].unique())} is far from the last close, "
                "and was used; check the ticker and the unit"
            )
        if (own & ~priced & ~latest & ~rows["factor"].isin(self.quotes.levels)).any():
            self.notices.append(
                f"{self.name}: earlier quantities were valued at the closes, which is wrong if those were adjusted for "
                "later splits or dividends; add a price column"
            )
        return scales

    @property
    def _opening_days(self) -> np.ndarray:
        return self.dates if self.dated else np.array([self.last_day])

    def _worth_of(self, column: str) -> np.ndarray:
        """Per row, that of one of its currencies on its date."""
        codes, currencies = pd.factorize(self.rows[column])
        return self._worth(list(currencies), self._opening_days)[self._date_of, codes]

    def _worth(self, currencies: Sequence[str], days: np.ndarray) -> np.ndarray:
        """[days, currencies]: one unit in the reporting currency."""
        codes, distinct = pd.factorize(pd.Series(currencies))
        worth = np.ones((len(days), len(distinct)))
        for place, currency in enumerate(distinct):
            if rates := _route(currency, self.currency, self.quotes):
                worth[:, place] = (self.quotes.closes(list(rates), days) ** list(rates.values())).prod(axis=1)
        return worth[:, codes]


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
    positions = read_positions(given, settings.data, columns=portfolio.columns, priced=set(quotes.assets))
    return Book(positions, quotes, portfolio, standing)


def layout_of(rows: pd.DataFrame, quotes: Quotes, reporting: str | None) -> Layout:
    """Of the distinct lines among `rows`."""
    lines = rows[LINE].drop_duplicates(ignore_index=True)
    routes = {
        currency: rates for currency in lines["currency"].unique() if (rates := _route(currency, reporting, quotes))
    }
    pairs = [pair for rates in routes.values() for pair in rates]
    factors = tuple(dict.fromkeys([*lines["factor"][lines["factor"] != ""], *pairs]))
    if not factors:
        raise DataError("the portfolio holds only cash in the reporting currency, so it has no risk; add a position")
    legs = np.array([[rates.get(factor, 0) for factor in factors] for rates in routes.values()], float)
    names = {code: min(rates) if len(rates) == 1 else f"{code}{reporting}" for code, rates in routes.items()}
    return Layout(lines, factors, np.isin(factors, list(quotes.levels)), names, legs.reshape(-1, len(factors)))


def _route(currency: str, reporting: str | None, quotes: Quotes) -> Route:
    if not currency or not reporting or currency == reporting:
        return {}
    return route(currency, reporting, (asset for asset in quotes.assets if asset not in quotes.levels))
