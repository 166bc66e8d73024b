"""Bend each asset's shocks, in their order, into the distribution that was forecast for it.

Between the two 97.5% quantiles the map is a cubic, which sets the mean and the volatility. Beyond each it is linear up
to the 99% quantile, and then linear again with the slope that gives the ES. Where a forecast's tails leave no room for
its volatility, the tails win.
"""

import numpy as np

from regimecl.portfolio.measures import tail_shares

SHAPE = ["mean", "var_975", "var_99", "es_975", "var_975_up", "var_99_up", "es_975_up"]
"""What is read of a forecast beside its `vol`."""
_ROWS_AT_ONCE = 40
"""So many assets' scenarios stay in the processor's cache."""
_TINY = 1e-6


def with_margins(shocks: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Moves in units of the volatility that is forecast, [assets, scenarios].

    Args:
        shocks: [assets, scenarios], each row with a mean of 0 and a variance of 1.
        shapes: [assets, SHAPE], in units of the volatility. For NaN, the shocks' own figure stands.
    """
    moves = np.empty_like(shocks)
    for first in range(0, len(shocks), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        moves[rows] = _bent(shocks[rows], shapes[rows].T[:, :, None].astype(shocks.dtype))
    return moves


def _bent(shocks: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    mean, ordered = np.nan_to_num(shapes[0]), np.sort(shocks)
    low, floor, below = _tail(-shocks, -ordered, shapes[1:4], -mean)
    high, ceiling, above = _tail(shocks, ordered[:, ::-1], shapes[4:], mean)
    half = (ceiling + floor) / 2
    place = np.clip((shocks + low) * (2 / np.maximum(high + low, _TINY)) - 1, -1, 1)
    moves = place * half + (ceiling - half - mean) + above - below

    # Neither curve moves a tail. The hump sets the mean, and the wave, whose mean is 0, the variance.
    hump = 1 - place * place
    weight = np.maximum(hump.mean(axis=1, keepdims=True), _TINY)
    lift, centre = -moves.mean(axis=1, keepdims=True) / weight, _mean_product(hump, place) / weight
    moves += hump * np.clip(lift, -half / 2, half / 2)
    wave = hump * (place - centre)
    a, b, c = _mean_product(wave, wave), _mean_product(moves, wave), _mean_product(moves, moves) - 1
    swell = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.maximum(a, _TINY)
    room = np.maximum(half - 2 * np.abs(lift), 0)  # beyond it, the map would no longer rise
    return moves + wave * np.clip(swell, -room, room / 2) + mean


def _tail(
    losses: np.ndarray, worst_first: np.ndarray, forecast: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On one side: the shocks' 97.5% quantile, the VaR that it becomes, and how far each loss goes beyond that VaR."""
    shares = tail_shares(losses.shape[1], 0.975).astype(losses.dtype)[:, None]
    worst = worst_first[:, : len(shares)]
    near, far = worst[:, -1:], worst[:, len(tail_shares(losses.shape[1], 0.99)) - 1, None]
    var_975, var_99, es = np.where(np.isnan(forecast), np.array([near, far, worst @ shares]) + mean, forecast)
    slope = np.maximum(var_99 - var_975, 0) / np.maximum(far - near, _TINY)
    lacking = es - var_975 - slope * (np.minimum(worst, far) - near) @ shares
    last_slope = np.maximum(lacking, 0) / np.maximum(np.maximum(worst - far, 0) @ shares, _TINY)
    return near, var_975, slope * (np.clip(losses, near, far) - near) + last_slope * (np.maximum(losses, far) - far)


def _mean_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)[:, None] / left.shape[1]
