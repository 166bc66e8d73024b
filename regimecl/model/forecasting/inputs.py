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
from regimecl.model.forecasting.dials import IMPLIED_CAUTION, surprises
from regimecl.model.forecasting.examples import RESERVED_WEEKS, Examples, example_ids
from regimecl.model.forecasting.long_run import toward_long_run
from regimecl.model.forecasting.moments import Moments
from regimecl.model.inputs.covariates import Covariates
from regimecl.model.inputs.matrix import price_inputs
from regimecl.model.inputs.names import STORM, from_series, is_echo
from regimecl.model.inputs.weather import LEVELS, split_by_weather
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

        After the inputs comes a column with the regime's state, which only a net with a head per state reads.
        """
        panel, own, rows = self.panel, self.blueprint.own_network, np.flatnonzero(self.panel.seasoned)
        days, assets = panel.days[rows], panel.asset_of[rows]
        inputs, anchor, lift, surprise = self.read(covariates)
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
        return Examples(samples, np.full(len(rows), NEVER), rows, days, anchor, surprise, lift)

    def read(self, covariates: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For the rows that can be forecast: the inputs with a spare last column, `anchor`, `lift` and `surprise`."""
        blueprint, base, wanted = self.blueprint, self.blueprint.base, self.settings.risk.horizons
        knots, learnt = blueprint.knots(wanted), len(blueprint.horizons)
        begun, lifted = any(map(from_series, blueprint.inputs)), [*blueprint.horizons, *wanted]
        series = Covariates(covariates, self.panel, self.bank, self.settings, begun)
        panel, lift, results_due = series.without_events(lifted)

        read = [name.removeprefix(STORM) for name in blueprint.inputs]
        own = [name for name in read if not from_series(name) and name not in CORRECTIONS]
        names = list(dict.fromkeys([*(base.inputs if base else ()), *own]))
        of_prices, anchors = price_inputs(names, panel, knots, self.bank)
        of_prices[np.ix_(results_due, np.array([is_echo(name) for name in names]))] = 0
        given, places = dict[str, np.ndarray](), [HORIZONS.index(knot) for knot in knots if base]
        if base:
            corrections = base.corrections(of_prices, panel.days)
            anchors *= corrections[:, places]
            given |= dict(zip(CORRECTIONS, np.log(corrections.T), strict=False))
        toward_long_run(anchors[:, learnt:], knots[learnt:], panel, self.bank)
        if lift.any():
            lift /= Moments(knots, anchors, np.sqrt(anchors), None).at(lifted).vol ** 2

        daily = anchors[:, learnt - 1] / knots[learnt - 1]
        given |= (of_series := series.inputs(panel, daily))
        if base:
            anchors *= base.series_corrections(of_series, panel.days)[:, places]
            self._keep_last_two(of_prices[:, : len(base.inputs)], [given.get(name) for name in base.series])

        rows, columns = np.flatnonzero(panel.seasoned), [names.index(name) if name in own else 0 for name in read]
        inputs = of_prices.take([*columns, 0], axis=1).take(rows, axis=0)
        for place, name in enumerate(read):
            if name not in own:
                inputs[:, place] = given[name][rows] if name in given else 0
        if base:
            split_by_weather(inputs, blueprint.inputs, np.add(*(of_prices[rows, names.index(name)] for name in LEVELS)))
        surprise = surprises(panel, anchors[:, 0], self.bank) * (1 - IMPLIED_CAUTION * given.get("implied one", 0))
        return inputs, anchors[rows], 1 + lift[rows], surprise[rows]

    def _keep_last_two(self, of_prices: np.ndarray, of_series: Sequence[np.ndarray | None]) -> None:
        """What the base read on each asset's last two rows, to say later what moved its forecast."""
        present = [(place, column) for place, column in enumerate(of_series, of_prices.shape[1]) if column is not None]
        for _, rows, filters in self.panel.filtered(self.bank):
            last = slice(max(rows.stop - 2, rows.start), rows.stop)
            read = np.zeros((of_prices.shape[1] + len(of_series), last.stop - last.start))
            read[: of_prices.shape[1]] = of_prices[last].T
            for place, column in present:
                read[place] = column[last]
            filters.preceded(BASE_INPUTS, read, 2)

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
