"""The one walk forward that fits, updates, backtests and nightly jobs all take."""

import copy
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import torch

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import UpdateReport
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import DOUBT_SESSIONS, screen
from regimecl.data.panel import MIN_RETURNS, NEVER, Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.tape import Tape
from regimecl.errors import DataError
from regimecl.model.forecasting.attribution import Attribution
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.inheritance import Inheritance
from regimecl.model.forecasting.inputs import Inputs
from regimecl.model.forecasting.past import Past
from regimecl.model.forecasting.schedule import Cursor, Schedule, ScheduledUpdate
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.step import SHORTEST_GUARDED, Pin, Train, take_step
from regimecl.model.inputs.names import series_in
from regimecl.model.regimes.crises import Crisis, crisis_table
from regimecl.model.regimes.detection import opening_regimes, regime_table
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.progress import Progress, silent
from regimecl.settings import Settings

FEWEST_GUARDED_ROWS = 100
"""A crisis with fewer held-out rows is pinned but not gated, unless it is named and there is no base to stand in."""
TAPE_MARGIN = 40
"""Sessions. The tails take in an outcome at the start of the next month, and look it up until then."""
UPDATE_COLUMNS = ["model", "date", "reason", *(each.name for each in fields(UpdateReport)[:-1]), "surprised"]


@dataclass(frozen=True, kw_only=True)
class WalkResult(ModelOutput):
    """The forecasts of the new days, the `state` after them, and a row of `updates` per method and training."""

    state: ModelState
    updates: pd.DataFrame


class Walk:
    """Carries a state over the `prices` that it has not seen. The `earlier` state itself is left as it was.

    Without one it starts afresh, on the `blueprint` or else on a new one. The prices may be the new ones alone, unless
    the state has no `past`. Walking them in pieces gives the figures of walking them at once, to the bit.

    `run` does it all. To put something between the steps, call `learn` for each of `trainings`, then `finish`.
    """

    def __init__(
        self,
        settings: Settings,
        prices: pd.DataFrame,
        earlier: ModelState | None = None,
        covariates: pd.DataFrame | None = None,
        blueprint: Blueprint | None = None,
    ) -> None:
        state, self.settings = copy.deepcopy(earlier), settings
        covariates = read_covariates(settings, prices) if covariates is None else covariates
        past = state.past if state else None
        prices, self._bank = (past.tape.sequel(prices), past.filters) if past else (prices, FilterBank())
        new = screen(past.tape.returns_of(prices) if past else Panel.of(prices), self._bank)
        self.panel = new.after(past.tape.recent) if past else new
        """The new rows, behind the last of those that were walked before."""
        self.is_new = self.panel.last(np.diff(new.offsets))
        kept = self.panel.last(max(*settings.risk.horizons, DOUBT_SESSIONS) + TAPE_MARGIN)
        self._tape = Tape.of(self.panel.ending(kept), prices)

        self.state = state or ModelState(settings, Cursor.at_start(settings, new), blueprint or Blueprint.new(settings))
        self.state.settings = settings
        if self.state.take_on(series_in(covariates)) and past:
            past = replace(past, examples=past.examples.widened(len(self.state.blueprint.inputs)))
        cursor, blueprint, base = self.state.cursor, self.state.blueprint, self.state.blueprint.base
        self.inheritance = Inheritance(base, blueprint) if base else None
        lead = new.lead_index(cursor.lead)
        for _, rows, filters in (each for each in new.filtered(self._bank) if each[0] == lead):
            cursor.extend_regimes(opening_regimes(new.days[rows], new.guarded[rows], settings.regimes, filters))
        self._roster = list(dict.fromkeys([*cursor.walked, *new.by_seniority()]))

        examples = Inputs(new, self._bank, settings, blueprint).examples(cursor.regimes, self._roster, covariates)
        if past:
            examples = (past.examples + examples if len(examples.days) else past.examples).located(
                self.panel, self._roster
            )
        self.examples = examples.labelled(self.panel, blueprint.horizons)
        first, dropped = (past.first_example, past.dropped) if past else (examples.days.min(), [0, 0])
        self._schedule = Schedule(cursor, self.examples, settings, first, base.days[0] if base else NEVER, dropped)
        longest, self.covariates = blueprint.horizons[-1], covariates
        self.trainings = list(self._schedule.updates(self.panel, longest))
        if not base and self.trainings and not self.trainings[0].window.history:
            raise DataError(
                f"too little history: no {longest}-day label closes inside the warm-up, after the "
                f"{MIN_RETURNS} returns that inputs need; raise warmup_years (now {settings.warmup_years:g})"
            )
        self._due = self._new_examples()
        self._due_days = self.examples.days[self._due]
        self._done = 0
        self._predicted: dict[str, list[np.ndarray]] = {name: [] for name in self.state.learners}
        self._earlier: dict[str, torch.Tensor] = {}
        self._updates: list[dict[str, object]] = []

    def run(self, progress: Progress = silent) -> WalkResult:
        for training in self.trainings:
            self.learn(training, progress)
        return self.finish()

    def learn(self, training: ScheduledUpdate, progress: Progress = silent, fit: Train = None) -> list[UpdateReport]:
        """Forecast the days before a training, then take it. `fit` may stand in for the usual training."""
        if training.reason != "warm-up":
            self._forecast_before(training.day)
        if training.day == self.trainings[-1].day and not self._earlier:
            self._earlier = {name: learner.forecasters().clone() for name, learner in self.state.learners.items()}
        learners, inherit = list(self.state.learners.values()), self.inheritance.hand_down if self.inheritance else None
        if training.reason == "base":  # what they have learnt is what the plain anchor lacks, which the base has too
            for learner in learners:
                learner.restore(self.state.untrained(learner.spec).to_plain())
        reports = take_step(learners, training, self.examples, list(map(self._pin, training.crises)), fit, inherit)
        self.state.cursor.trained, self.state.cursor.open_regime = training.day, training.regime
        for name, report in zip(self.state.learners, reports, strict=True):
            about = {"model": name, "date": training.day, "reason": training.reason, "surprised": False}
            self._updates.append(about | vars(report) | report.remarks)
        progress("learning", len(self._updates) / (len(reports) * len(self.trainings)))
        return reports

    def finish(self, start: np.datetime64 | None = None) -> WalkResult:
        """Forecast the remaining days and add the tails. The forecasts returned begin at `start`."""
        self._forecast_before(NEVER)
        panel, cursor = self.panel, self.state.cursor
        by_row = np.argsort(self.examples.rows[self._due])
        due = self.examples.bare()[self._due[by_row]]
        rows = due.rows
        issued = panel.days[rows] >= cursor.first_day
        shown = issued if start is None else issued & (panel.days[rows] >= start)
        tables, pits = [], []
        for name, tails in self.state.tails.items():
            predicted = np.concatenate(self._predicted.pop(name), axis=1)[:, by_row]
            moments = self.state.moments(predicted, due, panel, name)
            risk = tails.walk(panel, rows, moments.mean, moments.vol, cursor.first_day)
            figures = moments.figures({column: values[shown[issued]] for column, values in risk.figures.items()}, shown)
            tables.append(published_table(name, panel, rows[shown], self.settings.risk.horizons, figures))
            pits.append(risk.pit[shown[issued]].ravel())
        spans = zip(panel.assets, panel.spans(), strict=True)
        last_days = cursor.walked, {name: panel.days[span][-1] for name, span in spans if span.stop > span.start}
        cursor.walked = {name: max(days[name] for days in last_days if name in days) for name in self._roster}
        self.state.past = self._past()
        updates = pd.DataFrame(self._updates, columns=UPDATE_COLUMNS).astype({"date": "datetime64[us]"})
        forecasts, pit = pd.concat(tables, ignore_index=True), np.concatenate(pits)
        return WalkResult(dict.fromkeys(self.state.tails, "method"), forecasts, pit, state=self.state, updates=updates)

    def changes(self) -> pd.DataFrame:
        """After `finish`: by method, asset and horizon, what moved the log volatility of the asset's last session."""
        attribution = Attribution(self.state, self.examples, self.panel, self._last_two(), self._earlier)
        return pd.concat(map(attribution.table, self.state.learners), ignore_index=True)

    def regime_table(self) -> pd.DataFrame:
        return regime_table(self.state.cursor.regimes, self.panel, self.state.cursor.lead)

    def crisis_table(self) -> pd.DataFrame:
        pinned = {crisis.name: training.day for training in reversed(self.trainings) for crisis in training.crises}
        return crisis_table(self.state.cursor.regimes, self.settings, self.panel, pinned)

    def _past(self) -> Past:
        schedule, examples = self._schedule, self.examples
        first, rebased = schedule.first_needed(), examples.known_before(schedule.base_day)
        is_open = self.panel.learnable.outcomes(self.state.blueprint.horizons[-1]).closes[examples.rows] == NEVER
        kept = (is_open & (examples.rows >= 0)) | (examples.closes < NEVER)
        kept[:first] = False
        dropped = np.add(schedule.dropped, [min(first, rebased), max(first - rebased, 0)]).tolist()
        return Past(self._tape, self._bank, examples[kept], schedule.first_example, dropped)

    def _last_two(self) -> np.ndarray:
        """[2, assets]: the last two rows of each asset that has a new forecast and one before."""
        two = self.panel.offsets[1:][np.diff(self.panel.offsets) > 1] - np.array([[2], [1]])
        return two[:, self.panel.seasoned[two[0]] & self.is_new[two[1]]]

    def _new_examples(self) -> np.ndarray:
        """The examples still to be forecast, by day.

        A known asset's bar may come late, as long as the weights of its day still stand. A new asset starts now.
        """
        cursor, days = self.state.cursor, self.examples.days
        new, as_of = np.arange(len(days)), cursor.as_of
        if as_of is not None and cursor.trained is not None:
            at_hand = self.examples.rows >= 0
            walked = np.array([cursor.walked.get(name, as_of) for name in self.panel.assets])
            new = np.flatnonzero(
                (days > walked[self.panel.asset_of[self.examples.rows]]) & (days >= cursor.trained) & at_hand
            )
        return new[np.argsort(days[new], kind="stable")]

    def _forecast_before(self, day: np.datetime64) -> None:
        first, self._done = self._done, int(np.searchsorted(self._due_days, day))
        due = self.examples.samples[self._due[first : self._done]]
        with one_thread():
            for name, predicted in self._predicted.items():
                predicted.append(self.state.predict(name, due))

    def _pin(self, crisis: Crisis) -> Pin:
        fewest = FEWEST_GUARDED_ROWS if crisis.end - crisis.start >= SHORTEST_GUARDED else np.inf
        return Pin.of(crisis, fewest, FEWEST_GUARDED_ROWS if self.inheritance else 0)
