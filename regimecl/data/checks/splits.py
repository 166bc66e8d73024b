"""Splits and large distributions that a source lists. Its closes may or may not be adjusted for them already.

So a day's return has two readings, as it stands and without the split, and the bars up to that day must decide.
"""

from typing import Literal

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.series import PriceSeries, SideColumn
from regimecl.settings.data import Repair

Verdict = Literal["raw", "adjusted", "unclear"]

_LARGE = 0.15
_SMALLEST_FACTOR = 0.015
_SMALLEST_DISTRIBUTION = 0.05
"""Less is an ordinary dividend, which a price's return may include."""
_ORDINARY = 6
"""The largest ordinary move, in median moves of the days before. That is about four standard deviations."""
_SESSIONS = 60
_FEWEST_SESSIONS = 10
_USUAL_MOVE = 0.01
_BEYOND_DOUBT, _IN_DOUBT = 8, 2.5
"""How many times smaller a move becomes without the split, where it is still not an ordinary one."""
_CHOICES: dict[Repair, str] = {"adjust": "scales the earlier prices to match", "keep-jumps": "takes the move as real"}


def without_splits(history: PriceSeries, column: SideColumn, inspection: Inspection) -> PriceSeries:
    """With the prices before each listed event scaled, unless the closes reflect it already."""
    returns = history.moves
    falls = _listed_falls(column, history.beside[column], history.close)
    stated = np.full(len(returns), np.nan)
    certain = np.zeros(len(returns), bool)
    before: Verdict | None = "adjusted" if column.kind == "past split" else None
    for row in np.flatnonzero(falls).tolist():
        move = returns[row]
        fall = falls[row]
        ordinary = _ordinary(returns[:row])
        # Sources disagree on which way round a ratio is written.
        if turned := abs(fall) > _LARGE and fall * move > 0 and column.kind != "distribution":
            fall = -fall
        nearest = np.log(history.bars[1 if fall > 0 else 2, row + 1] / history.close[row])
        verdict = _by_its_own_bar(move, nearest, fall, ordinary)
        if verdict == "raw" and before == "adjusted" and abs(fall) < _LARGE:
            verdict = None
        elif verdict == "raw" and turned and column.kind in ("split", "past split"):
            verdict = "unclear"
        if verdict in ("raw", "adjusted"):
            before = verdict
        elif before and not turned:
            verdict = before
        elif verdict is None and abs(move + fall) < abs(move) <= ordinary:
            verdict = "raw"
        if verdict in ("raw", "unclear"):
            stated[row] = move + fall
            certain[row] = verdict == "raw"
        elif abs(move) > ordinary:
            fault = f"the close moves by {np.expm1(move):+.1%}, which {column.label} does not explain"
            inspection.note("adjustment", history.days[[row + 1]], fault, "the closes were taken as adjusted already")
    return restated(history, stated, certain, column, inspection)


def restated(
    history: PriceSeries, stated: np.ndarray, certain: np.ndarray | bool, column: SideColumn, inspection: Inspection
) -> PriceSeries:
    """With the log returns that `column` states, which are NaN on all other days. Asks about those not `certain`."""
    for sure in (True, False):
        if not (rows := np.isfinite(stated) & (certain == sure)).any():
            continue
        seen, said = np.expm1([history.moves[rows][0], stated[rows][0]])
        fault = f"the close moves by {seen:+.1%}, but {column.label} makes that {said:+.1%}"
        days = history.days[1:][rows]
        if sure and "keep-jumps" not in inspection.settings.repair:
            inspection.note("adjustment", days, fault, "the earlier prices were scaled to match", "repaired")
        elif inspection.repair("adjustment", days, fault, _CHOICES) == "keep-jumps":
            continue
        history = history.shifted(np.where(rows, history.moves - stated, 0))
    return history


def _by_its_own_bar(move: float, nearest: float, fall: float, ordinary: float) -> Verdict | None:
    """What a day shows of closes for which an event is listed that lowers the log price by `fall`.

    From the previous close, the log price went by `move` to this one, and by `nearest` to the near end of the range.
    """
    seen = abs(move)
    left = abs(move + fall)
    if (left > ordinary and left > 2 * seen) or (abs(fall) > 2 * ordinary and nearest / fall > -1 / 4):
        return "adjusted"
    if seen > ordinary and seen > left * (2 if left <= ordinary else _BEYOND_DOUBT):
        return "raw"
    return "unclear" if seen > max(ordinary, _IN_DOUBT * left) else None


def _ordinary(returns: np.ndarray) -> float:
    sizes = np.abs(returns[returns != 0][-_SESSIONS:])
    return _ORDINARY * float(np.median(sizes) if len(sizes) >= _FEWEST_SESSIONS else _USUAL_MOVE)


def _listed_falls(column: SideColumn, values: np.ndarray, close: np.ndarray) -> np.ndarray:
    """For each return, by how much the listed event lowers the log price; 0 where there is none."""
    if column.kind == "distribution":
        falls = np.nan_to_num(np.log1p(values[1:] / close[1:]))
        return np.where(falls > _SMALLEST_DISTRIBUTION, falls, 0)
    logs = np.log(np.where(values > 0, values, np.nan))
    listed = np.abs(logs) > 0
    cumulative = (listed[1:] & listed[:-1]).any()  # it stands on every day up to its own, or from then on
    falls = np.nan_to_num(np.diff(logs) if cumulative else logs[1:])
    if column.kind == "factor" or cumulative:
        return np.where(np.abs(falls) > _SMALLEST_FACTOR, np.abs(falls), 0)
    return falls
