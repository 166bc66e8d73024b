"""A store's status for monitors: as one verdict, and as Prometheus's gauges."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from regimecl.store import clock
from regimecl.wording import listed

CHECK_EXIT_CODE = 7
_TIMES = {
    "last_run": "When the last run ended.",
    "last_success": "When a run last ended well; 0 if never.",
    "as_of": "The start of the last day walked, in UTC.",
}
_COUNTS = (
    ("assets", "assets", "Assets in the store."),
    ("stale_assets", "stale_assets", "Assets whose forecast is stale, less those set aside."),
    ("suspect_assets", "suspect", "Assets whose forecast rests on a doubtful price."),
    ("damaged_files", "damaged", "Model files that fail their checksum."),
)
_LOSSES = (
    ("crisis_loss", "now", "The serving version's QLIKE loss on a pinned crisis."),
    ("crisis_loss_at_pinning", "at_pinning", "That loss when the crisis was pinned."),
)
"""Each gauge's name, its key in the status, and its meaning."""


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
    registry, now = CollectorRegistry(), clock.now().timestamp()

    def gauge(name: str, meaning: str, value: float) -> None:
        Gauge(name, meaning, namespace="regimecl", registry=registry).set(value)

    def gauges(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> None:
        family = Gauge(name, meaning, [label], namespace="regimecl", registry=registry)
        for key, value in values.items():
            if value is not None:
                family.labels(key).set(value)

    gauge("status_timestamp_seconds", "When these metrics were written.", now)
    ok = status is not None and not night_fault(status)
    gauge("last_night_ok", "1 if the last night neither failed, was rejected nor lost its book.", ok)
    if status:
        outcomes = {name: name == status["outcome"] for name in ("published", "unchanged", "rejected", "failed")}
        gauges("last_night_outcome", "1 for the last night's outcome.", "outcome", outcomes)
        gauge("last_night_age_seconds", "Since the last run ended.", now - _seconds(status["last_run"]))
        for key, meaning in _TIMES.items():
            gauge(f"{key}_timestamp_seconds", meaning, _seconds(status[key]))
        for name, key, meaning in _COUNTS:
            gauge(name, meaning, len(status[key]))
        gauge("version", "The version that serves.", status["version"] or 0)
        gauge("breaches", "One-day 99% VaRs that the last new prices breached.", status["new_breaches"])
        gauges("limit_use", "The one-day 99% VaR over its limit. The whole is `book`.", "desk", status["limit_use"])
        for name, key, meaning in _LOSSES:
            gauges(name, meaning, "crisis", {crisis: own[key] for crisis, own in status["crisis_losses"].items()})
    return generate_latest(registry).decode()


def _seconds(time: str | None) -> float:
    return pd.Timestamp(time or 0).timestamp()
