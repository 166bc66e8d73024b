"""What the reader of a run must know about its prices before trusting a comparison."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.data.readers.loading import sample_assets
from regimecl.settings import Settings
from regimecl.wording import counted, listed

if TYPE_CHECKING:  # it imports torch
    from regimecl.model.forecasting.base import Base

SETTLED_RETURNS = 500
YOUNG_SHARE = 0.1
"""A notice is due once this share of the forecasts rests on fewer than SETTLED_RETURNS."""


def doubt_notices(panel: ScreenedPanel, first_day: np.datetime64) -> Iterator[str]:
    rows = np.flatnonzero(panel.has_min_history & (panel.days >= first_day))
    jumps = panel.jumps_behind(rows)
    if len(jumps):
        largest_first = jumps[np.argsort(-np.abs(panel.returns[jumps] / panel.guarded[jumps]))]
        named = [f"{panel.assets[panel.asset_of[row]]} on {panel.days[row]}" for row in largest_first]
        yield (
            f"{counted(len(jumps), 'move')} may be a split or a bad print ({listed(named)}); forecasts take each "
            "for real only if large moves follow, and are marked suspect meanwhile"
        )
    if frozen := panel.assets_on(rows[panel.frozen[rows]]):
        yield f"the closes of {listed(frozen)} were frozen at times; forecasts were held, and are marked suspect"


def lead_notices(settings: Settings, panel: ScreenedPanel) -> Iterator[str]:
    lead = panel.lead_index(settings.lead)
    last = panel.days[panel.rows(lead)][-1]
    if panel.days.max() - last > LONGEST_HOLIDAY_DAYS:
        yield f"the lead, {panel.assets[lead]}, ends on {last}, so no later regime is detected; set another as lead"
    elif not panel.live[panel.rows(lead)][-1]:
        yield f"the price of the lead, {panel.assets[lead]}, has stopped moving, and its regimes with it; set another"


def fairness_notices(
    settings: Settings, starts: Sequence[tuple[Panel, np.datetime64]], base: "Base | None"
) -> Iterator[str]:
    """What tilts the comparison of the net with its challengers. `starts` has each panel's first forecast day."""
    if base and min(day for _, day in starts) < base.days[0]:
        yield f"the base's first vintage is of {base.days[0]}, so the methods start from the baseline until then"
    ages = np.concatenate([panel.age[panel.has_min_history & (panel.days >= day)] for panel, day in starts])
    if base and settings.challengers and (young := np.mean(ages < SETTLED_RETURNS)) >= YOUNG_SHARE:
        yield (
            f"{young:.0%} of the forecasts rest on fewer than {SETTLED_RETURNS} returns, which is little for a "
            "challenger to be fitted on; with a longer history it would do better"
        )
    if {asset for panel, _ in starts for asset in panel.assets} == set(sample_assets()):
        yield "the defaults were chosen on this sample, among other data to 2022, so these figures flatter the net"
