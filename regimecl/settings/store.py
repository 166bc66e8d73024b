"""How the nightly job behaves."""

import re
import zoneinfo
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveFloat, field_validator

from regimecl.schema import LARGEST_INTEGER, Names, Section, must

ONE_CALL: dict[str, Any] = {"start": True, "until": True, "scheduler": True, "store": {"alert_command", "accept"}}
"""The settings that a store never keeps. Among other things, nothing in a store can then run a program."""


def _is_exchange(name: str) -> bool:
    import exchange_calendars  # slow to import

    return name.upper() in exchange_calendars.get_calendar_names()


def _is_close(close: str) -> bool:
    parts = re.fullmatch(r"(?:(?:[01]?\d|2[0-3]):[0-5]\d|24:00) (\S+)", close)
    return parts[1] in zoneinfo.available_timezones() if parts else _is_exchange(close)


_Close = Annotated[str, must(_is_close, "{} is no exchange, nor a time and zone; write XLON or 16:30 Europe/London")]
_Exchange = Annotated[
    str,
    must(_is_exchange, "{} is no calendar of exchange_calendars; give an exchange's code, such as XNYS"),
    AfterValidator(str.upper),
]


class StoreSettings(Section):
    set_aside: Names = ()
    """Assets whose feed is ignored while the rest publish; `none` or an empty list takes them all back."""
    accept: Names = ()
    """Assets whose revision is taken although it plants a jump the size of a split. It holds for one call."""
    closes: dict[str, _Close] = {}
    """A market's exchange or closing time, as in `{ ftse = "XLON", gold = "17:00 America/New_York" }`. `us`, Yahoo's
    main exchanges and the codes of exchange_calendars are known."""
    calendar: _Exchange | None = None
    """The exchange of every other market, such as `XNYS`. Without it they close at 24:00 UTC on each weekday."""
    keep_versions: int = Field(12, ge=2, le=LARGEST_INTEGER)
    """Versions whose files are kept. A pruned one keeps its record, and can be rebuilt from the stored prices."""
    revision_limit: float = Field(0.5, ge=0, le=1)
    """The share of an asset's walked days that one night may revise. More is taken for a wrong file, and refused."""
    stale_after_days: PositiveFloat = 5.0
    """The forecasts of a replay with `until` count as stale so many calendar days after they were published."""
    alert_command: tuple[str, ...] = ()
    """A program and its arguments, run without a shell after a night that needs a person, with the details as JSON on
    standard input. A store never remembers it, so give it on every call."""
    alert_timeout_seconds: float = Field(60.0, gt=0, le=2_000_000)
    """How long that program may take."""

    @field_validator("alert_command", mode="before")
    @classmethod
    def _no_shell_string(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError('no shell reads it; write a list such as ["/usr/local/bin/notify", "--team", "risk"]')
        return given
