"""Why a book's VaR moved since its last session. One thing after another takes today's value, so the parts add up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regimecl.portfolio.outlook import Outlook
from regimecl.portfolio.simulation import HistoricalScenarios


def change_since(
    before: Outlook, now: Outlook, retraining: Mapping[str, float], published: float | None
) -> dict[str, Any]:
    """`retraining` is the log change that an update made to each volatility, and `published` the VaR that was given."""
    layout, then = now.exposures.layout, before.scenarios
    if layout is not before.exposures.layout:
        then = HistoricalScenarios.of(now.factors, layout, then.window, before.day, then.horizon, now.settings)
    unretrained = now.scenarios.scale * np.exp([-retraining.get(name, 0.0) for name in layout.factors])
    steps = {
        "positions": replace(before, exposures=now.exposures, scenarios=then),
        "volatilities": replace(before, exposures=now.exposures, scenarios=then.at(unretrained)),
        "retraining": replace(before, exposures=now.exposures, scenarios=then.at(now.scenarios.scale)),
        "correlation": replace(now, width=before.width),
        "tail_scaling": now,
    }
    path = [outlook.figures()["var_99"] for outlook in (before, *steps.values())]
    parts = dict(zip(steps, np.diff(path).tolist(), strict=True))
    if published is not None:
        parts["revisions"] = path[0] - published
    since = str(now.factors.periods.days[before.day])
    return {"since": since, "previous_var_99": path[0] if published is None else published, "parts": parts}
