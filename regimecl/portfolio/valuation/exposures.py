"""What a book gains when its risk factors move. Everything else about a book is said in these terms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from regimecl.io.dtypes import TEXT
from regimecl.portfolio.valuation import options, pricing

VolMoves = Callable[[str], ArrayLike]
"""For an underlying's name, the log change of its implied volatility in each scenario."""


def unmoved(_: str) -> float:
    return 0.0


@dataclass(frozen=True, eq=False)
class Layout:
    """A book's lines, and the risk factors that they depend on: assets, levels and exchange rates."""

    lines: pd.DataFrame
    """`desk`, `asset`, `currency` and `funded`, and the `factor` that moves it, which is empty for cash. An option is
    part of its underlying's line."""
    factors: tuple[str, ...]
    is_level: np.ndarray
    """Per factor."""
    rates: dict[str, str]
    """By foreign currency, the name under which its risk is shown."""
    legs: np.ndarray
    """[foreign currencies, factors]: the power of each rate in a currency's worth."""

    @cached_property
    def factor_of(self) -> np.ndarray:
        """Per line; -1 for cash."""
        return pd.Index(self.factors).get_indexer(self.lines["factor"])

    @cached_property
    def currency_of(self) -> np.ndarray:
        """Per line; -1 for the reporting currency."""
        return pd.Index(list(self.rates), dtype=TEXT).get_indexer(self.lines["currency"])

    @cached_property
    def desks(self) -> list[str]:
        """None are listed unless the positions name them."""
        return list(self.lines["desk"].unique()) if self.lines["desk"].ne("").any() else []

    @cached_property
    def desk_of(self) -> np.ndarray:
        return pd.factorize(self.lines["desk"])[0]

    @cached_property
    def by_desk(self) -> np.ndarray:
        """[desks, lines]: what sums the lines of each desk."""
        return np.equal.outer(np.arange(len(self.desks)), self.desk_of)

    @cached_property
    def depends(self) -> sparse.csr_array:
        """[lines, factors]: 1 where a line's worth needs that factor's price."""
        own = np.equal.outer(self.factor_of, np.arange(len(self.factors)))
        return sparse.csr_array(own | (_and_home(self.legs, 0) != 0)[self.currency_of], dtype=float)

    @cached_property
    def funded(self) -> np.ndarray:
        return self.lines["funded"].to_numpy(bool)

    def simple(self, moves: np.ndarray) -> np.ndarray:
        """Log returns [factors, scenarios] as simple ones. A level's changes stay as they are."""
        return np.expm1(moves, out=moves.astype(float), where=~self.is_level[:, None])

    def gains(self, weight: np.ndarray, sensitivity: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For log returns and levels' changes [factors, scenarios], each line's gain from its asset and its currency.

        A future has no currency risk but on its gain, which is counted with the asset.
        """
        worth = _and_home(np.exp(self.legs @ moves), 1)[self.currency_of]
        own = sensitivity * _and_home(self.simple(moves), 0)[self.factor_of] * worth
        return own, weight * self.funded[:, None] * (worth - 1)


@dataclass(frozen=True, eq=False)
class Exposures:
    """A book at one close. Each array has a value per line, as a fraction of capital."""

    layout: Layout
    weight: np.ndarray
    sensitivity: np.ndarray
    """The gain per unit of simple return, or per unit of a level, without the options."""
    options: np.ndarray = field(default_factory=options.NO_OPTIONS.copy)
    """A record of `options.FIELDS` for each."""

    def without(self, lines: np.ndarray) -> "Exposures":
        kept = self.options[~lines[self.options["line"]]]
        return replace(self, weight=self.weight * ~lines, sensitivity=self.sensitivity * ~lines, options=kept)

    @cached_property
    def held(self) -> np.ndarray:
        """Per line."""
        return np.logical_or(self.weight, self.sensitivity) | (self.by_line(1) > 0)

    @cached_property
    def needs(self) -> np.ndarray:
        """Per factor, whether some line depends on it."""
        return np.asarray(self.held @ self.layout.depends > 0)

    @property
    def needed(self) -> list[str]:
        """The names of those factors."""
        return list(compress(self.layout.factors, self.needs))

    @property
    def underlyings(self) -> list[str]:
        """The factors that options are held on."""
        return [self.layout.factors[factor] for factor in np.unique(self.layout.factor_of[self.options["line"]])]

    def by_line(self, per_option: ArrayLike) -> np.ndarray:
        return np.bincount(self.options["line"], np.broadcast_to(per_option, len(self.options)), len(self.weight))

    def gains(self, moves: np.ndarray, vols: VolMoves = unmoved, days: ArrayLike = 0) -> tuple[np.ndarray, np.ndarray]:
        """As `Layout.gains`. Options also feel their `vols`, and the calendar `days` that pass."""
        own, exchange = self.layout.gains(self.weight[:, None], self.sensitivity[:, None], moves)
        own += self.option_gains(moves, vols, days, np.arange(len(own)))
        return own, exchange

    def option_gains(self, moves: np.ndarray, vols: VolMoves, days: ArrayLike, group_of: np.ndarray) -> np.ndarray:
        """[groups, scenarios]: the options' part of `gains`, summed over the lines of each group."""
        layout, lines = self.layout, self.options["line"]
        if not len(lines):
            return np.zeros((1, moves.shape[1]))
        factors, factor = np.unique(layout.factor_of[lines], return_inverse=True)
        changes = np.array([np.broadcast_to(vols(name), moves.shape[1]) for name in self.underlyings])
        gains = options.gains(self.options, factor, moves[factors], changes, days)
        if layout.rates:
            gains *= _and_home(np.exp(layout.legs @ moves), 1)[layout.currency_of[lines]]
        members = np.ones(len(lines)), group_of[lines], np.arange(len(lines) + 1)
        return sparse.csc_array(members, (group_of.max() + 1, len(lines))) @ gains

    def desk_gains(self, moves: np.ndarray) -> np.ndarray:
        """[desks, scenarios]: the sum of `gains` less `option_gains`, many times faster. It overwrites `moves`."""
        layout, (by_pocket, funded) = self.layout, self._pockets
        worth, changes = np.exp(layout.legs[:, self._rates] @ moves[self._rates]), moves[layout.is_level]
        moves[layout.is_level] = 0
        np.exp(moves, out=moves)  # several times faster than expm1
        moves -= 1
        moves[layout.is_level] = changes
        local = (by_pocket[moves.dtype.type] @ moves).reshape(len(funded), len(worth) + 1, -1)
        return local[:, -1] + (local[:, :-1] * worth).sum(axis=1) + funded @ (worth - 1)

    def greeks(self) -> pd.DataFrame:
        """Per option: `delta` as an exposure, `gamma` as its change for a rise of 1%, `vega` for a point of volatility,
        and `theta` for a day."""
        spot, units = self.options["spot"], self.options["units"]
        scales = {"delta": spot, "gamma": spot**2 / 100, "vega": 0.01, "theta": 1 / pricing.YEAR}
        return pd.DataFrame({name: units * scales[name] * each for name, each in pricing.greeks(self.options).items()})

    @cached_property
    def desk_deltas(self) -> np.ndarray:
        """[desks, factors]: each desk's gain per unit of a small move, without its options."""
        by_pocket, funded = self._pockets
        own = by_pocket[np.float64].toarray().reshape(len(funded), -1, len(self.layout.factors)).sum(axis=1)
        return own + funded @ self.layout.legs

    @cached_property
    def _rates(self) -> np.ndarray:
        return np.asarray(self.layout.legs.any(axis=0))

    @cached_property
    def _pockets(self) -> tuple[dict[type, sparse.csr_array], np.ndarray]:
        """A pocket is a desk's lines in one currency: their sensitivities in each precision, and what is funded."""
        layout = self.layout
        shape = layout.desk_of.max() + 1, len(layout.rates) + 1
        pocket, priced = layout.desk_of * shape[1] + layout.currency_of % shape[1], layout.factor_of >= 0
        entries = self.sensitivity[priced], (pocket[priced], layout.factor_of[priced])
        funded = np.bincount(pocket, self.weight * layout.funded, np.prod(shape)).reshape(shape)[:, :-1]
        by_pocket = sparse.csr_array(entries, (np.prod(shape), len(layout.factors)))
        return {np.float64: by_pocket, np.float32: by_pocket.astype(np.float32)}, funded


def _and_home(rows: np.ndarray, value: float) -> np.ndarray:
    """With a last row, which the place -1 of cash or the reporting currency picks."""
    return np.vstack([rows, np.full(rows.shape[1], value)])
