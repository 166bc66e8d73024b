"""Starting values so near the GJR-t optimum that arch has only to confirm them.

arch differentiates numerically and learns the curvature afresh in every fit. The exact scores, and their outer product
as curvature, reach the same optimum from the last fit in a few steps.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import digamma, gammaln

from regimecl.evaluation.challengers.gjr import Gjr, backcast

# arch's limits on (mu, omega, alpha, gamma, beta, nu) as LIMITS @ x >= LEAST, narrowed so that a solution is inside.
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
LEAST = np.array([0, 0, 0, 0, -1, 2.05, -500]) + 1e-7


def loglikelihood(point: np.ndarray, returns: np.ndarray) -> tuple[float, np.ndarray]:
    """The Student-t log-likelihood at (mu, omega, alpha, gamma, beta, nu), and its scores, shaped [6, days]."""
    model, nu = Gjr(*point[:5]), point[5]
    shocks, variance = returns - model.mu, model.variances(returns)[:-1]
    squares, falls = shocks**2, shocks < 0
    excess = squares / (variance * (nu - 2))
    log_kernel, weight = np.log1p(excess), (nu + 1) / (1 + excess)
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * (nu - 2)) / 2
    total = len(returns) * constant - (np.log(variance).sum() + (nu + 1) * log_kernel.sum()) / 2

    # The variance's derivatives obey the variance's own recursion.
    impulses, before = np.ones((5, len(returns))), backcast(returns)
    impulses[:, 0] = 0, 1, before, before / 2, before
    impulses[0, 1:] = (-2 * (model.alpha + model.gamma * falls) * shocks)[:-1]
    impulses[2, 1:], impulses[3, 1:], impulses[4, 1:] = squares[:-1], (squares * falls)[:-1], variance[:-1]
    scores = np.empty((6, len(returns)))
    scores[:5] = lfilter([1.0], [1.0, -model.beta], impulses) * ((weight * excess - 1) / (2 * variance))
    scores[0] += weight * shocks / (variance * (nu - 2))
    scores[5] = (digamma((nu + 1) / 2) - digamma(nu / 2) - log_kernel + (weight * excess - 1) / (nu - 2)) / 2
    return float(total), scores


def search(returns: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    """The maximum of the likelihood, climbing from `start`; None if it was not found. For returns of unit variance."""
    level, scores = loglikelihood(start, returns)
    if not np.isfinite(scores).all():
        return None
    # In these coordinates the curvature is about the identity, which is what SLSQP starts from.
    curvatures, axes = np.linalg.eigh(scores @ scores.T)
    basis = axes / np.sqrt(np.maximum(curvatures, 1e-4))
    slopes, slack = LIMITS @ basis, LIMITS @ start - LEAST

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, at = loglikelihood(start + basis @ step, returns) if step.any() else (level, scores)
        return level - value, -at.sum(axis=1) @ basis

    inside = {"type": "ineq", "fun": lambda step: slack + slopes @ step, "jac": lambda _: slopes}
    found = minimize(objective, np.zeros(6), jac=True, method="SLSQP", constraints=inside, tol=1e-4)
    point = start + basis @ found.x
    return point if found.success and np.isfinite(found.fun) and (LIMITS @ point >= LEAST - 5e-8).all() else None
