"""What a book gains when its risk factors move. Everything else about a book is said in these terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from regimecl.errors import DataError
from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.options import vols_in
from regimecl.portfolio.valuation.quotes import Quotes

LINE = ["desk", "asset", "currency", "funded", "factor"]
"""What tells one line of a book from another. Cash has no `factor`, and an option is part of its underlying's line."""
VolMoves = Callable[[str], ArrayLike]
"""For an underlying's name, the log change of its implied volatility in each scenario."""

_CELLS_AT_ONCE = 2**15
"""So many options' prices stay in the processor's cache."""


class Layout:
    """A book's lines, and the risk factors that they depend on: assets, levels and exchange rates.

    Attributes:
        rates: By foreign currency, the name under which its risk is shown.
        own: [lines, factors], 1 where the factor is the line's own.
        legs: [lines, factors], the power of each rate in the worth of the line's currency.
        depends: [lines, factors], 1 where either is not 0.
        borrowed: Per line, whether it moves by another asset's prices.
        desks: None are listed unless the positions name them.
        groups: [the book and then each desk, lines], which sums their lines.
    """

    def __init__(self, rows: pd.DataFrame, quotes: Quotes, reporting: str) -> None:
        self.quotes = quotes
        self.lines = lines = rows[LINE].drop_duplicates(ignore_index=True)
        routes = {code: rates for code in lines["currency"].unique() if (rates := quotes.route(code, reporting))}
        self.rates = {code: min(rates) if len(rates) == 1 else code + reporting for code, rates in routes.items()}
        legs = pd.DataFrame(list(routes.values()), list(routes))
        self.factors = pd.Index(filter(None, dict.fromkeys([*lines["factor"], *legs])))
        if self.factors.empty:
            raise DataError("it holds only cash in the reporting currency, so it has no risk; add a position")
        self.is_level = self.factors.isin(quotes.levels)
        own = np.equal.outer(self.factors.get_indexer(lines["factor"]), range(len(self.factors)))
        powers = np.nan_to_num(legs.reindex(lines["currency"], columns=self.factors).to_numpy(float))
        matrices = own, powers, own | (powers != 0)
        self.own, self.legs, self.depends = (sparse.csr_array(matrix, dtype=np.float32) for matrix in matrices)
        self.desks: list[str] = list(lines["desk"].unique()) if lines["desk"].ne("").any() else []
        self.groups = np.array([np.ones(len(lines)), *(lines["desk"] == desk for desk in self.desks)], np.float32)
        self.borrowed = ((lines["factor"] != lines["asset"]) & (lines["factor"] != "")).to_numpy()
        self.funded = lines["funded"].to_numpy(bool)

    def simple(self, moves: np.ndarray) -> np.ndarray:
        """[factors, scenarios]: simple returns, or a level's changes."""
        with np.errstate(over="ignore"):  # a level's change is put back
            simple = np.exp(moves)  # several times faster than expm1
        simple -= 1
        simple[self.is_level] = moves[self.is_level]
        return simple

    def worth(self, moves: np.ndarray) -> np.ndarray | int:
        """[lines, scenarios]: what the worth of each line's currency is multiplied by."""
        return np.exp(self.legs @ moves) if self.rates else 1


@dataclass(frozen=True, eq=False)
class Exposures:
    """A book at one close, in fractions of capital.

    Its methods take `moves` [factors, scenarios], which are log returns or a level's changes, and give gains by
    [lines, scenarios].
    """

    layout: Layout
    weight: np.ndarray
    """Each line's value."""
    sensitivity: np.ndarray
    """Each line's gain per unit of simple return, or per unit of a level, without its options."""
    options: np.ndarray
    """A record of `options.FIELDS` for each."""

    @cached_property
    def held(self) -> np.ndarray:
        """Per line."""
        held = np.logical_or(self.weight, self.sensitivity)
        held[self.options["line"]] = True
        return held

    @cached_property
    def needs(self) -> np.ndarray:
        """Per factor, whether some line depends on it."""
        return self.held @ self.layout.depends > 0

    @property
    def needed(self) -> pd.Index:
        """The names of those factors."""
        return self.layout.factors[self.needs]

    @cached_property
    def underlyings(self) -> np.ndarray:
        """Each option's factor, by name."""
        return self.layout.lines["factor"].to_numpy()[self.options["line"]]

    @cached_property
    def deltas(self) -> np.ndarray:
        """[groups, factors]: the gain per unit of a small move, without the options."""
        layout = self.layout
        return layout.groups * self.sensitivity @ layout.own + layout.groups * self.weight * layout.funded @ layout.legs

    def without(self, lines: np.ndarray) -> Self:
        kept = self.options[~lines[self.options["line"]]]
        return replace(self, weight=self.weight * ~lines, sensitivity=self.sensitivity * ~lines, options=kept)

    def at_volatilities(self, vols: np.ndarray) -> Self:
        """For a P&L from today's prices: each option ends at its one of `vols`, or for NaN as its series takes it."""
        options = self.options.copy()
        given = ~np.isnan(vols)
        options["implied_vol"][given] = vols[given]
        options["vol_beta"][given] = 0
        return replace(self, options=options)

    def realised(self, moves: np.ndarray, since: Any, until: Any, later: Any) -> np.ndarray:
        """The gains from some days to others, in which each option's volatility follows its series.

        One whose quote is new among the `later` options ends at that volatility instead.
        """
        held = self.at_volatilities(vols_in(self.options, later, requoted=True)) if len(later) else self
        quotes = self.layout.quotes
        elapsed = (until - since).astype(int)
        return held.gains(moves, lambda name: np.nan_to_num(quotes.implied.changes(name, since, until)), elapsed)

    def gains(self, moves: np.ndarray, vols: VolMoves = lambda _: 0, days: ArrayLike = 0) -> np.ndarray:
        """Options also feel their `vols`, and the calendar `days` that pass."""
        return self.linear_gains(moves) + self.option_gains(moves, vols, days)

    def linear_gains(self, moves: np.ndarray) -> np.ndarray:
        """Those of all but the options' own prices. A future has no currency risk but on its gain."""
        layout = self.layout
        gains = layout.own @ layout.simple(moves)
        gains *= self.sensitivity.astype(gains.dtype)[:, None]
        return gains * layout.worth(moves) + self.exchange_gains(moves) if layout.rates else gains

    def exchange_gains(self, moves: np.ndarray) -> np.ndarray:
        """The part of `gains` that the currencies make on the values as they stand."""
        return (self.weight * self.layout.funded)[:, None] * (self.layout.worth(moves) - 1)

    def option_gains(self, moves: np.ndarray, vols: VolMoves, days: ArrayLike) -> np.ndarray:
        """By revaluation in full. Without options it is one column of zeros."""
        options = self.options
        scenarios = moves.shape[1]
        gains = np.zeros((len(self.weight), scenarios if len(options) else 1))
        if not len(options):
            return gains
        spot_moves = self.layout.own @ moves
        step = _CELLS_AT_ONCE // (scenarios + 1) + 1
        for line, name in dict(zip(options["line"], self.underlyings, strict=True)).items():
            own = options[options["line"] == line, None]
            changes = vols(name)
            for some in np.split(own, range(step, len(own), step)):
                vol = some["implied_vol"] * np.exp(some["vol_beta"] * changes)
                prices = pricing.price(some, spot_moves[line], vol, days)
                gains[line] += some["units"].ravel() @ (prices - some["price"])
        return gains * self.layout.worth(moves)
