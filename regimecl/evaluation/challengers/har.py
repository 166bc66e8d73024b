"""Log-HAR with leverage and daily ranges, fitted by QLIKE for each horizon on its own.

It is a gamma regression of realised variance on the logs of mean squared returns and true ranges over WINDOWS, and on
standardised returns over LEVERAGE_WINDOWS. Its prior was chosen on the sample among other data, which favours it there.
Implied volatilities, events and outside series add the regressors of `har_series`.
"""

from collections.abc import Sequence

import numpy as np

from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.ewma import caught_up
from regimecl.evaluation.challengers.har_series import AssetSeries
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, Forecasts, History, trailing_mean, trailing_sum

WINDOWS = (1, 5, 22, 66, 250)
LEVERAGE_WINDOWS = (1, 5, 22)
FLOOR = 0.1
"""Added to a variance over its long-run level before the log, as a day's square can be zero."""

TYPICAL = np.array([0.1, 0.02, 0.25, 0.28, 0.28, 0.1, -0.04, -0.12, -0.08, 0.05, 0.3, 0.3, 0.2, 0.1])
"""Round coefficients, in the order of `inputs`, towards which a short history is shrunk."""
SHRINKAGE = 600.0
"""The precision of that prior, against a summed QLIKE."""
SERIES_SHRINKAGE = 30.0


def forecasts(horizons: Sequence[int], asset: tuple[History, AssetSeries]) -> Forecasts:
    """Vol, as forecast at each day's close. A past results day counts as the ordinary day that it stands for."""
    history, series = asset
    squares = history.returns**2
    own, usual = inputs(*[history.returns, history.high, history.low] / np.sqrt(series.results_ratios()))
    shared = list(series.regressors(np.log(usual) + _weighted(own, TYPICAL)))
    first = MIN_RETURNS + np.sum(squares.cumsum() == 0)  # `usual` means little before
    logs, faults = np.empty((len(usual), len(horizons))), np.full(len(usual), "", object)
    for place, horizon in enumerate(horizons):
        added = [*shared, *series.event_regressors(horizon)]
        regressors = np.vstack([own, *(values for values, _ in added)])
        coefficients = typical = np.append(TYPICAL, [coefficient for _, coefficient in added])
        precision = np.repeat([SHRINKAGE, SERIES_SHRINKAGE], [len(own), len(added)])
        targets = trailing_sum(squares, horizon)[horizon:] / (horizon * usual[:-horizon])
        for size, days in history.fits.items():
            closed = slice(first, max(size - horizon, 0))  # the outcome must lie within the fit's sample too
            coefficients = _regressed(regressors[:, closed], targets[closed], coefficients, typical, precision)
            if size - horizon <= first:
                faults[days] = "there were no outcomes to learn from yet, so typical coefficients stood in"
            elif coefficients is typical:
                faults[days] = "the fit did not converge, so typical coefficients stood in"
            logs[days, place] = _weighted(regressors[:, days], coefficients)
    return {"vol": caught_up(np.sqrt(np.exp(logs) * np.outer(usual, horizons)), history, horizons), "fault": faults}


def inputs(returns: np.ndarray, high: np.ndarray, low: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regressors, shaped [inputs, days], and the long-run daily variance that they are relative to."""
    usual = np.maximum(trailing_mean(returns**2, len(returns)), VARIANCE_FLOOR)
    # The true range counts the overnight gap. A day without a range lends its square, and so adds nothing.
    true_range = np.maximum(high, -returns) - np.minimum(low, -returns)
    ranges = np.where(high > low, true_range**2 / np.log(16), returns**2)

    def levels(squares: np.ndarray) -> np.ndarray:
        return np.log([trailing_mean(squares, window) / usual + FLOOR for window in WINDOWS])

    recent = trailing_mean(returns**2, 22) + FLOOR * usual
    leverage = [trailing_sum(returns, window) / np.sqrt(window * recent) for window in LEVERAGE_WINDOWS]
    by_close = levels(returns**2)
    return np.vstack([np.ones(len(returns)), by_close, leverage, levels(ranges) - by_close]), usual


@np.errstate(all="ignore")
def _regressed(
    regressors: np.ndarray, targets: np.ndarray, point: np.ndarray, typical: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """The coefficients of log E[target] that minimise QLIKE plus the prior, by Newton's method from `point`.

    If that fails, it gives `typical` itself.
    """
    regressors = np.ascontiguousarray(regressors)

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = point @ regressors
        ratios = targets * np.exp(-logs)
        return ratios.sum() + logs.sum() + precision @ (point - typical) ** 2 / 2, ratios

    loss, ratios = evaluate(point)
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
    return typical


def _weighted(regressors: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Not a matrix product, whose last bits would depend on how many days follow."""
    return np.cumsum(regressors * coefficients[:, None], axis=0)[-1]
