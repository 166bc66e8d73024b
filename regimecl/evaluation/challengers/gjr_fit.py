"""An asset's GJR-GARCH fits and their forecasts, and what stands in for a fit that cannot be trusted."""

import hashlib
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from regimecl.data.filters import Filters
from regimecl.evaluation.challengers.ewma import caught_up
from regimecl.evaluation.challengers.gjr import Gjr
from regimecl.evaluation.challengers.gjr_search import NORMAL, search
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR, Forecasts, History, joined
from regimecl.version import __version__

TYPICAL = Gjr(mu=0.0, omega=0.02, alpha=0.03, gamma=0.08, beta=0.91)
"""A textbook model of returns with unit variance: the first starting point, the yardstick, and the last resort."""
FORGETFUL = Gjr(mu=0.0, omega=0.5, alpha=0.05, gamma=0.2, beta=0.35)
"""A second starting point, as the likelihood of a short history often has a peak near each."""
ONE_PEAK_FROM = 1000

FEWEST_RETURNS = 240
"""With less than about a year, six estimated parameters forecast worse than TYPICAL does."""


class Fit(TypedDict):
    """One fit as plain JSON data."""

    model: list[float]
    fault: str
    """Why the Student-t fit was replaced, if it was."""
    digest: str
    """Of all that went into it. That includes the earlier fits, as each starts from the one before."""


@np.errstate(all="ignore")  # each fit is judged by its results
def fits_of(asset: tuple[History, list[Fit]]) -> list[Fit]:
    """The fits that a history asks for. Those that were made before are not made again, where they still hold."""
    history, made = asset
    known = {fit["digest"]: fit for fit in made}
    digest = hashlib.sha256(__version__.encode())
    fits: list[Fit] = []
    for size in history.fits:
        # A price that moves again is fitted without the days on which it was stale.
        returns = history.returns[:size]
        live = history.live[:size]
        returns = returns[live] if live[-1] and live.sum() >= FEWEST_RETURNS else returns
        digest.update(returns.data)
        if (key := digest.hexdigest()[:24]) not in known:
            scale = np.sqrt(max(np.mean(returns**2), VARIANCE_FLOOR))
            model, fault = _estimate(returns / scale, [Gjr(*last["model"]).scaled(1 / scale) for last in fits[-1:]])
            known[key] = Fit(model=list(map(float, model.scaled(scale))), fault=fault, digest=key)
        fits.append(known[key])
    return fits


def forecasts(history: History, fits: list[Fit], horizons: Sequence[int]) -> Forecasts:
    """At each close, by the fit that served then. The last fit's variance stays in the asset's filters."""
    parts = []
    for fit, days in zip(fits, history.fits.values(), strict=True):
        filters = history.filters.afresh() if days.stop else history.filters
        part = Gjr(*fit["model"]).forecasts(history.returns, days, horizons, filters)
        parts.append(part | {"fault": np.array([fit["fault"]], object).repeat(len(part["vol"]))})
    figures = joined(parts)
    return figures | {"vol": caught_up(figures["vol"], history, horizons)}


def _estimate(unit: np.ndarray, last: list[Gjr]) -> tuple[Gjr, str]:
    """A model of returns with unit variance, and its fault. `last` holds the previous fit, if there is one."""
    if len(unit) < FEWEST_RETURNS:
        return TYPICAL, f"there were under {FEWEST_RETURNS} returns, so typical parameters stood in"
    found = [search(unit, start) for start in last]
    if found and len(unit) >= ONE_PEAK_FROM and not fault_of(found[0][1], unit):
        return found[0][1], ""
    found += [search(unit, start) for start in (TYPICAL, FORGETFUL)]
    for _, model in sorted(found, key=lambda pair: -pair[0]):
        if not (fault := fault_of(model, unit)):
            return model, ""
    # Unchanged prices mislead the Student-t likelihood far more than the normal one.
    _, model = search(unit, TYPICAL._replace(inverse_nu=NORMAL))
    if fault_of(model, unit):
        return TYPICAL, f"the Student-t fit {fault} and a normal one failed too, so typical parameters stood in"
    return Gjr(*model[:5]), f"the Student-t fit {fault}, so a fit by normal likelihood stood in"


def fault_of(model: Gjr, unit: np.ndarray) -> str:
    """What is wrong with an estimate on returns of unit variance, judged on its own sample, if anything."""
    if not np.isfinite(model).all():
        return "did not converge"
    variance, typical = (each.variances(unit, Filters())[:-1] for each in (model, TYPICAL))
    sound = (
        model.persistence <= 1.001
        and model.inverse_nu < 1 / 2.2  # at nu = 2, the variance of a t is infinite
        and 0.5 < np.mean((unit - model.mu) ** 2 / variance) < 2
        and np.mean(unit**2 * (1 / variance - 1 / typical) + np.log(variance / typical)) < 0.25  # in QLIKE
    )
    return "" if sound else "was degenerate"
