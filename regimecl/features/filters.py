"""Causal filters along the last axis: each value depends only on those up to it."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import maximum_filter1d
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


def weighted_ewma(values: np.ndarray, counted: np.ndarray, half_life: float, otherwise: np.ndarray) -> np.ndarray:
    """`ewma` of the values that are `counted`, which tends to `otherwise` while there are next to none."""
    return (ewma(values * counted, half_life) + 1e-4 * otherwise) / (ewma(counted.astype(float), half_life) + 1e-4)


def trailing_max(values: np.ndarray, window: int) -> np.ndarray:
    """The largest of the last `window` values, or of all so far."""
    return maximum_filter1d(values, window, mode="nearest", origin=(window - 1) // 2)


def delayed(values: np.ndarray) -> np.ndarray:
    """The value of the step before; 0 at the start."""
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1]], axis=-1)
