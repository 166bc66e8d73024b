"""What a walk over all history keeps, so that the next ones need only the prices since its cut.

It is a cache: a walk that resumes from it gives the figures of one over all history, to the bit.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.features.outside import Outside, usable_days
from regimecl.market.panel import STALE_WINDOW, Panel
from regimecl.market.past import Cut
from regimecl.market.series import levels_in, with_levels
from regimecl.settings import Settings
from regimecl.tails.filtered import Tails
from regimecl.version import __version__

MARGIN_DAYS = 14
"""The cut lies this far behind the last day, so that most late bars and revisions fall after it."""

_KEEPERS = ("market", "features", "regimes", "challengers", "tails", "forecasting")


def new_cut(panel: Panel, settings: Settings) -> Cut | None:
    """For a panel of all history. None until forecasts have run for longer than the margin."""
    first_day = panel.warmup_end(settings.lead, settings.warmup_years)
    days = panel.days[panel.seasoned]
    day = days.max() - MARGIN_DAYS
    return Cut(day) if ((days >= first_day) & (days < day)).any() else None


@dataclass(frozen=True)
class Checkpoint:
    cut: Cut
    last_bars: pd.DataFrame
    """Each asset's last closes before the cut, as far back as a forecast still awaits its outcome."""
    omitted: dict[str, int]
    """Per asset, how many returns precede those."""
    ages: dict[str, int]
    """Per asset, how many returns precede the cut."""
    outside: str
    """A digest of the outside series before the cut."""

    @classmethod
    def taken(
        cls, cut: Cut, prices: pd.DataFrame, panel: Panel, tails: Iterable[Tails], outside: Outside, settings: Settings
    ) -> Self:
        """After the walks on `panel`, which holds all of `prices`, have kept their states in `cut`."""
        ages = panel.ages_before(cut.day)
        omitted = ages.copy()
        for rows in (each.awaited(panel) for each in tails):
            np.minimum.at(omitted, panel.asset_of[rows], rows - panel.offsets[panel.asset_of[rows]])
        omitted = np.maximum(omitted - STALE_WINDOW, 0)
        assets, _ = pd.factorize(prices["asset"])
        later_bars = np.bincount(assets).cumsum()[assets] - np.arange(len(assets)) - 1
        wanted = (omitted == 0)[assets] | (later_bars <= (np.diff(panel.offsets) - omitted)[assets])
        bars = prices.loc[wanted & (prices["date"].to_numpy() < cut.day), ["asset", "market", "date", "close"]]
        omitted_of, age_of = (dict(zip(panel.assets, counts.tolist(), strict=True)) for counts in (omitted, ages))
        return cls(cut, with_levels(bars, panel.levels), omitted_of, age_of, _digest(outside, settings, cut.day))

    def panel(self, recent: pd.DataFrame, assets: Sequence[str], outside: Outside, settings: Settings) -> Panel | None:
        """From all prices since the cut, with the `assets` in their order. None if what was kept no longer holds.

        The caller vouches that no price before the cut has changed.
        """
        prices = pd.concat([self.last_bars, recent], ignore_index=True)
        prices = prices.take(np.argsort(pd.Index(assets).get_indexer(prices["asset"]), kind="stable"))
        wider = Panel.of(with_levels(prices, levels_in(self.last_bars) | levels_in(recent)), self.omitted)
        # A few unchanged first closes count as returns until later ones show them to be filler.
        same_ages = wider.ages_before(self.cut.day).tolist() == [self.ages.get(asset, 0) for asset in wider.assets]
        same_outside = self.outside == _digest(outside, settings, self.cut.day)
        return wider.resumed(self.cut) if same_ages and same_outside else None

    def to_plain(self) -> dict[str, Any]:
        bars = self.last_bars
        assets = bars.groupby(["asset", "market"], sort=False).size()
        return {
            "code": _code_digest(),
            "cut": self.cut.to_plain(),
            "assets": [[*names, int(count)] for names, count in zip(assets.index, assets, strict=True)],
            "days": bars["date"].to_numpy().astype("datetime64[D]").astype(int),
            "closes": bars["close"].to_numpy(),
            "levels": sorted(levels_in(bars)),
            "about": [self.omitted, self.ages, self.outside],
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self | None:
        """None if other code kept it."""
        if plain["code"] != _code_digest():
            return None
        assets = pd.DataFrame(plain["assets"], columns=["asset", "market", "count"])
        bars = assets.take(np.repeat(assets.index, assets.pop("count")))
        bars = bars.assign(date=plain["days"].astype("datetime64[D]").astype("datetime64[us]"), close=plain["closes"])
        return cls(Cut.from_plain(plain["cut"]), with_levels(bars, plain["levels"]), *plain["about"])


def _digest(outside: Outside, settings: Settings, day: np.datetime64) -> str:
    digest = hashlib.sha256()
    for name, rules in settings.outside.items():
        usable = usable_days(outside[name], rules)
        digest.update(usable[usable < day].tobytes() + outside[name].to_numpy(float)[usable < day].tobytes())
    return digest.hexdigest()


@cache
def _code_digest() -> str:
    """States are recalled in the order that the code kept them, so they mean nothing to any other code."""
    package = Path(__file__).parents[1]
    files = sorted(file for folder in _KEEPERS for file in (package / folder).glob("*.py"))
    code = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(f"{__version__} {np.__version__}".encode() + code).hexdigest()
