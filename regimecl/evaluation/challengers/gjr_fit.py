"""Fitting GJR-GARCH through arch, and what stands in for a fit that cannot be trusted."""

import math
import warnings
from typing import Any, Literal

import numpy as np

from regimecl.evaluation.challengers.fits import Fit, FitJob
from regimecl.evaluation.challengers.gjr import Gjr, backcast
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, AssetReturns

TYPICAL = Gjr(mu=0.0, omega=0.02, alpha=0.03, gamma=0.08, beta=0.91)
"""A textbook model of returns with unit variance: the first starting point, the yardstick, and the last resort."""
TYPICAL_NU = 7.0

FEWEST_RETURNS = 240
"""With less than about a year, six estimated parameters forecast worse than TYPICAL does."""


def fit_rest(job: FitJob) -> list[Fit]:
    """The fits of `job` that are not done: `parameters`, `nu`, and a `fault` if the Student-t fit was replaced."""
    fits = list(job.done)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # each fit is judged by its results
        for size in job.sizes[len(fits) :]:
            fits.append(_fit(_sample(job.history, size), fits[-1] if fits else None))
    return fits[len(job.done) :]


def _sample(history: AssetReturns, size: int) -> np.ndarray:
    """The first `size` returns. A price that moves again is fitted without the days on which it was stale."""
    returns = history.returns[:size]
    if not history.live[size - 1]:
        return returns
    moving = returns[history.live[:size]]
    return moving if len(moving) >= FEWEST_RETURNS else returns


def _fit(returns: np.ndarray, last: Fit | None) -> Fit:
    from regimecl.evaluation.challengers.gjr_search import search  # slow to import, and most nights fit nothing

    scale = math.sqrt(max(np.mean(returns**2), VARIANCE_FLOOR))
    unit = returns / scale

    def entry(model: Gjr, nu: float = TYPICAL_NU, fault: str | None = None) -> Fit:
        return {"parameters": [float(value) for value in model.scaled(scale)], "nu": nu, "fault": fault}

    if len(returns) < FEWEST_RETURNS:
        return entry(TYPICAL, fault=f"there were under {FEWEST_RETURNS} returns, so typical parameters stood in")
    start = [*Gjr(*last["parameters"]).scaled(1 / scale), last["nu"]] if last else [*TYPICAL, TYPICAL_NU]
    near = search(unit, np.array(start))
    point = None if near is None else _through_arch(unit, "t", near)
    if fault_of(point, unit):
        point = _through_arch(unit, "t", None)
    fault = fault_of(point, unit)
    if point is not None and not fault:
        return entry(Gjr(*point[:5]), float(point[5]))
    # Unchanged prices mislead the Student-t likelihood far more than the normal one.
    point = _through_arch(unit, "normal", None)
    if point is not None and not fault_of(point, unit):
        return entry(Gjr(*point), fault=f"the Student-t fit {fault}, so a fit by normal likelihood stood in")
    return entry(
        TYPICAL, fault=f"the Student-t fit {fault} and a normal one failed too, so typical parameters stood in"
    )


def _through_arch(unit: np.ndarray, errors: Literal["t", "normal"], near: np.ndarray | None) -> np.ndarray | None:
    """arch's estimate, starting from `near` or else from its own guess; None if it does not converge."""
    from arch.univariate import GARCH, ConstantMean, Normal, StudentsT

    class Started(GARCH):
        """arch searches its grid of guesses even when `fit` is given a start."""

        def starting_values(self, resids: Any) -> np.ndarray:
            return super().starting_values(resids) if near is None else near[1:5]

    distribution = StudentsT() if errors == "t" else Normal()
    model = ConstantMean(unit, volatility=Started(p=1, o=1, q=1), distribution=distribution, rescale=False)
    try:
        tolerance = None if near is None else 0.01  # of log-likelihood
        fit = model.fit(starting_values=near, tol=tolerance, backcast=backcast(unit), disp="off", show_warning=False)
    except (ValueError, ArithmeticError):
        return None
    return np.asarray(fit.params) if fit.convergence_flag == 0 else None


def fault_of(point: np.ndarray | None, unit: np.ndarray) -> str | None:
    """What is wrong with an estimate on returns of unit variance, judged on its own sample; None if nothing."""
    if point is None or not np.isfinite(point).all():
        return "did not converge"
    model = Gjr(*point[:5])
    variance = model.variances(unit)[:-1]
    sound = (
        model.persistence <= 1.001
        and (len(point) == 5 or point[5] > 2.2)  # at 2, the variance of a t is infinite
        and variance.min() > 0
        and 0.5 < np.mean((unit - model.mu) ** 2 / variance) < 2
        and _qlike(variance, unit) < _qlike(TYPICAL.variances(unit)[:-1], unit) + 0.25
    )
    return None if sound else "was degenerate"


def _qlike(variance: np.ndarray, returns: np.ndarray) -> float:
    return float(np.mean(returns**2 / variance + np.log(variance)))
