"""Bend each asset's shocks, in their order, into the distribution that was forecast for it.

Between the two 97.5% quantiles the map is a cubic, which sets the mean and the volatility. Beyond each it is linear up
to the 99% quantile, and then linear again with the slope that gives the ES. Where a forecast's tails leave no room for
its volatility, the tails win.
"""

from collections.abc import Iterator

import numpy as np

from regimecl.portfolio.risk.measures import tail_shares

SHAPE = ["mean", "var_975", "var_99", "es_975", "var_975_up", "var_99_up", "es_975_up"]
"""What is read of a forecast beside its `vol`."""
_ROWS_AT_ONCE = 64
_UFUNC_BUFFER = 512
_TINY = 1e-6
_NARROWEST = 1e-3
"""A segment counts as no narrower, as single precision could not bear its slope."""
_SIDES = np.array([-1, 1], np.float32)[:, None]


def pieces(count: int) -> Iterator[slice]:
    """Rows of scenarios, as few at a time as stay in the processor's cache.

    Meanwhile NumPy's buffer is shorter than a row, or it would copy each row's constant out to the row's length.
    """
    with np.errstate():
        np.setbufsize(_UFUNC_BUFFER)
        yield from (slice(first, first + _ROWS_AT_ONCE) for first in range(0, count, _ROWS_AT_ONCE))


def with_margins(shocks: np.ndarray, shapes: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Moves in units of the volatility that is forecast, [assets, days].

    Args:
        shocks: [assets, days], each row with a mean of 0 and a variance of 1 over the scenarios.
        shapes: [assets, SHAPE], in units of the volatility. For NaN, the shocks' own figure stands.
        picks: Each scenario's place among the days.
    """
    shares = tail_shares(len(picks), 0.975).astype(shocks.dtype)
    ranks = np.arange(len(shares))
    mean = np.nan_to_num(shapes[:, 0]).astype(shocks.dtype)
    drawn = (shocks[rows].take(picks, 1, mode="wrap") for rows in pieces(len(shocks)))
    ends = np.vstack([np.sort(some)[:, [ranks, ~ranks]] for some in drawn])
    forecast = shapes[:, 1:].T.reshape(2, 3, -1).swapaxes(0, 1).astype(shocks.dtype) - _SIDES * mean
    knots, slopes, var = _segments((ends * _SIDES).swapaxes(0, 1), shares, len(tail_shares(len(picks), 0.99)), forecast)
    moves = np.empty_like(shocks)
    weights = np.bincount(picks).astype(shocks.dtype)[:, None] / len(picks)
    for rows in pieces(len(shocks)):
        np.add(_bent(shocks[rows], knots[rows], slopes[rows], var[:, rows], weights), mean[rows, None], out=moves[rows])
    return moves


def _segments(worst: np.ndarray, shares: np.ndarray, rank_99: int, forecast: np.ndarray) -> tuple[np.ndarray, ...]:
    """The map as five straight segments, which meet at the shocks' quantiles of 99% and 97.5% on either side.

    Args:
        worst: [fall and rise, assets, ranks], the worst 2.5% of the shocks, which count outwards.
        shares: Each rank's weight in the ES.
        rank_99: That of the 99% VaR.
        forecast: Both VaRs and the ES.

    Returns:
        Their ends [assets, 6, 1], their slopes [assets, 1, 5], and the 97.5% VaRs [fall and rise, assets, 1].
    """
    worst = worst + np.maximum(_NARROWEST - worst[..., -1:].sum(axis=0), 0) / 2  # of an asset that hardly ever moves
    near = worst[..., -1]
    far = worst[..., rank_99 - 1]
    own_es = worst @ shares
    var_975, var_99, es = np.where(np.isnan(forecast), [near, far, own_es], forecast)
    slope = np.maximum(var_99 - var_975, 0) / np.maximum(far - near, _NARROWEST)
    beyond = np.maximum(worst - far[..., None], 0) @ shares
    last_slope = np.maximum(es - var_975 - slope * (own_es - beyond - near), 0) / np.maximum(beyond, _NARROWEST)
    falls, rises = np.stack([near, far, worst[..., 0]], axis=-1)
    slopes = np.column_stack([last_slope[0], slope[0], var_975.sum(axis=0) / near.sum(axis=0), slope[1], last_slope[1]])
    return np.hstack([-falls[:, ::-1], rises])[..., None], slopes[:, None], var_975[..., None]


def _bent(
    shocks: np.ndarray, knots: np.ndarray, slopes: np.ndarray, var: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The segments, with the middle one bent. Where u runs along it from -1 to 1, a hump 1 - u² and a wave
    (u - c)(1 - u²) move neither VaR, and give the whole a mean of 0 and a variance of 1. It works in place."""
    starts = knots[:, :-1]
    stops = knots[:, 1:]
    middle = (knots[:, 2] + knots[:, 3]) / 2
    within = shocks[:, None].clip(starts, stops)
    half = (var[0] + var[1]) / 2
    moves = (slopes @ within)[:, 0]
    u = within[:, 2] - middle
    moves += var[1] - half - (slopes @ middle[:, None].clip(starts, stops))[:, 0]
    u /= knots[:, 3] - middle
    hump = 1 - u * u

    hump_mean = np.maximum(hump @ weights, _TINY)
    lift = (-(moves @ weights) / hump_mean).clip(-half / 2, half / 2)
    moves += lift * hump

    u -= hump * u @ weights / hump_mean
    wave = np.multiply(u, hump, out=u)
    a = wave * wave @ weights
    b = wave * moves @ weights
    c = moves * moves @ weights - 1
    swell = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.maximum(a, _TINY)
    room = half - 2 * np.abs(lift)  # beyond it, the map would no longer rise
    wave *= swell.clip(-room, room / 2)
    moves += wave
    return moves
