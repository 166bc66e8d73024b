"""Paths cut from history: as they happened, wrapped around, or pieced together by a block bootstrap."""

import numpy as np


def windows(returns: np.ndarray, days: int) -> np.ndarray:
    """Every run of `days` rows, [runs, days, assets]."""
    return returns[np.arange(len(returns) - days + 1)[:, None] + np.arange(days)]


def circular_windows(returns: np.ndarray, days: int) -> np.ndarray:
    """A run from every row. They wrap around, or the first days of a crisis, often its worst, would count for less."""
    return returns.take(np.arange(len(returns))[:, None] + np.arange(days), axis=0, mode="wrap")


def block_bootstrap(returns: np.ndarray, paths: int, days: int, block: int, rng: np.random.Generator) -> np.ndarray:
    """Paths [paths, days, assets] of circular blocks of consecutive rows."""
    place, offset = np.divmod(np.arange(days), block)
    starts = rng.integers(len(returns), size=(paths, place[-1] + 1))
    return returns.take(starts[:, place] + offset, axis=0, mode="wrap")
