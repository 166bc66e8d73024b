"""Hindsight on a walk: how the weights of each moment do on every regime and named crisis."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.evaluation.backtesting.forgetting import UNTRAINED
from regimecl.model.forecasting.likelihood import longest_qlike
from regimecl.model.forecasting.prediction import AnyNetwork
from regimecl.model.forecasting.walk import Walk
from regimecl.model.regimes.crises import Crisis
from regimecl.progress import Progress, silent

REGIME_ROWS, CRISIS_ROWS = 512, 4096
"""Losses are means over a fixed random sample of at most this many forecasts."""


class _Snapshot(NamedTuple):
    date: np.datetime64
    after: int | None
    """The regime that these weights were the last of, if any, or UNTRAINED."""
    weights: dict[str, Tensor]


class Retention:
    """Keeps the weights at each regime's close and each year's end, and scores them once the walk is over."""

    def __init__(self, walk: Walk, progress: Progress = silent) -> None:
        """Takes the walk through all its trainings."""
        self._walk = walk
        self._snapshots: list[_Snapshot] = []
        for previous, training in zip([None, *walk.trainings], walk.trainings, strict=False):
            if previous is None:
                self._keep(training.day - 1, after=UNTRAINED)
            elif training.closed or training.day.astype("datetime64[Y]") > previous.day:
                self._keep(training.day - 1, after=previous.regime if training.closed else None)
            walk.learn(training, progress)

    def tables(self, crises: list[Crisis]) -> dict[str, pd.DataFrame]:
        """`retention`, the loss on each regime after each regime, and `crisis_losses`, each crisis's through time."""
        walk = self._walk
        matrix = []
        through_time = []
        examples = walk.examples
        cursor = walk.state.cursor
        days = examples.days
        last_day = days.max()
        self._keep(last_day, after=cursor.open_regime)
        closes = [snapshot for snapshot in self._snapshots if snapshot.after is not None]
        # As in learning, an example belongs to the regime in which its label closes.
        bounds = map(examples.known_before, [*(regime.start for regime in cursor.regimes), last_day + 1])
        for regime, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop:
                scores = self._scores(closes, examples.samples[start:stop].thinned(REGIME_ROWS), "after")
                matrix.append(scores.assign(regime=regime, trained=regime <= scores["after"]))
        # The base's memory of each crisis, and the day on which that came due.
        vintages = walk.inheritance.base.vintages[::-1] if walk.inheritance else []
        remembered = {
            held.name: (held, each.day) for each in vintages if each.day <= last_day + 1 for held in each.crises
        }
        for crisis in crises:
            inside = (days >= crisis.start) & (days <= crisis.end) & (examples.closes <= last_day)
            covered = inside.any() and crisis.share_from(days.min()) >= walk.settings.regimes.least_covered
            if walk.inheritance and crisis.name in remembered and not covered:
                held, due = remembered[crisis.name]
                since = [snapshot for snapshot in self._snapshots if snapshot.date + 1 >= due]
                scores = self._scores(since, walk.inheritance.of_crisis(held), "date")
                through_time.append(scores.assign(crisis=crisis.name, trained=True, source="base"))
            elif inside.any():
                scores = self._scores(self._snapshots[1:], examples.samples[inside].thinned(CRISIS_ROWS), "date")
                through_time.append(
                    scores.assign(crisis=crisis.name, trained=scores["date"] >= crisis.end, source="prices")
                )
        tables = {"retention": matrix, "crisis_losses": through_time}
        return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items() if parts}

    def _keep(self, day: np.datetime64, after: int | None) -> None:
        weights = {name: scored_weights(learner) for name, learner in self._walk.state.learners.items()}
        self._snapshots.append(_Snapshot(day, after, weights))

    @one_thread()
    def _scores(self, snapshots: list[_Snapshot], samples: Samples, key: str) -> pd.DataFrame:
        """A row per method and snapshot, which goes by its field `key`."""
        keys = [getattr(snapshot, key) for snapshot in snapshots]
        parts = []
        for name, network in self._walk.state.networks.items():
            losses = ensemble_losses(network, torch.stack([snapshot.weights[name] for snapshot in snapshots]), samples)
            parts.append(pd.DataFrame({"model": name, key: keys, "loss": losses.tolist()}))
        return pd.concat(parts, ignore_index=True)


def scored_weights(learner: Learner) -> Tensor:
    """A posterior is scored at its mean, which its antithetic samples average to."""
    with one_thread():
        return learner.forecasters().view(-1, *learner.weights.shape).mean(dim=0)


def ensemble_losses(network: AnyNetwork, weights: Tensor, samples: Samples) -> Tensor:
    """The mean loss of each ensemble in `weights`, [ensembles, members, size]."""
    losses = []
    inputs = samples.inputs
    for some in weights.split(8):
        outputs = network.predict(some.flatten(0, 1), inputs).unflatten(0, some.shape[:2])
        losses.append(longest_qlike(outputs, samples.targets.T).mean(dim=1))
    return torch.cat(losses)
