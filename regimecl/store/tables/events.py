"""What sets a store apart from a backtest of its prices, and what its reader remarked on."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.checks.findings import shortened
from regimecl.store.database.connection import Database

log = logging.getLogger(__name__)

_MOST_DATES = 20


class Event(NamedTuple):
    kind: str
    asset: str
    message: str
    start: np.datetime64 | None = None
    end: np.datetime64 | None = None


def log_events(db: Database, events: Sequence[Event]) -> None:
    rows = pd.DataFrame(events, columns=Event._fields).astype(dict.fromkeys(("start", "end"), "datetime64[us]"))
    db.append("events", rows.assign(night=db.next_night))
    lines = {True: list[str](), False: list[str]()}
    for event in events:
        lines[event.kind == "data"].append(f"{event.asset}: {event.message}".removeprefix(": "))
    for line in (*shortened(lines[False]), *shortened(lines[True])):
        log.warning(line)


def listed_days(days: np.ndarray) -> str:
    more = f" and {len(days) - _MOST_DATES} more days up to {days[-1]}" if len(days) > _MOST_DATES else ""
    return ", ".join(map(str, days[:_MOST_DATES])) + more
