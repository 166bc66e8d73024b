"""What the two Flower apps agree on: the settings that are common to all, and tensors as Flower's records."""

import json
from typing import Any

import torch
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from regimecl.continual.spec import LearningSettings
from regimecl.federated.client import Arrays
from regimecl.settings import NO_BASE, Settings

ROLL_CALL, ROUND, ADJOURN = "query", "train", "evaluate"
"""Flower's message types, in the order that a fit uses them."""

COMMON = {
    *LearningSettings.model_fields,
    *("methods", "variants", "network", "training", "risk", "federated", "warmup_years", "until"),
}
"""The settings that the server decides. None of them names a file or an address.

It also decides whether there is a base. A base's folder is each desk's own to name, and the roll call compares them.
"""


def common_settings(settings: Settings) -> str:
    return settings.model_dump_json(include=COMMON | ({"base"} if settings.base == NO_BASE else set()))


def with_common(own: Settings, common: str) -> dict[str, Any]:
    """A desk's settings, with the server's in place of its own where all must agree."""
    decided = {
        key: value for key, value in json.loads(common).items() if key in COMMON or (key, value) == ("base", NO_BASE)
    }
    return own.model_dump(exclude=COMMON, exclude_unset=True) | decided


def packed(arrays: Arrays, **facts: Any) -> RecordDict:
    tensors = {name: Array(array.contiguous().numpy()) for name, array in arrays.items()}
    return RecordDict({"arrays": ArrayRecord(tensors), "facts": ConfigRecord(facts)})


def unpacked(content: RecordDict) -> tuple[Arrays, dict[str, Any]]:
    arrays = {name: torch.tensor(array.numpy()) for name, array in content.array_records["arrays"].items()}
    return arrays, dict(content.config_records["facts"])
