"""Runs of formats 1 and 2, as format 3. The folder stays as it is."""

from typing import Any

from regimecl.data.series import with_levels
from regimecl.evaluation.backtesting.record import RunFields, roles_by_name
from regimecl.settings.migrations import migrated_settings


def migrated_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded no roles, as it had four challengers and no others."""
    added = {"roles": roles_by_name(manifest["models"]), "partial": {}, "base_digest": None}
    return added | manifest | {"configuration": migrated_settings(dict(manifest["configuration"]))}


def migrated_tables(fields: RunFields) -> RunFields:
    """Only levels had the figures of a rise, and nothing else marked their forecasts."""
    latest = fields["validation"]["latest"]
    if "var_99_up" not in latest:
        return fields
    levels = set(latest["asset"][latest["var_99_up"].notna()])
    validation = fields["validation"] | {"latest": with_levels(latest, levels)}
    return fields | {"forecasts": with_levels(fields["forecasts"].read(), levels), "validation": validation}
