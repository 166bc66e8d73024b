"""When the walk trains, and on what. Training on a day uses only what was known before that day."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from regimecl.continual import Task, TrainingWindow
from regimecl.forecasting.examples import Examples
from regimecl.market.panel import NEVER, Panel
from regimecl.regimes.crises import Crisis, ended_crises
from regimecl.regimes.detection import Regime
from regimecl.settings import Settings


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
        lead = panel.assets[panel.lead_index(settings.lead)]
        return cls(lead, panel.warmup_end(settings.lead, settings.warmup_years))

    @property
    def as_of(self) -> np.datetime64 | None:
        return max(self.walked.values(), default=None)

    def extend_regimes(self, found: list[Regime]) -> None:
        """Append what was detected since the lead's last walked day."""
        seen = self.walked.get(self.lead)
        self.regimes = self.regimes + [regime for regime in found if seen is None or regime.detected > seen]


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


def training_days(cursor: Cursor, days: np.ndarray, base_day: np.datetime64) -> Iterator[tuple[np.datetime64, int]]:
    """Those of the `days` after `cursor.as_of` on which a training is due, each with its open regime."""
    sessions = np.unique(days)
    sessions = sessions[sessions >= (cursor.first_day if cursor.as_of is None else cursor.as_of + 1)]
    open_regimes = np.maximum(np.searchsorted([regime.detected for regime in cursor.regimes], sessions) - 1, 0)
    trained, previous = cursor.trained, cursor.open_regime
    for day, month, regime in zip(sessions, sessions.astype("datetime64[M]"), open_regimes.tolist(), strict=True):
        if trained is None or regime != previous or trained < month or trained < base_day <= day:
            yield day, regime
            trained, previous = day, regime


def trainings(
    cursor: Cursor, examples: Examples, settings: Settings, horizon: int, base_day: np.datetime64 = NEVER
) -> Iterator[ScheduledUpdate]:
    """What is due on the sessions after `cursor.as_of`. An example belongs to the regime in which its label closes.

    `horizon` is that of the longest label. From `base_day` on, what was learnt without a base counts no more.
    """
    due = list(training_days(cursor, examples.days, base_day))
    regimes, amounts, first_example = cursor.regimes, settings.training, examples.days.min()
    # The warm-up is a task of its own, whatever regimes it holds.
    starts = np.searchsorted(examples.closes, [max(regime.start, cursor.first_day) for regime in regimes])
    ended = ended_crises(regimes, settings, due[-1][0]) if due else []
    ripe = [(_last_label(crisis, cursor, examples.panel, horizon), crisis) for crisis in ended]
    rebased_from, least = max(first_example, base_day), settings.regimes.least_covered
    covered = {
        since: [pair for pair in ripe if pair[1].share_from(since) >= least] for since in (first_example, rebased_from)
    }
    trained, previous = cursor.trained, cursor.open_regime
    for day, regime in due:
        since = rebased_from if base_day <= day else first_example
        floor = examples.known_before(since)
        history = examples.samples[floor : examples.known_before(day)]
        crises = [crisis for last_label, crisis in covered[since] if last_label < day]
        shrinkage = amounts.prior_rows / max(len(history), 1)
        if trained is None:
            window = TrainingWindow(history, shrinkage=shrinkage)
            yield ScheduledUpdate(day, "warm-up", regime, [], crises, window, amounts.warmup_steps)
        else:
            bounds = np.maximum(starts - floor, 0).tolist()
            closed = [
                Task(history[bounds[each] : bounds[each + 1]], regimes[each].state == "crisis")
                for each in range(previous, regime)
            ]
            start = min(bounds[regime], examples.known_before(day - amounts.window_days) - floor, len(history) - 1)
            window = TrainingWindow(history, max(start, 0), max(examples.known_before(trained) - floor, 0), shrinkage)
            reason = "base" if trained < base_day <= day else "regime" if closed else "month"
            yield ScheduledUpdate(day, reason, regime, closed, crises, window, amounts.steps)
        trained, previous = day, regime


def _last_label(crisis: Crisis, cursor: Cursor, panel: Panel, horizon: int) -> np.datetime64:
    """The day on whose close a crisis is known to be over and the lead's last label in it is known."""
    lead = panel.rows(panel.lead_index(cursor.lead))
    inside = int(np.searchsorted(panel.days[lead], crisis.end, side="right"))
    return max(crisis.known, panel.outcomes(horizon).closes[lead][max(inside - 1, 0)])
