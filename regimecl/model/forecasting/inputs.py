"""New rows as examples: what a model's nets read, and the forecast that they correct."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.continual.windows import Windows
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import NEVER
from regimecl.model.forecasting.base import CORRECTIONS, HORIZONS
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.dials import surprises
from regimecl.model.forecasting.examples import RESERVED_WEEKS, Examples, example_ids
from regimecl.model.forecasting.long_run import toward_long_run
from regimecl.model.inputs.matrix import LARGEST_INPUT, price_inputs
from regimecl.model.inputs.outside import outside_inputs
from regimecl.model.regimes.detection import Regime
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES


@dataclass
class Inputs:
    """Reads the rows of `panel`, which follow those that the `bank` has seen."""

    panel: ScreenedPanel
    bank: FilterBank
    settings: Settings
    blueprint: Blueprint

    def examples(self, regimes: Sequence[Regime], roster: Sequence[str], covariates: pd.DataFrame) -> Examples:
        """One per row that can be forecast, without labels. `roster` numbers the assets for good.

        The last input column is the regime's state, which only a net with a head per state reads. For a user's own
        network it is the base's `damping`.
        """
        panel, own, rows = self.panel, self.blueprint.own_network, np.flatnonzero(self.panel.seasoned)
        days, assets = panel.days[rows], panel.asset_of[rows]
        inputs, anchors = self._inputs_and_anchors(rows, covariates)
        if not own:  # the built-in net has no biases, so its outputs shrink with its inputs
            inputs *= inputs[:, -1:].copy()
            inputs[:, -1] = _states(regimes, days)

        places, asset_classes = {name: place for place, name in enumerate(roster)}, self.settings.asset_classes
        numbers = np.array([places.get(name, len(roster)) for name in panel.assets])
        labels = np.array([asset_classes.get(*pair) for pair in zip(panel.assets, panel.markets, strict=True)])
        classes = pd.Series(numbers).groupby(labels).transform("min").to_numpy()
        reserved = (days - regimes[0].start).astype(int) // 7 % RESERVED_WEEKS == 0
        targets = np.zeros((len(rows), self.blueprint.outputs), np.float32)
        columns = inputs, targets, example_ids(days, numbers[assets]), classes[assets], reserved
        samples = Samples(*map(torch.from_numpy, columns))
        if own and own.window and len(rows):
            samples = self._in_windows(samples, assets, own.window)
        surprise = surprises(panel, anchors[:, 0], self.bank)[rows]
        return Examples(samples, np.full(len(rows), NEVER), rows, days, anchors[rows], surprise)

    def _inputs_and_anchors(self, rows: np.ndarray, covariates: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The nets' inputs for `rows`, with the base's `damping` as a last column, and the anchors of all rows."""
        panel, blueprint, base = self.panel, self.blueprint, self.blueprint.base
        knots, given = blueprint.knots(self.settings.risk.horizons), dict[str, np.ndarray]()
        for series, rules in self.settings.outside.items():
            given |= outside_inputs(series, covariates[covariates["name"] == f"outside.{series}"], rules, panel, rows)
        own = [name for name in blueprint.inputs if name not in given and name not in CORRECTIONS]
        names = list(dict.fromkeys([*(base.inputs if base else ()), *own]))
        from_prices, anchors = price_inputs(names, panel, knots, self.bank)
        if base:
            corrections = base.corrections(from_prices, panel.days)
            anchors *= corrections[:, [HORIZONS.index(knot) for knot in knots]]
            given |= dict(zip(CORRECTIONS, np.log(corrections[rows].T), strict=False))
        for _, span, filters in panel.filtered(self.bank):
            if base:  # to say later what moved the last forecast
                filters.preceded(BASE_INPUTS, from_prices[span][-2:, : len(base.inputs)].T.astype(float), 2)
        learnt = len(blueprint.horizons)
        toward_long_run(anchors[:, learnt:], knots[learnt:], panel, self.bank)
        columns = [names.index(name) if name in own else 0 for name in blueprint.inputs]
        inputs = from_prices.take([*columns, 0], axis=1).take(rows, axis=0)
        for name in given.keys() & blueprint.inputs:
            inputs[:, blueprint.inputs.index(name)] = given[name].clip(-LARGEST_INPUT, LARGEST_INPUT)
        inputs[:, -1] = base.damping(from_prices)[rows] if base else 1
        return inputs, anchors

    def _in_windows(self, samples: Samples, assets: np.ndarray, length: int) -> Windows:
        """A young asset's window is filled up with its first step."""
        steps, firsts = [], np.flatnonzero(np.diff(assets, prepend=-1))
        for asset, own in zip(assets[firsts], np.split(samples.inputs.numpy(), firsts[1:]), strict=True):
            filters = self.bank.of(self.panel.assets[asset], 0)
            filters.states.setdefault("window", own[:1].T.repeat(length, axis=1))
            steps.append(filters.preceded("window", own.T, length).T)
        ends = np.arange(len(assets)) + length * np.cumsum(np.diff(assets, prepend=-1) != 0)
        return Windows.over(torch.from_numpy(np.concatenate(steps)), torch.from_numpy(ends), samples, length)


BASE_INPUTS = "base's inputs"
"""The filter that holds what the base read on an asset's last two rows."""


def _states(regimes: Sequence[Regime], days: np.ndarray) -> np.ndarray:
    """The state known before each day: the lead's close of the same day may come after another market's."""
    latest = np.searchsorted([regime.detected for regime in regimes], days) - 1
    return np.array([STATES.index(regime.state) for regime in regimes])[np.maximum(latest, 0)]
