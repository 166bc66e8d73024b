"""One scheduled update, alike for the forecaster and the allocator: consolidate, pin, train."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regimecl.continual import Task
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner, UpdateReport, train
from regimecl.model.forecasting.examples import Examples
from regimecl.model.forecasting.schedule import ScheduledUpdate
from regimecl.model.regimes.crises import Crisis

SHORTEST_GUARDED = np.timedelta64(8, "W")
"""A shorter detected crisis is pinned but not gated."""

Train = Callable[[ScheduledUpdate], list[UpdateReport]] | None
"""What may take the place of the usual training."""


def take_step(
    learners: Sequence[Learner],
    training: ScheduledUpdate,
    examples: Examples,
    fewest_held_out: Mapping[Crisis, float],
    fit: Train = None,
    inherit: Callable[[Learner, np.datetime64], None] | None = None,
) -> list[UpdateReport]:
    """Close the tasks that have ended, pin what is not pinned yet, and train. The warm-up closes after its training.

    A crisis with under its `fewest_held_out` rows is pinned but not gated, as the gate would refuse by chance.
    """

    def close(tasks: Sequence[Task]) -> None:
        for learner in learners:
            if inherit:
                inherit(learner, training.day)
            for task in tasks:
                learner.consolidate(task)
            for crisis, fewest in fewest_held_out.items():
                if crisis.name not in learner.crises:
                    rows = examples.of_crisis(crisis, training.day)
                    learner.pin(crisis.name, rows, crisis.claim, guarded=int(rows.reserved.sum()) >= fewest)

    with one_thread():
        if training.reason != "warm-up":
            close(training.closed)
        reports = fit(training) if fit else train(learners, training.window, training.steps)
        if training.reason == "warm-up":
            close([Task(training.window.history)])
    return reports
