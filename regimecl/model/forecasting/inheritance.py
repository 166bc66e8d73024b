"""What a learner takes over from its base: the corpus in small, and the crises."""

from dataclasses import dataclass

import numpy as np
import torch

from regimecl.continual import Samples
from regimecl.continual.learner import Learner
from regimecl.model.forecasting.base import CORRECTIONS, Base, BaseCrisis, Prototypes
from regimecl.model.forecasting.examples import OF_BASE, RESERVED_WEEKS, example_ids
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.inputs.names import STORM
from regimecl.model.inputs.weather import LEVELS, split_by_weather
from regimecl.model.regimes.crises import NAMED_CLAIM
from regimecl.settings.regimes import STATES

PREFIX = "base:"
"""Before the name of a crisis that a learner knows from its base, and not from the user's prices."""


@dataclass
class Inheritance:
    """A base's memory, as examples for the nets of a model."""

    base: Base
    model_spec: ModelSpec

    def hand_down(self, learner: Learner, day: np.datetime64) -> None:
        """Give a learner whatever has come due by `day` that it lacks. The gate guards the named crises."""
        vintage = self.base.serving(day)
        if vintage and not learner.inherited:
            learner.inherit(self._samples(vintage.ordinary, "normal"))
        for crisis in self.base.crises_by(day):
            if PREFIX + crisis.name not in learner.crises:
                learner.pin(
                    PREFIX + crisis.name, self.of_crisis(crisis), NAMED_CLAIM if crisis.named else 1, crisis.named
                )

    def of_crisis(self, crisis: BaseCrisis) -> Samples:
        return self._samples(crisis.prototypes, "crisis")

    def _samples(self, prototypes: Prototypes, state: str) -> Samples:
        """An input that the base has not, such as an outside series, is 0 as wherever nothing is known."""
        cells, groups, _ = prototypes.targets.shape
        stored = dict(zip((*self.base.inputs, *CORRECTIONS), prototypes.inputs.T.astype(np.float32), strict=True))
        names = self.model_spec.inputs
        read = np.column_stack([stored.get(name.removeprefix(STORM), np.zeros(cells, np.float32)) for name in names])
        split_by_weather(read, names, np.add(*(stored[name] for name in LEVELS)))
        own = self.model_spec.own_network
        window = (own and own.window) or 1  # a cell has no past, so its window holds the cell throughout
        inputs = np.column_stack([*[read] * window, np.full(cells, STATES.index(state), np.float32)]).repeat(
            groups, axis=0
        )
        targets = prototypes.targets.reshape(len(inputs), -1).astype(np.float32)
        numbers = np.arange(len(inputs))
        held_out = (numbers // groups % RESERVED_WEEKS == 0) & (state == "crisis")
        table = inputs, targets, example_ids(numbers, OF_BASE), np.zeros_like(numbers), held_out
        return Samples(*map(torch.from_numpy, table))
