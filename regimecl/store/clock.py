"""The time of day, which only the store's records and its judgement of staleness depend on."""

import datetime as dt


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


def is_replay(until: dt.date | None) -> bool:
    """Whether a call asks for history. One that asks for yesterday or later is a nightly job, and the clock applies."""
    return until is not None and (now().date() - until).days > 1


def as_text(seconds: float) -> str:
    """A Unix time as `2020-03-16T21:30:00Z`. Such texts sort as their times do."""
    return f"{dt.datetime.fromtimestamp(seconds, dt.UTC):%Y-%m-%dT%H:%M:%SZ}"
