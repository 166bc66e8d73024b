"""Log-HAR with leverage and daily ranges, fitted by QLIKE for each horizon on its own.

It is a gamma regression of realised variance on the logs of mean squared returns and true ranges over WINDOWS, and on
standardised returns over LEVERAGE_WINDOWS. Its prior was chosen on the sample among other data, which favours it there.
Implied volatilities, events and outside series add the very inputs that the net makes of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.covariates import Lookup
from regimecl.data.filters import FilterBank, trailing_mean, trailing_sum
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers.ewma import caught_up
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, Forecasts, History
from regimecl.model.inputs.covariates import series_columns
from regimecl.model.inputs.events import event_variance
from regimecl.settings import Settings

WINDOWS = (1, 5, 22, 66, 250)
LEVERAGE_WINDOWS = (1, 5, 22)
FLOOR = 0.1
"""Added to a variance over its long-run level before the log, as a day's square can be zero."""

TYPICAL = np.array([0.1, 0.02, 0.25, 0.28, 0.28, 0.1, -0.04, -0.12, -0.08, 0.05, 0.3, 0.3, 0.2, 0.1])
"""Round coefficients, in the order of `inputs`, towards which a short history is shrunk."""
SHRINKAGE = 600.0
"""The precision of that prior, against a summed QLIKE."""
TYPICAL_OF_SERIES = {
    "implied gap 250": 0.6,
    "implied move 5": 0.2,
    "implied move 1": 0.1,
    "market implied gap 250": 0.35,
    "market implied gap 20": 0.1,
    "market implied move 5": 0.15,
    "events": 1.0,
}
"""Any other is 0. `events` is the log of the factor by which those within the horizon raise the variance."""
SERIES_SHRINKAGE = 200.0


class Job(NamedTuple):
    """One asset's history, a panel of it alone, and the tables of its own series and of those for all."""

    history: History
    panel: ScreenedPanel
    tables: list[pd.DataFrame]


def jobs_of(histories: list[History], panel: ScreenedPanel, covariates: pd.DataFrame) -> Iterator[Job]:
    by_owner = dict(list(covariates.groupby("asset")))
    for own in histories:
        columns = {name: getattr(panel, name)[own.rows] for name in panel.ROW_COLUMNS}
        market = panel.markets[panel.asset_of[own.rows.start]]
        offsets = np.array([0, len(own.returns)])
        alone = replace(panel, assets=(own.asset,), markets=(market,), offsets=offsets, earlier=0, **columns)
        yield Job(own, alone, [by_owner.get(owner, covariates[:0]) for owner in (own.asset, "")])


def forecasts(settings: Settings, job: Job) -> Forecasts:
    """Vol, as forecast at each day's close. A past results day counts as the ordinary day that it stands for."""
    history = job.history
    horizons = settings.risk.horizons
    lookup = Lookup(pd.concat(job.tables))
    squares = history.returns**2
    events = event_variance(lookup, job.panel, FilterBank(), settings, horizons)
    if events:
        scale = np.sqrt(1 - events.share)
        history = history._replace(returns=history.returns * scale, high=history.high * scale, low=history.low * scale)
    own, usual = inputs(history)
    daily = usual * np.exp(_weighted(own, TYPICAL))
    added = series_columns(lookup, events, job.panel, daily, FilterBank(), settings)
    first = MIN_RETURNS + np.sum(squares.cumsum() == 0)  # `usual` means little before
    logs = np.empty((len(usual), len(horizons)))
    for place, horizon in enumerate(horizons):
        if events:
            added["events"] = np.log1p(events.ahead[:, place] / (horizon * daily))
        regressors = np.vstack([own, *added.values()])
        coefficients = typical = np.append(TYPICAL, [TYPICAL_OF_SERIES.get(name, 0) for name in added])
        precision = np.repeat([SHRINKAGE, SERIES_SHRINKAGE], [len(own), len(added)])
        targets = trailing_sum(squares, horizon)[horizon:] / (horizon * usual[:-horizon])
        for size, days in history.fits.items():
            closed = slice(first, max(size - horizon, 0))  # the outcome must lie within the fit's sample too
            coefficients = _regressed(regressors[:, closed], targets[closed], coefficients, typical, precision)
            logs[days, place] = _weighted(regressors[:, days], coefficients)
    return {"vol": caught_up(np.sqrt(np.exp(logs) * np.outer(usual, horizons)), history, horizons)}


def inputs(history: History) -> tuple[np.ndarray, np.ndarray]:
    """The regressors, shaped [inputs, days], and the long-run daily variance that they are relative to."""
    returns = history.returns
    high = history.high
    low = history.low
    lasting = ~np.isin(np.arange(len(returns)) + 1, history.filters.undoing)  # a bad print counts only on its own day
    usual = np.maximum(trailing_mean(returns**2, len(returns), lasting), VARIANCE_FLOOR)
    # The true range counts the overnight gap. A day without a range lends its square, and so adds nothing.
    true_range = np.maximum(high, -returns) - np.minimum(low, -returns)
    ranges = np.where(high > low, true_range**2 / np.log(16), returns**2)

    def levels(squares: np.ndarray) -> np.ndarray:
        return np.log([trailing_mean(squares, window, lasting) / usual + FLOOR for window in WINDOWS])

    recent = trailing_mean(returns**2, 22, lasting) + FLOOR * usual
    leverage = [trailing_sum(returns, window, lasting) / np.sqrt(window * recent) for window in LEVERAGE_WINDOWS]
    by_close = levels(returns**2)
    return np.vstack([np.ones(len(returns)), by_close, leverage, levels(ranges) - by_close]), usual


@np.errstate(all="ignore")
def _regressed(
    regressors: np.ndarray, targets: np.ndarray, point: np.ndarray, typical: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """The coefficients of log E[target] that minimise QLIKE plus the prior, by Newton's method from `point`.

    That is strictly convex, so it converges; without outcomes, to `typical`.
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
        if not step @ gradient > 1e-3:
            break
        while not (trial := evaluate(point - step))[0] <= loss:
            step /= 2
        point = point - step
        loss, ratios = trial
    return point - step


def _weighted(regressors: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Not a matrix product, whose last bits would depend on how many days follow."""
    return reduce(np.add, regressors * coefficients[:, None])
