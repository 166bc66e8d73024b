"""How far the last forecast can be trusted to be today's."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from regimecl.data.selection import where
from regimecl.views.blocks import Headline, Notes
from regimecl.views.theme import YELLOW
from regimecl.views.today.last_day import LastDay
from regimecl.wording import counted, day

_DOUBTS = {
    "stale": "stale, as it got no new one",
    "rolled back": "by a version that has been rolled back",
    "suspect": "suspect, as it rests on a move that looks like a split or a bad print",
}
_GRACE = 2
"""Weekdays for which a close stays current: the session that it forecasts, and one holiday."""


@dataclass(eq=False)
class Freshness:
    opening: str
    """The start of the page's sentence."""
    headlines: list[Headline]
    warnings: Notes
    stale: bool = False
    undone: bool = False
    """Whether a rollback has replaced the version that made the forecasts."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """By asset, why its own forecast is not to be trusted."""
    notices: Sequence[str] = ()
    """The job's notices that call for no action."""

    def is_doubted(self, assets: Iterable[str]) -> bool:
        return self.stale or self.undone or not self.doubts.keys().isdisjoint(assets)

    def warnings_for(self, assets: Iterable[str], *more: str) -> Notes:
        doubted = (f"The forecast of {name} is {_DOUBTS[self.doubts[name]]}." for name in assets if name in self.doubts)
        return Notes([*self.warnings.lines, *doubted, *more], self.warnings.colour)


def is_old(as_of: dt.date, today: dt.date) -> bool:
    return bool(np.busday_count(f"{as_of:%Y-%m-%d}", today) > _GRACE)


def backtest_freshness(last: LastDay, today: dt.date | None = None) -> Freshness:
    """Without `today`, as in a report, the age is not judged."""
    rows = where(last.forecasts, model=last.run.champion).sort_values("date").groupby("asset").tail(1)
    as_of = last.as_of
    doubts = dict.fromkeys(where(rows, suspect=True)["asset"], "suspect")
    tile = Headline("As of", day(as_of), "the last close")
    warnings = []
    if today and is_old(as_of, today):
        age = f"{counted((today - as_of.date()).days, 'day')} ago"
        tile = Headline("As of", day(as_of), f"stale: {age}", colour=YELLOW)
        warnings = [f"Stale: this backtest ended {age}, so these are not today's figures."]
    opening = f"On {day(as_of)}, the backtest's last day,"
    return Freshness(opening, [tile], Notes(warnings, YELLOW), bool(warnings), doubts=doubts)
