"""When the walk trains, and on what. Training on a day uses only what was known before that day."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from regimecl.continual import Task, TrainingWindow
from regimecl.continual.settings import IMPORTANCE_ROWS
from regimecl.data.panel import NEVER, Panel
from regimecl.model.forecasting.examples import Examples
from regimecl.model.regimes.crises import Crisis, ended_crises
from regimecl.model.regimes.detection import Regime, regime_before
from regimecl.settings import Settings

LONGEST_TASK = np.timedelta64(3653, "D")
"""Of a regime that lasts longer, only so much is learnt from."""
RIPENING = np.timedelta64(120, "D")
"""By this long after its end, a crisis has been pinned if it ever will be."""


@dataclass
class Cursor:
    """How far a walk has come."""

    lead: str
    first_day: np.datetime64
    """The first day after the warm-up."""
    regimes: list[Regime] = field(default_factory=list)
    """Append-only, even where past prices are revised."""
    walked: dict[str, np.datetime64] = field(default_factory=dict)
    """Each asset's last forecast day, in the order that the assets were first forecast."""
    trained: np.datetime64 | None = None
    open_regime: int = 0
    """The regime that the last training took as open."""

    @classmethod
    def at_start(cls, settings: Settings, panel: Panel) -> Self:
        lead = panel.lead(settings.lead)
        return cls(lead, panel.warmup_end(settings.lead, settings.warmup_years))

    @property
    def as_of(self) -> np.datetime64 | None:
        return max(self.walked.values(), default=None)

    def extend_regimes(self, found: list[Regime]) -> None:
        """Append what was detected since the lead's last walked day."""
        if self.regimes:
            seen = max(self.regimes[-1].detected, self.walked.get(self.lead, self.regimes[0].detected))
            found = [regime for regime in found if regime.detected > seen]
        self.regimes = self.regimes + found


@dataclass(frozen=True)
class ScheduledUpdate:
    day: np.datetime64
    reason: str
    """`warm-up`, `month`, `regime`, or `base` when a base's first vintage has come due and learning starts afresh."""
    regime: int
    """The open regime."""
    closed: list[Task]
    """Tasks to consolidate first."""
    crises: list[Crisis]
    """Every crisis that has ended, whose labels have closed, and of which the examples hold enough."""
    window: TrainingWindow
    steps: int


@dataclass(frozen=True)
class Schedule:
    """The updates on some examples. An example belongs to the regime in which its label closes."""

    cursor: Cursor
    examples: Examples
    settings: Settings
    first_example: np.datetime64
    base_day: np.datetime64 = NEVER
    """From this day on, what was learnt without a base counts no more."""
    dropped: Sequence[int] = (0, 0)
    """How many examples came before those at hand: before `base_day`, and since."""

    def updates(self, panel: Panel, horizon: int) -> Iterator[ScheduledUpdate]:
        """What is due on the sessions after `cursor.as_of`: each month, in a new regime, and when the base arrives.

        `horizon` is that of the longest label.
        """
        cursor = self.cursor
        examples = self.examples
        amounts = self.settings.training
        base_day = self.base_day
        regimes = cursor.regimes
        least = self.settings.regimes.least_covered
        ripe = {crisis: _last_label(crisis, cursor, panel, horizon) for crisis in ended_crises(regimes, self.settings)}
        sessions = np.unique(examples.days)
        sessions = sessions[sessions >= (cursor.first_day if cursor.as_of is None else cursor.as_of + 1)]
        open_regimes = regime_before(regimes, sessions).tolist()
        trained = cursor.trained
        previous = cursor.open_regime
        for day, month, regime in zip(sessions, sessions.astype("datetime64[M]"), open_regimes, strict=True):
            if not (trained is None or regime != previous or trained < month or trained < base_day <= day):
                continue
            on_base = int(base_day <= day)
            since = max(self.first_example, base_day) if on_base else self.first_example
            floor = examples.known_before(since)
            history = examples.samples[floor : examples.known_before(day)]
            crises = [
                crisis for crisis, last_label in ripe.items() if last_label < day and crisis.share_from(since) >= least
            ]
            shrinkage = amounts.prior_rows / max(self.dropped[on_base] + len(history), 1)
            if trained is None:
                window = TrainingWindow(history, shrinkage=shrinkage)
                yield ScheduledUpdate(day, "warm-up", regime, [], crises, window, amounts.warmup_steps)
            else:
                starts = [self._task_start(each, trained) for each in range(previous, regime + 1)]
                *bounds, fresh = np.maximum(np.searchsorted(examples.closes, [*starts, trained]) - floor, 0).tolist()
                closed = [
                    Task(history[first:last], each.state == "crisis")
                    for each, first, last in zip(regimes[previous:], bounds, bounds[1:], strict=False)
                ]
                start = min(bounds[-1], examples.known_before(day - amounts.window_days) - floor, len(history) - 1)
                window = TrainingWindow(history, max(start, 0), fresh, shrinkage)
                reason = "base" if trained < base_day <= day else "regime" if closed else "month"
                yield ScheduledUpdate(day, reason, regime, closed, crises, window, amounts.steps)
            trained = day
            previous = regime

    def first_needed(self, pinned: Container[str]) -> int:
        """The first of the examples that an update after the cursor's last may learn from, consolidate or pin."""
        cursor = self.cursor
        trained = cursor.trained
        if trained is None or any(spec.has("joint") for spec in self.settings.method_specs()):
            return 0
        ended = ended_crises(cursor.regimes, self.settings)
        since = max(self.first_example, self.base_day) if self.base_day <= trained else self.first_example
        covered = (crisis for crisis in ended if crisis.share_from(since) >= self.settings.regimes.least_covered)
        starts = [crisis.start for crisis in ended if crisis.end > trained - RIPENING]
        starts += [crisis.start for crisis in covered if crisis.name not in pinned]  # a rollback undid its pinning
        day = min(*starts, trained - self.settings.training.window_days, self._task_start(cursor.open_regime, trained))
        return max(min(self.examples.known_before(day), self.examples.known_before(trained) - IMPORTANCE_ROWS), 0)

    def _task_start(self, regime: int, trained: np.datetime64) -> np.datetime64:
        """The warm-up is a task of its own, whatever regimes it holds."""
        return max(self.cursor.regimes[regime].start, self.cursor.first_day, trained - LONGEST_TASK)


def _last_label(crisis: Crisis, cursor: Cursor, panel: Panel, horizon: int) -> np.datetime64:
    """The day on whose close a crisis is known to be over and the lead's last label in it is known."""
    lead = panel.rows(panel.lead_index(cursor.lead))
    inside = int(np.searchsorted(panel.days[lead], crisis.end, side="right"))
    return max(crisis.known, panel.outcomes(horizon).closes[lead][max(inside - 1, 0)])
