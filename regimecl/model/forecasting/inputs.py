"""New rows as examples: what a model's nets read, and the forecast that they correct."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.continual.windows import Windows
from regimecl.data.covariates import Lookup
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import NEVER
from regimecl.model.forecasting.base import CORRECTIONS
from regimecl.model.forecasting.dials import IMPLIED_CAUTION, surprises
from regimecl.model.forecasting.examples import RESERVED_WEEKS, Examples, example_ids
from regimecl.model.forecasting.long_run import toward_long_run
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.moments import Moments
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.covariates import series_columns
from regimecl.model.inputs.events import event_variance
from regimecl.model.inputs.matrix import price_inputs
from regimecl.model.inputs.names import STORM, from_series, is_echo
from regimecl.model.inputs.weather import LEVELS, split_by_weather
from regimecl.model.regimes.detection import Regime, regime_before
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES

BASE_READ = "base's inputs"
"""The filter that holds what the base read on an asset's last two rows, to say later what moved its forecast."""


class Inputs:
    """Reads the rows of a panel, which follow those that the `bank` has seen: first the prices, and then any series.

    An event's move is shrunk to an ordinary day's before any filter sees it, so that none takes it for a storm.
    """

    def __init__(
        self,
        panel: ScreenedPanel,
        bank: FilterBank,
        settings: Settings,
        model_spec: ModelSpec,
        covariates: pd.DataFrame,
    ) -> None:
        self.settings = settings
        self.model_spec = model_spec
        self.rows = np.flatnonzero(panel.has_min_history)
        self._fitted = model_spec.fitted_horizons(settings.risk.horizons)
        lifted = [*model_spec.horizons, *settings.risk.horizons]
        self._events = events = event_variance(Lookup(covariates), panel, bank, settings, lifted)
        if events:
            scale = np.sqrt(1 - events.share)
            panel = replace(panel, guarded=panel.guarded * scale, high=panel.high * scale, low=panel.low * scale)
        self._panel = panel
        self._of_prices, self._variance = self._read_prices(bank)
        self._lift = np.ones((len(panel.days), len(lifted)), np.float32)
        if events:
            ordinary = Moments(self._fitted, self._variance, np.sqrt(self._variance)).at(lifted)
            self._lift += events.ahead[:, :-1] / ordinary.vol**2

    def examples(
        self, covariates: pd.DataFrame, bank: FilterBank, regimes: Sequence[Regime], roster: Sequence[str]
    ) -> Examples:
        """One per row that can be forecast, without labels. `roster` numbers the assets for good.

        After the inputs comes a column with the regime's state, which only a net with a head per state reads.
        """
        panel = self._panel
        model_spec = self.model_spec
        rows = self.rows
        days = panel.days[rows]
        assets = panel.asset_of[rows]
        series, variance = self._read_series(covariates, bank)
        caution = 1 - IMPLIED_CAUTION * series.get("implied one", 0)
        surprise = surprises(panel, variance[:, 0], bank) * caution
        inputs = np.pad(self._of_prices, [(0, 0), (0, len(model_spec.inputs) + 1 - self._of_prices.shape[1])])
        for place, name in enumerate(model_spec.inputs):
            if name in series:
                inputs[:, place] = series[name][rows]
        inputs[:, -1] = np.take([STATES.index(regime.state) for regime in regimes], regime_before(regimes, days))

        numbers = pd.Index(roster).get_indexer(panel.assets) % (len(roster) + 1)  # one that it lacks comes last
        labels = np.array([*map(self.settings.asset_classes.get, panel.assets, panel.markets)])
        classes = pd.Series(numbers).groupby(labels).transform("min").to_numpy()
        reserved = (days - regimes[0].start).astype(int) // 7 % RESERVED_WEEKS == 0
        targets = np.zeros((len(rows), model_spec.outputs), np.float32)
        columns = inputs, targets, example_ids(days, numbers[assets]), classes[assets], reserved
        samples = Samples(*map(torch.from_numpy, columns))
        if (own := model_spec.own_network) and own.window and len(rows):
            samples = self._in_windows(samples, assets, own.window, bank)
        return Examples(
            samples, np.full(len(rows), NEVER), rows, days, variance[rows], surprise[rows], self._lift[rows]
        )

    def _read_prices(self, bank: FilterBank) -> tuple[np.ndarray, np.ndarray]:
        """The nets' inputs from prices, which precede their others, and the variance that the prices foretell."""
        panel = self._panel
        base = self.model_spec.base
        fitted = self._fitted
        learnt = len(self.model_spec.horizons)
        wanted = [name for name in self.model_spec.inputs if not from_series(name)]
        plain = [name.removeprefix(STORM) for name in wanted]
        names = list(dict.fromkeys([*(base.inputs if base else ()), *(one for one in plain if one not in CORRECTIONS)]))
        known, variance = price_inputs(names, panel, fitted, bank)
        if self._events:
            known[np.ix_(self._events.results_due, np.array(list(map(is_echo, names))))] = 0
        inputs = known.take([names.index(name) if name in names else 0 for name in plain], axis=1)
        if base:
            corrections = base.corrections(known, panel.days)
            variance *= corrections[:, : len(fitted)]
            for name, correction in zip(CORRECTIONS, np.log(corrections.T), strict=False):
                inputs[:, np.isin(plain, name)] = correction[:, None]
            split_by_weather(inputs, wanted, np.add(*(known[:, names.index(name)] for name in LEVELS)))
            self._last_known = known[panel.last(2), : len(base.inputs)].T
        toward_long_run(variance[:, learnt:], fitted[learnt:], panel, bank)
        return inputs[self.rows], variance

    def _read_series(self, covariates: pd.DataFrame, bank: FilterBank) -> tuple[Columns, np.ndarray]:
        """The inputs from series, and the variance with what the base makes of them."""
        panel = self._panel
        base = self.model_spec.base
        longest = len(self.model_spec.horizons) - 1
        daily = self._variance[:, longest] / self._fitted[longest]
        series = series_columns(Lookup(covariates), self._events, panel, daily, bank, self.settings)
        if not base:
            return series, self._variance
        last = panel.last(2)
        nothing = np.zeros(len(daily))
        read = np.vstack([self._last_known, *(series.get(name, nothing)[last] for name in base.series)])
        for _, rows, filters in panel.ending(last).filtered(bank):
            filters.preceded(BASE_READ, read[:, rows], 2)
        return series, self._variance * base.series_corrections(series, panel.days)[:, : len(self._fitted)]

    def _in_windows(self, samples: Samples, assets: np.ndarray, length: int, bank: FilterBank) -> Windows:
        """A young asset's window is filled up with its first step."""
        steps = []
        firsts = np.flatnonzero(np.diff(assets, prepend=-1))
        for asset, own in zip(assets[firsts], np.split(samples.inputs.numpy(), firsts[1:]), strict=True):
            filters = bank.of(self._panel.assets[asset], 0)
            filters.states.setdefault("window", own[:1].T.repeat(length, axis=1))
            steps.append(filters.preceded("window", own.T, length).T)
        ends = np.arange(len(assets)) + length * np.cumsum(np.diff(assets, prepend=-1) != 0)
        return Windows.over(torch.from_numpy(np.concatenate(steps)), torch.from_numpy(ends), samples, length)
