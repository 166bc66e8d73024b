"""Why each asset's volatility moved between its last two sessions.

The net is asked again while one group of inputs after another takes its new value, and last with its new weights.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.data.panel import Panel
from regimecl.model.forecasting.examples import Examples
from regimecl.model.forecasting.inputs import BASE_READ
from regimecl.model.forecasting.prediction import predict
from regimecl.model.forecasting.state import ModelState
from regimecl.model.inputs.names import ORIGINS, origin_of
from regimecl.model.tails.table import forecast_table


@dataclass
class Attribution:
    state: ModelState
    examples: Examples
    panel: Panel
    rows: np.ndarray
    """[2, assets]: the panel's last row but one, and its last."""
    earlier: dict[str, Tensor]
    """By method, the weights that served before the last update."""

    def __post_init__(self) -> None:
        place = np.empty(len(self.panel.days) + 1, int)
        place[self.examples.rows] = np.arange(len(self.examples.rows))
        self._before, self._now = (self.examples[place[rows]] for rows in self.rows)
        assert self.state.past
        names = self.panel.assets_on(self.rows[1])
        self._base_read = np.array([self.state.past.filters[name].get(BASE_READ, ()) for name in names], np.float32)
        """[assets, inputs, 2]."""

    def table(self, method: str) -> pd.DataFrame:
        """A row per asset and horizon. The parts are changes in log volatility."""
        steps = [self._log_vol(method, ORIGINS[:count], False) for count in range(len(ORIGINS) + 1)]
        changes = np.diff([*steps, self._log_vol(method, ORIGINS, True)], axis=0)
        parts = dict(zip((*ORIGINS, "retraining"), changes, strict=True))
        return forecast_table(method, self.panel, self.rows[1], self.state.settings.risk.horizons, parts)

    def _log_vol(self, method: str, origins: tuple[str, ...], retrained: bool) -> np.ndarray:
        """With the new inputs of `origins`, and the weights and vintage of the last day or of the one before."""
        state = self.state
        days = (self._now if retrained else self._before).days
        source, seen = (self._now, ORIGINS) if "own" in origins else (self._before, ())
        reference = source.reference_variance * (self._correction(origins, days) / self._correction(seen, source.days))
        lift = (self._now if "events" in origins else self._before).lift
        mixed = replace(source, samples=self._mixed(origins), reference_variance=reference, lift=lift)
        with one_thread():
            predicted = state.predict(method, mixed.samples)[:2]
            if method in self.earlier:
                earlier = predict(state.networks[method], self.earlier[method], mixed.samples)
                predicted = np.where(days[:, None] < state.cursor.trained, earlier, predicted)
        return np.log(mixed.lifted(state.at_knots(predicted, mixed), state.settings.risk.horizons).vol)

    def _mixed(self, origins: tuple[str, ...]) -> Samples:
        before, now = (Samples.joined(each.samples) for each in (self._before, self._now))
        names = self.state.model_spec.inputs
        # A window repeats the inputs, and the regime's state follows them.
        new = [origin_of(name) in origins for name in names] * (before.inputs.shape[1] // len(names))
        return replace(before, inputs=torch.where(torch.tensor([*new, "own" in origins]), now.inputs, before.inputs))

    def _correction(self, origins: tuple[str, ...], days: np.ndarray) -> np.ndarray | float:
        """The base's, with the new inputs of `origins`."""
        if not ((base := self.state.model_spec.base) and len(days)):
            return 1.0
        new = [origin_of(name) in origins for name in (*base.inputs, *base.series)]
        inputs = np.where(new, self._base_read[..., 1], self._base_read[..., 0])
        beside = dict(zip(base.series, inputs.T[len(base.inputs) :], strict=True))
        return (base.corrections(inputs, days) * base.series_corrections(beside, days))[
            :, : self._now.reference_variance.shape[1]
        ]
