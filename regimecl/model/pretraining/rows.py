"""The corpus's examples, in the order that their ten-day labels close."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from regimecl.continual import Samples
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.model.forecasting.base import HORIZONS
from regimecl.model.forecasting.examples import LARGEST_RATIO, RESERVED_WEEKS
from regimecl.model.inputs.matrix import price_inputs
from regimecl.model.pretraining.corpus import Series, panel_of
from regimecl.model.pretraining.views import views
from regimecl.progress import Progress

STRIDE = 3
"""Each pass over the corpus gives one row in this many, as neighbouring days say much the same."""
TICK_WINDOW = 60
MOST_UNCHANGED = 15
"""A row is left out if more closes of the window were unchanged, as coarse ticks teach nothing of today's markets."""
HORIZON_WEIGHTS = np.array([1, 0.7, 0.15, 0.05], np.float32)
"""Long labels overlap, so each of them holds less news."""
ORDERING = HORIZONS.index(10)


@dataclass(frozen=True)
class CorpusRows:
    inputs: np.ndarray
    variance: np.ndarray
    """Realised, over the baseline's: [rows, HORIZONS], as are `total` and `closes`."""
    total: np.ndarray
    """The return over the root of the baseline."""
    closes: np.ndarray
    days: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, corpus: Sequence[Series], names: Sequence[str], progress: Progress) -> Self:
        classes = sorted({series.asset_class for series in corpus})
        shown = []
        for number, one_pass in enumerate(views(corpus)):
            for view in one_pass:
                panel = panel_of(view)
                own = np.searchsorted(classes, [one.asset_class for one in view])
                shown.append((panel, own, *_usable(panel, number % STRIDE)))
        order = np.argsort(np.concatenate([closes for *_, closes in shown]), kind="stable")
        # Each row's inputs go straight to their place, as a second copy of them would not fit beside the first.
        inputs = np.empty((len(order), len(names)), np.float32)
        places = np.argsort(order)
        parts = []
        while shown:
            panel, own, rows, _ = shown.pop(0)
            known, reference = (each[rows] for each in price_inputs(names, panel, HORIZONS, FilterBank()))
            closes, total, variance = (each[rows] for each in panel.learnable.outcomes_of(HORIZONS))
            inputs[places[: len(rows)]] = known
            places = places[len(rows) :]
            labels = np.array([np.minimum(variance / reference, LARGEST_RATIO), total / np.sqrt(reference)], np.float32)
            parts.append((*labels, closes, panel.days[rows], own[panel.asset_of[rows]]))
            progress("inputs", 1 - len(places) / max(len(order), 1))
        return cls(inputs, *(np.concatenate(column)[order] for column in zip(*parts, strict=True)))

    def known_before(self, day: np.datetime64) -> int:
        """How many rows had their ten-day label before `day`."""
        return int(np.searchsorted(self.closes[:, ORDERING], day))

    def samples(self, day: np.datetime64) -> Samples:
        """The rows known before `day`, for `VarianceLikelihood`. A label that is still open has no weight."""
        known = slice(self.known_before(day))
        closed = self.closes[known] < day
        targets = np.hstack([np.where(closed, self.variance[known], 0) * HORIZON_WEIGHTS, closed * HORIZON_WEIGHTS])
        reserved = self.days[known].astype(int) // 7 % RESERVED_WEEKS == 0
        columns = self.inputs[known], targets, np.arange(known.stop), self.classes[known], reserved
        return Samples(*map(torch.from_numpy, columns))

    def draw(self, span: slice, half_life_years: float, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of `span` at random. A class counts by the root of its size, and a day for less as it ages."""
        days = self.days[span]
        classes = self.classes[span]
        chances = 0.5 ** ((days.max() - days).astype(int) / (365.25 * half_life_years))
        through = np.cumsum(chances / np.sqrt(np.bincount(classes, chances)[classes]))
        # Searched in order, which is several times faster, and then shuffled.
        picks = np.searchsorted(through[:-1], np.sort(rng.random(count)) * through[-1])
        return span.start + rng.permutation(picks)


def _usable(panel: ScreenedPanel, phase: int) -> tuple[np.ndarray, np.ndarray]:
    """A view's rows that are learnt from, and the days on which their ten-day labels close."""
    after = panel.learnable.outcomes(HORIZONS[ORDERING])
    unchanged = pd.Series(panel.returns == 0).groupby(panel.asset_of).rolling(TICK_WINDOW, min_periods=1).sum()
    moving = (unchanged.to_numpy() <= MOST_UNCHANGED) & (after.variance > 0)  # which an open label's is not
    rows = np.flatnonzero((panel.age % STRIDE == phase) & moving & panel.usable)
    return rows, after.closes[rows]
