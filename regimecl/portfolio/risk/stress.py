"""Today's book on past days as they were: in each named crisis, and in its own worst twelve months."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.model.regimes.crises import Crisis
from regimecl.portfolio.risk.factors import trailing_sums
from regimecl.portfolio.risk.figures import STRESSES
from regimecl.portfolio.risk.measures import shortfall
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.wording import listed

COLUMNS = {"crisis": TEXT, "start": "datetime64[us]", "end": "datetime64[us]", "days": "int64"}
YEAR = 365


def max_drawdown(returns: np.ndarray) -> float:
    """The deepest fall from a high, the starting capital included, as a positive fraction."""
    wealth = np.cumprod(np.append(1, np.maximum(1 + returns, 0)))
    return float(1 - (wealth / np.maximum.accumulate(wealth)).min())


@dataclass(frozen=True)
class Replay:
    """Per session, what the book would have gained. It is NaN where not even a proxy reaches."""

    today: Revaluation
    days: np.ndarray
    daily: np.ndarray
    whole: np.ndarray
    """Over the horizon that ends with each session."""

    @classmethod
    def of(cls, today: Revaluation) -> Self:
        factors, exposures, sessions = today.factors, today.exposures, today.factors.periods.sessions
        days = factors.periods.days[:sessions]

        def gains(horizon: int) -> np.ndarray:
            filled = (factors.filled(name, today.day).moves[:sessions] for name in exposures.layout.factors)
            moves = np.array([trailing_sums(each, horizon) for each in filled])
            lacking = np.isnan(moves[exposures.needs]).any(axis=0)
            options = exposures.option_gains(
                np.nan_to_num(moves, copy=False),
                lambda name: factors.vol_moves(name, horizon, today.day)[:sessions],
                (days - days[np.maximum(np.arange(sessions) - horizon, 0)]).astype(int),
                exposures.layout.desk_of,
            )
            return np.where(lacking, np.nan, (options + exposures.desk_gains(moves)).sum(axis=0))

        daily, horizon = gains(1), today.horizon
        return cls(today, days, daily, daily if horizon == 1 else gains(horizon))

    def crises(self, crises: list[Crisis]) -> tuple[pd.DataFrame, list[str]]:
        """A row of losses per crisis, and a notice for each whose figures are missing because prices are."""
        rows, notices = [], []
        for crisis in crises:
            first, stop = np.searchsorted(self.days, np.array([crisis.start, crisis.end + 1])).tolist()
            daily, whole = self.daily[first:stop], self._inside(first, stop)
            if len(whole) and not np.isnan(daily).any():
                losses = shortfall(whole, 0.975), -whole.min(), max_drawdown(daily)
                rows.append([crisis.name, crisis.start, crisis.end, len(daily), *losses, self._proxied(first)])
                continue
            rows.append([crisis.name, crisis.start, crisis.end, 0, *[np.nan] * (len(STRESSES) + 1)])
            lacking = listed(self._unlisted(first), 12)
            cause = f"prices are missing for {lacking}" if lacking else "it holds too few of the book's sessions"
            notices.append(f"no stressed ES for {crisis.name}: {cause}")
        floats = dict.fromkeys([*STRESSES, "proxied"], float)
        return pd.DataFrame(rows, columns=[*COLUMNS, *floats]).astype(COLUMNS | floats), notices

    def worst_year(self) -> dict[str, Any] | None:
        """The twelve months with the highest ES, of all that the prices hold. None with less than a year of them."""
        firsts = np.flatnonzero(~np.isnan(self.daily) & (self.days + YEAR - 1 <= self.days[-1]))
        stops = np.searchsorted(self.days, self.days[firsts] + YEAR)
        years = [year for year in zip(firsts.tolist(), stops.tolist(), strict=True) if len(self._inside(*year))]
        if not years:
            return None
        es = [shortfall(self._inside(*year), 0.975) for year in years]
        first, stop = years[int(np.argmax(es))]
        dates = {"start": str(self.days[first]), "end": str(self.days[stop - 1])}
        return {"es_975": max(es), **dates, "proxied": self._proxied(first)}

    def _inside(self, first: int, stop: int) -> np.ndarray:
        return self.whole[first + self.today.horizon - 1 : stop]

    def _unlisted(self, day: int) -> list[str]:
        return [name for name in self.today.exposures.needed if self.today.factors.first(name) > day]

    def _proxied(self, day: int) -> float:
        """The share of gross exposure that rests on a proxy from that day."""
        layout, gross = self.today.exposures.layout, np.abs(self.today.exposures.weight)
        borrowed = (layout.lines["factor"] != layout.lines["asset"]) & (layout.factor_of >= 0)
        return float(
            gross
            @ (borrowed | (layout.depends @ np.isin(layout.factors, self._unlisted(day)) > 0))
            / (gross.sum() or 1)
        )
