"""Why a book's VaR moved since its last session. One thing after another takes today's value, so the parts add up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regimecl.portfolio.risk.revaluation import Revaluation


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
    steps = {
        "positions": then,
        "volatilities": replace(then, vol=unretrained),
        "retraining": replace(then, vol=today.vol),
        "tail_scaling": replace(then, vol=today.vol, shapes=today.shapes),
        "correlation": today,
    }
    path = [before.figures()["var_99"] / growth]
    path += [replace(moved, scenarios=scenarios).figures()["var_99"] for scenarios in steps.values()]
    parts, previous = dict(zip(steps, np.diff(path).tolist(), strict=True)), path[0]
    if published is not None:
        previous = published / growth
        parts["revisions"] = path[0] - previous
    return {"since": str(now.factors.periods.days[before.day]), "previous_var_99": previous, "parts": parts}
