"""Dates as users give them: a day, or a month or year that stands for its first or last day."""

import calendar
import datetime as dt
import re
from typing import Annotated

from pydantic import BeforeValidator

from regimecl.errors import SettingsError

DateLike = str | int | dt.date | None


def first_day(given: DateLike) -> dt.date | None:
    """The day, or the first day of a month (`2008-09`) or year (`2008`)."""
    return None if given is None else _span(given)[0]


def last_day(given: DateLike) -> dt.date | None:
    """The day, or the last day of a month or year."""
    return None if given is None else _span(given)[1]


FirstDay = Annotated[dt.date, BeforeValidator(first_day)]
LastDay = Annotated[dt.date, BeforeValidator(last_day)]
"""As the types of settings."""


def _span(given: str | int | dt.date) -> tuple[dt.date, dt.date]:
    match = re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?", str(given).strip())
    try:
        if match is None:
            raise ValueError("write it as YYYY-MM-DD, YYYY-MM or YYYY")
        year, month, day = match.groups()
        last_month = int(month or 12)
        first = dt.date(int(year), int(month or 1), int(day or 1))
        return first, dt.date(first.year, last_month, int(day or calendar.monthrange(first.year, last_month)[1]))
    except ValueError as error:
        raise SettingsError(f"{given!r} is not a date: {error}") from None
