"""What columns are, told from their numbers where their labels say nothing that is known."""

from itertools import combinations

import numpy as np

from regimecl.data.readers.columns import Column

Probe = dict[Column, np.ndarray]
"""By column, the first rows of one asset in order of date."""

_FEWEST_ROWS = 10


def bar_groups(probe: Probe) -> list[list[Column]]:
    """Each four columns that behave as one asset's bars and not as four assets: low, the two between, and high."""
    groups = []
    for group in combinations(probe, 4) if len(probe) <= 9 else ():
        bars = np.array([probe[column] for column in group])
        bars = bars[:, np.isfinite(bars).all(axis=0)]
        if bars.shape[1] < _FEWEST_ROWS:
            continue
        order = np.argsort(bars.mean(axis=1))
        low, one, other, high = bars[order]
        if between(low, high, one, other) > 0.95 and 0.2 < np.mean(one > other) < 0.8 and np.median(high / low) < 1.1:
            groups.append([group[place] for place in order])
    return groups


def between(low: np.ndarray, high: np.ndarray, *columns: np.ndarray) -> float:
    """The share of rows in which all `columns` lie from a positive `low` to `high`."""
    return ((low > 0) & (low <= columns) & (high >= columns)).all(axis=0).mean()


def opens(first: np.ndarray, last: np.ndarray, margin: float = 1.0) -> bool:
    """An open is nearer to the close before it than a close is to the open before it."""
    return np.nansum(abs(first[1:] - last[:-1])) <= margin * np.nansum(abs(last[1:] - first[:-1]))


def changes(probe: Probe) -> set[Column]:
    """The columns that hold another's daily change, in whatever unit."""
    signed = {column for column in probe if (probe[column] < 0).any()}
    moves = [np.diff(probe[column]) for column in probe.keys() - signed]
    return {column for column in signed if any(_same_signs(probe[column][1:], move) for move in moves)}


def _same_signs(one: np.ndarray, other: np.ndarray) -> bool:
    same = np.sum(one * other > 0)
    opposite = np.sum(one * other < 0)
    return same >= _FEWEST_ROWS and same > 39 * opposite
