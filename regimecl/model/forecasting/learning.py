"""The heart of a walk: forecast each day with that day's weights, and train when an update is due."""

from dataclasses import fields

import numpy as np
import pandas as pd
import torch

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import UpdateReport
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS, NEVER
from regimecl.errors import DataError
from regimecl.model.forecasting.examples import Examples
from regimecl.model.forecasting.inheritance import Inheritance
from regimecl.model.forecasting.moments import Moments
from regimecl.model.forecasting.schedule import Schedule, ScheduledUpdate
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.step import SHORTEST_GUARDED, Train, take_step
from regimecl.model.regimes.crises import Crisis
from regimecl.progress import Progress, silent

FEWEST_GUARDED_ROWS = 100
"""A crisis with fewer held-out rows is pinned but not gated, unless it is named and there is no base to stand in."""
UPDATE_COLUMNS = ["model", "date", "reason", *(each.name for each in fields(UpdateReport))]


class Learning:
    """Takes a state, in place, over the examples of a panel: call `learn` for each of `trainings`, then `moments`."""

    def __init__(self, state: ModelState, examples: Examples, panel: ScreenedPanel) -> None:
        self.state = state
        self.panel = panel
        self.settings = state.settings
        past = state.past
        base = state.model_spec.base
        horizons = state.model_spec.horizons
        self.inheritance = Inheritance(base, state.model_spec) if base else None
        self.examples = examples.labelled(panel, horizons)
        first, dropped = (past.first_example, past.dropped) if past else (examples.days.min(), [0, 0])
        base_day = base.days[0] if base else NEVER
        self._schedule = Schedule(state.cursor, self.examples, self.settings, first, base_day, dropped)
        self.trainings = list(self._schedule.updates(panel, horizons[-1]))
        if not base and self.trainings and not self.trainings[0].window.history:
            raise DataError(
                f"too little history: no {horizons[-1]}-day label closes inside the warm-up, after the "
                f"{MIN_RETURNS} returns that inputs need; raise warmup_years (now {self.settings.warmup_years:g})"
            )
        self._due = self._new_examples()
        self._due_days = self.examples.days[self._due]
        self._done = 0
        self._predicted: dict[str, list[np.ndarray]] = {name: [] for name in state.learners}
        self._earlier: dict[str, torch.Tensor] = {}
        self._updates: list[tuple] = []

    def learn(self, training: ScheduledUpdate, progress: Progress = silent, fit: Train = None) -> list[UpdateReport]:
        """Forecast the days before a training, then take it. `fit` may stand in for the usual training."""
        if training.reason != "warm-up":
            self._forecast_before(training.day)
        if training.day == self.trainings[-1].day and not self._earlier:
            self._earlier = {name: learner.forecasters().clone() for name, learner in self.state.learners.items()}
        learners = list(self.state.learners.values())
        inherit = self.inheritance.hand_down if self.inheritance else None
        if training.reason == "base":  # what they have learnt is what the baseline lacks, which the base has too
            for learner in learners:
                learner.restore(self.state.untrained(learner.spec).to_plain())
        pins = {crisis: self._fewest_held_out(crisis) for crisis in training.crises}
        reports = take_step(learners, training, self.examples, pins, fit, inherit)
        self.state.cursor.trained = training.day
        self.state.cursor.open_regime = training.regime
        for name, report in zip(self.state.learners, reports, strict=True):
            self._updates.append((name, training.day, training.reason, *vars(report).values()))
        progress("learning", len(self._updates) / (len(reports) * len(self.trainings)))
        return reports

    def updates(self) -> pd.DataFrame:
        """A row per method and training so far."""
        return pd.DataFrame(self._updates, columns=UPDATE_COLUMNS).astype({"date": "datetime64[us]"})

    def moments(self, method: str) -> tuple[np.ndarray, Moments]:
        """The panel's rows that were still to be forecast, and a method's forecasts for them. Call it once."""
        self._forecast_before(NEVER)
        by_row = np.argsort(self.examples.rows[self._due])
        due = self.examples.bare()[self._due[by_row]]
        predicted = np.concatenate(self._predicted.pop(method), axis=1)[:, by_row]
        return due.rows, self.state.moments(predicted, due, self.panel, self.state.last_vols[method])

    def _new_examples(self) -> np.ndarray:
        """The examples still to be forecast, by day.

        A known asset's bar may come late, as long as the weights of its day still stand. A new asset starts now.
        """
        cursor = self.state.cursor
        days = self.examples.days
        rows = self.examples.rows
        by_day = np.argsort(days, kind="stable")
        as_of = cursor.as_of
        if cursor.trained is None:
            return by_day
        walked = np.array([cursor.walked.get(name, as_of) for name in self.panel.assets])[self.panel.asset_of[rows]]
        return by_day[((days > walked) & (days >= cursor.trained) & (rows >= 0))[by_day]]

    def _forecast_before(self, day: np.datetime64) -> None:
        first = self._done
        self._done = int(np.searchsorted(self._due_days, day))
        due = self.examples.samples[self._due[first : self._done]]
        with one_thread():
            for name, predicted in self._predicted.items():
                predicted.append(self.state.predict(name, due))

    def _fewest_held_out(self, crisis: Crisis) -> float:
        if crisis.named:
            return FEWEST_GUARDED_ROWS if self.inheritance else 0
        return FEWEST_GUARDED_ROWS if crisis.end - crisis.start >= SHORTEST_GUARDED else np.inf
