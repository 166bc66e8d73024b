"""Causal filters along the last axis: each value depends only on those up to it."""

from functools import lru_cache

import numpy as np
from scipy.signal import lfilter


def ewma(values: np.ndarray, half_life: float) -> np.ndarray:
    """Exponentially weighted mean of the values so far, with no prior. A half-life of 0 gives the values."""
    if not half_life:
        return values
    decay = 0.5 ** (1 / half_life)
    return lfilter([1 - decay], [1, -decay], values) / _weight_so_far(decay, values.shape[-1])


@lru_cache(maxsize=32)
def _weight_so_far(decay: float, length: int) -> np.ndarray:
    return -np.expm1(np.log(decay) * np.arange(1, length + 1))


def delayed(values: np.ndarray) -> np.ndarray:
    """The value of the step before; 0 at the start."""
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1]], axis=-1)
