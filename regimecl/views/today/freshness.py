"""How far the last forecast can be trusted to be today's: its age, and how the nightly job has fared."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.views.blocks import Headline, Notes
from regimecl.views.charts.theme import RED, ZONES
from regimecl.views.columns import OUTCOMES
from regimecl.wording import counted, day

Status = Mapping[str, Any]

_PHRASES = {
    "published": "The last night succeeded",
    "unchanged": "The last night succeeded with nothing new to publish",
    "rejected": "The last night published, though the gate refused its update",
    "failed": "The last night failed",
}
_DOUBTS = {
    "stale": "stale, as it got no new one",
    "rolled back": "by a version that has been rolled back",
    "suspect": "suspect, as it rests on a move that looks like a split or a bad print",
}
_GRACE = 2
"""Weekdays for which a close stays current: the session that it forecasts, and one holiday."""


@dataclass(frozen=True)
class Freshness:
    opening: str
    """The start of the page's sentence."""
    headlines: list[Headline]
    warnings: Notes
    stale: bool
    undone: bool = False
    """Whether a rollback has replaced the version that made the forecasts."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """By asset, why its own forecast is not to be trusted."""
    notices: Sequence[str] = ()
    """The job's notices that call for no action."""

    def warnings_for(self, assets: Iterable[str]) -> Notes:
        doubted = [
            f"The forecast of {asset} is {_DOUBTS[self.doubts[asset]]}." for asset in assets if asset in self.doubts
        ]
        return replace(self.warnings, lines=[*self.warnings.lines, *doubted])


def is_old(as_of: dt.date, today: dt.date) -> bool:
    return bool(np.busday_count(f"{as_of:%Y-%m-%d}", today) > _GRACE)


def backtest_freshness(as_of: pd.Timestamp, today: dt.date | None = None) -> Freshness:
    """Without `today`, as in a report, the age is not judged."""
    stale = today is not None and is_old(as_of, today)
    age = f"{counted((today - as_of.date()).days, 'day')} ago" if today else ""
    warning = f"Stale: this backtest ended {age}, so these are not today's figures."
    detail, colour = (f"stale: {age}", ZONES["yellow"]) if stale else ("the last close", None)
    headline, warnings = Headline("As of", day(as_of), detail, colour), Notes([warning] * stale, ZONES["yellow"])
    return Freshness(f"On {day(as_of)}, the backtest's last day,", [headline], warnings, stale)


def job_status(store: Store) -> Status:
    """`status()`, with the `outcome` of the last night even if a rollback followed it.

    `undone` is the version that made the last forecasts, if it no longer serves. `undone_assets` have had no
    forecast since theirs was rolled back, though other markets may have.
    """
    status, nights = store.status(), store.nights()
    ran, published = nights[nights["command"] == "retrain"], nights[nights["forecasts"] > 0]
    if published.empty:
        return status | {"undone": None, "undone_assets": []}
    if status["outcome"] == "unchanged" and ran["finished"].iloc[-1] == pd.Timestamp(status["last_run"][:-1]):
        status |= ran.iloc[-1][["outcome", "reason"]].to_dict()
    maker = int(published["version"].iloc[-1])
    undone = maker if maker != status["version"] else None
    return status | {"undone": undone, "undone_assets": [] if undone else list(Snapshot(store.path).undone_forecasts())}


def store_freshness(status: Status, today: dt.date) -> Freshness:
    """The page is stale if every asset is, or if it shows a replay of old prices."""
    as_of, undone, warnings = dt.date.fromisoformat(status["as_of"]), status["undone"], trouble(status)
    stale = all(asset["stale"] for asset in status["assets"]) or (status["replay"] and is_old(as_of, today))
    age = f"{counted((today - as_of).days, 'day')} ago"
    lines = [f"Stale: the latest forecast was made at the close of {day(as_of)}, {age}."] * stale
    lines += [
        f"Rolled back: these figures were made by version {undone}, which no longer serves. Version "
        f"{status['version']} forecasts from the next new day on."
    ] * bool(undone)
    lines += ["A night is running now, and these are the figures from before it."] * status["running"]
    detail = f"stale: {age}" if stale else f"by version {undone}, rolled back" if undone else "the last close"
    doubts = dict.fromkeys(status["undone_assets"], "rolled back")
    doubts |= {asset["asset"]: "stale" for asset in status["assets"] if asset["stale"] and not stale}
    return Freshness(
        f"{last_night(status)}; as of {day(as_of)}{', which is stale' * stale},",
        [Headline("As of", day(as_of), detail, ZONES["yellow" if stale or undone else "green"]), last_run(status)],
        replace(warnings, lines=[*warnings.lines, *lines]),
        stale,
        bool(undone),
        doubts | dict.fromkeys(status["suspect"], "suspect"),
        standing_notices(status),
    )


def trouble(status: Status) -> Notes:
    """What calls for action, in the job's own words: a bad night, a book that was left out, and damaged files."""
    outcome = status["outcome"]
    lines = [f"{_PHRASES[outcome]}: {status['reason']}"] * (outcome in ("failed", "rejected"))
    lines += [notice for notice in status["notices"] if notice not in standing_notices(status)]
    return Notes(lines, RED if outcome == "failed" else ZONES["yellow"])


def standing_notices(status: Status) -> list[str]:
    urgent = tuple(filter(None, (status["book_fault"], *status["damaged"])))
    return [notice for notice in status["notices"] if not notice.startswith(urgent)]


def last_night(status: Status) -> str:
    return _PHRASES[status["outcome"]] + ", and the store has been rolled back" * bool(status["undone"])


def last_run(status: Status) -> Headline:
    outcome, success = status["outcome"], status["last_success"]
    details = [_clock(status["last_run"])]
    details += [f"last success {_clock(success)}" if success else "no success yet"] * (outcome == "failed")
    details += ["another is running now"] * status["running"]
    value = "Nothing new" if outcome == "unchanged" else outcome.title()
    return Headline("Last run of the job", value, "\n".join(details), OUTCOMES[outcome])


def _clock(text: str) -> str:
    return f"{day(pd.Timestamp(text))}, {text[11:16]} UTC"
