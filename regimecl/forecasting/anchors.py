"""What a model's nets read, and the forecast that they correct: the base's, or else the plain anchor."""

import numpy as np

from regimecl.features.matrix import LARGEST_INPUT, price_inputs
from regimecl.features.outside import Outside, outside_inputs
from regimecl.forecasting.base import CORRECTIONS, HORIZONS
from regimecl.forecasting.blueprint import Blueprint
from regimecl.market.panel import Panel
from regimecl.settings import Settings

LONG_RUN_HALF_LIFE, LONG_RUN_SHARES = 2500, {60: 0.2, 250: 0.3}


def inputs_and_anchors(
    panel: Panel, rows: np.ndarray, settings: Settings, blueprint: Blueprint, outside: Outside
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nets' inputs for `rows`, with the base's `damping` as a last column; the anchors of all the panel's rows; and
    the base's inputs on the panel's `last_two` rows.
    """
    base, knots = blueprint.base, blueprint.knots(settings.risk.horizons)
    given: dict[str, np.ndarray] = {}
    for series, rules in settings.outside.items():
        given |= outside_inputs(series, outside[series], rules, panel, rows)
    own = [name for name in blueprint.inputs if name not in given and name not in CORRECTIONS]
    names = list(dict.fromkeys([*(base.inputs if base else ()), *own]))
    from_prices, anchors = price_inputs(names, panel, knots)
    if base:
        corrections = base.corrections(from_prices, panel.days)
        anchors *= corrections[:, [HORIZONS.index(knot) for knot in knots]]
        given |= dict(zip(CORRECTIONS, np.log(corrections[rows].T), strict=False))
    for place in range(len(blueprint.horizons), len(knots)):
        anchors[:, place] = _towards_long_run(anchors[:, place], knots[place], panel)
    columns = [names.index(name) if name in own else 0 for name in blueprint.inputs]
    inputs = from_prices.take([*columns, 0], axis=1).take(rows, axis=0)
    for name in given.keys() & blueprint.inputs:
        inputs[:, blueprint.inputs.index(name)] = given[name].clip(-LARGEST_INPUT, LARGEST_INPUT)
    inputs[:, -1] = base.damping(from_prices)[rows] if base else 1
    return inputs, anchors, from_prices[panel.last_two]


def _towards_long_run(variance: np.ndarray, horizon: int, panel: Panel) -> np.ndarray:
    """Even a century holds few separate years, too few for a net to learn how far calm is from lasting."""
    pasts = ((panel.past(f"long run {horizon}", asset), rows) for asset, rows in enumerate(panel.spans()))
    long_run = np.concatenate([past.ewma(panel.returns[rows] ** 2, LONG_RUN_HALF_LIFE) for past, rows in pasts])
    return variance + LONG_RUN_SHARES[horizon] * (horizon * long_run - variance)
