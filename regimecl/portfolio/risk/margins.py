"""Bend each asset's shocks, in their order, into the distribution that was forecast for it.

Between the two 97.5% quantiles the map is a cubic, which sets the mean and the volatility. Beyond each it is linear up
to the 99% quantile, and then linear again with the slope that gives the ES. Where a forecast's tails leave no room for
its volatility, the tails win.
"""

from typing import NamedTuple

import numpy as np

from regimecl.portfolio.risk.measures import tail_shares

SHAPE = ["mean", "var_975", "var_99", "es_975", "var_975_up", "var_99_up", "es_975_up"]
"""What is read of a forecast beside its `vol`."""
_ROWS_AT_ONCE = 64
"""So many assets' scenarios stay in the processor's cache."""
_TINY = 1e-6
_PRODUCTS = np.add.outer(np.arange(4), np.arange(4))
_SIDES = np.array([-1, 1], np.float32)[:, None]


def with_margins(shocks: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Moves in units of the volatility that is forecast, [assets, scenarios].

    Args:
        shocks: [assets, scenarios], each row with a mean of 0 and a variance of 1.
        shapes: [assets, SHAPE], in units of the volatility. For NaN, the shocks' own figure stands.
    """
    moves = np.empty_like(shocks)
    for first in range(0, len(shocks), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        moves[rows] = _bent(shocks[rows], shapes[rows].T.astype(shocks.dtype))
    return moves


class _Tails(NamedTuple):
    """The map beyond the 97.5% quantiles. Each array is [fall and rise, assets], and counts outwards."""

    near: np.ndarray
    """The shocks' 97.5% quantile, which becomes `var_975`."""
    far: np.ndarray
    """Their 99% quantile."""
    var_975: np.ndarray
    slope: np.ndarray
    last_slope: np.ndarray

    def excess(self, sizes: np.ndarray) -> np.ndarray:
        """How far beyond `var_975` shocks of these sizes go."""
        return self.slope * (np.minimum(sizes, self.far) - self.near) + self.last_slope * np.maximum(
            sizes - self.far, 0
        )


def _bent(shocks: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    count, ordered, mean = shocks.shape[1], np.sort(shocks), np.where(np.isnan(shapes[0]), 0, shapes[0])
    shares = tail_shares(count, 0.975).astype(shocks.dtype)
    worst = np.array([-ordered[:, : len(shares)].T, ordered[:, : -len(shares) - 1 : -1].T]).swapaxes(0, 1)
    forecast = shapes[1:].reshape(2, 3, -1).swapaxes(0, 1) - _SIDES * mean
    tails = _fitted_tails(worst, shares, len(tail_shares(count, 0.99)), forecast)

    place = shocks - (tails.near[1] - tails.near[0])[:, None] / 2
    place *= 2 / np.maximum(tails.near.sum(axis=0), _TINY)[:, None]
    place.clip(-1, 1, out=place)
    square = place * place
    cube, ones = square * place, np.ones(count, shocks.dtype)
    pairs = (place, ones), (place, place), (square, place), (square, square), (cube, square), (cube, cube)
    powers = np.array([np.ones_like(mean), *(np.vecdot(*pair) / count for pair in pairs)])
    weights = _cubic(powers, tails.var_975, tails.excess(worst), count)[:, :, None]
    moves = place * weights[3]
    for weight in weights[2:0:-1]:  # by Horner's rule, in place
        moves += weight
        moves *= place
    moves += weights[0] + mean[:, None]

    rows, columns = np.divmod(np.flatnonzero(square == 1), count)
    sign = place[rows, columns]
    own = _Tails(*np.array(tails)[:, (sign > 0).astype(int), rows])
    moves[rows, columns] += sign * own.excess(sign * shocks[rows, columns])
    return moves


def _fitted_tails(worst: np.ndarray, shares: np.ndarray, rank_99: int, forecast: np.ndarray) -> _Tails:
    """From the worst 2.5% of the shocks [ranks, 2, assets], their `shares` in the ES, and both VaRs and the ES."""
    near, far, by_rank = worst[-1], worst[rank_99 - 1], shares[:, None, None]
    var_975, var_99, es = np.where(np.isnan(forecast), [near, far, (worst * by_rank).sum(axis=0)], forecast)
    slope = np.maximum(var_99 - var_975, 0) / np.maximum(far - near, _TINY)
    lacking = es - var_975 - slope * ((np.minimum(worst, far) - near) * by_rank).sum(axis=0)
    beyond = (np.maximum(worst - far, 0) * by_rank).sum(axis=0)
    return _Tails(near, far, var_975, slope, np.maximum(lacking, 0) / np.maximum(beyond, _TINY))


def _cubic(powers: np.ndarray, var_975: np.ndarray, excess: np.ndarray, count: int) -> np.ndarray:
    """The weights of 1, u, u² and u³, [4, assets], where u runs from -1 to 1 between the quantiles.

    A line joins the two VaRs. A hump 1 - u² and a wave u(1 - u²) move neither, and give the whole a mean of 0 and a
    variance of 1. `powers` has the mean of u⁰ to u⁶, and `excess` that of each of the worst among `count` shocks.
    """
    half, hump = var_975.sum(axis=0) / 2, np.maximum(1 - powers[2], _TINY)
    line_mean = var_975[1] - half + half * powers[1] + (_SIDES * excess).sum(axis=(0, 1)) / count
    lift, centre, one = (-line_mean / hump).clip(-half / 2, half / 2), (powers[1] - powers[3]) / hump, powers[0]
    weights = np.array([var_975[1] - half + lift, half, -lift, 0 * one])
    wave = np.array([-centre, one, centre, -one])  # less so much of the hump that its mean is 0
    a, b, c = np.einsum("pia,ija,pja->pa", [wave, wave, weights], powers[_PRODUCTS], [wave, weights, weights])
    c += (excess * (excess + 2 * var_975)).sum(axis=(0, 1)) / count - 1
    swell = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.maximum(a, _TINY)
    room = np.maximum(half - 2 * np.abs(lift), 0)  # beyond it, the map would no longer rise
    return weights + wave * swell.clip(-room, room / 2)
