"""The one walk forward that fits, updates, backtests and nightly jobs all take."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import DOUBT_SESSIONS, screen
from regimecl.data.panel import NEVER, Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.tape import Tape
from regimecl.model.forecasting.attribution import Attribution
from regimecl.model.forecasting.inputs import Inputs
from regimecl.model.forecasting.learning import Learning
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.past import Past
from regimecl.model.forecasting.schedule import Cursor
from regimecl.model.forecasting.state import ModelState
from regimecl.model.inputs.names import EVENTS, kinds_of, series_in
from regimecl.model.regimes.crises import crisis_table
from regimecl.model.regimes.detection import opening_regimes, regime_table
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.progress import Progress, silent
from regimecl.settings import Settings

TAPE_MARGIN = 40
"""Sessions. The tails take in an outcome at the start of the next month, and look it up until then."""


@dataclass(frozen=True, kw_only=True)
class WalkResult(ModelOutput):
    """The forecasts of the new days, the `state` after them, and a row of `updates` per method and training."""

    state: ModelState
    updates: pd.DataFrame


class Walk(Learning):
    """Carries a state over the `prices` that it has not seen. The `earlier` state itself is left as it was.

    Without one it starts afresh, on the `model_spec` or else on a new one. The prices may be the new ones alone, unless
    the state has no `past`. Walking them in pieces gives the figures of walking them at once, to the bit.

    `run` does it all. To put something between the steps, call `learn` for each of `trainings`, then `finish`.
    """

    def __init__(
        self,
        settings: Settings,
        prices: pd.DataFrame,
        earlier: ModelState | None = None,
        covariates: pd.DataFrame | None = None,
        model_spec: ModelSpec | None = None,
    ) -> None:
        state = copy.deepcopy(earlier)
        self.covariates = read_covariates(settings, prices) if covariates is None else covariates
        past = state.past if state else None
        prices, self._bank = (past.tape.sequel(prices), past.filters) if past else (prices, FilterBank())
        new = screen(past.tape.returns_of(prices) if past else Panel.of(prices), self._bank)
        panel = new.after(past.tape.recent) if past else new
        self.is_new = panel.last(np.diff(new.offsets))
        """The `panel` holds the new rows, behind the last of those that were walked before."""
        kept = panel.last(max(*settings.risk.horizons, DOUBT_SESSIONS) + TAPE_MARGIN)
        self._tape = Tape.of(panel.ending(kept), prices)

        state = state or ModelState(settings, Cursor.at_start(settings, new), model_spec or ModelSpec.new(settings))
        state.settings = settings
        cursor = state.cursor
        self._before_series = state.model_spec
        state.take_on(series_in(self.covariates))
        cursor.extend_regimes(opening_regimes(new, new.lead_index(cursor.lead), settings.regimes, self._bank))
        self._roster = list(dict.fromkeys([*cursor.walked, *new.by_seniority()]))

        self._inputs = Inputs(new, self._bank, settings, state.model_spec, self.covariates)
        examples = self._inputs.examples(self.covariates, self._bank, cursor.regimes, self._roster)
        if state.past:
            examples = state.past.examples + examples if len(examples.days) else state.past.examples
            examples = examples.located(panel, self._roster)
        super().__init__(state, examples, panel)

    def run(self, progress: Progress = silent) -> WalkResult:
        for training in self.trainings:
            self.learn(training, progress)
        return self.finish()

    def finish(self, start: np.datetime64 | None = None) -> WalkResult:
        """Forecast the remaining days and add the tails. The forecasts returned begin at `start`."""
        panel = self.panel
        cursor = self.state.cursor
        tables = []
        pits = []
        for name, tails in self.state.tails.items():
            rows, moments = self.moments(name)
            issued = panel.days[rows] >= cursor.first_day
            shown = issued if start is None else issued & (panel.days[rows] >= start)
            risk = tails.walk(panel, rows, moments.mean, moments.vol, cursor.first_day)
            figures = moments.figures({column: values[shown[issued]] for column, values in risk.figures.items()}, shown)
            tables.append(published_table(name, panel, rows[shown], self.settings.risk.horizons, figures))
            pits.append(risk.pit[shown[issued]].ravel())
        last_days = cursor.walked, dict(zip(panel.assets, self._tape.last_days, strict=True))
        cursor.walked = {name: max(days[name] for days in last_days if name in days) for name in self._roster}
        self.state.past = self._past()
        forecasts = pd.concat(tables, ignore_index=True)
        pit = np.concatenate(pits)
        return WalkResult(
            dict.fromkeys(self.state.tails, "method"), forecasts, pit, state=self.state, updates=self.updates()
        )

    def without(self, kind: str) -> Learning:
        """The first method from its start, on the same prices but without one of the `kinds_of` the series.

        Only for a walk from the start. Events change how prices are read, and no other series does.
        """
        rest = self.covariates[kinds_of(self.covariates) != kind]
        cursor = self.state.cursor
        settings = self.settings.model_copy(update={"methods": self.settings.methods[:1]})
        state = ModelState(settings, Cursor(cursor.lead, cursor.first_day, cursor.regimes), self._before_series)
        state.take_on(series_in(rest))
        if kind == EVENTS:
            blind = settings.model_copy(update={"data": settings.data.model_copy(update={"events": None})})
            inputs = Inputs(self.panel, FilterBank(), blind, state.model_spec, rest)
        else:
            inputs = copy.copy(self._inputs)
            inputs.model_spec = state.model_spec
        return Learning(state, inputs.examples(rest, FilterBank(), cursor.regimes, self._roster), self.panel)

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
        schedule = self._schedule
        examples = self.examples
        pinned = next(iter(self.state.learners.values())).crises
        first = schedule.first_needed(pinned)
        rebased = examples.known_before(schedule.base_day)
        is_open = self.panel.learnable.outcomes(self.state.model_spec.horizons[-1]).closes[examples.rows] == NEVER
        kept = (is_open & (examples.rows >= 0)) | (examples.closes < NEVER)
        kept[:first] = False
        dropped = np.add(schedule.dropped, [min(first, rebased), max(first - rebased, 0)]).tolist()
        return Past(self._tape, self._bank, examples[kept], schedule.first_example, dropped)

    def _last_two(self) -> np.ndarray:
        """[2, assets]: the last two rows of each asset that has a new forecast and one before."""
        two = self.panel.offsets[1:][np.diff(self.panel.offsets) > 1] - np.array([[2], [1]])
        return two[:, self.panel.has_min_history[two[0]] & self.is_new[two[1]]]
