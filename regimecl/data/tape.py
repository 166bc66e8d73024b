"""The last stretch of each asset's prices, which is all that a model keeps of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import Panel, places_in
from regimecl.data.series import PriceSeries, levels_in, with_levels


@dataclass(frozen=True)
class Tape:
    recent: ScreenedPanel
    """Each asset's last returns, in which the outcomes of open forecasts are looked up."""
    last_days: np.ndarray
    """Per asset, the day of its last close."""
    last_closes: np.ndarray

    @classmethod
    def of(cls, recent: ScreenedPanel, prices: pd.DataFrame) -> Self:
        """`prices` are those of the same assets, in the same order."""
        last = prices.drop_duplicates("asset", keep="last")
        return cls(recent, last["date"].to_numpy("datetime64[D]"), last["close"].to_numpy(float))

    def sequel(self, prices: pd.DataFrame) -> pd.DataFrame:
        """Each asset's prices from its last close on: those that it knows first, and then any new ones.

        Where `prices` hold that close too, theirs is taken, as the source may have rescaled it since.
        """
        known = self.recent
        columns = {"date": self.last_days.astype(prices["date"].dtype), "close": self.last_closes}
        last = pd.DataFrame({"asset": known.assets, "market": known.markets, **columns})
        first_days = np.append(self.last_days, np.datetime64("0001-01-01"))[places_in(known.assets, prices["asset"])]
        both = pd.concat([last, prices[prices["date"].to_numpy() >= first_days]], ignore_index=True)
        both["market"] = both.groupby("asset", sort=False)["market"].transform("first")
        both = both.take(np.argsort(pd.factorize(both["asset"])[0], kind="stable"))
        levels = known.levels | (levels_in(prices) - set(known.assets))
        return with_levels(both.drop_duplicates(["asset", "date"], keep="last"), levels)

    def history(self, asset: str) -> PriceSeries | None:
        """An asset's last bars, rebuilt from their returns, for the checks of those that follow."""
        recent = self.recent
        if asset not in recent.assets or not len(recent.days[rows := recent.rows(place := recent.assets.index(asset))]):
            return None
        bars = np.exp([recent.high[rows] * np.nan, recent.high[rows], recent.low[rows], 0 * recent.returns[rows]])
        stamps = recent.days[rows].astype("datetime64[us]")
        flat = PriceSeries(asset, stamps, bars * self.last_closes[place], is_level=asset in recent.levels)
        return flat.shifted(-recent.returns[rows][1:])

    def returns_of(self, sequel: pd.DataFrame) -> Panel:
        """The rows that follow `recent`."""
        known = self.recent
        panel = Panel.of(sequel, dict(zip(known.assets, known.counts.tolist(), strict=True)))
        return replace(panel, listed=np.append(known.listed, panel.listed[len(known.assets) :]))
