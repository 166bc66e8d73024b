"""Why each asset's volatility moved between its last two sessions.

The net is asked again while one group of inputs after another takes its new value, and last with its new weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.data.panel import Panel
from regimecl.model.forecasting.base import HORIZONS
from regimecl.model.forecasting.dials import cautious
from regimecl.model.forecasting.examples import Examples
from regimecl.model.forecasting.inputs import BASE_INPUTS
from regimecl.model.forecasting.moments import Moments
from regimecl.model.forecasting.prediction import predict
from regimecl.model.forecasting.state import ModelState
from regimecl.model.inputs.names import origin_of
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
        self._knots = self.state.blueprint.knots(self.state.settings.risk.horizons)
        place = np.empty(len(self.panel.days) + 1, int)
        place[self.examples.rows] = np.arange(len(self.examples.rows))
        self._before: np.ndarray = place[self.rows[0]]
        self._now: np.ndarray = place[self.rows[1]]

    def table(self, method: str) -> pd.DataFrame:
        """A row per asset and horizon. The parts are changes in log volatility."""
        examples, before, now = self.examples, self._before, self._now
        then, today, (season, market, unretrained) = examples.days[before], examples.days[now], self._anchors
        steps = [
            self._log_vol(method, self._mixed(()), examples.anchor[before], before, then),
            self._log_vol(method, self._mixed(("season",)), season, before, then),
            self._log_vol(method, self._mixed(("season", "market")), market, before, then),
            self._log_vol(method, examples.samples[now], unretrained, now, then),
            self._log_vol(method, examples.samples[now], examples.anchor[now], now, today),
        ]
        parts = dict(zip(("season", "market", "own", "retraining"), np.diff(steps, axis=0), strict=True))
        return forecast_table(method, self.panel, self.rows[1], self.state.settings.risk.horizons, parts)

    def _log_vol(
        self, method: str, samples: Samples, anchor: np.ndarray, surprised: np.ndarray, days: np.ndarray
    ) -> np.ndarray:
        """With the weights that served on `days`, and the caution that the examples `surprised` call for."""
        state, risk = self.state, self.state.settings.risk
        with one_thread():
            predicted = state.predict(method, samples)[:2]
            if method in self.earlier:
                earlier = predict(state.networks[method], self.earlier[method], samples)
                predicted = np.where(days[:, None] < state.cursor.trained, earlier, predicted)
        raw = Moments.of(predicted, anchor, self._knots)
        vol = cautious(raw.vol, raw.horizons, self.examples.surprise[surprised], risk.caution)
        return np.log(raw.with_vol(vol).at(risk.horizons).vol)

    def _mixed(self, origins: tuple[str, ...]) -> Samples:
        before, now = (Samples.joined(self.examples.samples[rows]) for rows in (self._before, self._now))
        names = self.state.blueprint.inputs
        # A window repeats the inputs, and a last column follows them.
        new = [origin_of(name) in origins for name in names] * (before.inputs.shape[1] // len(names)) + [False]
        return replace(before, inputs=torch.where(torch.tensor(new), now.inputs, before.inputs))

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the new season; with the new market too; and today's, by the base's vintage of the day before."""
        base, past, examples = self.state.blueprint.base, self.state.past, self.examples
        anchor_before, anchor_now = examples.anchor[self._before], examples.anchor[self._now]
        if base is None or past is None:
            return anchor_before, anchor_before, anchor_now
        kept = [past.filters[self.panel.assets[asset]][BASE_INPUTS] for asset in self.panel.asset_of[self.rows[1]]]
        before, now = np.array(kept, np.float32).reshape(-1, len(base.inputs), 2).transpose(2, 0, 1)

        def correction(origins: tuple[str, ...], dated: np.ndarray = self._before) -> np.ndarray:
            inputs, new = before.copy(), [origin_of(name) in origins for name in base.inputs]
            inputs[:, new] = now[:, new]
            return base.corrections(inputs, examples.days[dated])[:, [HORIZONS.index(knot) for knot in self._knots]]

        plain, every = anchor_before / correction(()), ("season", "market", "own")
        old_vintage = correction(every) / correction(every, self._now)
        return plain * correction(every[:1]), plain * correction(every[:2]), anchor_now * old_vintage
