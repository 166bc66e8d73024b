"""The settings that earlier releases saved, as today's."""

from collections.abc import Mapping
from typing import Any

_GONE = {"training": "skip_stale", "garch": "robust"}


def migrated_settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Of a whole set. Release 1 had no base, and so names none."""
    return {"base": "none"} | without_gone_keys(saved)


def without_gone_keys(saved: Mapping[str, Any]) -> dict[str, Any]:
    tables = {table: dict(saved[table]) for table in _GONE if table in saved}
    for table, values in tables.items():
        values.pop(_GONE[table], None)
    return {**saved, **tables}
