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


def check_rule(rule: Any) -> None:
    if rule is not None and (not callable(rule) or isinstance(rule, type)):
        raise SettingsError(
            f"rule must be a function from what is known at a close to weights, not a {type(rule).__name__}; "
            "give fixed or dated weights as `weights`"
        )


def tradeable_assets(source: ForecastSource) -> list[str]:
    """In the order that they can first be traded, which no later price changes. A level has no return to earn."""
    return [asset for asset in source.panel.by_seniority() if asset not in source.panel.levels]


def rule_orders(
    rule: Rule, aligned: AlignedReturns, forecasts: pd.DataFrame, source: ForecastSource, start: np.datetime64
) -> np.ndarray:
    """[days, assets]: the rule's weights after each day from `start`, and NaN where it leaves the positions alone."""
    figures = np.dstack([aligned.forecast(forecasts, column) for column in FIGURES])
    dates, states = pd.DatetimeIndex(aligned.days).as_unit("us"), _states(aligned, source)
    returns, names = np.where(aligned.traded, aligned.returns, np.nan), pd.Index(aligned.assets, name="asset")
    orders, shown = np.full(returns.shape, np.nan), None
    first = int(np.searchsorted(aligned.days, start))
    for day in range(first, len(dates)):
        if shown is None or (shown != aligned.seasoned[day]).any():  # even the name of a later listing is news
            shown = aligned.seasoned[day]
            assets = pd.Index(list(names[shown]), name="asset")
            past = Unfolding(aligned.days, returns[:, shown], assets)
        if assets.empty:
            continue
        known = Known(dates[day], pd.DataFrame(figures[day, shown], assets, FIGURES), states[day], past.first(day + 1))
        try:
            if (answer := rule(known)) is not None:
                orders[day] = 0.0
                orders[day, shown] = _weights(answer, assets, names)
        except Exception as error:
            raise SettingsError(f"the rule failed at the close of {aligned.days[day]}: {cause_of(error)}") from error
        if day % 250 == 0:
            source.progress("rule", (day - first) / (len(dates) - first))
    source.progress("rule", 1.0)
    if np.isnan(orders).all():
        raise SettingsError("the rule returned None on every day; return weights, such as {'AAPL': 0.5}")
    return orders


def _states(aligned: AlignedReturns, source: ForecastSource) -> np.ndarray:
    """Per day. A trade at the day's own close cannot know a regime that a later market's close reveals."""
    lead_market = source.panel.markets[source.panel.assets.index(source.lead)]
    too_soon = not source.settings.portfolio.trading.delay and lead_market not in aligned.panel.markets
    detected = source.regimes["detected"].to_numpy().astype("datetime64[D]")
    known = np.searchsorted(detected, aligned.days, side="left" if too_soon else "right")
    return np.append("normal", source.regimes["state"].to_numpy(object))[known]


def _weights(answer: Any, assets: pd.Index, every: pd.Index) -> np.ndarray:
    """One for each of `assets`."""
    if isinstance(answer, Real) and len(assets) == 1:
        answer = {assets[0]: answer}
    if not isinstance(answer, Mapping | pd.Series):
        raise SettingsError(
            f"it returned a {type(answer).__name__}; return a mapping or Series from asset to weight, or None to hold"
        )
    names = answer.index if isinstance(answer, pd.Series) else pd.Index(list(answer), dtype=object)
    given = np.array(answer if isinstance(answer, pd.Series) else list(answer.values()), float)
    places = assets.get_indexer(names)
    if names.has_duplicates or given.shape != places.shape:
        raise SettingsError("it returned several weights for one asset; return one number for each")
    if (odd := ~np.isfinite(given)).any():
        raise SettingsError(f"the weight of {names[odd.argmax()]} is {given[odd][0]}; give 0 for no position")
    if (unknown := (places < 0) & (given != 0)).any():
        if (name := names[unknown.argmax()]) in every:
            raise SettingsError(
                f"{name} cannot be traded then, as it has under {MIN_RETURNS} returns or its prices have stopped; "
                "weigh only the assets of `forecasts.index`"
            )
        raise SettingsError(f"there is no asset {name!r} to trade; {suggestion(str(name), assets)}")
    if (gross := np.abs(given).sum()) >= LARGEST_GROSS:
        raise SettingsError(f"the weights come to {gross:g} times the capital; write 0.25 for a quarter")
    weights = np.zeros(len(assets))
    weights[places[places >= 0]] = given[places >= 0]
    return weights
