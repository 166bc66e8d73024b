"""Models of formats 1 and 2, as format 3. They kept nothing of their past, so they need their whole history once."""

from typing import Any

import numpy as np
import pandas as pd

from regimecl.model.inputs.names import UNAIDED_INPUTS
from regimecl.settings import Settings, load_settings
from regimecl.settings.migrations import migrated_settings


def migrated_model(saved: dict[str, Any]) -> dict[str, Any]:
    """Of a `Forecaster`, a base, or a store's state or one of its versions."""
    if "vintages" in saved:
        return migrated_base(saved)
    if "stack" in saved:
        return _forecaster(saved)
    return _state(saved) if "cursor" in saved else _learner(saved)


def migrated_base(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew no series beside the prices."""
    vintages = [each | {"slopes": np.zeros((0, len(each["tails"])), np.float32)} for each in saved["vintages"]]
    return saved | {"series": [], "vintages": vintages}


def inputs_of_format_1(settings: Settings) -> list[str]:
    return [*UNAIDED_INPUTS, *(f"outside.{name} {life}" for name in settings.outside for life in (1, 5, 30, 500))]


def _forecaster(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 learnt every horizon of its settings, and recorded no inputs."""
    values, stack = migrated_settings(saved["settings"]), _state(saved["stack"])
    settings = load_settings(values)
    inputs = stack.get("input_names") or inputs_of_format_1(settings)
    about = {"inputs": inputs, "horizons": stack.get("horizons") or settings.risk.horizons}
    about |= {"series": {"name": [], "date": [], "value": []}, "moves": None}
    latest = {"suspect": [False] * len(saved["latest"]["date"])}
    about |= {"base": saved.get("base") and migrated_base(saved["base"])}
    return {**saved, **about, "settings": values, "stack": stack, "latest": saved["latest"] | latest}


def _state(saved: dict[str, Any]) -> dict[str, Any]:
    learners, tails = list(map(_learner, saved["learners"])), list(map(_tails, saved["tails"]))
    added: dict[str, Any] = {"last_vols": [{} for _ in learners], "undoubted": [{} for _ in learners], "past": None}
    return added | saved | {"learners": learners, "tails": tails}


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
