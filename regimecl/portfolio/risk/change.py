"""Why a book's VaR moved since its last session. One thing after another takes today's value, so the parts add up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.options import vols_in
from regimecl.portfolio.valuation.pricing import price


def change_since(
    before: Revaluation, now: Revaluation, growth: float, retraining: Mapping[str, float], published: float | None
) -> dict[str, Any]:
    """The change in money, over today's capital.

    Args:
        before: The last session's book, in shares of its own capital.
        now: Today's.
        growth: Today's capital over that session's.
        retraining: By asset, the log change that an update made to its volatility.
        published: The VaR that was given for `before`, if any.
    """
    moved, today = before.holding(now.exposures), now.scenarios
    then = moved.scenarios
    unretrained = today.vol * np.exp([-retraining.get(name, 0.0) for name in now.exposures.layout.factors])
    steps = {"positions": moved}
    if len(now.exposures.options):
        dates, earlier = now.factors.periods.days, vols_in(now.exposures.options, before.exposures.options)
        younger = _with_options(now.exposures, earlier, (dates[now.day] - dates[before.day]).astype(int))
        then = replace(then, elapsed=today.elapsed)
        steps = {
            "positions": replace(moved, exposures=younger),
            "time_decay": replace(moved, exposures=_with_options(now.exposures, earlier, 0), scenarios=then),
            "implied_volatility": replace(moved, scenarios=then),
        }
    steps["volatilities"] = last = replace(moved, scenarios=replace(then, vol=unretrained))
    steps["retraining"] = replace(moved, scenarios=replace(then, vol=today.vol)) if retraining else last
    steps["tail_scaling"] = replace(moved, scenarios=replace(then, vol=today.vol, shapes=today.shapes))
    steps["correlation"] = now
    path = [before.figures()["var_99"] / growth, *(step.figures()["var_99"] for step in steps.values())]
    parts, previous = dict(zip(steps, np.diff(path).tolist(), strict=True)), path[0]
    if published is not None:
        previous = published / growth
        parts["revisions"] = path[0] - previous
    return {"since": str(now.factors.periods.days[before.day]), "previous_var_99": previous, "parts": parts}


def _with_options(exposures: Exposures, vols: np.ndarray, more_days: int) -> Exposures:
    """With these volatilities, where they are not NaN, and further from expiry."""
    options = exposures.options.copy()
    options["implied_vol"] = np.where(np.isnan(vols), options["implied_vol"], vols)
    options["days"] += more_days
    options["price"] = price(options)
    return replace(exposures, options=options)
