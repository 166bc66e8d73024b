"""The user's own trading rule: what it is told at each close, and the orders that its answers make."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS
from regimecl.errors import SettingsError, suggestion
from regimecl.evaluation.challengers.protocol import cause_of
from regimecl.evaluation.challengers.unfolding import Unfolding
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.strategies.aligned import AlignedReturns

FIGURES = pd.Index(["vol", "var_99", "es_975"])
LARGEST_GROSS = 50
"""Times the capital. Weights that come to more were meant as percent."""


@dataclass(frozen=True)
class Known:
    """What is known once the last market has closed on `date`. It covers the assets that can be traded then."""

    date: pd.Timestamp
    forecasts: pd.DataFrame
    """A row per asset: `vol`, `var_99` and `es_975` of its next session's log return, as fractions, or NaN."""
    regime: str
    """`calm`, `normal` or `crisis`."""
    returns: pd.DataFrame
    """Simple daily returns up to `date`, a column per asset; NaN on a day that an asset has no session."""


Rule: TypeAlias = Callable[[Known], Mapping[str, float] | pd.Series | float | None]


def rule_orders(
    rule: Rule, aligned: AlignedReturns, forecasts: pd.DataFrame, source: ForecastSource, first: int
) -> np.ndarray:
    """[days, assets]: the rule's weights after each day from the `first`, and NaN where it lets them drift."""
    figures = np.dstack([aligned.forecast(forecasts, column) for column in FIGURES])
    returns = np.where(aligned.traded, aligned.returns, np.nan)
    states = _states(aligned, source)
    orders = np.full_like(returns, np.nan)
    shown = np.zeros(len(aligned.assets), bool)
    for day, date in enumerate(aligned.dates[first:], first):
        if (shown != aligned.holdable[day]).any():  # even the name of a later listing is news
            shown = aligned.holdable[day]
            assets = pd.Index(list(aligned.assets[shown]), name="asset")
            past = Unfolding(aligned.days, returns[:, shown], assets)
        if not shown.any():
            continue
        known = Known(date, pd.DataFrame(figures[day, shown], assets, FIGURES), states[day], past.first(day + 1))
        try:
            if (answer := rule(known)) is not None:
                orders[day] = 0.0
                orders[day, shown] = _weights(answer, assets, aligned.assets)
        except Exception as error:
            raise SettingsError(f"the rule failed at the close of {date:%Y-%m-%d}: {cause_of(error)}") from error
        if (len(orders) - day) % 250 == 1:
            source.progress("rule", (day + 1) / len(orders))
    if np.isnan(orders).all():
        raise SettingsError("the rule returned None on every day; return weights, such as {'AAPL': 0.5}")
    return orders


def _states(aligned: AlignedReturns, source: ForecastSource) -> np.ndarray:
    """Per day. A trade at the day's own close cannot know a regime that a later market's close reveals."""
    lead_market = source.panel.markets[source.panel.assets.index(source.lead)]
    too_soon = not source.settings.portfolio.trading.delay and lead_market not in aligned.panel.markets
    known = source.regimes["detected"].searchsorted(aligned.dates, side="left" if too_soon else "right")
    return np.append("normal", source.regimes["state"])[known]


def _weights(answer: Any, assets: pd.Index, every: pd.Index) -> np.ndarray:
    """One for each of `assets`."""
    if isinstance(answer, Real) and len(assets) == 1:
        answer = {assets[0]: answer}
    if not isinstance(answer, Mapping | pd.Series):
        raise SettingsError(
            f"it returned a {type(answer).__name__}; return a mapping or Series from asset to weight, or None to hold"
        )
    if isinstance(answer, pd.Series):
        names = answer.index
        given = answer.to_numpy(float)
    else:
        names = pd.Index(list(answer), dtype=object)
        given = np.array(list(answer.values()), float)
    if names.has_duplicates or given.ndim > 1:
        raise SettingsError("it returned several weights for one asset; return one number for each")
    places = assets.get_indexer(names)
    held = given != 0
    for place in np.flatnonzero(held & (places < 0) | ~np.isfinite(given)):
        name = names[place]
        weight = given[place]
        if not np.isfinite(weight):
            raise SettingsError(f"the weight of {name} is {weight}; give 0 for no position")
        if name in every:
            raise SettingsError(
                f"{name} cannot be traded then, as it has under {MIN_RETURNS} returns or its prices have stopped; "
                "weigh only the assets of `forecasts.index`"
            )
        raise SettingsError(f"there is no asset {name!r} to trade; {suggestion(str(name), assets)}")
    if (gross := abs(given).sum()) >= LARGEST_GROSS:
        raise SettingsError(f"the weights come to {gross:g} times the capital; write 0.25 for a quarter")
    return np.bincount(places[held], given[held], minlength=len(assets))
