"""Fitting GJR-GARCH, and what stands in for a fit that cannot be trusted."""

import math

import numpy as np

from regimecl.evaluation.challengers.fits import Fit, FitJob
from regimecl.evaluation.challengers.gjr import Gjr
from regimecl.evaluation.challengers.gjr_search import search
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, AssetReturns

TYPICAL = Gjr(mu=0.0, omega=0.02, alpha=0.03, gamma=0.08, beta=0.91)
"""A textbook model of returns with unit variance: the first starting point, the yardstick, and the last resort."""
FORGETFUL = Gjr(mu=0.0, omega=0.5, alpha=0.05, gamma=0.2, beta=0.35)
"""A second starting point, as the likelihood of a short history often has a peak near each."""
ONE_PEAK_FROM = 1000
TYPICAL_NU, NORMAL_NU = 7.0, 1e5

FEWEST_RETURNS = 240
"""With less than about a year, six estimated parameters forecast worse than TYPICAL does."""


def fit_rest(job: FitJob) -> list[Fit]:
    """The fits of `job` that are not done: `parameters`, `nu`, and a `fault` if the Student-t fit was replaced."""
    fits = list(job.done)
    with np.errstate(all="ignore"):  # each fit is judged by its results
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
    scale = math.sqrt(max(np.mean(returns**2), VARIANCE_FLOOR))
    unit = returns / scale

    def entry(model: Gjr, nu: float = TYPICAL_NU, fault: str | None = None) -> Fit:
        return {"parameters": [float(value) for value in model.scaled(scale)], "nu": nu, "fault": fault}

    if len(returns) < FEWEST_RETURNS:
        return entry(TYPICAL, fault=f"there were under {FEWEST_RETURNS} returns, so typical parameters stood in")
    found = [search(unit, [*Gjr(*last["parameters"]).scaled(1 / scale), last["nu"]])] if last else []
    if len(returns) < ONE_PEAK_FROM or not found or fault_of(found[0][1], unit):
        found += [search(unit, [*model, TYPICAL_NU]) for model in (TYPICAL, FORGETFUL)]
    for _, point in sorted(found, key=lambda pair: -pair[0]):
        if not (fault := fault_of(point, unit)):
            return entry(Gjr(*point[:5]), float(point[5]))
    # Unchanged prices mislead the Student-t likelihood far more than the normal one.
    _, point = search(unit, [*TYPICAL, NORMAL_NU], normal=True)
    if not fault_of(point, unit):
        return entry(Gjr(*point[:5]), fault=f"the Student-t fit {fault}, so a fit by normal likelihood stood in")
    return entry(
        TYPICAL, fault=f"the Student-t fit {fault} and a normal one failed too, so typical parameters stood in"
    )


def fault_of(point: np.ndarray, unit: np.ndarray) -> str | None:
    """What is wrong with an estimate on returns of unit variance, judged on its own sample; None if nothing."""
    if not np.isfinite(point).all():
        return "did not converge"
    model = Gjr(*point[:5])
    variance = model.variances(unit)[:-1]
    sound = (
        model.persistence <= 1.001
        and point[5] > 2.2  # at 2, the variance of a t is infinite
        and variance.min() > 0
        and 0.5 < np.mean((unit - model.mu) ** 2 / variance) < 2
        and _qlike(variance, unit) < _qlike(TYPICAL.variances(unit)[:-1], unit) + 0.25
    )
    return None if sound else "was degenerate"


def _qlike(variance: np.ndarray, returns: np.ndarray) -> float:
    return float(np.mean(returns**2 / variance + np.log(variance)))
