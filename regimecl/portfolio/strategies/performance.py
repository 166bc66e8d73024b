"""What strategies earned and risked, overall and by regime. All of it is measured after the fact."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from regimecl.data.sessions import yearly_sessions
from regimecl.display import Displayed
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.io.tables import records
from regimecl.model.regimes.crises import named_crises
from regimecl.portfolio.risk.measures import shortfall
from regimecl.portfolio.risk.stress import max_drawdown
from regimecl.portfolio.strategies.accounts import cash_returns
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES

FEWEST_DAYS = 20
"""A shorter period has no Sharpe ratio."""
_Z_95 = ndtri(0.975)


def sharpe(excess: np.ndarray, per_year: float, rival: np.ndarray | None = None) -> tuple[float, float, float]:
    """The annualised Sharpe ratio, less a rival's on the same days if given, and its 95% interval.

    By the delta method with a Newey-West variance, which allows for fat tails, skew and clustering.
    """
    ratio = 0.0
    influence = np.zeros(len(excess))
    for sign, returns in ((1, excess),) if rival is None else ((1, excess), (-1, rival)):
        if len(returns) < FEWEST_DAYS or np.ptp(returns) < 1e-12:
            return np.nan, np.nan, np.nan
        deviation = returns.std(ddof=1)
        own = returns.mean() / deviation
        scores = (returns - returns.mean()) / deviation
        ratio += sign * own
        influence += sign * (scores - own / 2 * (scores**2 - 1))
    lags = int(4 * (len(excess) / 100) ** (2 / 9))
    # Sums over a sliding window give Bartlett's weights, and a variance that cannot be negative.
    windows = np.convolve(influence, np.ones(lags + 1))
    reach = _Z_95 * np.sqrt(windows @ windows / (lags + 1)) / len(excess)
    scale = np.sqrt(per_year)
    return ratio * scale, (ratio - reach) * scale, (ratio + reach) * scale


@dataclass(frozen=True, repr=False)
class Performance(Displayed, ABC):
    """Strategies on the same days."""

    daily: pd.DataFrame
    """A row per strategy and date: `return`, `exposure`, `turnover` and `cost`, as fractions of capital."""
    rivals: Mapping[str, str]
    """The strategy that each one's Sharpe ratio is compared with."""
    regimes: pd.DataFrame
    settings: Settings
    notices: list[str]

    def __post_init__(self) -> None:
        if self.daily["date"].nunique() < 2:
            raise DataError("too little history: fewer than two days follow the first trade; give later prices")

    def __repr__(self) -> str:
        names = ", ".join(self.returns)
        days = self.returns.index
        return f"<{type(self).__name__} of {names} over {len(days):,} days, {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}>"

    @cached_property
    def returns(self) -> pd.DataFrame:
        """Daily simple returns net of costs, a column per strategy on a date index. quantstats reads each column."""
        return pd.DataFrame({strategy: days["return"] for strategy, days in self._days.items()})

    @cached_property
    def sessions_per_year(self) -> int:
        """As counted on these days; the `periods` to give quantstats."""
        return int(yearly_sessions(self.returns.index.to_numpy())[-1])

    def summary(self) -> pd.DataFrame:
        """A row per strategy, over all days.

        Returns:
            The columns that the other tables have too. `return` (compounded, net of costs), `yearly_vol`, `turnover`
            (purchases and sales) and `cost` are yearly. `sharpe` is over `cash_rate`, and its 95% interval runs from
            `sharpe_low` to `sharpe_high`. `sharpe_gap`, with its own interval, is the lead over the rival `against`.
            `max_drawdown` is the deepest fall, `es_975` the realised one-day ES, and `exposure` the mean gross one.
            A strategy backtest adds `vol_miss` (`yearly_vol` less the target), `monthly_vol_miss` (the 21-day
            volatility's mean distance from it) and `beyond_limit` (the share of days that lost more than the limit).
        """
        rows = (self._measures(strategy, np.s_[:]) for strategy in self._days)
        return pd.DataFrame(rows).astype({"against": TEXT}).set_index("strategy")

    def by_state(self) -> pd.DataFrame:
        """A row per state and strategy. A day counts for the state that was known before it.

        Returns:
            The columns of `summary`, on each state's days joined end to end.
        """
        states = self.regimes["state"].to_numpy()[self._regime_numbers]
        return self._table({state: states == state for state in STATES}, "state")

    def by_regime(self) -> pd.DataFrame:
        """As `by_state`, for each single regime."""
        table = self._table({number: self._regime_numbers == number for number in self.regimes.index}, "regime")
        return self.regimes[["state", "start", "end"]].reset_index(names="regime").merge(table)

    def by_crisis(self) -> pd.DataFrame:
        """A row per named crisis and strategy, on the days inside it."""
        days = self.returns.index
        inside = {each.name: (days >= each.start) & (days <= each.end) for each in named_crises(self.settings)}
        return self._table(inside, "crisis")

    @abstractmethod
    def verdict(self) -> str:
        """What the figures say, in plain words: a finding a line."""

    def to_dict(self) -> dict[str, Any]:
        """The four tables as lists of rows, with the verdict and the notices, as plain JSON values."""
        start, end = self.returns.index[[0, -1]].strftime("%Y-%m-%d")
        tables = {name: records(table) for name, table in self._tables.items()}
        return {"start": start, "end": end, **tables, "verdict": self.verdict(), "notices": self.notices}

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        by_period = {"by_state": self.by_state(), "by_regime": self.by_regime(), "by_crisis": self.by_crisis()}
        return {"summary": self.summary().reset_index()} | by_period

    def _extras(self, prefix: str, **more: pd.DataFrame) -> dict[str, pd.DataFrame]:
        about = pd.DataFrame([{"verdict": self.verdict(), "notices": "\n".join(self.notices)}])
        tables = {"daily": self.daily, **self._tables, **more}
        return {prefix: about} | {f"{prefix}_{name}": table for name, table in tables.items()}

    @cached_property
    def _regime_numbers(self) -> np.ndarray:
        return np.maximum(self.regimes["detected"].searchsorted(self.returns.index) - 1, 0)

    @cached_property
    def _days(self) -> dict[str, pd.DataFrame]:
        """Each strategy's rows of `daily` by date, with the `excess` return over cash."""
        dates = self.daily["date"].drop_duplicates().to_numpy("datetime64[D]")
        cash = cash_returns(dates, self.settings.portfolio.trading.cash_rate)
        by_strategy = self.daily.set_index("date").groupby("strategy", sort=False)
        return {strategy: days.assign(excess=days["return"] - cash) for strategy, days in by_strategy}

    def _table(self, periods: Mapping[Any, np.ndarray], label: str) -> pd.DataFrame:
        rows = [
            {label: period} | self._measures(strategy, inside)
            for period, inside in periods.items()
            for strategy in self._days
            if inside.any()
        ]
        columns = [label, *self._measures(self.returns.columns[0], np.s_[:])]  # also of a table without rows
        return pd.DataFrame(rows, columns=columns).astype({"against": TEXT})

    def _measures(self, strategy: str, inside: np.ndarray | slice) -> dict[str, Any]:
        """Of one strategy on some of its days."""
        year = self.sessions_per_year
        days = self._days[strategy][inside]
        rival = self.rivals.get(strategy)
        returns = days["return"].to_numpy()
        excess = days["excess"].to_numpy()
        gap = sharpe(excess, year, self._days[rival]["excess"].to_numpy()[inside]) if rival else (np.nan,) * 3
        return {
            "strategy": strategy,
            "days": len(days),
            "return": np.prod(1 + returns) ** (year / len(days)) - 1,
            "yearly_vol": days["return"].std() * year**0.5,
            **dict(zip(("sharpe", "sharpe_low", "sharpe_high"), sharpe(excess, year), strict=True)),
            "max_drawdown": max_drawdown(returns),
            "es_975": shortfall(returns, 0.975),
            "turnover": days["turnover"].mean() * year,
            "cost": days["cost"].mean() * year,
            "exposure": days["exposure"].mean(),
            "against": rival,
            **dict(zip(("sharpe_gap", "sharpe_gap_low", "sharpe_gap_high"), gap, strict=True)),
        }


def sharpe_words(row: pd.Series) -> str:
    """How a row of `summary` stands against its rival, as the end of a sentence."""
    if np.isnan(row["sharpe_gap"]):
        return "there is no Sharpe ratio to compare"
    low = row["sharpe_gap_low"]
    high = row["sharpe_gap_high"]
    finding = "is above" if low > 0 else "is below" if high < 0 else "cannot be told from"
    return (
        f"its Sharpe ratio of {row['sharpe']:.2f} {finding} that of {row['against']} "
        f"({row['sharpe_gap']:+z.2f}, 95% interval {low:+z.2f} to {high:+z.2f})"
    )
