"""A panel as the net's examples, in the order that their labels become known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.continual.windows import Windows
from regimecl.features.outside import Outside
from regimecl.forecasting.anchors import inputs_and_anchors
from regimecl.forecasting.blueprint import Blueprint
from regimecl.forecasting.dials import surprises
from regimecl.market.panel import NEVER, Panel
from regimecl.regimes.crises import Crisis
from regimecl.regimes.detection import Regime
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES

LARGEST_RATIO = 100.0
RESERVED_WEEKS = 4
"""One week in this many never enters a memory, so that the gate can test on it."""
_ASSET_BITS = 24
OF_BASE = (1 << _ASSET_BITS) - 1
"""In place of a roster number, for an example that a base brings."""


@dataclass(frozen=True)
class Examples:
    """A row per forecast, sorted by the day on which its longest label closes. What is known is always a prefix."""

    panel: Panel
    samples: Samples
    """The last input column is the regime's state, which only a net with a head per state reads. For a user's own
    network it is the base's `damping`."""
    closes: np.ndarray
    """NEVER for a row that is forecast but not learnt from: one with a stale price, or an outcome without a move."""
    rows: np.ndarray
    """Each example's row in the panel."""
    days: np.ndarray
    anchor: np.ndarray
    """The variance that the nets correct, which is the base's forecast where there is one: [examples, knots]."""
    surprise: np.ndarray
    """How far the asset's last days have outrun their anchors."""
    last_inputs: np.ndarray | None = None
    """What the base read on the panel's `last_two` rows."""

    @classmethod
    def of(
        cls,
        panel: Panel,
        settings: Settings,
        blueprint: Blueprint,
        regimes: Sequence[Regime],
        roster: Sequence[str],
        outside: Outside,
    ) -> "Examples":
        """`roster` numbers the assets for good, in the panel or not."""
        outcomes = [panel.outcomes(horizon) for horizon in blueprint.horizons]
        closes = outcomes[-1].closes
        if settings.training.skip_stale:
            closes = np.where(panel.live & (outcomes[-1].variance > 0), closes, NEVER)
        else:
            panel = replace(panel, stale_closes=np.inf)
        rows = np.flatnonzero(panel.seasoned)
        rows = rows[np.argsort(closes[rows], kind="stable")]
        days, assets = panel.days[rows], panel.asset_of[rows]
        inputs, anchors, last_inputs = inputs_and_anchors(panel, rows, settings, blueprint, outside)
        own = blueprint.own_network
        if not own:  # the built-in net has no biases, so its outputs shrink with its inputs
            inputs *= inputs[:, -1:].copy()
            inputs[:, -1] = _states(regimes, days)
        anchor = anchors[rows, : len(outcomes)]
        realised = np.column_stack([outcome.variance[rows] for outcome in outcomes]) / anchor
        total = np.column_stack([outcome.total[rows] for outcome in outcomes]) / np.sqrt(anchor)
        targets = np.hstack([realised, total], dtype=np.float32).clip(-LARGEST_RATIO, LARGEST_RATIO)

        places = {name: place for place, name in enumerate(roster)}
        numbers = np.array([places.get(name, len(roster)) for name in panel.assets])
        labels = np.array([settings.asset_classes.get(*pair) for pair in zip(panel.assets, panel.markets, strict=True)])
        classes = pd.Series(numbers).groupby(labels).transform("min").to_numpy()
        weeks = (days - regimes[0].start).astype(int) // 7
        ids = (days.astype(int) << _ASSET_BITS) + numbers[assets]
        columns = inputs, targets, ids, classes[assets], weeks % RESERVED_WEEKS == 0
        samples = Samples(*map(torch.from_numpy, columns))
        if own and own.window:
            samples = Windows.over(samples, assets, days, own.window)
        surprise = surprises(panel, anchors[:, 0])[rows]
        return cls(panel, samples, closes[rows], rows, days, anchors[rows], surprise, last_inputs)

    def known_before(self, day: np.datetime64) -> int:
        """How many examples had all their labels before `day`."""
        return int(np.searchsorted(self.closes, day))

    def of_crisis(self, crisis: Crisis, before: np.datetime64) -> Samples:
        """The examples known before a day whose labels overlap the crisis, the run-up to its first days included."""
        span = slice(self.known_before(crisis.start), self.known_before(before))
        return self.samples[span][self.days[span] <= crisis.end]


def split_ids(ids: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The day and the roster number behind each of `Samples.ids`."""
    days, numbers = np.divmod(ids.numpy(), 1 << _ASSET_BITS)
    return days.astype("datetime64[D]"), numbers


def ids_of_base(count: int) -> np.ndarray:
    return (np.arange(count) << _ASSET_BITS) + OF_BASE


def _states(regimes: Sequence[Regime], days: np.ndarray) -> np.ndarray:
    """The state known before each day: the lead's close of the same day may come after another market's."""
    latest = np.searchsorted([regime.detected for regime in regimes], days) - 1
    return np.array([STATES.index(regime.state) for regime in regimes])[np.maximum(latest, 0)]
