"""Maximum likelihood for GJR-GARCH with Student-t errors: arch's likelihood and limits, with exact derivatives.

arch differentiates numerically and learns the curvature afresh in every fit. The exact scores, and their outer product
as the first curvature, reach the same optimum from the last fit in a few steps.
"""

import math
from contextlib import suppress

import numpy as np

from regimecl.data.filters import fading_sum
from regimecl.evaluation.challengers.gjr import Gjr, backcast

# A model must keep LIMITS @ model >= LEAST.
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
NORMAL = 1e-5
"""An inverse of nu that stands for normal shocks. A search that starts from it keeps it."""


def loglikelihood(model: Gjr, returns: np.ndarray, by_day: bool = False) -> tuple[float, np.ndarray]:
    """The log-likelihood, and terms [6, days] that sum to its gradient. `by_day` makes them each day's own scores."""
    nu = 1 / model.inverse_nu
    shocks = returns - model.mu
    before = backcast(returns)
    falls = np.minimum(shocks, 0)
    squares = shocks**2
    # The variance and its derivatives obey one recursion. It is linear in omega, alpha and gamma, given beta.
    scores = np.ones((6, len(returns)))
    scores[:5, 0] = 0, 1, before, before / 2, before
    scores[0, 1:] = -2 * (model.alpha * shocks + model.gamma * falls)[:-1]
    scores[2, 1:] = squares[:-1]
    scores[3, 1:] = falls[:-1] ** 2
    variance = fading_sum(model[1:4] @ scores[1:4], model.beta, before)
    scores[4, 1:] = variance[:-1]

    spread = variance * (nu - 2)
    log_kernel = np.log1p(squares / spread)
    weight = (nu + 1) / (spread + squares)
    surprise = weight * squares - 1
    by_variance = surprise / (2 * variance)
    if by_day:
        scores[:5] = fading_sum(scores[:5], model.beta) * by_variance
    else:  # one pass backwards does for the sums what five do forwards
        scores[:5] *= fading_sum(by_variance[::-1], model.beta)[::-1]
    scores[0] += weight * shocks
    slope = (_log_constant(1.001 * nu) - _log_constant(0.999 * nu)) / (0.002 * nu)
    scores[5] = -(nu**2) * (slope + ((surprise + 1) / (nu - 2) - log_kernel) / 2) if model.inverse_nu > NORMAL else 0
    return len(returns) * _log_constant(nu) - (np.log(variance).sum() + (nu + 1) * log_kernel.sum()) / 2, scores


def search(returns: np.ndarray, model: Gjr) -> tuple[float, Gjr]:
    """The highest log-likelihood of returns with unit variance and its model, by BFGS from `model`; NaN on failure."""
    level, scores = loglikelihood(model, returns, by_day=True)
    gradient = scores.sum(axis=1)
    curvature = scores @ scores.T + np.eye(6)
    with suppress(np.linalg.LinAlgError):
        for _ in range(100):
            step = _step(curvature, gradient, np.maximum(LIMITS @ model - LEAST, 0))
            if step @ gradient < 2 * TOLERANCE:
                return level, Gjr(*step + model)
            for _ in range(12):
                reached, scores = loglikelihood(Gjr(*step + model), returns)
                if reached > level:
                    break
                step *= 0.3
            else:
                break
            model = Gjr(*step + model)
            level = reached
            change = gradient - scores.sum(axis=1)
            gradient = gradient - change
            curvature = _updated(curvature, step, change)
    return -np.inf, model.scaled(np.nan)


def _step(curvature: np.ndarray, gradient: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Newton's step within `slack + LIMITS @ step >= 0`, by the active-set method."""
    inverse = np.linalg.inv(curvature)
    active: list[int] = []
    step = unlimited = inverse @ gradient
    for _ in range(20 * np.isfinite(step).all()):
        room = slack + LIMITS @ step
        room[active] = 0
        if room.min() > -1e-12:
            return step
        active.append(room.argmin())
        while True:
            pushes = inverse @ LIMITS[active].T
            forces = np.linalg.lstsq(LIMITS[active] @ pushes, -(slack + LIMITS @ unlimited)[active])[0]
            if (forces >= 0).all():
                break
            del active[forces.argmin()]
        step = unlimited + pushes @ forces
    raise np.linalg.LinAlgError("no step keeps the limits")


def _updated(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The BFGS update for a step that lowered the gradient by `change`, with Powell's damping."""
    expected = curvature @ step
    foreseen = step @ expected
    if step @ change < 0.2 * foreseen:
        change = expected + (change - expected) * 0.8 * foreseen / (foreseen - step @ change)
    return curvature + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / foreseen


def _log_constant(nu: float) -> float:
    """NaN under nu = 2, where a step through a nearly singular curvature may land, so that it is cut back."""
    return math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - np.log(np.pi * (nu - 2)) / 2
