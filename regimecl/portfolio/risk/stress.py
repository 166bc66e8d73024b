"""Today's book on past days as they were: in each named crisis, and in its own worst twelve months."""

from typing import Any

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.model.forecasting.correlation import earlier
from regimecl.model.regimes.crises import Crisis
from regimecl.portfolio.risk.factors import trailing_sums
from regimecl.portfolio.risk.figures import STRESSES
from regimecl.portfolio.risk.measures import shortfall
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.wording import listed

COLUMNS = {"crisis": TEXT, "start": "datetime64[us]", "end": "datetime64[us]", "days": "int64"}
COLUMNS |= dict.fromkeys([*STRESSES, "proxied"], float)
YEAR = 365


def max_drawdown(returns: np.ndarray) -> float:
    """The deepest fall from a high, the starting capital included, as a positive fraction."""
    wealth = np.cumprod(np.append(1, np.maximum(1 + returns, 0)))
    return float(1 - (wealth / np.maximum.accumulate(wealth)).min())


class Replay:
    """What the book would have gained in each session, `daily`, and in the horizon that ends with it, `whole`."""

    def __init__(self, today: Revaluation) -> None:
        self.today = today
        self.days = today.factors.days[: today.factors.sessions]
        gains = {span: self._gains(span) for span in {1, today.horizon}}
        self.daily = gains[1]
        self.whole = gains[today.horizon]
        self._firsts = np.array([today.factors[name].first for name in today.layout.factors]) * today.exposures.needs

    def crises(self, crises: list[Crisis]) -> tuple[pd.DataFrame, list[str]]:
        """A row of losses per crisis, and a notice for each whose figures are missing because prices are."""
        rows = []
        notices = []
        for crisis in crises:
            first, stop = np.searchsorted(self.days, [crisis.start, crisis.end + 1])
            daily = self.daily[first:stop]
            whole = self._inside(first, stop)
            row = [crisis.name, crisis.start, crisis.end]
            if len(whole) and not np.isnan(daily).any():
                row += len(daily), shortfall(whole, 0.975), -whole.min(), max_drawdown(daily), self._proxied(first)
            else:
                row += 0, None, None, None, None
                lacking = listed(self.today.layout.factors[self._firsts > first], 12)
                cause = f"prices are missing for {lacking}" if lacking else "it holds too few of the book's sessions"
                notices.append(f"no stressed ES for {crisis.name}: {cause}")
            rows.append(row)
        return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS), notices

    def worst_year(self) -> dict[str, Any] | None:
        """The twelve months with the highest ES, of all that the prices hold. None with less than a year of them."""
        days = self.days
        stops = np.searchsorted(days, days + YEAR)
        firsts = np.flatnonzero(~np.isnan(self.daily) & (days + YEAR - 1 <= days[-1])).tolist()
        es = {first: shortfall(year, 0.975) for first in firsts if len(year := self._inside(first, stops[first]))}
        if not es:
            return None
        first = max(es, key=es.__getitem__)
        dates = {"start": str(days[first]), "end": str(days[stops[first] - 1])}
        return {"es_975": es[first], **dates, "proxied": self._proxied(first)}

    def _gains(self, horizon: int) -> np.ndarray:
        """NaN where not even a proxy reaches."""
        factors = self.today.factors
        exposures = self.today.exposures
        day = self.today.day
        days = self.days
        filled = (factors[name].filled(day).moves[: len(days)] for name in exposures.layout.factors)
        moves = np.array([trailing_sums(each, horizon) for each in filled])
        elapsed = days - earlier(days, horizon)
        gains = exposures.gains(
            np.nan_to_num(moves), lambda name: factors[name].vol_moves(horizon, day)[: len(days)], elapsed.astype(int)
        )
        return np.where(np.isnan(moves[exposures.needs]).any(axis=0), np.nan, gains.sum(axis=0))

    def _inside(self, first: int, stop: int) -> np.ndarray:
        return self.whole[first + self.today.horizon - 1 : stop]

    def _proxied(self, day: int) -> float:
        """The share of gross exposure that rests on a proxy from that day."""
        layout = self.today.layout
        gross = np.abs(self.today.exposures.weight)
        return float(gross @ (layout.borrowed | (layout.depends @ (self._firsts > day) > 0)) / (gross.sum() or 1))
