"""One scheduled update, alike for the forecaster and the allocator: consolidate, pin, train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from regimecl.continual import Task
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner, UpdateReport, train
from regimecl.model.forecasting.examples import Examples
from regimecl.model.forecasting.schedule import ScheduledUpdate
from regimecl.model.regimes.crises import Crisis

SHORTEST_GUARDED = np.timedelta64(8, "W")
"""A shorter detected crisis is pinned but not gated."""
NAMED_CLAIM = 3.0
"""How many detected crises a named one counts for, when they share the pinned memory."""

Train = Callable[[ScheduledUpdate], list[UpdateReport]] | None
"""What may take the place of the usual training."""


@dataclass(frozen=True)
class Pin:
    """A stretch of days that memory is to hold for good."""

    crisis: Crisis
    claim: float
    """Its weight in sharing the pinned memory."""
    fewest_held_out: float
    """With fewer held-out rows it is not gated, as their loss is so noisy that the gate would refuse by chance."""

    @classmethod
    def of(cls, crisis: Crisis, fewest_held_out: float, fewest_if_named: float = 0) -> Self:
        return cls(crisis, NAMED_CLAIM, fewest_if_named) if crisis.named else cls(crisis, 1.0, fewest_held_out)


def take_step(
    learners: Sequence[Learner],
    training: ScheduledUpdate,
    examples: Examples,
    pins: Sequence[Pin],
    fit: Train = None,
    inherit: Callable[[Learner, np.datetime64], None] | None = None,
) -> list[UpdateReport]:
    """Close the tasks that have ended, pin what is not pinned yet, and train. The warm-up closes after its training."""

    def close(tasks: Sequence[Task]) -> None:
        for learner in learners:
            if inherit:
                inherit(learner, training.day)
            for task in tasks:
                learner.consolidate(task)
            for pin in pins:
                if pin.crisis.name not in learner.crises:
                    rows = examples.of_crisis(pin.crisis, training.day)
                    guarded = int(rows.reserved.sum()) >= pin.fewest_held_out
                    learner.pin(pin.crisis.name, rows, pin.claim, guarded)

    with one_thread():
        if training.reason != "warm-up":
            close(training.closed)
        reports = fit(training) if fit else train(learners, training.window, training.steps)
        if training.reason == "warm-up":
            close([Task(training.window.history)])
    return reports
