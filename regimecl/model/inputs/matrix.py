"""A model's inputs, picked by name and laid out as its columns."""

from collections.abc import Collection, Sequence

import numpy as np

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.errors import DataError
from regimecl.model.inputs.asset import asset_inputs
from regimecl.model.inputs.bars import Bars, Columns
from regimecl.model.inputs.calendar import calendar_inputs
from regimecl.model.inputs.context import COMPARED, cross_asset_sums, peer_inputs, shown_to_peers
from regimecl.model.inputs.names import MARKET, PEER
from regimecl.model.inputs.robust import robust_inputs
from regimecl.model.inputs.seasons import seasonal_inputs

LARGEST_INPUT = 4.0


def price_inputs(
    names: Sequence[str], panel: ScreenedPanel, horizons: Sequence[int], bank: FilterBank
) -> tuple[np.ndarray, np.ndarray]:
    """For every row of the panel, the named inputs [rows, names] and the baseline variance [rows, horizons]."""
    own = {name: place for place, name in enumerate(names)}
    averaged = {name.removeprefix(MARKET): own.pop(name) for name in names if name.startswith(MARKET)}
    peer = {name: own.pop(name) for name in names if name.startswith(PEER)}
    inputs = np.empty((len(panel.days), len(names)), np.float32)
    baseline = np.empty((len(panel.days), len(horizons)))

    assets = list(panel.filtered(bank))
    usable = panel.usable
    to_average = {}
    shown = {}
    for asset, rows, filters in assets:
        bars = Bars.of(panel, rows, filters)
        columns = _own_columns(bars, {*own, *averaged, *(COMPARED if peer else ())})
        inputs[rows, [*own.values()]] = _picked(columns, own)
        baseline[rows] = bars.baseline(horizons)
        if averaged:
            to_average[asset] = _picked(columns, averaged)
        if peer:
            shown[asset] = shown_to_peers(bars, columns)
    if to_average:
        for (_, rows, _), sums in zip(assets, cross_asset_sums("to average", to_average, panel, bank), strict=True):
            inputs[rows, [*averaged.values()]] = sums.values / np.maximum(sums.assets, 1)
    if shown:
        for (asset, rows, filters), sums in zip(assets, cross_asset_sums("shown", shown, panel, bank), strict=True):
            inputs[rows, [*peer.values()]] = _picked(peer_inputs(shown[asset], sums, usable[rows], filters), peer)
    return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs), baseline


def _own_columns(bars: Bars, wanted: set[str]) -> Columns:
    """At least the `wanted` inputs. The groups that only a base reads come last, and are skipped without one."""
    columns: Columns = {}
    for group in (asset_inputs, seasonal_inputs, robust_inputs, calendar_inputs):
        if not wanted <= columns.keys():
            columns |= group(bars)
    return columns


def _picked(columns: Columns, names: Collection[str]) -> np.ndarray:
    """[days, names]."""
    if unknown := [name for name in names if name not in columns]:
        raise DataError(f"the model reads the input {unknown[0]!r}, which this release lacks; upgrade regimecl")
    return np.array([columns[name] for name in names]).T
