"""What columns are, told from their numbers where their labels say nothing that is known."""

from itertools import combinations

import numpy as np

Probe = dict[int, np.ndarray]
"""By column, the first rows of one asset in order of date."""

_FEWEST_ROWS = 10


def bar_groups(probe: Probe) -> list[list[int]]:
    """Each four columns that behave as one asset's bars and not as four assets: low, the two between, and high."""
    groups = []
    for group in combinations(probe, 4) if len(probe) <= 9 else ():
        bars = np.array([probe[place] for place in group])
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
    return float(np.all([(low > 0) & (low <= column) & (column <= high) for column in columns], axis=0).mean())


def opens(first: np.ndarray, last: np.ndarray, margin: float = 1.0) -> bool:
    """An open is nearer to the close before it than a close is to the open before it."""
    return bool(np.nansum(np.abs(first[1:] - last[:-1])) <= margin * np.nansum(np.abs(last[1:] - first[:-1])))


def changes(probe: Probe) -> set[int]:
    """The columns that hold another's daily change, in whatever unit."""
    signed = [place for place, values in probe.items() if (values < 0).any()]
    moves = [np.diff(values) for place, values in probe.items() if place not in signed]
    return {
        place
        for place in signed
        for move in moves
        if len(agree := (signs := np.sign(probe[place][1:] * move))[np.abs(signs) == 1]) >= _FEWEST_ROWS
        and agree.mean() > 0.95
    }
