"""A model's inputs, picked by name and laid out as its columns."""

from collections.abc import Sequence

import numpy as np

from regimecl.errors import DataError
from regimecl.features.asset import Columns, asset_inputs
from regimecl.features.context import cross_asset_means
from regimecl.features.names import MARKET
from regimecl.features.outside import Outside, outside_inputs
from regimecl.market.panel import Panel
from regimecl.settings import Settings

LARGEST_INPUT = 4.0


def input_matrix(
    names: Sequence[str], panel: Panel, rows: np.ndarray, settings: Settings, outside: Outside
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs [rows, names] and the anchors [rows, horizons] of the panel's `rows`."""
    given: Columns = {}
    for series, rules in settings.outside.items():
        given |= outside_inputs(series, outside[series], rules, panel.days[rows])
    market = [name for name in names if name.startswith(MARKET)]
    own = [name for name in names if name not in given and name not in market]

    own_values, to_average, anchors = [], [], []
    for span in panel.spans():
        bars = panel.days[span], panel.returns[span], panel.high[span], panel.low[span]
        asset = asset_inputs(*bars, settings.risk.horizons)
        own_values.append(_picked(asset.columns, own).astype(np.float32))
        to_average.append(_picked(asset.columns, [name.removeprefix(MARKET) for name in market]))
        anchors.append(asset.anchor)

    inputs = np.empty((len(rows), len(names)), np.float32)
    place = np.full(len(panel.days), -1)
    place[rows] = np.arange(len(rows))
    columns = np.array([names.index(name) for name in (*own, *market)])
    for span, mine, means in zip(panel.spans(), own_values, cross_asset_means(panel, to_average), strict=True):
        wanted = place[span] >= 0
        inputs[np.ix_(place[span][wanted], columns)] = np.hstack([mine, means], dtype=np.float32)[wanted]
    for name in given.keys() & names:
        inputs[:, names.index(name)] = given[name]
    return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs), np.concatenate(anchors)[rows]


def _picked(columns: Columns, names: Sequence[str]) -> np.ndarray:
    """[days, names]."""
    if unknown := [name for name in names if name not in columns]:
        raise DataError(f"the model reads the input {unknown[0]!r}, which this release lacks; upgrade regimecl")
    return np.array([columns[name] for name in names]).reshape(len(names), len(columns["one"])).T
