"""The settings that earlier releases saved, as today's."""

import copy
from typing import Any


def migrated_settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Release 1 had no base, and so names none."""
    return {"base": "none"} | without_gone_keys(saved)


def without_gone_keys(saved: dict[str, Any]) -> dict[str, Any]:
    kept = copy.deepcopy(saved)
    for table, key in ("training", "skip_stale"), ("garch", "robust"):
        kept.get(table, {}).pop(key, None)
    return kept
