"""The methods that walk together, and all that they remember between walks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.continual.learner import Learner
from regimecl.continual.module_checks import NOT_FINITE
from regimecl.continual.network import Network
from regimecl.continual.spec import MethodSpec
from regimecl.continual.widening import widened
from regimecl.data.covariates import OUTSIDE
from regimecl.data.doubts import LastVols, bounded
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.errors import SettingsError
from regimecl.io.dtypes import TEXT
from regimecl.model.forecasting.dials import cautious, steadied
from regimecl.model.forecasting.examples import OF_BASE, Examples, split_ids
from regimecl.model.forecasting.likelihood import RiskLikelihood
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.moments import Moments
from regimecl.model.forecasting.past import Past
from regimecl.model.forecasting.prediction import AnyNetwork, predict
from regimecl.model.forecasting.saving import rebuilt
from regimecl.model.forecasting.schedule import Cursor
from regimecl.model.tails.filtered import Tails
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES


def new_learner(spec: MethodSpec, settings: Settings, inputs: int, outputs: int) -> Learner:
    """An untrained net for a method."""
    heads = len(STATES) if spec.has("vcl") and dict(spec.settings)["vcl"].heads else 1
    network = Network(inputs, settings.network.hidden, outputs, RiskLikelihood(), heads)
    return Learner(network, spec, settings.network.members, settings.training.batch)


class ModelState:
    """A learner, its last volatilities and its tails per method, on one cursor and one past."""

    def __init__(self, settings: Settings, cursor: Cursor, model_spec: ModelSpec) -> None:
        self.settings = settings
        self.cursor = cursor
        self.model_spec = model_spec
        self.learners = {spec.name: self.untrained(spec) for spec in settings.method_specs()}
        starting = model_spec.base.starting_tails if model_spec.base else None
        self.tails = {name: Tails(settings, starting) for name in self.learners}
        self.last_vols: dict[str, LastVols] = {name: {} for name in self.learners}
        """By method. The next forecasts are held steady around them."""
        self.past: Past | None = None
        """Without one, the next walk needs the whole history. It still forecasts and learns only the new days."""

    def untrained(self, spec: MethodSpec) -> Learner:
        settings = self.settings
        model_spec = self.model_spec
        if model_spec.own_network:
            return Learner(model_spec.own_network, spec, settings.network.members, settings.training.batch)
        return new_learner(spec, settings, len(model_spec.inputs), model_spec.outputs)

    def predict(self, method: str, samples: Samples) -> np.ndarray:
        """A method's forecasts with its present weights, as `prediction.predict` gives them."""
        learner = self.learners[method]
        predicted = predict(self.networks[method], learner.forecasters(), samples, learner.spec.has("vcl"))
        if self.model_spec.own_network and np.isnan(predicted).any():
            day = split_ids(samples.ids)[0][np.isnan(predicted).any(axis=(0, 2))].min()
            raise SettingsError(f"network: the module's output is NaN or infinite on the inputs of {day}; {NOT_FINITE}")
        return predicted

    def at_knots(self, predicted: np.ndarray, examples: Examples) -> Moments:
        """The forecasts with caution, and with nothing yet that depends on those of earlier days."""
        risk = self.settings.risk
        raw = Moments.of(predicted, examples.reference_variance, self.model_spec.fitted_horizons(risk.horizons))
        return replace(raw, vol=cautious(raw.vol, raw.horizons, examples.surprise, risk.caution))

    def moments(self, predicted: np.ndarray, examples: Examples, panel: ScreenedPanel, last_vols: LastVols) -> Moments:
        """The finished forecasts of `examples`, in the panel's order. `last_vols` precede them, and move on."""
        raw = self.at_knots(predicted, examples)
        risk = self.settings.risk
        last = np.array([last_vols.get(name, [[np.nan] * len(raw.horizons)])[-1] for name in panel.assets])
        # A longer horizon's forecast moves less, so the same band would leave it weeks behind.
        vol = steadied(raw.vol, panel.asset_of[examples.rows], last, risk.steadiness * np.power(raw.horizons, -0.7))
        return examples.lifted(
            replace(raw, vol=bounded(vol, raw.horizons, panel, examples.rows, last_vols)), risk.horizons
        )

    def take_on(self, series: Sequence[str]) -> None:
        """Let the nets read further series, with weights that start at zero."""
        narrow = self.model_spec
        wide = self.model_spec.with_covariates(series)
        if narrow.own_network and self.cursor.trained is not None:  # implied volatility and events reach its base
            if any(name.startswith(OUTSIDE) for name in wide.inputs[len(narrow.inputs) :]):
                raise SettingsError("network: your own network cannot take on a new series; fit the model anew")
            return
        if wide is narrow:
            return
        self.model_spec = wide
        if self.past:
            self.past = replace(self.past, examples=self.past.examples.widened(len(wide.inputs)))
        for name, learner in self.learners.items():
            self.learners[name] = self.untrained(learner.spec)
            if not narrow.own_network:
                self.restore(name, learner.to_plain())

    def restore(self, method: str, plain: dict[str, Any]) -> None:
        """Give a learner a saved state, which may date from before a series joined."""
        learner = self.learners[method]
        size = plain["adam"]["values"].shape[1]
        if size != learner.model.size and not self.model_spec.own_network:
            earlier = (
                replace(cast(Network, learner.model), inputs=count) for count in self.model_spec.earlier_widths()
            )
            plain = widened(plain, next(each for each in earlier if each.size == size), learner)
        learner.restore(plain)

    @property
    def networks(self) -> dict[str, AnyNetwork]:
        return {name: cast(AnyNetwork, learner.model) for name, learner in self.learners.items()}

    def exemplars(self) -> pd.DataFrame:
        """The rows of each memory: model, asset, date, crisis, and role (pinned, ordinary or held-out).

        One that came from the base is an average of many days, so it has no asset or date.
        """
        assets = pd.Series(list(self.cursor.walked), dtype=TEXT)
        frames = []
        for name, learner in self.learners.items():
            memory = learner.memory
            gate = learner.gate
            days, numbers = split_ids(torch.cat([memory.ids, gate.samples.ids]))
            roles = np.where(memory.crisis.numpy() < 0, "ordinary", "pinned").tolist()
            roles += ["held-out"] * len(gate.samples)
            crises = np.array([*learner.crises, ""])[torch.cat([memory.crisis, gate.crisis]).numpy()]
            dates = pd.Series(days.astype("datetime64[us]")).where(numbers != OF_BASE)
            columns = {"asset": assets.reindex(numbers).array, "date": dates, "crisis": crises}
            frames.append(pd.DataFrame({"model": name, **columns, "role": pd.array(roles, dtype=TEXT)}))
        return pd.concat(frames, ignore_index=True)

    def to_plain(self) -> dict[str, Any]:
        """The whole state but the settings and the `ModelSpec`, as `write_model` takes it."""
        return {
            "past": self.past and vars(self.past) | {"filters": self.past.filters.to_plain()},
            "last_vols": list(self.last_vols.values()),
            "cursor": self.cursor,
            "learners": [learner.to_plain() for learner in self.learners.values()],
            "tails": [tails.to_plain() for tails in self.tails.values()],
        }

    @classmethod
    def from_plain(cls, settings: Settings, model_spec: ModelSpec, plain: dict[str, Any]) -> "ModelState":
        state = cls(settings, rebuilt(Cursor, plain["cursor"]), model_spec)
        if past := plain["past"]:
            state.past = rebuilt(Past, past | {"filters": FilterBank.from_plain(past["filters"])})
        state.last_vols = dict(zip(state.learners, plain["last_vols"], strict=True))
        for name, learner, tails in zip(state.learners, plain["learners"], plain["tails"], strict=True):
            state.restore(name, learner)
            state.tails[name].restore(tails)
        return state
