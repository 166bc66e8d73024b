"""Models of formats 1 and 2, as format 3. They kept nothing of their past, so they need their whole history once."""

from typing import Any

import numpy as np
import pandas as pd

from regimecl.model.inputs.names import UNAIDED_INPUTS
from regimecl.settings import Settings, load_settings
from regimecl.settings.migrations import migrated_settings


def migrated_model(saved: dict[str, Any]) -> dict[str, Any]:
    """Of a `Forecaster`, a base, or a store's state or one of its versions. An old base only lacks series."""
    if "vintages" in saved:
        return saved
    if "stack" in saved:
        return _forecaster(saved)
    return _state(saved) if "cursor" in saved else _learner(saved)


def inputs_of_format_1(settings: Settings) -> list[str]:
    return [*UNAIDED_INPUTS, *(f"outside.{name} {life}" for name in settings.outside for life in (1, 5, 30, 500))]


def _forecaster(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 learnt every horizon of its settings, and recorded no inputs."""
    values = migrated_settings(saved["settings"])
    stack = _state(saved["stack"])
    settings = load_settings(values)
    return saved | {
        "settings": values,
        "stack": stack,
        "inputs": stack.get("input_names") or inputs_of_format_1(settings),
        "horizons": stack.get("horizons") or settings.risk.horizons,
        "base": saved.get("base"),
        "latest": saved["latest"] | {"suspect": False},
        "series": {"name": [], "date": [], "value": []},
        "moves": None,
    }


def _state(saved: dict[str, Any]) -> dict[str, Any]:
    learners = list(map(_learner, saved["learners"]))
    tails = list(map(_tails, saved["tails"]))
    vols = saved.get("last_vols", [{}] * len(learners))
    last_vols = [{asset: [vol, vol] for asset, vol in each.items()} for each in vols]
    cursor = saved["cursor"] | {"walked": dict(saved["cursor"]["walked"])}
    return saved | {"cursor": cursor, "learners": learners, "tails": tails, "last_vols": last_vols, "past": None}


def _learner(saved: dict[str, Any]) -> dict[str, Any]:
    return {"inherited": False, **saved}


def _tails(saved: dict[str, Any]) -> dict[str, Any]:
    """The upper tail starts unstretched, unless it is a level's, which had tails of its own for a rise."""
    widths = np.column_stack([saved["log_widths"], np.zeros(len(saved["log_widths"]))])
    if (rises := saved.get("rises")) and rises["assets"]:
        places = pd.Index(saved["assets"]).get_indexer(rises["assets"])
        widths.reshape(len(saved["assets"]), -1, 2)[places, :, 1] = rises["log_widths"].reshape(len(places), -1)
    var = saved["issued"]["var"]
    return saved | {"log_widths": widths, "issued": saved["issued"] | {"var": np.column_stack([var, var * np.nan])}}
