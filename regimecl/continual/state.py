"""What a learner holds whatever its method, and what its parts may ask of it."""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.descent import descend
from regimecl.continual.gate import Gate
from regimecl.continual.memory import BufferPolicy, Memory
from regimecl.continual.model import Model
from regimecl.continual.plan import Adam, Descent, Minibatches, Penalty, Plan
from regimecl.continual.samples import Samples
from regimecl.continual.settings import IMPORTANCE_ROWS, CommonSettings, FisherSettings
from regimecl.errors import SettingsError


class LearnerState:
    """An ensemble's weights and optimiser, its memory and its gate."""

    def __init__(self, model: Model, settings: CommonSettings, members: int, batch: int) -> None:
        self.model = model
        self.settings = settings
        self.batch = batch
        self.updates = 0
        self.tasks = 0
        self.crises: list[str] = []
        """Names of the pinned crises; memory and gate know a crisis by its place here."""
        self.adam = Adam.at(torch.stack([model.initial(self.rng(f"member {each}")) for each in range(members)]))
        self.memory = Memory.empty()
        self.gate = Gate.empty()

    @property
    def weights(self) -> Tensor:
        """[members, size]."""
        return self.adam.values

    @weights.setter
    def weights(self, values: Tensor) -> None:
        self.adam = replace(self.adam, values=values)

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose and moment, so that no part shifts another's, and none is saved."""
        key = [self.settings.seed, self.updates, self.tasks, zlib.crc32(purpose.encode())]
        return np.random.default_rng(key)

    def draw(self, samples: Samples, steps: int) -> Minibatches:
        picks = self.rng("batches").integers(len(samples), size=(len(self.weights), steps, self.batch))
        return Minibatches(samples, picks)

    def plain_plan(self, samples: Samples, steps: int, shrinkage: float = 0.0) -> Plan:
        """Fine-tuning on `samples`."""
        optimiser = self.settings.optimiser
        decay = Penalty.around(self.model.at_rest(self.weights), optimiser.weight_decay + shrinkage)
        rate = optimiser.rate if self.tasks else optimiser.warmup_rate
        return Plan(self.model, self.adam, rate, self.draw(samples, steps), decay)

    def try_out(self, plan: Plan, noise_seed: int = 0) -> Descent:
        """Where a plan would lead. The learner does not move."""
        return descend([plan], noise_seed)[0]

    def buffer_policy(self, purpose: str) -> BufferPolicy:
        return BufferPolicy(self.settings.memory, partial(self.model.errors_on, self.weights), self.rng(purpose))

    def fisher(self, samples: Samples, settings: FisherSettings) -> Tensor:
        """The mean over `samples` of the squared gradient at the present weights, [members, size]."""
        fisher = self.model.sensitivity(self.weights, samples.thinned(IMPORTANCE_ROWS), settings.fisher)
        if settings.cap is not None:
            fisher = fisher.clamp(max=settings.cap)
        if settings.layers is not None:
            layer_of = self.model.layer_of()
            highest = max(settings.layers, default=0)
            if highest > layer_of.max():
                raise SettingsError(f"layers: the net has layers 0 to {int(layer_of.max())}, not {highest}")
            fisher = fisher * torch.isin(layer_of, torch.tensor(settings.layers))
        return fisher
