"""What implied volatilities and results days mean: a ridge regression by QLIKE on top of each vintage's forecast.

There are few such series to learn from, so a line holds better than a net. A learner bends it to its own data.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.covariates import IMPLIED
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.model.forecasting.base import HORIZONS, Base
from regimecl.model.forecasting.examples import LARGEST_RATIO
from regimecl.model.forecasting.inputs import Inputs
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.inputs.names import KNOWN_SERIES_INPUTS
from regimecl.model.regimes.detection import Regime
from regimecl.settings import Settings

RIDGE = 100.0
"""The precision of each slope's prior."""
RIDGE_A_ROW = 0.01
"""It grows with the rows, as the assets of one day are far from independent."""
STEPS = 10


class SeriesRows(NamedTuple):
    inputs: np.ndarray
    ratios: np.ndarray
    """Realised variance over the forecast from prices and the events' usual size, [rows, HORIZONS]."""
    closes: np.ndarray


def with_series(base: Base, classes: Iterable[pd.DataFrame], settings: Settings) -> Base:
    """`base`, whose vintages have each learnt from the labels that closed before its day. `classes` are prices."""
    parts = [rows for prices in classes for rows in series_rows(replace(base, series=()), prices, settings)]
    return learn_slopes(base, SeriesRows(*map(np.concatenate, zip(*parts, strict=True)))) if parts else base


def series_rows(base: Base, prices: pd.DataFrame, settings: Settings) -> Iterator[SeriesRows]:
    """The rows that have any series: beside the market's implied volatility, and again without it."""
    if not len(table := read_covariates(settings, prices)):
        return
    panel = screen(Panel.of(prices))
    own = table[(table["name"] != IMPLIED) | (table["asset"] != "")]
    rows = panel.has_min_history
    closes, _, variance = (each[rows] for each in panel.learnable.outcomes_of(HORIZONS))
    reader = Inputs(panel, FilterBank(), settings, ModelSpec(KNOWN_SERIES_INPUTS, HORIZONS, base), table)
    for covariates in (table, own) if 0 < len(own) < len(table) else (table,):
        read = reader.examples(covariates, FilterBank(), [Regime("normal", *panel.days[[0, 0]])], panel.assets)
        inputs = read.samples.inputs.numpy()[:, :-1]
        taken = inputs.any(axis=1) & panel.live[rows] & (variance[:, 1] > 0)
        ratios = np.minimum(variance / (read.reference_variance * read.lift[:, : len(HORIZONS)]), LARGEST_RATIO)
        yield SeriesRows(inputs[taken], ratios[taken].astype(np.float32), closes[taken])


def learn_slopes(base: Base, rows: SeriesRows) -> Base:
    slopes = np.zeros((len(base.days), len(KNOWN_SERIES_INPUTS), len(HORIZONS)), np.float32)
    for column in range(len(HORIZONS)):
        order = np.argsort(rows.closes[:, column], kind="stable")
        inputs = rows.inputs[order]
        ratios = rows.ratios[order, column]
        for place, known in enumerate(np.searchsorted(rows.closes[order, column], base.days)):
            slopes[place, :, column] = _regress(inputs[:known], ratios[:known], slopes[place - 1, :, column])
    vintages = [replace(vintage, slopes=own) for vintage, own in zip(base.vintages, slopes, strict=True)]
    return replace(base, vintages=vintages, series=KNOWN_SERIES_INPUTS)


def _regress(inputs: np.ndarray, ratios: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """By Fisher scoring from `slopes`, under which QLIKE's curvature is the same at every step."""
    ridge = RIDGE + RIDGE_A_ROW * np.count_nonzero(inputs, axis=0)
    curvature = inputs.T @ inputs + np.diag(ridge)
    for _ in range(STEPS):
        gradient = inputs.T @ (1 - ratios * np.exp(-(inputs @ slopes))) + ridge * slopes
        slopes = slopes - (0.7 * np.linalg.solve(curvature, gradient)).astype(np.float32)
    return slopes
