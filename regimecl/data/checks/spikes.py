"""Moves that are undone the next day. Dropping them looks ahead, so that is done only on request."""

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_SPIKE = 15
"""In median moves of the days around it, which is about ten standard deviations."""
_AROUND = 10
_LEFT_OF_A_SPIKE = 0.2


def without_spikes(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without them if the user chose the repair `spikes`. Otherwise they are warned of."""
    moves = history.moves
    if not (found := _spikes(moves)).any():
        return history
    move = moves[found[1:]][0]
    size = f"{move:+.4g}" if history.is_level else f"{np.expm1(move):+.1%}"
    days = history.stamps[found]
    fault = f"the close moves by {size}, which is undone the next day, like a bad print"
    if "spikes" in inspection.settings.repair:
        inspection.note("spike", days, fault, "the repair `spikes` drops those days", "repaired")
        return history.take(~found)
    inspection.note("spike", days, fault, f"{option('repair', 'spikes')} drops those days")
    return history


def _spikes(returns: np.ndarray) -> np.ndarray:
    sizes = np.abs(returns)
    moves = sizes[sizes > 0]
    found = np.zeros(len(returns) + 1, bool)
    undone = np.abs(returns[:-1] + returns[1:]) < _LEFT_OF_A_SPIKE * sizes[:-1]
    if len(moves) > _AROUND // 2:
        for row in np.flatnonzero(undone & (sizes[:-1] > _SPIKE / 2 * np.median(moves))).tolist():
            place = np.count_nonzero(sizes[:row])
            usual = np.median(moves[max(place - _AROUND, 0) : place + _AROUND + 2])
            found[row + 1] = sizes[row] > _SPIKE * usual and not found[row]
    return found
