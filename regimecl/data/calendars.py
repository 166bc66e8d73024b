"""When a market's next session ends, by the exchange's own holidays and hours where those are known."""

import datetime as dt
import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

WEEKDAYS, EVERY_DAY = 0b0011111, 0b1111111
"""Weeks, with a bit for each day that has a session. Monday's is the lowest."""

_MIDNIGHT_UTC = "24:00 UTC"
"""The close of crypto, which is later than any exchange's."""
_FUTURES = "CME CBT CMX NYM NYB"
_MARKETS = {
    "XNYS": f"US NYQ NMS NGM NCM ASE PCX BTS CBO CGI CXI WCB {_FUTURES}",
    "XLON": "LSE FGI IOB",
    "XTKS": "JPX OSA",
    "XSHG": "SHH SHZ",
    "XKRX": "KSC KOE",
    "XBOM": "BSE NSI",
    "XTSE": "TOR VAN",
    **{"XETR": "GER", "XFRA": "FRA", "XPAR": "PAR", "XAMS": "AMS", "XBRU": "BRU", "XLIS": "LIS", "XMIL": "MIL"},
    **{"XMAD": "MCE", "XSWX": "EBS", "XWBO": "VIE", "XSTO": "STO", "XCSE": "CPH", "XHEL": "HEL", "XOSL": "OSL"},
    **{"XDUB": "ISE", "XHKG": "HKG", "XTAI": "TAI", "XSES": "SES", "XASX": "ASX", "XNZE": "NZE", "BVMF": "SAO"},
    **{"XMEX": "MEX", "XJSE": "JNB", "XTAE": "TLV"},
}
"""Yahoo's codes for the markets that follow each calendar of exchange_calendars."""
_EXCHANGES = {market: exchange for exchange, markets in _MARKETS.items() for market in markets.split()}
_CLOSES = {"CCY": "24:00 Europe/London", **dict.fromkeys(_FUTURES.split(), "24:00 America/New_York")}
"""Where Yahoo's daily bar does not end at an exchange's close."""


class Session(NamedTuple):
    day: str
    close: dt.datetime
    may_be_holiday: bool
    """Whether only the day of the week says that there is a session."""


@dataclass(frozen=True)
class Calendar:
    week: int = WEEKDAYS
    exchange: str | None = None
    """A calendar of exchange_calendars, such as `XNYS`."""
    close: str | None = None
    """A time and a zone, such as `16:30 Europe/London`, in place of the exchange's."""

    @classmethod
    def of(cls, asset: str, market: str, week: int | None, closes: Mapping[str, str], other: str | None) -> "Calendar":
        """An asset's calendar. Markets are matched in any letter case.

        Args:
            asset: Its name.
            market: Its market. One that is only the asset's own name says nothing, as `CME` is also a share.
            week: The weekdays on which it trades. With all seven it has no holidays.
            closes: The user's exchange or closing time for each market.
            other: The user's exchange for any market that is otherwise unknown.
        """
        given = next((close for name, close in closes.items() if name.upper() == market.upper()), "")
        known = market.upper() if market != asset else ""
        close, named = (given, "") if " " in given else (_CLOSES.get(known), given)
        if week == EVERY_DAY:
            return cls(week, None, close)
        exchange = exchange_named(named) or _EXCHANGES.get(known) or exchange_named(known)
        return cls(week or WEEKDAYS, exchange or (None if known in _CLOSES else other), close)

    @cache  # noqa: B019 (there are few calendars)
    def session_after(self, day: str) -> Session:
        for year in (int(day[:4]), int(day[:4]) + 1) if self.exchange else ():
            if not (closes := _closes_in(self.exchange, year)):
                break
            if later := next((session for session in closes if session > day), None):
                return Session(later, _moment(later, self.close) if self.close else closes[later], False)
        later = str(np.busday_offset(day, 1, roll="backward", weekmask=self._weekmask))
        return Session(later, _moment(later, self.close or _MIDNIGHT_UTC), self.week != EVERY_DAY)

    @cache  # noqa: B019
    def sessions(self, first: np.datetime64, last: np.datetime64) -> np.busdaycalendar:
        """The sessions of some years as they were planned, so without closures that came by surprise."""
        holidays = _planned_holidays(self.exchange, str(first), str(last)) if self.exchange else ()
        return np.busdaycalendar(self._weekmask, np.array(holidays, "datetime64[D]"))

    @property
    def _weekmask(self) -> str:
        return f"{self.week:07b}"[::-1]


def exchange_named(name: str) -> str | None:
    """The code of a calendar of exchange_calendars, from that code or an alias such as `nyse`. None if it has none."""
    if not name:
        return None
    import exchange_calendars  # slow to import

    known = name.upper() in exchange_calendars.get_calendar_names()
    return exchange_calendars.resolve_alias(name.upper()) if known else None


def _planned_holidays(exchange: str, first: str, last: str) -> Sequence[object]:
    from exchange_calendars import ExchangeCalendar

    kinds: list[Any] = [ExchangeCalendar]
    for kind in kinds:
        kinds += kind.__subclasses__()
    # Only its rules are read. Building a calendar lists two centuries of holidays, which takes half a second.
    calendar = object.__new__(next(kind for kind in kinds if kind.name == exchange))
    rules = calendar.regular_holidays
    # Lunar holidays follow no rule, and are listed among the closures.
    return rules.holidays(first, last) if rules else calendar.adhoc_holidays


@cache
def _closes_in(exchange: str, year: int) -> dict[str, dt.datetime]:
    """Each session's close, by its day. There are none for a year whose holidays are not recorded."""
    import exchange_calendars

    try:
        closes = exchange_calendars.get_calendar(exchange, f"{year}-01-01", f"{year}-12-31").closes
    except ValueError:
        return {}
    return {f"{day:%Y-%m-%d}": close.to_pydatetime() for day, close in closes.items()}


def _moment(day: str, close: str) -> dt.datetime:
    time, zone = close.split()
    midnight = dt.datetime.fromisoformat(day).replace(tzinfo=zoneinfo.ZoneInfo(zone))
    return (midnight + dt.timedelta(hours=int(time[:-3]), minutes=int(time[-2:]))).astimezone(dt.UTC)
