"""Bend each asset's shocks, in their order, into the distribution that was forecast for it.

Between the two 97.5% quantiles the map is a cubic, which sets the mean and the volatility. Beyond each it is linear up
to the 99% quantile, and then linear again with the slope that gives the ES. Where a forecast's tails leave no room for
its volatility, the tails win.
"""

import numpy as np

from regimecl.portfolio.risk.measures import tail_shares

SHAPE = ["mean", "var_975", "var_99", "es_975", "var_975_up", "var_99_up", "es_975_up"]
"""What is read of a forecast beside its `vol`."""
_ROWS_AT_ONCE = 64
"""So many assets' scenarios stay in the processor's cache."""
_TINY = 1e-6
_SIDES = np.array([-1, 1], np.float32)[:, None]


def with_margins(shocks: np.ndarray, shapes: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Moves in units of the volatility that is forecast, [assets, days].

    Args:
        shocks: [assets, days], each row with a mean of 0 and a variance of 1 over the scenarios.
        shapes: [assets, SHAPE], in units of the volatility. For NaN, the shocks' own figure stands.
        picks: Each scenario's place among the days.
    """
    shares = tail_shares(len(picks), 0.975).astype(shocks.dtype)
    pieces = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(shocks), _ROWS_AT_ONCE)]
    ranks, mean = np.arange(len(shares)), np.nan_to_num(shapes[:, 0]).astype(shocks.dtype)
    ends = np.vstack([np.sort(shocks[rows].take(picks, 1, mode="wrap"))[:, [ranks, ~ranks]] for rows in pieces])
    forecast = shapes[:, 1:].T.reshape(2, 3, -1).swapaxes(0, 1).astype(shocks.dtype) - _SIDES * mean
    tails = _fitted_tails((ends * _SIDES).swapaxes(0, 1), shares, len(tail_shares(len(picks), 0.99)), forecast)
    moves, weights = np.empty_like(shocks), np.bincount(picks).astype(shocks.dtype)[:, None] / len(picks)
    for rows in pieces:
        np.add(_bent(shocks[rows], tails[..., rows], weights), mean[rows, None], out=moves[rows])
    return moves


def _fitted_tails(worst: np.ndarray, shares: np.ndarray, rank_99: int, forecast: np.ndarray) -> np.ndarray:
    """The map beyond the 97.5% quantiles, as five figures by [fall and rise, assets], which count outwards.

    They are the shocks' quantiles at 97.5% and 99%, the VaR that the first becomes, and the slope beyond each.

    Args:
        worst: [fall and rise, assets, ranks], the worst 2.5% of the shocks.
        shares: Each rank's weight in the ES.
        rank_99: That of the 99% VaR.
        forecast: Both VaRs and the ES.
    """
    near, far, own_es = worst[..., -1], worst[..., rank_99 - 1], worst @ shares
    var_975, var_99, es = np.where(np.isnan(forecast), [near, far, own_es], forecast)
    slope = np.maximum(var_99 - var_975, 0) / np.maximum(far - near, _TINY)
    beyond = np.maximum(worst - far[..., None], 0) @ shares
    lacking = es - var_975 - slope * (own_es - beyond - near)
    return np.array([near, far, var_975, slope, np.maximum(lacking, 0) / np.maximum(beyond, _TINY)])


def _bent(shocks: np.ndarray, tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where u runs from -1 to 1 between the quantiles, a line in u joins the two VaRs. A hump 1 - u² and a wave
    (u - c)(1 - u²) move neither, and give the whole a mean of 0 and a variance of 1. It works in place for speed."""
    (low, high), _, (var_low, var_high), *_ = tails[..., None]
    half, u = (var_low + var_high) / 2, shocks + (low - high) / 2
    u *= 2 / np.maximum(low + high, _TINY)
    moves, hump = half * u.clip(-1, 1, out=u), 1 - u * u
    moves += var_high - half

    outside = np.flatnonzero(hump == 0)
    sign = u.take(outside)
    near, far, _, slope, last_slope = tails[:, (sign > 0).astype(int), outside // u.shape[1]]
    size = sign * shocks.take(outside)
    moves.ravel()[outside] += sign * (slope * (np.minimum(size, far) - near) + last_slope * np.maximum(size - far, 0))

    hump_mean = np.maximum(hump @ weights, _TINY)
    lift = (-(moves @ weights) / hump_mean).clip(-half / 2, half / 2)
    moves += lift * hump

    u -= hump * u @ weights / hump_mean
    wave = np.multiply(u, hump, out=u)
    a, b, c = wave * wave @ weights, wave * moves @ weights, moves * moves @ weights - 1
    swell = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.maximum(a, _TINY)
    room = half - 2 * np.abs(lift)  # beyond it, the map would no longer rise
    wave *= swell.clip(-room, room / 2)
    moves += wave
    return moves
