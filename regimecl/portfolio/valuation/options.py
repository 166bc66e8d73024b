"""A book's options: the volatility of each, its state at any close, and what it gains from there."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.quotes import Quotes
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.wording import listed

FIELDS = pricing.TERMS | {"contract": object, "vol_source": object, "line": int, "units": float}
FIELDS |= dict.fromkeys(("price", "quote", "vol_beta", "quantity", "multiplier"), float)
"""Of options at a close, as a structured array. `units` is the share of capital that a point of the `price` is worth.
`quote` is the volatility or the price that the row gave, and `vol_beta` the part of its series' moves that it takes."""
NO_OPTIONS = np.zeros(0, list(FIELDS.items()))

_CELLS_AT_ONCE = 2**15
"""So many prices stay in the processor's cache."""
_ANOTHER_UNIT = 50


def as_options(table: pd.DataFrame) -> np.ndarray:
    options = np.zeros(len(table), NO_OPTIONS.dtype)
    for name in FIELDS.keys() & table.columns:
        options[name] = table[name]
    return options


def gains(options: np.ndarray, factor: np.ndarray, moves: np.ndarray, vols: np.ndarray, days: ArrayLike) -> np.ndarray:
    """[options, scenarios], as shares of capital, after some `days`.

    `moves` and `vols` are log changes [underlyings, scenarios], of which each option has the row `factor`.
    """
    table, step = np.empty((len(options), moves.shape[1])), _CELLS_AT_ONCE // moves.shape[1] + 1
    for first in range(0, len(options), step):
        some, rows = options[first : first + step, None], factor[first : first + step]
        vol = some["implied_vol"] * np.exp(some["vol_beta"] * vols[rows])
        table[first : first + step] = some["units"] * (pricing.price(some, moves[rows], vol, days) - some["price"])
    return table


def vols_in(options: np.ndarray, others: np.ndarray, fresh: bool = False) -> np.ndarray:
    """The volatility that each contract has among `others`, or NaN. A `fresh` one is from a quote that has changed."""
    places = {contract: place for place, contract in enumerate(others["contract"])}
    place = np.array([places.get(contract, -1) for contract in options["contract"]], int)
    vol, quote = (np.append(others[name], np.nan)[place] for name in ("implied_vol", "quote"))
    return np.where((quote > 0) & (quote != options["quote"]), vol, np.nan) if fresh else vol


def marked(options: np.ndarray, later: np.ndarray) -> np.ndarray:
    """For a P&L: an option that the `later` book quotes anew ends at that volatility, whatever its series did."""
    options, vol = options.copy(), vols_in(options, later, fresh=True)
    quoted = ~np.isnan(vol)
    options["implied_vol"][quoted], options["vol_beta"][quoted] = vol[quoted], 0
    return options


class Contracts:
    """The rows of a book that are options."""

    def __init__(self, rows: pd.DataFrame, quotes: Quotes, rules: PortfolioSettings) -> None:
        """Beside their terms, the rows have their `line`, and the day on which they were `opened`, before expiry."""
        if unknown := [asset for asset in rules.dividend_yields if asset not in quotes.assets]:
            hint = suggestion(unknown[0], quotes.assets)
            raise SettingsError(f"portfolio.dividend_yields: there is no asset {unknown[0]!r}; {hint}")
        self.quotes, self.series_days = quotes, rules.implied_days
        self._codes, self._assets = pd.factorize(rows["asset"])
        self._opened, self._expiry = (rows[name].to_numpy().astype("datetime64[D]") for name in ("opened", "expiry"))
        self._periods = pd.DataFrame({"period": rows["period"].to_numpy(), "row": range(len(rows))})
        stated = rows["implied_vol"].fillna(rows["price"])
        carry = rows["asset"].map(rules.dividend_yields).fillna(rules.rate * rows["on_future"])
        table = rows.assign(quantity=rows["amount"], quote=stated, rate=rules.rate, dividend_yield=carry)
        table["vol_source"] = np.select([rows["implied_vol"].notna(), stated.notna()], ["row", "price"], "series")
        self._terms = as_options(table)
        self._terms["units"] = rows["amount"] * rows["multiplier"] / np.where(rows["in_pence"], 100, 1)

        opening = self._state(np.arange(len(rows)), self._opened)
        far = np.abs(np.log(opening["strike"] / opening["spot"])) > np.log(_ANOTHER_UNIT)
        _refuse(rows, opening, far, "has a strike of {strike:g}, and a close of {spot:g}; give both in one unit")
        solved = rows["implied_vol"].isna().to_numpy() & (opening["quote"] > 0)
        self._terms["implied_vol"][solved] = pricing.implied_vol(opening[solved], opening["quote"][solved])
        _refuse(
            rows,
            opening,
            solved & np.isnan(self._terms["implied_vol"]),
            "has a price of {quote:g}, which no volatility explains at a strike of {strike:g} and a close of {spot:g}; "
            "give the price of one unit at that close, or its implied_vol",
        )
        _refuse(
            rows,
            opening,
            ~solved & np.isnan(opening["implied_vol"]),
            "has no volatility; give its implied_vol or its price, or an implied series that is named after its "
            "underlying and reaches its date",
        )
        self._terms["implied_vol"] = np.where(solved, self._terms["implied_vol"], opening["implied_vol"])

    def held(self, days: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The options that are alive at the close of each day, one day after another, and the place of each one's day.

        `periods` has each day's place among the book's dates. Their `units` are still of their own currency.
        """
        pairs = pd.DataFrame({"period": periods, "day": range(len(days))}).merge(self._periods)
        day, row = pairs[["day", "row"]].to_numpy()[self._expiry[pairs["row"]] > days[pairs["day"]]].T
        options = self._state(row, days[day])
        options["price"] = pricing.price(options)
        return options, day

    def notices(self, period: int) -> Iterator[str]:
        """Of the latest `period`."""
        quotes, from_series = self.quotes, np.isnan(self._terms["quote"]) & (self._periods["period"] == period)
        assets = self._assets[np.unique(self._codes[from_series])]
        if late := [asset for asset in assets if not quotes.implied.reaches(asset, quotes.days(asset)[-1])]:
            yield f"the implied series of {listed(late)} is older than the last price, and values options as it stands"

    def _state(self, row: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Of each row on its day. A volatility that the row gave has since moved with its series."""
        options, implied = self._terms[row], self.quotes.implied
        options["days"] = (self._expiry[row] - days).astype(int)
        options["vol_beta"] = np.sqrt(np.minimum(self.series_days / options["days"], 1))
        (spot, level, change), opened = np.zeros((3, len(row))), self._opened[row]
        for code, own in pd.Series(row).groupby(self._codes[row]).indices.items():
            asset, on = self._assets[code], days[own]
            spot[own], level[own] = self.quotes.closes([asset], on)[:, 0], implied.levels(asset, on)
            if (opened[own] != on).any():
                change[own] = implied.changes(asset, opened[own], on, hindsight=False)
        moved = options["implied_vol"] * np.exp(options["vol_beta"] * np.nan_to_num(change))
        options["spot"], options["implied_vol"] = spot, np.where(np.isnan(options["quote"]) & (level > 0), level, moved)
        return options


def _refuse(rows: pd.DataFrame, options: np.ndarray, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        first = faulty.argmax()
        raise DataError(
            f"{rows['label'].iloc[first]} {fault.format(**{name: options[name][first] for name in FIELDS})}"
        )
