"""A store's models: the base, the state that the next night goes on from, the versions, and GARCH's fits."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from regimecl.continual.learner import Learner
from regimecl.errors import DataError, RegimeclError
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting.base import Base, open_base
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.saving import read_model, write_model
from regimecl.model.forecasting.state import ModelState
from regimecl.settings import GARCH, Settings
from regimecl.store.database import files
from regimecl.store.database.connection import Database

PlainLearner = dict[str, Any]
"""A learner's state, as `Learner.to_plain` gives it. A version is one."""


class Models(NamedTuple):
    """The champion and GJR-FHS, as a night left them. Before the first there are none."""

    state: ModelState | None = None
    rival: RunningGjr | None = None
    fits: Mapping[str, Any] = {}
    """All of GARCH's. They only save time, when a night goes back."""


def learner_of(state: ModelState) -> Learner:
    return state.learners[state.settings.champion]


def weights_hash(learner: PlainLearner) -> str:
    return hashlib.sha256(learner["adam"]["values"].numpy().tobytes()).hexdigest()


def save_model_spec(db: Database, model_spec: ModelSpec) -> None:
    """Once, on the first night. The store has its own copy of the base, so that no upgrade changes a forecast."""
    db.set_metadata("inputs", model_spec.inputs)
    db.set_metadata("horizons", model_spec.horizons)
    if model_spec.base:
        db.set_metadata("base digest", model_spec.base.digest)
        with files.replacing(db, files.BASE) as folder:
            model_spec.base.save(folder)


def repair_base(db: Database) -> None:
    """Copy the base again from where it came, if the very same one is still there."""
    base = None
    name = db.get_metadata("settings")["base"]
    with suppress(RegimeclError):
        base = open_base(name)
    if base is None or base.digest != db.get_metadata("base digest"):
        raise DataError(
            f"{db.folder / db.get_metadata('base')} is damaged, and the base `{name}` is no longer the one "
            "that the store was made with; restore that folder from any backup, as it never changes"
        )
    with files.replacing(db, files.BASE) as folder:
        base.save(folder)


def stored_model_spec(db: Database) -> ModelSpec:
    """What the first night began with. A state has its own inputs, which include those of the series."""
    prefix = db.get_metadata("base")
    return ModelSpec(db.get_metadata("inputs"), db.get_metadata("horizons"), prefix and Base.load(db.folder / prefix))


def load_models(db: Database, settings: Settings, prefix: str | None) -> Models:
    """From a folder of the store, such as that of its `state`."""
    if not prefix:
        return Models()
    saved = read_model(db.folder / prefix)
    first = stored_model_spec(db)
    state = ModelState.from_plain(settings, replace(first, inputs=saved.get("names", first.inputs)), saved)
    rival = saved.get(GARCH) and RunningGjr.from_plain(settings, saved[GARCH])
    return Models(state, rival, json.loads(saved.get("fits", "{}")))


def save_models(db: Database, state: ModelState, rival: RunningGjr | None, fits: Mapping[str, Any]) -> None:
    beside = {"names": state.model_spec.inputs, GARCH: rival and rival.to_plain(), "fits": json.dumps(fits)}
    with files.replacing(db, files.STATE) as folder:
        write_model(folder, state.to_plain() | beside)


def save_version(db: Database, version: int, learner: PlainLearner) -> None:
    write_model(db.folder / files.version_path(version), learner)
    files.register(db, files.version_path(version))
