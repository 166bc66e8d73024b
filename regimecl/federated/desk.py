"""A desk: its own walk over its own prices, into which the result of each federated fit is taken."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from regimecl.continual import Samples, Task
from regimecl.continual.learner import Learner, UpdateReport
from regimecl.data.panel import NEVER
from regimecl.errors import SettingsError
from regimecl.federated.client import ClientData, no_crises
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.schedule import ScheduledUpdate
from regimecl.model.forecasting.walk import Walk, WalkResult
from regimecl.settings import Settings


class Desk:
    """Its inputs, regimes, crises and tails come from its own data. It walks a model per `settings.methods`."""

    def __init__(
        self, prices: pd.DataFrame, settings: Settings, covariates: pd.DataFrame, series: Sequence[str]
    ) -> None:
        """`series` are those of all desks, whose nets must have the same inputs. One that this desk lacks is 0."""
        self.prices, self.settings = prices, settings
        self.walk = Walk(settings, prices, None, covariates, Blueprint.new(settings).with_covariates(series))
        self._ahead = list(self.walk.trainings)
        self._fitted: Mapping[str, Learner] = {}
        self.fit_days: list[np.datetime64] = []
        """The sessions on which a federated fit's weights were taken on."""

    @property
    def joins(self) -> np.datetime64:
        """The first session after its warm-up on which it has something to learn. It is in the fits after it."""
        return next((training.day for training in self.walk.trainings if training.window.history), NEVER)

    @property
    def last_day(self) -> np.datetime64:
        return self.walk.panel.days.max()

    @property
    def learner(self) -> Learner:
        return self.walk.state.learners[self.settings.methods[0]]

    def records(self, day: np.datetime64) -> ClientData:
        """The labels that closed before `day`, and an equal share of exemplars from each crisis pinned before it."""
        examples, wanted = self.walk.examples, self.settings.federated.crisis_rows
        last = [training for training in self.walk.trainings if training.day < day and training.window.history][-1]
        history = examples.samples[
            examples.known_before(last.day) - len(last.window.history) : examples.known_before(day)
        ]
        shrinkage = self.settings.training.prior_rows / len(history)
        crises = [rows for crisis in last.crises if len(rows := examples.of_crisis(crisis, day))]
        if not crises:
            return ClientData(history, no_crises(history, wanted), shrinkage)
        rng = np.random.default_rng(self.settings.seed)
        shares = np.bincount(np.arange(wanted) % len(crises), minlength=len(crises))
        chosen = [rows[np.resize(rng.permutation(len(rows)), n)] for rows, n in zip(crises, shares, strict=True)]
        return ClientData(history, Samples.joined(*chosen), shrinkage)

    def take_on(self, day: np.datetime64, learners: Mapping[str, Learner]) -> None:
        """Walk up to `day`, the first of a month. That month's update gives way to the fit's `learners`."""
        self._walk_before(day)
        self._fitted = learners

    def finish(self, start: np.datetime64 | None = None) -> WalkResult:
        self._walk_before(NEVER)
        walked = self.walk.finish(start)
        walked.updates.loc[walked.updates["date"].isin(self.fit_days), "reason"] = "meeting"
        return walked

    def _walk_before(self, day: np.datetime64) -> None:
        while self._ahead and self._ahead[0].day < day:
            training, learners, self._fitted = self._ahead.pop(0), self._fitted, {}
            # What the desks learnt without a base does not outlast its first vintage.
            adopted = learners and training.reason != "base"
            self.walk.learn(training, fit=partial(self._adopt, learners) if adopted else None)

    def _adopt(self, learners: Mapping[str, Learner], training: ScheduledUpdate) -> list[UpdateReport]:
        """As after a warm-up, all history is one closed task. The next training pins the crises at these weights."""
        history, federated = training.window.history, self.settings.federated
        for name, learner in self.walk.state.learners.items():
            learner.restore(learners[name].to_plain())
            learner.consolidate(Task(history))
        self.fit_days.append(training.day)
        return [UpdateReport(len(history), federated.rounds * federated.local_steps)] * len(learners)


def check_names(names: Sequence[str]) -> None:
    """A desk's name also names its model's folder, on file systems that ignore case too."""
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w &+-]{0,63}(?<! )", name):
            raise SettingsError(f"{name!r} cannot name a desk; use up to 64 letters, digits, spaces and _ - + &")
    if len({name.casefold() for name in names}) < len(names):
        raise SettingsError(f"two of the desks {', '.join(names)} differ only in case; rename one")
