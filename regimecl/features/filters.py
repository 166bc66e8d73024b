"""Causal filters along the last axis, for series that are at hand from their first step on."""

import numpy as np

from regimecl.market.past import Past


def ewma(values: np.ndarray, half_life: float) -> np.ndarray:
    return Past().ewma(values, half_life)


def delayed(values: np.ndarray) -> np.ndarray:
    return Past().delayed(values)
