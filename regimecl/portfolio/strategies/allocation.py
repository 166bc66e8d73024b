"""Long-only weights learnt regime by regime, walked forward beside three plainer ways to choose them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS
from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.strategies.accounts import check_timing, trade
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.portfolio.strategies.allocator import allocator_spec, walk_allocator
from regimecl.portfolio.strategies.performance import Performance, sharpe_words
from regimecl.portfolio.strategies.signals import equal_weights, inverse_volatility
from regimecl.progress import Progress
from regimecl.schema import comma_separated
from regimecl.settings import Config
from regimecl.settings.dates import DateLike
from regimecl.settings.portfolio import Rebalancing

NO_MEMORY = "finetune"
EQUAL = "equal-weight"
INVERSE_VOL = "inverse-vol"


@dataclass(frozen=True, repr=False)
class Allocation(Performance):
    """Strategies are named by the learner's method, `finetune`, `equal-weight` and `inverse-vol`."""

    weights: pd.DataFrame
    """The learner's decisions: a row per rebalancing day and a column per asset. Each is traded `delay` days on."""
    updates: pd.DataFrame
    """A row per learner and training, with what the projection and the gate did."""
    memory: pd.DataFrame
    """The days that the learner holds at the end: `date`, `asset_class` and `crisis`."""

    def verdict(self) -> str:
        """How the learner fared overall and in each named crisis, a line each."""
        summary = self.summary()
        own = summary.iloc[0]
        earned = f"returned {own['return']:.1%} a year at {own['yearly_vol']:.1%} volatility"
        lines = [f"{own.name} {earned}; {sharpe_words(own)}."]
        periods = {"Over all days": summary} | {
            f"In {name}": rows.set_index("strategy") for name, rows in self.by_crisis().groupby("crisis", sort=False)
        }
        for label, table in periods.items():
            fall = _against(table, own.name, "max_drawdown", "deepest fall")
            lines.append(f"{label}, its {fall}; its {_against(table, own.name, 'es_975', 'ES')}.")
        return "\n".join([*lines, "This is one seed on one history, and no evidence of excess return."])

    def to_dict(self) -> dict[str, Any]:
        """With the latest `weights`, and the day `as_of` which they were decided."""
        latest = self.weights.iloc[-1]
        return {"as_of": f"{latest.name:%Y-%m-%d}", "weights": latest.to_dict()} | super().to_dict()

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report draws: `run.extras |= result.extras()`."""
        weights = self.weights.stack().rename("weight").reset_index()
        return self._extras("allocation", weights=weights, updates=self.updates, memory=self.memory)


def allocate(
    source: Any = None,
    assets: str | Sequence[str] | None = None,
    *,
    method: str | None = None,
    cost_bps: float | None = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Allocation:
    """Walk the allocator forward, fully invested and net of costs.

    It tilts inverse-volatility weights, from filters of its own and not from forecasts. It learns each month and when
    the regime changes, on a loss that leaves out costs. An asset joins after 60 returns. `finetune` is the same
    learner without memory.

    Args:
        source: Prices (the sample by default), a Run or a Store, of which only the prices are used.
        assets: What may be held; all by default.
        method: How the allocator learns; `agem` by default. It cannot use `mas`, or a part that draws outcomes.
        cost_bps: The cost of a trade, in basis points of its value.
        start: The day on which trading begins. Learning always begins after the warm-up.
        until: The last day that is read, inclusive.
        lead: The asset that regimes are read from; by default the first of the oldest.
        seed: Determines every random choice.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        An `Allocation`, whose weights are fractions of capital, and whose returns are simple and net of costs.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> sorted(rcl.allocate(prices, until="1995").returns)
        ['agem', 'equal-weight', 'finetune', 'inverse-vol']
    """
    portfolio = {"allocation": {"assets": comma_separated(assets), "method": method}, "trading": {"cost_bps": cost_bps}}
    opened = ForecastSource.of(source, config, progress, portfolio, start=start, until=until, lead=lead, seed=seed)
    settings = opened.settings
    rules = settings.portfolio.allocation
    first_day = opened.first_day
    if rules.method == NO_MEMORY:
        raise SettingsError(f"method: {NO_MEMORY} always runs beside the learner; choose another, such as agem")
    specs = [allocator_spec(name, settings) for name in (rules.method, NO_MEMORY)]
    aligned = AlignedReturns(opened.prices, _by_listing(opened))
    check_timing(aligned, settings.portfolio.trading)

    learnt, updates, memory = walk_allocator(opened, aligned, specs)
    due = _rebalancing_days(aligned.dates, rules.rebalance, max(pd.Timestamp(first_day), updates["date"].min()))
    if not due.any():
        raise DataError(f"too little history: the assets to allocate have no price from {first_day} on")
    targets = learnt | {EQUAL: equal_weights(aligned), INVERSE_VOL: inverse_volatility(aligned)}
    orders = {name: np.where(due[:, None], weights, np.nan) for name, weights in targets.items()}
    daily = trade(aligned, orders, settings.portfolio.trading)
    rivals = {rules.method: NO_MEMORY, NO_MEMORY: INVERSE_VOL, INVERSE_VOL: EQUAL}
    decided = pd.DataFrame(orders[rules.method], aligned.dates, aligned.assets).dropna()
    return Allocation(daily, rivals, opened.regimes, settings, [], decided, updates, memory)


def _by_listing(source: ForecastSource) -> list[str]:
    """The chosen assets that are old enough to be held, in the order that they became so."""
    panel = source.panel
    chosen = source.settings.portfolio.allocation.assets
    for asset in chosen:
        if asset in panel.levels:
            raise SettingsError(f"assets: {asset} is a level, which cannot be bought; leave it out")
        if asset not in panel.assets:
            raise SettingsError(f"assets: there is no {asset!r} in the prices; {suggestion(asset, panel.assets)}")
    of_age = [
        asset for asset in panel.by_seniority() if asset in (chosen or panel.assets) and asset not in panel.levels
    ]
    if len(of_age) < 2:
        raise DataError(
            f"allocation needs two assets with {MIN_RETURNS} returns, and there are {len(of_age)}; add more"
        )
    return of_age


def _rebalancing_days(dates: pd.DatetimeIndex, every: Rebalancing, start: pd.Timestamp) -> np.ndarray:
    """The first day from `start`, then the first of each period."""
    trading = dates >= start
    return trading & ~dates.to_period(every[0].upper()).where(trading).duplicated()


def _against(table: pd.DataFrame, learner: str, column: str, words: str) -> str:
    own = table[column][learner]
    rival = table[column][NO_MEMORY]
    best = table[column].idxmin()
    side = "the same as" if f"{own:.2%}" == f"{rival:.2%}" else "smaller than" if own < rival else "larger than"
    least = f", and {best} had the least, {table[column][best]:.2%}" if best not in (learner, NO_MEMORY) else ""
    return f"{words} of {own:.2%} was {side} the {rival:.2%} without memory{least}"
