"""The time of day, which only the store's records and its judgement of staleness depend on."""

import datetime as dt


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


def is_replay(until: dt.date | None) -> bool:
    """Whether a call asks for history. One that asks for yesterday or later is a nightly job, and the clock applies."""
    return until is not None and (now().date() - until).days > 1
