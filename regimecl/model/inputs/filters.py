"""Causal filters along the last axis, for series that are at hand from their first step on."""

import numpy as np

from regimecl.data.filters import Filters


def ewma(values: np.ndarray, half_life: float) -> np.ndarray:
    return Filters().ewma("values", values, half_life)


def delayed(values: np.ndarray) -> np.ndarray:
    return Filters().delayed("values", values)
