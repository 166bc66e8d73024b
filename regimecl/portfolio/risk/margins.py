"""Bend each asset's shocks, in their order, into the distribution that was forecast for it.

Between the two 97.5% quantiles the map is a cubic, which sets the mean and the volatility. Beyond each it is linear up
to the 99% quantile, and then linear again with the slope that gives the ES. Where a forecast's tails leave no room for
its volatility, the tails win.
"""

import numpy as np

from regimecl.portfolio.risk.measures import tail_shares

SHAPE = ["mean", "var_975", "var_99", "es_975", "var_975_up", "var_99_up", "es_975_up"]
"""What is read of a forecast beside its `vol`."""
_ROWS_AT_ONCE = 32
"""So many assets' scenarios stay in the processor's cache."""
_TINY = 1e-6


def with_margins(shocks: np.ndarray, shapes: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Moves in units of the volatility that is forecast, [assets, days].

    Args:
        shocks: [assets, days], each row with a mean of 0 and a variance of 1 over the scenarios.
        shapes: [assets, SHAPE], in units of the volatility. For NaN, the shocks' own figure stands.
        picks: Each scenario's place among the days.
    """
    weights = np.bincount(picks).astype(shocks.dtype)[:, None] / len(picks)
    pieces = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(shocks), _ROWS_AT_ONCE))
    return np.vstack([_bent(shocks[rows], shapes[rows].astype(shocks.dtype), picks, weights) for rows in pieces])


def _bent(shocks: np.ndarray, shapes: np.ndarray, picks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where u runs from -1 to 1 between the quantiles, a line in u joins the two VaRs. A hump 1 - u² and a wave
    (u - c)(1 - u²) move neither, and give the whole its mean and a variance of 1."""
    ordered, mean = np.sort(shocks.take(picks, axis=1)), np.nan_to_num(shapes[:, :1])
    low, var_low, below = _upper_tail(-shocks, -ordered, shapes[:, 1:4] + mean)
    high, var_high, above = _upper_tail(shocks, ordered[:, ::-1], shapes[:, 4:] - mean)
    half = (var_low + var_high) / 2
    u = ((shocks + (low - high) / 2) * (2 / np.maximum(low + high, _TINY))).clip(-1, 1)
    moves, hump = above - below + half * u + (var_high - half), 1 - u * u

    hump_mean = np.maximum(hump @ weights, _TINY)
    lift = (-(moves @ weights) / hump_mean).clip(-half / 2, half / 2)
    moves += lift * hump

    wave = hump * (u - hump * u @ weights / hump_mean)
    a, b, c = wave * wave @ weights, wave * moves @ weights, moves * moves @ weights - 1
    swell = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.maximum(a, _TINY)
    room = half - 2 * np.abs(lift)  # beyond it, the map would no longer rise
    return moves + swell.clip(-room, room / 2) * wave + mean


def _upper_tail(shocks: np.ndarray, falling: np.ndarray, forecast: np.ndarray) -> tuple[np.ndarray, ...]:
    """The shocks' 97.5% quantile, the VaR that it becomes, and how far beyond that each shock goes.

    `falling` has the scenarios' shocks from the largest down, and `forecast` has both VaRs and the ES.
    """
    shares = tail_shares(falling.shape[1], 0.975).astype(shocks.dtype)[:, None]
    worst = falling[:, : len(shares)]
    near, far = worst[:, -1:], worst[:, [len(tail_shares(falling.shape[1], 0.99)) - 1]]
    var_975, var_99, es = np.where(np.isnan(given := forecast.T[:, :, None]), [near, far, worst @ shares], given)
    slope = np.maximum(var_99 - var_975, 0) / np.maximum(far - near, _TINY)
    lacking = es - var_975 - slope * ((np.minimum(worst, far) - near) @ shares)
    last_slope = np.maximum(lacking, 0) / np.maximum(np.maximum(worst - far, 0) @ shares, _TINY)
    return near, var_975, slope * (shocks.clip(near, far) - near) + last_slope * (np.maximum(shocks, far) - far)
