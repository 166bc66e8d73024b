"""Rules that turn risk forecasts into exposure, traded with costs beside the book itself and GARCH."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.risk.walk import joint_risk
from regimecl.portfolio.strategies.accounts import check_timing, trade
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.portfolio.strategies.performance import Performance, sharpe_words
from regimecl.portfolio.strategies.rule import Rule, rule_orders
from regimecl.portfolio.valuation.book import Book
from regimecl.portfolio.valuation.weights import plain_weights
from regimecl.progress import Progress
from regimecl.schema import comma_separated
from regimecl.settings import GARCH, Config, Settings
from regimecl.settings.dates import DateLike
from regimecl.settings.portfolio import StrategySettings
from regimecl.wording import listed

VOL_TARGET = "vol-target"
VAR_LIMIT = "var-limit"
BUY_AND_HOLD = "buy-and-hold"
OWN_RULE = "rule"
DATED_WEIGHTS = "dated-weights"
MONTH = 21


@dataclass(frozen=True, repr=False)
class StrategyBacktest(Performance):
    """Strategies are named `vol-target:MODEL`, `var-limit:MODEL`, `buy-and-hold` and, for your own, `rule:MODEL`.

    The row `buy-and-hold` is the book as given. If its weights change, a column `label` calls it `dated-weights`.
    """

    _book_label: str = BUY_AND_HOLD
    """What a reader is told that the book is. Programs look it up under its one name."""

    def __repr__(self) -> str:
        return super().__repr__().replace(BUY_AND_HOLD, self._book_label)

    def verdict(self) -> str:
        """What your rule and the first model's two strategies did, a line each."""
        summary = self.summary()
        rules = self.settings.portfolio.strategy
        held = summary.loc[BUY_AND_HOLD]
        lines = []
        for rule, rows in summary.drop(BUY_AND_HOLD).groupby(lambda name: name.partition(":")[0], sort=False):
            row = rows.iloc[0]
            kept = f"ran at {row['yearly_vol']:.1%} volatility"
            if rule == VOL_TARGET:
                kept += f" against a target of {rules.target_vol:.1%}"
            if rule == VAR_LIMIT:
                kept = f"lost more than its {rules.var_limit:.1%} limit on {row['beyond_limit']:.2%} of days"
            lines.append(
                f"{row.name} {kept}. It returned {row['return']:.1%} a year with a deepest fall of "
                f"{row['max_drawdown']:.1%}, against {held['return']:.1%} and {held['max_drawdown']:.1%} for "
                f"{BUY_AND_HOLD}; {sharpe_words(row)}."
            )
        return "\n".join(lines).replace(BUY_AND_HOLD, self._book_label)

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report draws: `run.extras |= result.extras()`."""
        tables = self._extras("strategy")
        labels = {column: {BUY_AND_HOLD: self._book_label} for column in ("strategy", "against")}
        return {name: table.replace(labels).drop(columns="label", errors="ignore") for name, table in tables.items()}

    def _measures(self, strategy: str, inside: np.ndarray | slice) -> dict[str, Any]:
        rules = self.settings.portfolio.strategy
        returns = self.returns[strategy]
        monthly = returns.rolling(MONTH).std()[inside] * self.sessions_per_year**0.5
        measures = super()._measures(strategy, inside)
        measures["vol_miss"] = measures["yearly_vol"] - rules.target_vol
        measures["monthly_vol_miss"] = abs(monthly - rules.target_vol).mean()
        measures["beyond_limit"] = (returns[inside] < -rules.var_limit).mean()
        if self._book_label != BUY_AND_HOLD:
            measures["label"] = strategy.replace(BUY_AND_HOLD, self._book_label)
        return measures


def backtest_strategy(
    source: Any = None,
    weights: Weights | None = None,
    *,
    models: str | Sequence[str] | None = None,
    target_vol: float | None = None,
    var_limit: float | None = None,
    max_leverage: float | None = None,
    cost_bps: float | None = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
    rule: Rule | None = None,
) -> StrategyBacktest:
    """Scale a portfolio to a volatility target, cut it to a VaR limit, or trade your own rule, on a model's forecasts.

    A decision made on a day's close is traded at the next close, and earns from there on. `vol-target` holds
    the target over the book's forecast volatility. `var-limit` holds the book, or less where its VaR would exceed the
    limit. `buy-and-hold` drifts, and trades again only when dated weights change. A rule's rival is the same rule on
    GARCH, and GARCH's is buy-and-hold.

    Args:
        source: Prices (the sample by default), a Run or a Store.
        weights: The book, in fractions of capital; by default that of the settings, or else the lead asset alone.
        models: Whose forecasts are used; by default the champion's. gjr-fhs always runs too.
        target_vol: The yearly volatility to aim at, as a fraction.
        var_limit: The largest one-day 99% VaR, as a fraction of capital.
        max_leverage: The largest gross exposure of those two strategies, in multiples of capital.
        cost_bps: The cost of a trade, in basis points of its value.
        start: The first day on which a decision is made.
        until: The last day that is read, inclusive.
        lead: The asset that regimes are read from.
        seed: Determines every random choice.
        config: A TOML file of settings, or a mapping of the same shape.
        progress: Called with a stage's name and the fraction of it that is done.
        rule: Called once after each close, with an object whose `date`, `forecasts` (the first model's), `regime` and
            `returns` are all that is known then. It returns weights by asset, as fractions of capital, or None to let
            the positions drift. It may hold the assets of `weights`, or without those, any asset.

    Returns:
        A `StrategyBacktest`, whose returns are simple, net of costs, and fractions of capital.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> result = rcl.backtest_strategy(prices, {"JPM": 0.6, "KO": 0.4}, target_vol=0.1, until="1992")
        >>> "buy-and-hold" in result.returns
        True
    """
    if rule is not None and (not callable(rule) or isinstance(rule, type)):
        raise SettingsError(
            f"rule must be a function from what is known at a close to weights, not a {type(rule).__name__}; "
            "give fixed or dated weights as `weights`"
        )
    rules = {"target_vol": target_vol, "var_limit": var_limit, "max_leverage": max_leverage}
    portfolio = {"strategy": rules, "trading": {"cost_bps": cost_bps}}
    opened = ForecastSource.of(source, config, progress, portfolio, start=start, until=until, lead=lead, seed=seed)
    settings = opened.settings
    panel = opened.panel
    given = opened.book(weights)
    holdings = given or opened.book({opened.lead: 1.0})
    assert holdings is not None
    dated = plain_weights(holdings)
    # In the order that they can first be traded, which no later price changes. A level has no return to earn.
    tradeable = [asset for asset in panel.by_seniority() if asset not in panel.levels]
    aligned = AlignedReturns(opened.prices, tradeable if rule and not given else list(dated))
    check_timing(aligned, settings.portfolio.trading)
    by_day = dated.reindex(aligned.days, method="ffill").reindex(columns=aligned.assets)
    book = by_day.fillna(0).to_numpy().copy()

    names = comma_separated(models) or [opened.champion]
    if not all(names):
        raise SettingsError(f"models: {models!r} holds an empty name; write them as A,B")
    first_day = opened.first_day
    forecasts = opened.forecasts(list(dict.fromkeys([*names, GARCH])))
    risks = {}
    for model, table in forecasts.items():
        if len(table) and (lacking := [name for name in ("vol", "var_99") if table[name].isna().all()]):
            raise DataError(f"{model} gives no {lacking[0]}, which the strategies need; choose other `models`")
        risks[model] = _book_risk(aligned, book, holdings, table, settings)
    first = _first_decision(aligned, book, np.isfinite(np.sum(list(risks.values()), axis=(0, 1))), first_day)

    orders = {}
    rivals = {}
    if rule:
        name = f"{OWN_RULE}:{names[0]}"
        orders[name] = rule_orders(rule, aligned, forecasts[names[0]], opened, first)
        rivals[name] = BUY_AND_HOLD
        if not (held := aligned.assets[np.nan_to_num(orders[name]).any(axis=0)]).isin(dated.columns).all():
            opened.notices.append(
                f"the rule holds {listed(held)}, and the other strategies only {opened.lead}; give `weights` of "
                "the same assets for a fair comparison"
            )
    book[:first] = np.nan
    for kind, model in product((VOL_TARGET, VAR_LIMIT), risks):
        orders[f"{kind}:{model}"] = _scaled(kind, book, *risks[model], settings.portfolio.strategy)
        rivals[f"{kind}:{model}"] = BUY_AND_HOLD if model == GARCH else f"{kind}:{GARCH}"
    changes = np.diff(book, axis=0, prepend=np.nan).any(axis=1, keepdims=True)
    orders[BUY_AND_HOLD] = np.where(changes, book, np.nan)
    for notice in opened.notices:
        logging.getLogger(__name__).warning(notice)
    daily = trade(aligned, orders, settings.portfolio.trading)
    label = DATED_WEIGHTS if changes[first + 1 :].any() else BUY_AND_HOLD
    return StrategyBacktest(daily, rivals, opened.regimes, settings, opened.notices, label)


@np.errstate(divide="ignore")
def _scaled(kind: str, book: np.ndarray, vol: np.ndarray, var: np.ndarray, rules: StrategySettings) -> np.ndarray:
    """What a strategy holds of the book, from the book's yearly volatility and its one-day 99% VaR."""
    gross = abs(book).sum(axis=1)
    wanted = rules.target_vol / vol if kind == VOL_TARGET else rules.var_limit / var.clip(rules.var_limit)
    return book * np.where(gross > 0, wanted.clip(max=rules.max_leverage / gross), 0)[:, None]


def _book_risk(
    aligned: AlignedReturns, book: np.ndarray, holdings: Book, forecasts: pd.DataFrame, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Per day, the book's yearly volatility and one-day 99% VaR. A single long asset has the model's own.

    Any other book's come from the joint simulation. The year is that of the holding with the fewest sessions.
    """
    held = book != 0
    alone = (held.sum(axis=1) == 1) & (book.sum(axis=1) > 0)
    own = aligned.forecast(forecasts, "vol"), -np.expm1(-aligned.forecast(forecasts, "var_99"))
    vol, var = (np.where(held, book * figure, 0).sum(axis=1) for figure in own)
    if not alone[held.any(axis=1)].all():
        joint = joint_risk(holdings, forecasts, aligned.days, settings)
        joint[(held & ~aligned.priced).any(axis=1)] = np.nan
        vol = np.where(alone, vol, joint[:, 0])
        var = np.where(alone, var, joint[:, 1])
    year = np.where(held, aligned.sessions_per_year, 365).min(axis=1)
    return vol * np.sqrt(year), var


def _first_decision(aligned: AlignedReturns, book: np.ndarray, known: np.ndarray, start: np.datetime64) -> int:
    """The first day on which the book's risk is `known` to every model. From there on, none may lack it."""
    invested = book.any(axis=1)
    ready = invested & known & (aligned.days >= start)
    youngest = np.where(book != 0, aligned.panel.listed.astype(int), -np.inf).argmax(axis=1)
    if not ready.any():
        raise DataError(
            f"too little history: the portfolio's risk is known on no day from {start} on, and its youngest asset is "
            f"{aligned.assets[youngest[invested][-1] if invested.any() else 0]}; give more prices, or an earlier start"
        )
    first = int(ready.argmax())
    if len(gaps := first + np.flatnonzero((invested & ~known)[first:])):
        day = gaps[0]
        unpriced = np.flatnonzero((book[day] != 0) & ~aligned.priced[day])
        asset = aligned.assets[unpriced[0] if len(unpriced) else youngest[day]]
        raise DataError(
            f"{asset} is held on {aligned.days[day]}, but its prices are missing or too few to forecast it; "
            "add them, date the weights around the gap, or start later"
        )
    return first
