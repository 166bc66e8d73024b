"""Forecasts against the clock. Each is for its asset's next session, and is of no use once that is over."""

import datetime as dt
from collections.abc import Mapping
from typing import Any, NamedTuple

from regimecl.data.calendars import Calendar, Session
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.store import clock
from regimecl.store.database.connection import Database
from regimecl.wording import listed

MARGIN = dt.timedelta(hours=6)
"""A forecast is late with less than this left of its session, and the job is due this long after a close."""
REPLAY = "replay"
"""The key under which a store remembers that its latest forecasts came from a replay of history."""

_LONGEST_CLOSURE = dt.timedelta(days=31)
_NAME_THE_MARKET = (
    'to judge it by its exchange\'s holidays, set store.calendar = "XNYS" or another code of exchange_calendars, or '
    "give a new store --market XNYS"
)


class Staleness(NamedTuple):
    assets: frozenset[str]
    """Those that have no current forecast."""
    alarming: list[str]
    """Of those, the ones that a person should look into: they are served or needed, and were not set aside."""
    notices: list[str]


def staleness(db: Database, failed: bool, looked: dt.datetime | None) -> Staleness:
    """Which forecasts are stale now.

    Args:
        db: The store.
        failed: Whether the last run failed, which makes all of them stale.
        looked: When a run last read the sources without a fault.
    """
    rows = db.run("SELECT * FROM assets ORDER BY rowid")
    settings = db.get_metadata("settings", {}).get("store")
    replay = db.get_metadata(REPLAY)
    if failed or not db.as_of or (replay and _days_since_publishing(db) > settings["stale_after_days"]):
        return Staleness(frozenset(row["asset"] for row in rows), [row["asset"] for row in rows], [])
    if replay:
        return Staleness(frozenset(row["asset"] for row in rows if row["state"] != "active"), [], [])

    newest = dict(db.run("SELECT market, max(last_price) FROM assets GROUP BY market"))
    verdicts = {row["asset"]: _verdict(row, settings, newest[row["market"]], looked) for row in rows}
    stale = frozenset(asset for asset, verdict in verdicts.items() if verdict == "stale")
    served = str(dt.date.fromisoformat(db.as_of) - dt.timedelta(LONGEST_HOLIDAY_DAYS))
    watched = {row["asset"] for row in rows if row["state"] == "set-aside" or (row["last_forecast"] or "") >= served}
    watched = (watched - set(settings["set_aside"])) | needed_assets(db)
    alarming = [asset for asset in verdicts if asset in stale and asset in watched]
    notices = []
    if alarming:
        notices.append(
            f"the forecast of {listed(alarming, 12)} is stale, as no price has come for the session that it was for; "
            "mend the feed and run `regimecl retrain`, or give --until to replay history"
        )
    if resting := [asset for asset, verdict in verdicts.items() if verdict == "holiday"]:
        notices.append(f"{listed(resting, 12)}: a weekday with no price was taken for a holiday; {_NAME_THE_MARKET}")
    elif any(row["asset"] in alarming and _is_unknown(row, settings) for row in rows):
        notices.append(f"a market that is not known is allowed one weekday's holiday; {_NAME_THE_MARKET}")
    return Staleness(stale, alarming, notices)


def needed_assets(db: Database) -> set[str]:
    """Those that a night may not leave stale: the book's, and the lead unless the user has set it aside."""
    settings = db.get_metadata("settings")
    return ({settings["lead"]} - set(settings["store"]["set_aside"])) | book_assets(db)


def book_assets(db: Database) -> set[str]:
    """The assets of the last book that was published, for as long as the settings name one."""
    if not db.get_metadata("settings")["portfolio"]["weights"]:
        return set()
    tables = filter(db.columns, ("portfolio_positions", "portfolio_data"))  # the second has the exchange rates
    query = "SELECT asset FROM {0} WHERE as_of = (SELECT max(as_of) FROM {0})"
    return {row["asset"] for table in tables for row in db.run(query.format(table))}


def is_late(asset: Mapping[str, Any], settings: Mapping[str, Any]) -> bool:
    """Whether a forecast from an asset's last price would now come too late to act on. `asset` is its row."""
    day = asset["last_price"]
    return _is_long_past(day) or clock.now() > _calendar(asset, settings).session_after(day).close - MARGIN


def _verdict(row: Any, settings: Mapping[str, Any], markets_last_day: str, looked: dt.datetime | None) -> str:
    """`current`, `stale`, or `holiday` if the forecast stands only because its session is taken for one."""

    def is_over(session: Session) -> bool:
        return bool(looked and looked > session.close) or clock.now() > session.close + MARGIN

    day = row["last_forecast"] or row["last_price"]
    if row["state"] in ("stopped", "set-aside") or _is_long_past(day):
        return "stale"
    calendar = _calendar(row, settings)
    session = calendar.session_after(day)
    if session.day <= markets_last_day:
        return "stale"
    if not is_over(session):
        return "current"
    found_no_price = looked and looked > session.close
    resting = session.may_be_holiday and found_no_price and not is_over(calendar.session_after(session.day))
    return "holiday" if resting else "stale"


def _calendar(row: Any, settings: Mapping[str, Any]) -> Calendar:
    return Calendar.of(row["asset"], row["market"], row["week"], settings["closes"], settings["calendar"])


def _is_unknown(row: Any, settings: Mapping[str, Any]) -> bool:
    day = row["last_price"]
    return bool(day) and not _is_long_past(day) and _calendar(row, settings).session_after(day).may_be_holiday


def _is_long_past(day: str) -> bool:
    """Whether no calendar is needed to tell."""
    return clock.now().date() - dt.date.fromisoformat(day) > _LONGEST_CLOSURE


def _days_since_publishing(db: Database) -> float:
    finished = db.value("SELECT finished FROM nights WHERE forecasts ORDER BY night DESC")
    if finished is None:
        return float("inf")
    return (clock.now() - dt.datetime.fromisoformat(finished).replace(tzinfo=dt.UTC)) / dt.timedelta(days=1)
