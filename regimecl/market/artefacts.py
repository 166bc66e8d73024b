"""Rows that are probably not a session's price. They are warned of, and dropped only on request."""

import numpy as np

from regimecl.market.inspection import Inspection
from regimecl.market.series import PriceSeries
from regimecl.settings.data import Repair

_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6
_SPIKE = 15
"""In median moves of the days around it, which is about ten standard deviations."""
_AROUND = 10
_LEFT_OF_A_SPIKE = 0.2


def without_artefacts(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    history = _without(*_filled(history), "weekend", "weekends", history, inspection)
    history = _without(*_stubs(history), "weekend", "weekends", history, inspection)
    return _without(*_spikes(history), "spike", "spikes", history, inspection)


def _without(
    found: np.ndarray, fault: str, kind: str, repair: Repair, history: PriceSeries, inspection: Inspection
) -> PriceSeries:
    dropped = found.any() and inspection.offer(kind, history.stamps[found], fault, repair, "drops those days")
    return history.take(~found) if dropped else history


def _filled(history: PriceSeries) -> tuple[np.ndarray, str]:
    """Where the working week starts on Sunday, the weekend starts on Friday."""
    weekdays, unchanged = history.weekdays, np.append(False, history.close[1:] == history.close[:-1])
    counts = np.bincount(weekdays, minlength=7)
    shares = np.bincount(weekdays, unchanged, minlength=7) / counts
    idle = (shares > 0.2 + 2 * shares[:_FRIDAY].mean()) & (np.arange(7) >= _FRIDAY)
    fault = "weekends repeat the last close, and would count as sessions without a move"
    return unchanged & idle[weekdays] & idle[_SATURDAY], fault


def _stubs(history: PriceSeries) -> tuple[np.ndarray, str]:
    """Currencies and futures open on Sunday evening, and some vendors make a bar of those hours."""
    saturdays, sundays = np.bincount(history.weekdays, minlength=7)[_SATURDAY:]
    after_friday = np.count_nonzero((history.weekdays[1:] == _SUNDAY) & (history.gaps() == 2))
    fault = "Sundays have rows and Saturdays none, so short evening bars count as sessions"
    return (history.weekdays == _SUNDAY) & (2 * after_friday > sundays > 2 * saturdays), fault


def _spikes(history: PriceSeries) -> tuple[np.ndarray, str]:
    returns = history.moves
    sizes = np.abs(returns)
    moves, found = sizes[sizes > 0], np.zeros(len(history.close), bool)
    undone = np.abs(returns[:-1] + returns[1:]) < _LEFT_OF_A_SPIKE * sizes[:-1]
    if len(moves) > _AROUND // 2:
        for row in np.flatnonzero(undone & (sizes[:-1] > _SPIKE / 2 * np.median(moves))).tolist():
            place = np.count_nonzero(sizes[:row])
            usual = np.median(moves[max(place - _AROUND, 0) : place + _AROUND + 2])
            found[row + 1] = sizes[row] > _SPIKE * usual and not found[row]
    move = returns[found[1:]][0] if found.any() else 0
    size = f"{move:+.4g}" if history.is_level else f"{np.expm1(move):+.1%}"
    return found, f"the close moves by {size}, which is undone the next day, like a bad print"
