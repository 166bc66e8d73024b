"""The net's examples, in the order that their labels become known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.continual.widening import with_zeros
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import NEVER
from regimecl.model.forecasting.moments import Moments
from regimecl.model.regimes.crises import Crisis

LARGEST_RATIO = 100.0
MOST_A_DAY = 64
"""Of the labels that close on one day, a fixed random sample of this many is learnt from. It bounds a model's size."""
RESERVED_WEEKS = 4
"""One week in this many never enters a memory, so that the gate can test on it."""
_ASSET_BITS = 24
OF_BASE = (1 << _ASSET_BITS) - 1
"""In place of a roster number, for an example that a base brings."""


@dataclass(frozen=True)
class Examples:
    """A row per forecast, sorted by the day on which its longest label closes. What is known is always a prefix."""

    samples: Samples
    closes: np.ndarray
    """NEVER for a row whose label is open, and for one that is not learnt from, such as that of a stale price."""
    rows: np.ndarray
    """Each example's row in the walk's panel, or -1 if that no longer reaches back to it."""
    days: np.ndarray
    reference_variance: np.ndarray
    """What the nets correct, which is the base's forecast where there is one: [examples, fitted horizons]."""
    surprise: np.ndarray
    """How far the asset's last days have outrun their reference variances."""
    lift: np.ndarray
    """What scheduled events multiply the reference variance by: at the learnt horizons, and then at those asked for."""

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def __add__(self, more: Self) -> Self:
        pairs = zip(vars(self).values(), vars(more).values(), strict=True)
        return type(self)(Samples.joined(*next(pairs)), *map(np.concatenate, pairs))

    def bare(self) -> Self:
        """Without the inputs, which are costly to copy."""
        return replace(self, samples=Samples.of(self.samples.targets[:, :0], self.samples.targets))

    def lifted(self, at_knots: Moments, horizons: Sequence[int]) -> Moments:
        """At `horizons`, with the events. These come last, so that no dead band or interpolation smears them."""
        ordinary = at_knots.at(horizons)
        return replace(ordinary, vol=ordinary.vol * np.sqrt(self.lift[:, -len(horizons) :]))

    def widened(self, inputs: int) -> Self:
        """For a net that reads more inputs, of which these knew nothing."""
        return replace(self, samples=replace(self.samples, inputs=with_zeros(self.samples.inputs, inputs)))

    def located(self, panel: ScreenedPanel, roster: Sequence[str]) -> Self:
        """With their rows in another panel. `roster` names the assets by their numbers."""
        assets = pd.Index(panel.assets).get_indexer(roster)[split_ids(self.samples.ids)[1]]
        return replace(self, rows=panel.find(assets, self.days))

    def labelled(self, panel: ScreenedPanel, horizons: Sequence[int]) -> Self:
        """Sorted, with the labels that `panel` closes: variance over the reference, and return over its root."""
        waiting = np.flatnonzero((self.closes == NEVER) & (self.rows >= 0))
        rows = self.rows[waiting]
        learnt = np.s_[waiting, : len(horizons)]
        reference = self.reference_variance[learnt] * self.lift[learnt]
        known, total, variance = (each[rows] for each in panel.learnable.outcomes_of(horizons))
        targets = self.samples.targets.numpy().copy()
        closes = self.closes.copy()
        targets[waiting] = np.hstack([variance / reference, total / np.sqrt(reference)]).clip(
            -LARGEST_RATIO, LARGEST_RATIO
        )
        closes[waiting] = np.where(panel.live[rows] & (variance[:, -1] > 0), known[:, -1], NEVER)

        order = np.lexsort((_shuffled(self.samples.ids.numpy()), closes))
        closes[order[np.arange(len(order)) - np.searchsorted(closes[order], closes[order]) >= MOST_A_DAY]] = NEVER
        samples = self.samples.with_targets(torch.from_numpy(targets))
        return replace(self, samples=samples, closes=closes)[order[np.argsort(closes[order], kind="stable")]]

    def known_before(self, day: np.datetime64) -> int:
        """How many examples had all their labels before `day`."""
        return int(np.searchsorted(self.closes, day))

    def of_crisis(self, crisis: Crisis, before: np.datetime64) -> Samples:
        """The examples known before a day whose labels overlap the crisis, the run-up to its first days included."""
        span = slice(self.known_before(crisis.start), self.known_before(before))
        return self.samples[span][self.days[span] <= crisis.end]


def example_ids(days: np.ndarray, numbers: np.ndarray | int) -> np.ndarray:
    """`Samples.ids`, from each example's day and its asset's number in the roster."""
    return (days.astype(int) << _ASSET_BITS) + numbers


def split_ids(ids: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The day and the roster number behind each of `Samples.ids`."""
    days, numbers = np.divmod(ids.numpy(), 1 << _ASSET_BITS)
    return days.astype("datetime64[D]"), numbers


def _shuffled(ids: np.ndarray) -> np.ndarray:
    """A number per id that looks random, and depends on nothing else."""
    mixed = ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
