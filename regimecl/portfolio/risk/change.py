"""Why a book's VaR moved since its last session. One thing after another takes today's value, so the parts add up."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regimecl.portfolio.risk.measures import risk_figures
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
    held = now.exposures
    today = now.scenarios
    moved = before.holding(held)
    since = now.factors.days[before.day]

    def var(exposures: Exposures = held, elapsed: int = today.elapsed, **todays: Any) -> float:
        gains = replace(moved.scenarios, elapsed=elapsed, **todays).gains(exposures)
        return float(risk_figures(gains[:, 0], now.risk)["var_99"])

    steps = {"positions": moved.figures["var_99"]}
    if len(held.options):
        vols = vols_in(held.options, before.exposures.options)
        age = (now.factors.days[now.day] - since).astype(int)
        steps["positions"] = var(_with_options(held, vols, age), moved.scenarios.elapsed)
        steps |= {"time_decay": var(_with_options(held, vols, 0)), "implied_volatility": var()}
    unretrained = today.vol * np.exp([-retraining.get(name, 0.0) for name in now.layout.factors])
    steps["volatilities"] = var(vol=unretrained)
    steps["retraining"] = var(vol=today.vol) if retraining else steps["volatilities"]
    steps |= {"tail_scaling": var(vol=today.vol, shapes=today.shapes), "correlation": now.figures["var_99"]}
    previous = first = before.figures["var_99"] / growth
    parts = dict(zip(steps, np.diff([first, *steps.values()]).tolist(), strict=True))
    if published is not None:
        previous = published / growth
        parts["revisions"] = first - previous
    return {"since": str(since), "previous_var_99": previous, "parts": parts}


def _with_options(exposures: Exposures, vols: np.ndarray, more_days: int) -> Exposures:
    """With these volatilities, where they are not NaN, and further from expiry."""
    options = exposures.options.copy()
    options["implied_vol"] = np.where(np.isnan(vols), options["implied_vol"], vols)
    options["days"] += more_days
    options["price"] = price(options)
    return replace(exposures, options=options)
