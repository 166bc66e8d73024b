"""What a vintage keeps of the rows that it learnt from: averages and histograms, and never a row."""

import numpy as np

from regimecl.model.forecasting.base import CORRECTIONS, Prototypes
from regimecl.model.forecasting.examples import LARGEST_RATIO
from regimecl.model.pretraining.rows import CorpusRows
from regimecl.model.tails import histogram

GROUPS = 4
FEWEST_IN_CELL = 64
"""So each stored input is a mean of at least this many rows, and each outcome of a quarter as many."""
LEARNT = slice(len(CORRECTIONS))


def prototypes(rows: CorpusRows, chosen: np.ndarray, corrections: np.ndarray, most: int) -> Prototypes:
    """Up to `most` cells of equally many of the `chosen` rows, with outcomes relative to the vintage's forecasts.

    QLIKE is linear in the realised variance, so a cell's mean outcome gives the gradient that its rows would.
    """
    corrections = corrections[:, LEARNT]
    inputs = np.hstack([rows.inputs[chosen], np.log(corrections)]).astype(float)
    variance = rows.variance[chosen, LEARNT] / corrections
    total = rows.total[chosen, LEARNT] / np.sqrt(corrections)
    targets = np.hstack([variance, total]).clip(-LARGEST_RATIO, LARGEST_RATIO)
    cells = [np.arange(len(chosen))]
    while 2 * len(cells) <= min(most, len(chosen) // FEWEST_IN_CELL):
        cells = [half for cell in cells for half in _halves(cell, inputs[cell])]
    # The loss is a sum over the targets, so each can be sorted on its own, and keep its spread.
    by_outcome = (np.array_split(np.sort(targets[cell], axis=0), GROUPS) for cell in cells)
    return Prototypes(
        np.array([inputs[cell].mean(axis=0) for cell in cells], np.float16),
        np.array([[group.mean(axis=0) for group in groups] for groups in by_outcome], np.float16),
    )


def _halves(cell: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
    """Split at the median of the first principal component."""
    centred = inputs - inputs.mean(axis=0)
    direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    return np.array_split(cell[np.argsort(centred @ direction, kind="stable")], 2)


def error_distributions(
    rows: CorpusRows, chosen: np.ndarray, corrections: np.ndarray, day: np.datetime64
) -> np.ndarray:
    """Of returns over the vintage's volatility, [HORIZONS, bins]. They are centred, as a corpus holds survivors."""
    errors = rows.total[chosen] / np.sqrt(corrections)
    closed = rows.closes[chosen] < day
    known = [column[mask] for column, mask in zip(errors.T, closed.T, strict=True)]
    centred = (column - column.sum() / max(len(column), 1) for column in known)
    counts = np.array([np.bincount(histogram.bin_of(column), minlength=histogram.BINS) for column in centred])
    counts = counts + histogram.PRIOR
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
