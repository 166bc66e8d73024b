"""Log-HAR with leverage and daily ranges, fitted by QLIKE for each horizon on its own.

It is a gamma regression of realised variance on the logs of mean squared returns and true ranges over WINDOWS, and on
standardised returns over LEVERAGE_WINDOWS. Its prior was chosen on the sample among other data, which favours it there.
Implied volatilities, events and outside series add the regressors of `har_series`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.fits import Fit, FitJob
from regimecl.evaluation.challengers.har_series import AssetSeries
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, AssetReturns, trailing_mean, trailing_sum

WINDOWS = (1, 5, 22, 66, 250)
LEVERAGE_WINDOWS = (1, 5, 22)
FLOOR = 0.1
"""Added to a variance over its long-run level before the log, as a day's square can be zero."""

TYPICAL = np.array([0.1, 0.02, 0.25, 0.28, 0.28, 0.1, -0.04, -0.12, -0.08, 0.05, 0.3, 0.3, 0.2, 0.1])
"""Round coefficients, in the order of `inputs`, towards which a short history is shrunk."""
SHRINKAGE = 600.0
"""The precision of that prior, against a summed QLIKE."""
SERIES_SHRINKAGE = 30.0


class Design(NamedTuple):
    """The regression of one horizon."""

    regressors: np.ndarray
    """[inputs, days]"""
    typical: np.ndarray
    precision: np.ndarray


def inputs(history: AssetReturns) -> tuple[np.ndarray, np.ndarray]:
    """The regressors, shaped [inputs, days], and the long-run daily variance that they are relative to."""
    returns = history.returns
    usual = np.maximum(trailing_mean(returns**2, len(returns)), VARIANCE_FLOOR)
    # The true range counts the overnight gap. A day without a range lends its square, and so adds nothing.
    true_range = np.maximum(history.high, -returns) - np.minimum(history.low, -returns)
    ranges = np.where(history.high > history.low, true_range**2 / np.log(16), returns**2)

    def levels(squares: np.ndarray) -> np.ndarray:
        return np.log([trailing_mean(squares, window) / usual + FLOOR for window in WINDOWS])

    recent = trailing_mean(returns**2, 22) + FLOOR * usual
    leverage = [trailing_sum(returns, window) / np.sqrt(window * recent) for window in LEVERAGE_WINDOWS]
    by_close = levels(returns**2)
    return np.vstack([np.ones(len(returns)), by_close, leverage, levels(ranges) - by_close]), usual


def designs(history: AssetReturns, horizons: Sequence[int]) -> tuple[list[Design], np.ndarray]:
    """Each horizon's, and the long-run variance. A past results day counts as the ordinary day that it stands for."""
    series = history.series or AssetSeries(history.days, [], {})
    scale = np.sqrt(series.results_ratios())
    own, usual = inputs(
        replace(history, returns=history.returns / scale, high=history.high / scale, low=history.low / scale)
    )
    shared, found = list(series.regressors(np.log(usual) + _weighted(own, TYPICAL))), []
    for horizon in horizons:
        added = [*shared, *series.event_regressors(horizon)]
        precision = np.repeat([SHRINKAGE, SERIES_SHRINKAGE], [len(own), len(added)])
        typical = np.append(TYPICAL, [coefficient for _, coefficient in added])
        found.append(Design(np.vstack([own, *(values for values, _ in added)]), typical, precision))
    return found, usual


def fit_rest(horizons: Sequence[int], job: FitJob) -> list[Fit]:
    """The fits of `job` that are not done: `coefficients` per horizon, and a `fault` if any was replaced."""
    by_horizon, usual = designs(job.history, horizons)
    ahead = [trailing_sum(job.history.returns**2, days)[days:] / (days * usual[:-days]) for days in horizons]
    first = MIN_RETURNS + np.count_nonzero(np.cumsum(job.history.returns**2) == 0)  # `usual` means little before
    fits = list(job.done)
    for size in job.sizes[len(fits) :]:
        starts = fits[-1]["coefficients"] if fits else [design.typical for design in by_horizon]
        found = []
        for days, design, targets, start in zip(horizons, by_horizon, ahead, starts, strict=True):
            closed = slice(first, max(size - days, 0))  # the outcome must lie within the fit's sample too
            found.append(
                regress(design._replace(regressors=design.regressors[:, closed]), targets[closed], np.array(start))
            )
        fault = None
        if size - max(horizons) <= first:
            fault = "there were no outcomes to learn from yet, so typical coefficients stood in"
        elif any(own is None for own in found):
            fault = "the fit did not converge, so typical coefficients stood in"
        chosen = [design.typical if own is None else own for design, own in zip(by_horizon, found, strict=True)]
        fits.append({"coefficients": [own.tolist() for own in chosen], "fault": fault})
    return fits[len(job.done) :]


def regress(design: Design, targets: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    """Coefficients of log E[target] that minimise QLIKE plus the prior, by Newton's method; None if it fails."""
    regressors, typical, precision = np.ascontiguousarray(design.regressors), design.typical, design.precision

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = point @ regressors
        with np.errstate(all="ignore"):
            ratios = targets * np.exp(-logs)
        return ratios.sum() + logs.sum() + precision @ (point - typical) ** 2 / 2, ratios

    point, (loss, ratios) = start, evaluate(start)
    for _ in range(100):
        gradient = regressors @ (1 - ratios) + precision * (point - typical)
        step = np.linalg.solve((regressors * ratios) @ regressors.T + np.diag(precision), gradient)
        if not np.isfinite(step).all():
            break
        if step @ gradient < 1e-3:
            return point - step
        while not (trial := evaluate(point - step))[0] <= loss:
            step /= 2
        point, (loss, ratios) = point - step, trial
    return None


def volatilities(history: AssetReturns, sizes: list[int], fits: list[Fit], horizons: Sequence[int]) -> np.ndarray:
    """Vol, shaped [days, horizons], as forecast at each day's close."""
    by_horizon, usual = designs(history, horizons)
    logs = np.empty((len(usual), len(horizons)))
    for rows, fit in zip(history.served(sizes), fits, strict=True):
        pairs = zip(by_horizon, fit["coefficients"], strict=True)
        logs[rows] = np.transpose([_weighted(design.regressors[:, rows], own) for design, own in pairs])
    return np.sqrt(np.exp(logs) * usual[:, None] * np.asarray(horizons))


def _weighted(regressors: np.ndarray, coefficients: Iterable[float]) -> np.ndarray:
    """Not a matrix product, whose last bits would depend on how many days follow."""
    return sum(map(np.multiply, regressors, coefficients), np.zeros(regressors.shape[1]))
