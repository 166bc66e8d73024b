"""The methods that walk together, and all that they remember between walks."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regimecl.continual.learner import Learner
from regimecl.continual.network import Network
from regimecl.continual.spec import MethodSpec
from regimecl.features.names import release_1_inputs
from regimecl.forecasting.examples import split_ids
from regimecl.forecasting.likelihood import OUTPUTS_PER_HORIZON, RiskLikelihood
from regimecl.forecasting.prediction import predict
from regimecl.forecasting.schedule import Cursor
from regimecl.regimes.detection import Regime
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES
from regimecl.tails.filtered import Tails


def new_learner(spec: MethodSpec, settings: Settings, inputs: int) -> Learner:
    """An untrained net for a method, with so many inputs."""
    heads = len(STATES) if spec.has("vcl") and dict(spec.settings)["vcl"].heads else 1
    outputs = OUTPUTS_PER_HORIZON * len(settings.risk.horizons)
    network = Network(inputs, settings.network.hidden, outputs, RiskLikelihood(), heads)
    return Learner(network, spec, settings.network.members, settings.training.batch)


class ModelState:
    """A learner and tails per method, on one cursor. `inputs` names the columns that their nets read."""

    def __init__(self, settings: Settings, cursor: Cursor, inputs: Sequence[str]) -> None:
        self.settings, self.cursor, self.inputs = settings, cursor, list(inputs)
        self.learners = {spec.name: new_learner(spec, settings, len(inputs)) for spec in settings.method_specs()}
        self.networks = {name: cast(Network, learner.model) for name, learner in self.learners.items()}
        self.tails = {name: Tails(settings) for name in self.learners}

    def predict(self, method: str, inputs: Tensor) -> np.ndarray:
        """A method's forecasts with its present weights, as `prediction.predict` gives them."""
        learner = self.learners[method]
        return predict(self.networks[method], learner.forecasters(), inputs, learner.spec.has("vcl"))

    def exemplars(self) -> pd.DataFrame:
        """The days that each method holds: model, asset, date, crisis, and role (pinned, ordinary or held-out)."""
        assets, frames = np.array(list(self.cursor.walked)), []
        for name, learner in self.learners.items():
            memory, gate = learner.memory, learner.gate
            days, numbers = split_ids(torch.cat([memory.samples.ids, gate.samples.ids]))
            roles = np.where(memory.crisis.numpy() < 0, "ordinary", "pinned").tolist()
            roles += ["held-out"] * len(gate.samples)
            crises = np.array([*learner.crises, ""])[torch.cat([memory.crisis, gate.crisis]).numpy()]
            columns = {"asset": assets[numbers], "date": days.astype("datetime64[us]"), "crisis": crises}
            frames.append(pd.DataFrame({"model": name, **columns, "role": pd.array(roles, dtype="str")}))
        return pd.concat(frames, ignore_index=True)

    def to_plain(self) -> dict[str, Any]:
        """The whole state but the settings, as nested dictionaries of arrays, days and JSON values."""
        return {
            "inputs": len(self.inputs),
            "input_names": self.inputs,
            "cursor": asdict(self.cursor) | {"walked": list(self.cursor.walked.items())},
            "learners": [learner.to_plain() for learner in self.learners.values()],
            "tails": [tails.to_plain() for tails in self.tails.values()],
        }

    @classmethod
    def from_plain(cls, settings: Settings, plain: dict[str, Any]) -> "ModelState":
        regimes = [Regime(**regime) for regime in plain["cursor"]["regimes"]]
        cursor = Cursor(**plain["cursor"] | {"regimes": regimes, "walked": dict(plain["cursor"]["walked"])})
        state = cls(settings, cursor, plain.get("input_names") or release_1_inputs(settings))
        for name, learner, tails in zip(state.learners, plain["learners"], plain["tails"], strict=True):
            state.learners[name].restore(learner)
            state.tails[name] = Tails.from_plain(settings, tails)
        return state
