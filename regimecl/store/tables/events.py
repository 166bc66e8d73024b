"""What sets a store apart from a backtest of its prices, and what its reader remarked on."""

import logging
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.checks.findings import shortened
from regimecl.store.database.connection import Database
from regimecl.wording import listed

log = logging.getLogger(__name__)

REMARK = "data"
"""The kind of an event that is only a remark on the data. Each is logged once, however many nights repeat it."""


class Event(NamedTuple):
    kind: str
    asset: str
    message: str
    start: np.datetime64 | None = None
    end: np.datetime64 | None = None


def event_of_days(kind: str, asset: Hashable, wording: str, dates: Any) -> Event:
    """The `dates` take the place of `{}` in the `wording`."""
    days = np.unique(np.asarray(dates, "datetime64[D]"))
    return Event(kind, str(asset), wording.replace("{}", listed(map(str, days), 20)), days[0], days[-1])


def log_events(db: Database, events: Iterable[Event]) -> None:
    """Store them, and warn of a screenful of the remarks and of the others."""
    told = "SELECT 1 FROM events WHERE asset = ? AND message = ?"
    new = [event for event in events if event.kind != REMARK or not db.value(told, event.asset, event.message)]
    rows = pd.DataFrame(new, columns=Event._fields).astype(dict.fromkeys(("start", "end"), "datetime64[us]"))
    db.append("events", rows.assign(night=db.next_night))
    for remarks in (False, True):
        for line in shortened(f"{each.asset}: {each.message}" for each in new if (each.kind == REMARK) == remarks):
            log.warning(line.removeprefix(": "))
