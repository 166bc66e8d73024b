"""A store's status for monitors: as one verdict, and as Prometheus's gauges."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from regimecl.store import clock
from regimecl.wording import listed

CHECK_EXIT_CODE = 7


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
    now = clock.now().timestamp()

    def gauge(name: str, meaning: str, value: Any, *label: str) -> None:
        """With a `label`, there is a value for each of its own."""
        family = Gauge(name, meaning, label, namespace="regimecl", registry=registry)
        if label:
            for key, own in pd.Series(value).dropna().items():
                family.labels(key).set(own)
        else:
            family.set(value)

    gauge("status_timestamp_seconds", "When these metrics were written.", now)
    ok = bool(status and not night_fault(status))
    gauge("last_night_ok", "1 if the last night neither failed, was rejected nor lost its book.", ok)
    if status:
        outcomes = dict.fromkeys(("published", "unchanged", "rejected", "failed"), 0) | {status["outcome"]: 1}
        ended = _seconds(status["last_run"])
        losses = pd.DataFrame(status["crisis_losses"], ["now", "at_pinning"]).T
        gauge("last_night_outcome", "1 for the last night's outcome.", outcomes, "outcome")
        gauge("last_night_age_seconds", "Since the last run ended.", now - ended)
        gauge("last_run_timestamp_seconds", "When the last run ended.", ended)
        gauge("last_success_timestamp_seconds", "When a run last ended well, or 0.", _seconds(status["last_success"]))
        gauge("as_of_timestamp_seconds", "The start of the last day walked, in UTC.", _seconds(status["as_of"]))
        gauge("version", "The version that serves.", status["version"] or 0)
        gauge("assets", "Assets in the store.", len(status["assets"]))
        gauge("stale_assets", "Assets whose forecast is stale, less those set aside.", len(status["stale_assets"]))
        gauge("suspect_assets", "Assets whose forecast rests on a doubtful price.", len(status["suspect"]))
        gauge("breaches", "One-day 99% VaRs that the last new prices breached.", status["new_breaches"])
        gauge("damaged_files", "Model files that fail their checksum.", len(status["damaged"]))
        gauge("limit_use", "The one-day 99% VaR over its limit. The whole is `book`.", status["limit_use"], "desk")
        gauge("crisis_loss", "The serving version's QLIKE loss on a pinned crisis.", losses["now"], "crisis")
        gauge("crisis_loss_at_pinning", "That loss when the crisis was pinned.", losses["at_pinning"], "crisis")
    return generate_latest(registry).decode()


def _seconds(time: str | None) -> float:
    return pd.Timestamp(time or 0).timestamp()
