"""Maximum likelihood for GJR-GARCH with Student-t errors: arch's likelihood and limits, with exact derivatives.

arch differentiates numerically and learns the curvature afresh in every fit. The exact scores, and their outer product
as the first curvature, reach the same optimum from the last fit in a few steps.

A point is (mu, omega, alpha, gamma, beta, 1 / nu), as the likelihood is nearly quadratic in the inverse of nu.
"""

import math
from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import fading_sum
from regimecl.evaluation.challengers.gjr import Gjr, backcast

# A point must keep LIMITS @ point >= LEAST.
LIMITS = np.array(
    [
        [0, 1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0],
        [0, 0, 1, 1, 0, 0],
        [0, 0, 0, 0, 1, 0],
        [0, 0, -1, -0.5, -1, 0],
        [0, 0, 0, 0, 0, 1],
        [0, 0, 0, 0, 0, -1],
    ]
)
LEAST = np.array([1e-8, 0, 0, 0, -1, 1 / 500, -1 / 2.05])
TOLERANCE = 1e-3
"""The search ends when the next step promises less log-likelihood than this."""


def loglikelihood(point: np.ndarray, returns: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-likelihood, and its derivatives on each day, shaped [6, days]."""
    model, nu = Gjr(*point[:5]), 1 / point[5]
    shocks = returns - model.mu
    falls = np.minimum(shocks, 0)
    # The variance and its derivatives obey one recursion. It is linear in omega, alpha and gamma, given beta.
    scores = np.ones((6, len(returns)))
    before, squares = backcast(returns), shocks**2
    scores[:5, 0] = 0, 1, before, before / 2, before
    scores[0, 1:] = -2 * (model.alpha * shocks + model.gamma * falls)[:-1]
    scores[2, 1:], scores[3, 1:] = squares[:-1], falls[:-1] ** 2
    variance = fading_sum(point[1:4] @ scores[1:4], model.beta, before)
    scores[4, 1:] = variance[:-1]

    spread = variance * (nu - 2)
    log_kernel, weight = np.log1p(squares / spread), (nu + 1) / (spread + squares)
    surprise = weight * squares - 1
    scores[:5] = fading_sum(scores[:5], model.beta) * (surprise / (2 * variance))
    scores[0] += weight * shocks
    slope = (_log_constant(1.001 * nu) - _log_constant(0.999 * nu)) / (0.002 * nu)
    scores[5] = -(nu**2) * (slope + ((surprise + 1) / (nu - 2) - log_kernel) / 2)
    return len(returns) * _log_constant(nu) - float(np.log(variance).sum() + (nu + 1) * log_kernel.sum()) / 2, scores


def search(returns: np.ndarray, start: Sequence[float], normal: bool = False) -> tuple[float, np.ndarray]:
    """The highest log-likelihood and its (mu, omega, alpha, gamma, beta, nu), by BFGS from `start`; NaN on failure.

    The returns have unit variance. With `normal` errors, nu stays at its start, which should be huge.
    """
    point, free = _with_nu_inverted(start), 5 if normal else 6
    limits, least = (LIMITS[:5], LEAST[:5]) if normal else (LIMITS, LEAST)
    level, scores = loglikelihood(point, returns)
    gradient, curvature = scores[:free].sum(axis=1), np.inner(scores[:free], scores[:free]) + np.eye(free)
    for _ in range(100):
        try:
            step = _step(curvature, gradient, limits[:, :free], limits @ point - least)
        except np.linalg.LinAlgError:
            break
        whole_step = np.append(step, [0] * normal)
        if step @ gradient < 2 * TOLERANCE:
            return level, _with_nu_inverted(point + whole_step)
        for share in 0.3 ** np.arange(12):
            reached, scores = loglikelihood(point + share * whole_step, returns)
            if reached > level:
                break
        else:
            break
        new_gradient = scores[:free].sum(axis=1)
        curvature = _updated(curvature, share * step, gradient - new_gradient)
        point, level, gradient = point + share * whole_step, reached, new_gradient
    return -np.inf, point * np.nan


def _with_nu_inverted(point: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.array([*point[:5], 1 / point[5]])


def _step(curvature: np.ndarray, gradient: np.ndarray, limits: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Newton's step within `slack + limits @ step >= 0`, by the active-set method."""
    inverse, active = np.linalg.inv(curvature), np.zeros(len(limits), bool)
    step = unlimited = inverse @ gradient
    for _ in range(20 if np.isfinite(step).all() else 0):
        room = np.where(active, 0, slack + limits @ step)
        if room.min() > -1e-12:
            return step
        active[room.argmin()] = True
        while True:
            pushes = inverse @ limits[active].T
            forces = np.linalg.lstsq(limits[active] @ pushes, -(slack + limits @ unlimited)[active])[0]
            if forces.min(initial=0) >= 0:
                break
            active[np.flatnonzero(active)[forces.argmin()]] = False
        step = unlimited + pushes @ forces
    raise np.linalg.LinAlgError("no step keeps the limits")


def _updated(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The BFGS update for a step that lowered the gradient by `change`, with Powell's damping."""
    expected = curvature @ step
    if step @ change < 0.2 * (step @ expected):
        change = expected + (change - expected) * 0.8 * (step @ expected) / (step @ (expected - change))
    return curvature + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / (step @ expected)


def _log_constant(nu: float) -> float:
    return math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(math.pi * (nu - 2)) / 2
