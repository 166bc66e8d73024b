"""How the nightly job has fared, and what that means for the figures that it left."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd

from regimecl.data.selection import where
from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.views.blocks import Headline, Notes
from regimecl.views.columns import OUTCOMES
from regimecl.views.theme import GREEN, RED, YELLOW
from regimecl.views.today.freshness import Freshness, is_old
from regimecl.wording import counted, day

Status = Mapping[str, Any]

_PHRASES = {
    "published": "The last night succeeded",
    "unchanged": "The last night succeeded with nothing new to publish",
    "rejected": "The last night published, though the gate refused its update",
    "failed": "The last night failed",
}


def job_status(store: Store) -> Status:
    """`status()`, with the `outcome` of the last night even if a rollback followed it.

    `undone` is the version that made the last forecasts, if it no longer serves. `undone_assets` have had no
    forecast since theirs was rolled back, though other markets may have.
    """
    status = store.status()
    nights = store.nights()
    status.update(undone=None, undone_assets={})
    if len(published := nights[nights["forecasts"] > 0]):
        last = where(nights, command="retrain").iloc[-1]
        if status["outcome"] == "unchanged" and last["finished"] == pd.Timestamp(status["last_run"][:-1]):
            status.update(last[["outcome", "reason"]])
        if (maker := published["version"].iloc[-1]) != status["version"]:
            status["undone"] = int(maker)
        else:
            status["undone_assets"] = Snapshot(store.path).undone_forecasts()
    return status


def store_freshness(status: Status, today: dt.date) -> Freshness:
    """The page is stale if every asset is, or if it shows a replay of old prices."""
    as_of = dt.date.fromisoformat(status["as_of"])
    undone = status["undone"]
    behind = [asset["asset"] for asset in status["assets"] if asset["stale"]]
    stale = len(behind) == len(status["assets"]) or (status["replay"] and is_old(as_of, today))
    age = f"{counted((today - as_of).days, 'day')} ago"
    warnings = trouble(status)
    detail = "the last close"
    if undone:
        detail = f"by version {undone}, rolled back"
        warnings.lines.append(
            f"Rolled back: these figures were made by version {undone}, which no longer serves. Version "
            f"{status['version']} forecasts from the next new day on."
        )
    if stale:
        detail = f"stale: {age}"
        warnings.lines.append(f"Stale: the latest forecast was made at the close of {day(as_of)}, {age}.")
    if status["running"]:
        warnings.lines.append("A night is running now, and these are the figures from before it.")
    doubted = {"rolled back": status["undone_assets"], "stale": [] if stale else behind, "suspect": status["suspect"]}
    return Freshness(
        f"{last_night(status)}; as of {day(as_of)}{', which is stale' if stale else ''},",
        [Headline("As of", day(as_of), detail, colour=YELLOW if stale or undone else GREEN), last_run(status)],
        warnings,
        stale,
        bool(undone),
        {asset: doubt for doubt, assets in doubted.items() for asset in assets},
        standing_notices(status),
    )


def trouble(status: Status) -> Notes:
    """What calls for action, in the job's own words: a bad night, a book that was left out, and damaged files."""
    outcome = status["outcome"]
    standing = standing_notices(status)
    night = f"{_PHRASES[outcome]}: {status['reason']}" if outcome in ("failed", "rejected") else ""
    urgent = (notice for notice in status["notices"] if notice not in standing)
    return Notes([night, *urgent], RED if outcome == "failed" else YELLOW)


def standing_notices(status: Status) -> list[str]:
    urgent = tuple(filter(None, (status["book_fault"], *status["damaged"])))
    return [notice for notice in status["notices"] if not notice.startswith(urgent)]


def last_night(status: Status) -> str:
    return _PHRASES[status["outcome"]] + (", and the store has been rolled back" if status["undone"] else "")


def last_run(status: Status) -> Headline:
    outcome = status["outcome"]
    success = status["last_success"]
    return Headline(
        "Last run of the job",
        "Nothing new" if outcome == "unchanged" else outcome.title(),
        _clock(status["last_run"]),
        (f"last success {_clock(success)}" if success else "no success yet") * (outcome == "failed"),
        "another is running now" if status["running"] else "",
        colour=OUTCOMES[outcome],
    )


def _clock(text: str) -> str:
    return f"{day(pd.Timestamp(text))}, {text[11:16]} UTC"
