"""A desk: its own walk over its own prices, into which the result of each federated fit is taken."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples, Task
from regimecl.continual.learner import UpdateReport
from regimecl.data.panel import NEVER
from regimecl.federated.client import ClientData
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.schedule import ScheduledUpdate
from regimecl.model.forecasting.walk import Walk, WalkResult
from regimecl.settings import Settings


class Desk:
    """Its inputs, regimes, crises and tails come from its own data. It walks a model per `settings.methods`."""

    def __init__(
        self, prices: pd.DataFrame, settings: Settings, covariates: pd.DataFrame, series: Sequence[str]
    ) -> None:
        """`series` are those of all desks, whose nets must have the same inputs. One that this desk lacks is 0."""
        self.prices = prices
        self.settings = settings
        self.walk = walk = Walk(settings, prices, None, covariates, ModelSpec.new(settings).with_covariates(series))
        self.learner = walk.state.learners[settings.champion]
        self.last_day = walk.panel.days.max()
        self._trainings = [training for training in walk.trainings if training.window.history]
        self.joins = self._trainings[0].day if self._trainings else NEVER
        """The first session after its warm-up on which it has something to learn. It is in the fits after it."""
        self.fits: dict[np.datetime64, list[dict[str, Any]]] = {}
        """By the day of a federated fit, in order, the state that it gave each of the methods."""

    def records(self, day: np.datetime64) -> ClientData:
        """The labels that closed before `day`, and an equal share of exemplars from each crisis pinned before it."""
        examples = self.walk.examples
        wanted = self.settings.federated.crisis_rows
        last = [training for training in self._trainings if training.day < day][-1]
        first = examples.known_before(last.day) - len(last.window.history)
        history = examples.samples[first : examples.known_before(day)]
        crises = [rows for crisis in last.crises if (rows := examples.of_crisis(crisis, day))]
        crises = crises or [Samples.of(torch.zeros_like(history.inputs[:1]), torch.zeros_like(history.targets[:1]))]
        rng = np.random.default_rng(self.settings.seed)
        chosen = [
            rows[np.resize(rng.permutation(len(rows)), len(range(place, wanted, len(crises))))]
            for place, rows in enumerate(crises)
        ]
        return ClientData(history, Samples.joined(*chosen), self.settings.training.prior_rows / len(history))

    def finish(self, start: np.datetime64 | None = None) -> WalkResult:
        """Walk all its prices. The first update from the day of a fit on gives way to that fit."""
        for training in self.walk.trainings:
            due = [self.fits.pop(day) for day in list(self.fits) if day <= training.day]
            # What the desks learnt without a base does not outlast its first vintage.
            if due and training.reason != "base":
                self.walk.learn(replace(training, reason="meeting"), fit=partial(self._adopt, due[-1]))
            else:
                self.walk.learn(training)
        return self.walk.finish(start)

    def _adopt(self, states: list[dict[str, Any]], training: ScheduledUpdate) -> list[UpdateReport]:
        """As after a warm-up, all history is one closed task. The next training pins the crises at these weights."""
        history = training.window.history
        federated = self.settings.federated
        for learner, state in zip(self.walk.state.learners.values(), states, strict=True):
            learner.restore(state)
            learner.consolidate(Task(history))
        return [UpdateReport(len(history), federated.rounds * federated.local_steps)] * len(states)
