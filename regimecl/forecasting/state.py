"""The methods that walk together, and all that they remember between walks."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import torch

from regimecl.continual.learner import Learner
from regimecl.continual.network import Network
from regimecl.continual.spec import MethodSpec
from regimecl.forecasting.examples import split_ids
from regimecl.forecasting.likelihood import OUTPUTS_PER_HORIZON, RiskLikelihood
from regimecl.forecasting.schedule import Cursor
from regimecl.regimes.detection import Regime
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES
from regimecl.tails.filtered import Tails


class ModelState:
    """A learner and tails per method, on one cursor."""

    def __init__(self, settings: Settings, cursor: Cursor, inputs: int) -> None:
        self.settings, self.cursor, self.inputs = settings, cursor, inputs
        self.networks = {spec.name: self._network(spec) for spec in settings.method_specs()}
        members, batch = settings.network.members, settings.training.batch
        self.learners = {
            spec.name: Learner(self.networks[spec.name], spec, members, batch) for spec in settings.method_specs()
        }
        self.tails = {name: Tails(settings) for name in self.learners}

    def _network(self, spec: MethodSpec) -> Network:
        heads = len(STATES) if spec.has("vcl") and dict(spec.settings)["vcl"].heads else 1
        outputs = OUTPUTS_PER_HORIZON * len(self.settings.risk.horizons)
        return Network(self.inputs, self.settings.network.hidden, outputs, RiskLikelihood(), heads)

    def exemplars(self) -> pd.DataFrame:
        """The days that each method holds: model, asset, date, crisis, and role (pinned, ordinary or held-out)."""
        assets, frames = np.array(list(self.cursor.walked)), []
        for name, learner in self.learners.items():
            memory, gate = learner.memory, learner.gate
            days, numbers = split_ids(torch.cat([memory.samples.ids, gate.samples.ids]))
            roles = np.where(memory.crisis.numpy() < 0, "ordinary", "pinned").tolist() + ["held-out"] * len(
                gate.samples
            )
            crises = np.array([*learner.crises, ""])[torch.cat([memory.crisis, gate.crisis]).numpy()]
            columns = {"asset": assets[numbers], "date": days.astype("datetime64[us]"), "crisis": crises}
            frames.append(pd.DataFrame({"model": name, **columns, "role": pd.array(roles, dtype="str")}))
        return pd.concat(frames, ignore_index=True)

    def to_plain(self) -> dict[str, Any]:
        """The whole state but the settings, as nested dictionaries of arrays, days and JSON values."""
        return {
            "inputs": self.inputs,
            "cursor": asdict(self.cursor) | {"walked": list(self.cursor.walked.items())},
            "learners": [learner.to_plain() for learner in self.learners.values()],
            "tails": [tails.to_plain() for tails in self.tails.values()],
        }

    @classmethod
    def from_plain(cls, settings: Settings, plain: dict[str, Any]) -> "ModelState":
        regimes = [Regime(**regime) for regime in plain["cursor"]["regimes"]]
        cursor = Cursor(**plain["cursor"] | {"regimes": regimes, "walked": dict(plain["cursor"]["walked"])})
        state = cls(settings, cursor, plain["inputs"])
        for name, learner, tails in zip(state.learners, plain["learners"], plain["tails"], strict=True):
            state.learners[name].restore(learner)
            state.tails[name] = Tails.from_plain(settings, tails)
        return state
