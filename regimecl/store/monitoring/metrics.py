"""A store's status for monitors: as one verdict, and as Prometheus's gauges."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from regimecl.store import clock
from regimecl.wording import listed

CHECK_EXIT_CODE = 7
_OUTCOMES = ("published", "unchanged", "rejected", "failed")


def night_fault(status: Mapping[str, Any]) -> str | None:
    """Why the last night did not go well. None if it did."""
    if status["outcome"] in ("failed", "rejected"):
        return f"the last night's outcome is {status['outcome']}: {status['reason']}"
    return status["book_fault"]


def fault(status: Mapping[str, Any]) -> str | None:
    """None if the last night went well and every forecast is current."""
    stale = status["stale_assets"]
    return night_fault(status) or (f"the forecast of {listed(stale, 12)} is stale" if stale else None)


def prometheus_text(status: Mapping[str, Any] | None) -> str:
    """The text format. Without a `status`, as of a store that cannot be read, it only says that all is not well."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="regimecl", registry=registry)

    gauge("status_timestamp_seconds", "When these metrics were written.").set(clock.now().timestamp())
    ok = status is not None and not night_fault(status)
    gauge("last_night_ok", "1 if the last night neither failed, was rejected nor lost its book.").set(ok)
    if status is None:
        return generate_latest(registry).decode()

    outcome = gauge("last_night_outcome", "1 for the last night's outcome.", "outcome")
    for name in _OUTCOMES:
        outcome.labels(name).set(status["outcome"] == name)
    ended = _seconds(status["last_run"])
    for name, meaning, value in (
        ("last_night_age_seconds", "Since the last run ended.", clock.now().timestamp() - ended),
        ("last_run_timestamp_seconds", "When the last run ended.", ended),
        ("last_success_timestamp_seconds", "When a run last ended well; 0 if never.", _seconds(status["last_success"])),
        ("as_of_timestamp_seconds", "The start of the last day walked, in UTC.", _seconds(status["as_of"])),
        ("version", "The version that serves.", status["version"] or 0),
        ("assets", "Assets in the store.", len(status["assets"])),
        ("stale_assets", "Assets whose forecast is stale, less those set aside.", len(status["stale_assets"])),
        ("suspect_assets", "Assets whose forecast rests on a doubtful price.", len(status["suspect"])),
        ("breaches", "One-day 99% VaRs that the last new prices breached.", status["new_breaches"]),
        ("damaged_files", "Model files that fail their checksum.", len(status["damaged"])),
    ):
        gauge(name, meaning).set(value)
    limit_use = gauge("limit_use", "The published one-day 99% VaR over its limit. The whole is `book`.", "desk")
    for desk, use in status["limit_use"].items():
        limit_use.labels(desk).set(use)
    now = gauge("crisis_loss", "The serving version's QLIKE loss on a pinned crisis.", "crisis")
    then = gauge("crisis_loss_at_pinning", "That loss when the crisis was pinned.", "crisis")
    for crisis, losses in status["crisis_losses"].items():
        for metric, loss in ((now, losses["now"]), (then, losses["at_pinning"])):
            if loss is not None:
                metric.labels(crisis).set(loss)
    return generate_latest(registry).decode()


def _seconds(time: str | None) -> float:
    return dt.datetime.fromisoformat(time).replace(tzinfo=dt.UTC).timestamp() if time else 0
