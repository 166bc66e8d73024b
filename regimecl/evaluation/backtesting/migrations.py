"""Runs of formats 1 and 2, as format 3. The folder stays as it is."""

from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.series import with_levels
from regimecl.evaluation.backtesting.record import RunFields, roles_by_name
from regimecl.io.dtypes import TEXT
from regimecl.settings.migrations import migrated_settings


def migrated_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded no roles, as it had four challengers and no others."""
    added = {"roles": roles_by_name(manifest["models"]), "partial": {}, "base_digest": None}
    return added | manifest | {"configuration": migrated_settings(dict(manifest["configuration"]))}


def migrated_tables(fields: RunFields) -> RunFields:
    tested = fields["validation"]
    read = fields["forecasts"]
    if "pooled" not in tested:
        _complete_format_1(fields)
    if "attribution" in fields:  # the net read no series yet
        fields["attribution"] = fields["attribution"].assign(implied=0.0, events=0.0, series=0.0)
    # Only levels had the figures of a rise, and nothing else marked their forecasts.
    levels = set(tested["latest"]["asset"][tested["latest"].filter(["var_99_up"]).notna().any(axis=1)])

    def marked(forecasts: pd.DataFrame) -> pd.DataFrame:
        return with_levels(forecasts.assign(suspect=False), levels)

    tested["latest"] = marked(tested["latest"])
    fields["forecasts"] = lambda **equal_to: marked(read(**equal_to))
    return fields


def _complete_format_1(fields: RunFields) -> None:
    """What it did not measure is missing, and the nearest p-value stands in for each exact one."""
    tested = fields["validation"]
    tests = tested["tests"]
    nearest = {f"{name}_exact_p": tests[f"{name}_p"] for name in ("kupiec_975", "independence", "christoffersen")}
    unmeasured = dict.fromkeys(("movement", "peak_to_trough", "stormy_qlike"), np.nan)
    tested["tests"] = tests.assign(
        fault=pd.Series(dtype=TEXT), kupiec_99_exact_p=tests["binomial_p"], **nearest, **unmeasured
    )
    tested["pooled"] = pd.DataFrame({"model": list(fields["roles"]), "breach_cluster": np.nan, "pooled_99_p": np.nan})
    tested["scores"]["counted"] = True
    fields["crisis_losses"]["source"] = "prices"
