"""The settings of earlier releases: those that they saved become today's, and a user's own get the upgrade step."""

from collections.abc import Mapping
from typing import Any

from regimecl.errors import SettingsError

_GONE = {"training": "skip_stale", "garch": "robust"}


def migrated_settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Of a whole set. Release 1 had no base, and so names none."""
    return {"base": "none"} | without_gone_keys(saved)


def without_gone_keys(saved: Mapping[str, Any]) -> dict[str, Any]:
    tables = {table: dict(saved[table]) for table in _GONE if table in saved}
    for table, values in tables.items():
        values.pop(_GONE[table], None)
    return {**saved, **tables}


def refuse_gone_keys(given: Mapping[str, Any]) -> None:
    for table, key in _GONE.items():
        if isinstance(given.get(table), Mapping) and key in given[table]:
            raise SettingsError(
                f"{table}.{key} was removed in release 3, as every model is now guarded against stale prices and bad "
                "prints; delete it from your settings"
            )
