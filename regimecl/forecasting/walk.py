"""The one walk forward that fits, updates, backtests and nightly jobs all take."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import torch

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import UpdateReport, train
from regimecl.continual.samples import Samples, Task
from regimecl.errors import DataError
from regimecl.features.outside import Outside, read_outside
from regimecl.forecasting.examples import Examples
from regimecl.forecasting.prediction import Moments, predict
from regimecl.forecasting.schedule import Cursor, ScheduledUpdate, trainings
from regimecl.forecasting.state import ModelState
from regimecl.market.panel import MIN_RETURNS, NEVER, Panel
from regimecl.progress import Progress
from regimecl.regimes.crises import Crisis
from regimecl.regimes.detection import find_regimes
from regimecl.settings import Settings
from regimecl.tails.table import forecast_table

NAMED_CLAIM = 3.0
"""How many detected crises a named one counts for, when they share the pinned memory."""
SHORTEST_GUARDED, FEWEST_GUARDED_ROWS = np.timedelta64(8, "W"), 100
"""A smaller detected crisis is pinned but not gated: its few held-out rows would make the gate refuse by chance."""
UPDATE_COLUMNS = ["model", "date", "reason", *(each.name for each in fields(UpdateReport)[:-1]), "surprised"]


@dataclass(frozen=True)
class WalkResult:
    state: ModelState
    """The state after the walk."""
    forecasts: pd.DataFrame
    """Of the new days: method after method, asset after asset, by date."""
    pit: np.ndarray
    """Hindsight for validation, per row of `forecasts`."""
    updates: pd.DataFrame
    """A row per method and training."""


class Walk:
    """Carries a stack over the days of `panel` that it has not seen. The `earlier` stack itself is left as it was.

    `run` does it all. To put something between the steps, call `learn` for each of `trainings`, then `finish`.
    """

    def __init__(
        self, settings: Settings, panel: Panel, earlier: ModelState | None = None, outside: Outside | None = None
    ) -> None:
        self.settings, self.panel = settings, panel
        state = copy.deepcopy(earlier)
        cursor = state.cursor if state else _first_cursor(settings, panel)
        cursor.extend_regimes(find_regimes(panel, settings.model_copy(update={"lead": cursor.lead})))
        self._roster = _roster(cursor, panel)
        outside = read_outside(settings) if outside is None else outside
        self.examples = Examples.of(panel, settings, cursor.regimes, self._roster, outside)
        self.state = state or ModelState(settings, cursor, inputs=self.examples.samples.inputs.shape[1] - 1)
        self.trainings = list(trainings(cursor, self.examples, settings))
        if self.trainings and not self.trainings[0].window.history:
            raise DataError(
                f"too little history: no {settings.risk.horizons[-1]}-day label closes inside the warm-up, after the "
                f"{MIN_RETURNS} returns that inputs need; raise warmup_years (now {settings.warmup_years:g})"
            )
        self._due = self._new_examples()
        self._due_days = self.examples.days[self._due]
        self._done = 0
        self._predicted: dict[str, list[np.ndarray]] = {name: [] for name in self.state.learners}
        self._updates: list[dict[str, object]] = []

    def run(self, progress: Progress | None = None) -> WalkResult:
        for _ in self.steps(progress):
            pass
        return self.finish()

    def steps(self, progress: Progress | None = None) -> Iterator[ScheduledUpdate]:
        """Yield each training just before it happens."""
        for done, training in enumerate(self.trainings, start=1):
            yield training
            self.learn(training)
            if progress:
                progress("learning", done / len(self.trainings))

    def learn(
        self, training: ScheduledUpdate, update: Callable[[ScheduledUpdate], list[UpdateReport]] | None = None
    ) -> None:
        """Forecast the days before a training, then consolidate, pin and update, with the given `update` if any."""
        learners = list(self.state.learners.values())
        with one_thread():
            if training.reason != "warm-up":
                self._forecast_before(training.day)
                self._close(training, training.closed)
            reports = update(training) if update else train(learners, training.window, training.steps)
            if training.reason == "warm-up":
                self._close(training, [Task(training.window.history)])
        self.state.cursor.trained, self.state.cursor.open_regime = training.day, training.regime
        for name, report in zip(self.state.learners, reports, strict=True):
            about = {"model": name, "date": training.day, "reason": training.reason, "surprised": False}
            self._updates.append(about | vars(report) | report.remarks)

    def finish(self, start: np.datetime64 | None = None) -> WalkResult:
        """Forecast the remaining days and add the tails. The forecasts returned begin at `start`."""
        with one_thread():
            self._forecast_before(NEVER)
        panel, cursor = self.panel, self.state.cursor
        by_row = np.argsort(self.examples.rows[self._due])
        rows, anchor = self.examples.rows[self._due][by_row], self.examples.anchor[self._due][by_row]
        issued = panel.days[rows] >= cursor.first_day
        shown = issued if start is None else issued & (panel.days[rows] >= start)
        tables, pits = [], []
        for name, tails in self.state.tails.items():
            moments = Moments.of(np.concatenate(self._predicted.pop(name), axis=1)[:, by_row], anchor)
            risk = tails.walk(panel, rows, moments.mean, moments.vol, cursor.first_day)
            figures = moments.figures({column: values[shown[issued]] for column, values in risk.figures.items()}, shown)
            tables.append(forecast_table(name, panel, rows[shown], self.settings.risk.horizons, figures))
            pits.append(risk.pit[shown[issued]].ravel())
        last_days = {
            name: panel.days[span][-1]
            for name, span in zip(panel.assets, panel.spans(), strict=True)
            if span.stop > span.start
        }
        cursor.walked = {
            name: max(days[name] for days in (last_days, cursor.walked) if name in days) for name in self._roster
        }
        updates = pd.DataFrame(self._updates, columns=UPDATE_COLUMNS).astype({"date": "datetime64[us]"})
        return WalkResult(self.state, pd.concat(tables, ignore_index=True), np.concatenate(pits), updates)

    def _new_examples(self) -> np.ndarray:
        """The examples still to be forecast, by day.

        A known asset's bar may come late, as long as the weights of its day still stand. A new asset starts now.
        """
        cursor, days = self.state.cursor, self.examples.days
        new = np.arange(len(days))
        if cursor.as_of is not None and cursor.trained is not None:
            walked = np.array([cursor.walked.get(name, cursor.as_of) for name in self.panel.assets])
            new = np.flatnonzero((days > walked[self.panel.asset_of[self.examples.rows]]) & (days >= cursor.trained))
        return new[np.argsort(days[new], kind="stable")]

    def _forecast_before(self, day: np.datetime64) -> None:
        first, self._done = self._done, int(np.searchsorted(self._due_days, day))
        inputs = self.examples.samples.inputs.index_select(0, torch.from_numpy(self._due[first : self._done]))
        for name, learner in self.state.learners.items():
            predicted = predict(self.state.networks[name], learner.forecasters(), inputs, learner.spec.has("vcl"))
            self._predicted[name].append(predicted)

    def _close(self, training: ScheduledUpdate, tasks: list[Task]) -> None:
        for learner in self.state.learners.values():
            for task in tasks:
                learner.consolidate(task)
            for crisis in training.crises:
                if crisis.name not in learner.crises:
                    samples = self.examples.of_crisis(crisis, training.day)
                    learner.pin(crisis.name, samples, NAMED_CLAIM if crisis.named else 1.0, _guarded(crisis, samples))


def _guarded(crisis: Crisis, samples: Samples) -> bool:
    long_enough = bool(crisis.end - crisis.start >= SHORTEST_GUARDED)
    return crisis.named or (long_enough and int(samples.reserved.sum()) >= FEWEST_GUARDED_ROWS)


def _first_cursor(settings: Settings, panel: Panel) -> Cursor:
    return Cursor(panel.assets[panel.lead_index(settings.lead)], panel.warmup_end(settings.lead, settings.warmup_years))


def _roster(cursor: Cursor, panel: Panel) -> list[str]:
    """The assets already walked, then the others that can be forecast, in the order that they come of age."""
    of_age = {
        name: panel.days[span.start + MIN_RETURNS - 1]
        for name, span in zip(panel.assets, panel.spans(), strict=True)
        if span.stop - span.start >= MIN_RETURNS and name not in cursor.walked
    }
    return [*cursor.walked, *sorted(of_age, key=of_age.__getitem__)]
