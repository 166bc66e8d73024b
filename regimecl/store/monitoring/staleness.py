"""Forecasts against the clock. Each is for its asset's next session, and is of no use once that is over."""

import datetime as dt
from collections.abc import Mapping
from typing import Any, NamedTuple

from regimecl.data.calendars import Calendar
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.store import clock
from regimecl.store.database.connection import Database
from regimecl.wording import listed

MARGIN = dt.timedelta(hours=6)
"""A forecast is late with less than this left of its session, and the job is due this long after a close."""
REPLAY = "replay"
"""The key under which a store remembers that its latest forecasts came from a replay of history."""

Row = Mapping[str, Any]

_LONGEST_CLOSURE = dt.timedelta(days=31)
_NAME_THE_MARKET = (
    'to judge it by its exchange\'s holidays, set store.calendar = "XNYS" or another code of exchange_calendars, or '
    "give a new store --market XNYS"
)


class Staleness(NamedTuple):
    assets: list[str]
    """Those that have no current forecast."""
    alarming: list[str]
    """Of those, the ones that a person should look into: they are served or needed, and were not set aside."""
    notices: list[str]


def asset_rows(db: Database) -> dict[str, Row]:
    """The table `assets`, with the last day that each one's market has a price for, as `market_day`."""
    query = "SELECT *, max(last_price) OVER (PARTITION BY market) AS market_day FROM assets ORDER BY rowid"
    return {row["asset"]: row for row in db.run(query)}


def staleness(db: Database, looked: str | None) -> Staleness:
    """Which forecasts are stale now. `looked` is when the last run read the sources, or None if that run failed."""
    rows = asset_rows(db)
    all_stale = Staleness(list(rows), list(rows), [])
    if not (looked and db.as_of):
        return all_stale
    settings = db.get_metadata("settings")["store"]
    if db.get_metadata(REPLAY):
        published = db.value("SELECT coalesce(strftime('%s', max(finished)) + 0, 0) FROM nights WHERE forecasts")
        if clock.now().timestamp() - published > 86_400 * settings["stale_after_days"]:
            return all_stale
        return Staleness([asset for asset, row in rows.items() if row["state"] != "active"], [], [])

    verdicts = {asset: _verdict(row, settings, dt.datetime.fromisoformat(looked)) for asset, row in rows.items()}
    stale = [asset for asset in rows if verdicts[asset] in ("stale", "overdue")]
    query = "SELECT asset FROM assets WHERE state = 'set-aside' OR last_forecast >= date(?, ?)"
    served = db.column(query, db.as_of, f"-{LONGEST_HOLIDAY_DAYS} days")
    watched = set(served).difference(settings["set_aside"]) | needed_assets(db)
    alarming = [asset for asset in stale if asset in watched]
    notices = []
    if alarming:
        notices.append(
            f"the forecast of {listed(alarming, 12)} is stale, as no price has come for the session that it was for; "
            "mend the feed and run `regimecl retrain`, or give --until to replay history"
        )
    if resting := [asset for asset in rows if verdicts[asset] == "holiday"]:
        notices.append(f"{listed(resting, 12)}: a weekday with no price was taken for a holiday; {_NAME_THE_MARKET}")
    elif "overdue" in map(verdicts.get, alarming):
        notices.append(f"a market that is not known is allowed one weekday's holiday; {_NAME_THE_MARKET}")
    return Staleness(stale, alarming, notices)


def needed_assets(db: Database) -> set[str]:
    """Those that a night may not leave stale: the book's, and the lead unless the user has set it aside."""
    settings = db.get_metadata("settings")
    needed = {settings["lead"]}.difference(settings["store"]["set_aside"])
    if settings["portfolio"]["weights"]:
        for table in filter(db.columns, ("portfolio_positions", "portfolio_data")):  # the second has exchange rates
            needed.update(db.column(f"SELECT asset FROM {table} WHERE as_of = (SELECT max(as_of) FROM {table})"))
    return needed


def is_late(asset: Row, settings: Row) -> bool:
    """Whether a forecast from an asset's last price would now come too late to act on."""
    day = asset["last_price"]
    return _is_long_past(day) or clock.now() > _calendar(asset, settings).session_after(day).close - MARGIN


def _verdict(asset: Row, settings: Row, looked: dt.datetime) -> str:
    """`current` or `stale`. Without a calendar, a missing session is first a `holiday`, and later `overdue`."""
    day = asset["last_forecast"] or asset["last_price"]
    if asset["state"] in ("stopped", "set-aside") or _is_long_past(day):
        return "stale"
    calendar = _calendar(asset, settings)
    over_if_before = max(looked, clock.now() - MARGIN)
    session = calendar.session_after(day)
    if session.day <= asset["market_day"]:
        return "stale"
    if session.close >= over_if_before:
        return "current"
    if not session.may_be_holiday:
        return "stale"
    is_resting = session.close < looked and calendar.session_after(session.day).close >= over_if_before
    return "holiday" if is_resting else "overdue"


def _calendar(asset: Row, settings: Row) -> Calendar:
    return Calendar.of(asset["asset"], asset["market"], asset["week"], settings["closes"], settings["calendar"])


def _is_long_past(day: str) -> bool:
    """Whether no calendar is needed to tell."""
    return day < str(clock.now().date() - _LONGEST_CLOSURE)
