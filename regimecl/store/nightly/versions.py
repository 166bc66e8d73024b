"""The walk as a store takes it: each update that is kept makes a numbered version of the learner."""

import copy
import hashlib
import math
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from regimecl.continual.learner import Learner
from regimecl.data.panel import NEVER, Panel, places_in
from regimecl.errors import DataError, RegimeclError
from regimecl.evaluation.backtesting.retention import scored_weights
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting.base import Base, open_base
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.saving import read_model, write_model
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.tails.table import KEYS
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.store.database import files
from regimecl.store.database.connection import Database, packed

_ROWS_AT_ONCE = 250_000


class Served(NamedTuple):
    """The learner as a training left it. One that earlier nights left has no `reason`."""

    version: int | None
    day: np.datetime64
    reason: str | None
    open_regime: int
    crises: list[str]
    weights: Tensor

    @classmethod
    def of(cls, state: ModelState, version: int | None, reason: str | None = None) -> "Served":
        learner, cursor = learner_of(state), state.cursor
        return cls(
            version, cursor.trained or NEVER, reason, cursor.open_regime, learner.crises, scored_weights(learner)
        )


@dataclass(frozen=True)
class Advance:
    state: ModelState
    forecasts: pd.DataFrame
    """The champion's, each with the `version` that made it."""
    updates: pd.DataFrame
    versions: pd.DataFrame
    exemplars: dict[str, bytes]
    learners: dict[int, dict[str, Any]]
    """The state of the two newest versions, and of those that were asked for."""
    served: list[Served]
    pit: np.ndarray
    """Per row of the walk's panel, of the one-day forecast that is new or was open; NaN for any other."""


def learner_of(state: ModelState) -> Learner:
    return state.learners[state.settings.methods[0]]


def weights_hash(learner: Learner) -> str:
    return hashlib.sha256(learner.weights.numpy().tobytes()).hexdigest()


def advance(
    walk: Walk, serving: int | None, newest: int, wanted: Container[int | None] = (), progress: Progress = silent
) -> Advance:
    """Take a walk that starts with the version `serving`, and number its versions from `newest` + 1."""
    learner, served, made, learners = learner_of(walk.state), [Served.of(walk.state, serving)], [], {}
    holders: list[Learner] = []
    (tails,), panel = walk.state.tails.values(), walk.panel
    pit = tails.open_pit(panel)

    for training in walk.trainings:
        [report] = walk.learn(training, progress)
        if serving is None or (report.kept and report.steps) or training.reason == "base":
            if not holders or holders[-1].memory is not learner.memory or holders[-1].gate is not learner.gate:
                holders.append(copy.copy(learner))
            newest += 1
            made.append((newest, serving, training.day, weights_hash(learner), len(holders) - 1))
            learners[newest], serving = copy.deepcopy(learner.to_plain()), newest
            if newest - 2 not in wanted:
                learners.pop(newest - 2, None)
        served.append(Served.of(walk.state, serving, training.reason))
    walked, numbers = walk.finish(), [each.version for each in served]

    tables = [packed(_exemplars(walked.state, holder)) for holder in holders]
    keys = [hashlib.sha256(table).hexdigest()[:16] for table in tables]
    versions = pd.DataFrame(made, columns=["version", "parent", "date", "weights_hash", "exemplars"])
    versions["exemplars"] = [keys[holder] for holder in versions["exemplars"]]
    after = np.searchsorted(walked.updates["date"], walked.forecasts["date"], side="right")
    return Advance(
        walked.state,
        walked.forecasts.assign(version=pd.array(numbers, "Int64").take(after)),
        walked.updates.assign(version=numbers[1:]),
        versions.astype({"parent": "Int64"}),
        dict(zip(keys, tables, strict=True)),
        learners,
        [each for each in served if each.version],
        np.fmax(pit, one_day_pit(walked.forecasts, walked.pit, panel)),
    )


def one_day_pit(forecasts: pd.DataFrame, pit: np.ndarray, panel: Panel) -> np.ndarray:
    """By the panel's rows, from a value per forecast."""
    one_day, by_row = (forecasts["horizon"] == 1).to_numpy(), np.full(len(panel.days), np.nan)
    by_row[panel.rows_of(forecasts.loc[one_day, ["asset", "date"]])] = pit[one_day]
    return by_row


def with_challenger(forecasts: pd.DataFrame, rival: pd.DataFrame, settings: Settings) -> Iterator[pd.DataFrame]:
    """The champion's forecasts and GJR-FHS's of the same days, some assets at a time, to spare memory."""
    codes, assets = pd.factorize(forecasts["asset"])
    rivals, step = places_in(list(assets), rival["asset"]), _ROWS_AT_ONCE * len(assets) // max(len(codes), 1) + 1
    for part in range(math.ceil(len(assets) / step)):
        own = forecasts[codes // step == part]
        both = pd.concat([own, rival[rivals // step == part].merge(own[KEYS[1:]])], ignore_index=True)
        broken = both[~np.isfinite(both[["mean", "vol", *settings.risk.columns]]).all(axis=1)]
        if len(broken):
            model, asset, date, _ = broken[KEYS].iloc[0]
            raise DataError(
                f"{model}'s forecast of {asset} on {date:%Y-%m-%d} is not finite, so nothing was published; check that "
                "asset's prices, set it aside, or roll back"
            )
        yield both


def save_blueprint(db: Database, blueprint: Blueprint) -> None:
    """Once, on the first night. The store has its own copy of the base, so that no upgrade changes a forecast."""
    db.set_metadata("inputs", blueprint.inputs)
    db.set_metadata("horizons", blueprint.horizons)
    if blueprint.base:
        db.set_metadata("base digest", blueprint.base.digest)
        _save_base(db, blueprint.base)


def repair_base(db: Database, settings: Settings) -> None:
    """Copy the base again from where it came, if the very same one is still there."""
    base = None
    with suppress(RegimeclError):
        base = open_base(settings.base)
    if base is None or base.digest != db.get_metadata("base digest"):
        raise DataError(
            f"{db.folder / db.get_metadata('base')} is damaged, and the base `{settings.base}` is no longer the one "
            "that the store was made with; restore that folder from any backup, as it never changes"
        )
    files.forget(db, files.BASE)
    _save_base(db, base)


def _save_base(db: Database, base: Base) -> None:
    prefix = f"{files.BASE}{db.next_night}/"
    base.save(db.folder / prefix)
    files.register(db, prefix)
    db.set_metadata("base", prefix)


def stored_blueprint(db: Database) -> Blueprint:
    """What the first night began with. A state has its own inputs, which include those of the series."""
    prefix = db.get_metadata("base")
    return Blueprint(db.get_metadata("inputs"), db.get_metadata("horizons"), prefix and Base.load(db.folder / prefix))


def load_state(db: Database, settings: Settings, prefix: str | None = None) -> tuple[ModelState, RunningGjr | None]:
    saved = read_model(db.folder / (prefix or db.get_metadata("state")))
    rival = RunningGjr.from_plain(settings, saved[GARCH]) if GARCH in saved else None
    first = stored_blueprint(db)
    return ModelState.from_plain(settings, replace(first, inputs=saved.get("names", first.inputs)), saved), rival


def save_state(db: Database, state: ModelState, rival: RunningGjr | None = None) -> None:
    """What the next night goes on from."""
    prefix = f"{files.STATE}{db.next_night}/"
    files.forget(db, files.STATE)
    plain = state.to_plain() | {"names": state.blueprint.inputs}
    write_model(db.folder / prefix, plain | ({GARCH: rival.to_plain()} if rival else {}))
    files.register(db, prefix)
    db.set_metadata("state", prefix)


def save_version(db: Database, version: int, learner: Mapping[str, Any]) -> None:
    write_model(db.folder / files.version_path(version), dict(learner))
    files.register(db, files.version_path(version))


def _exemplars(state: ModelState, holder: Learner) -> pd.DataFrame:
    then = copy.copy(state)
    then.learners = dict.fromkeys(state.learners, holder)
    return then.exemplars().sort_values(["role", "crisis", "asset", "date"])
