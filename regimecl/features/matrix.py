"""A model's inputs, picked by name and laid out as its columns."""

from collections.abc import Sequence

import numpy as np

from regimecl.errors import DataError
from regimecl.features.anchor import Bars, Columns
from regimecl.features.asset import asset_inputs
from regimecl.features.calendar import calendar_inputs
from regimecl.features.context import COMPARED, cross_asset_sums, peer_inputs, shown_to_peers
from regimecl.features.names import MARKET, PEER
from regimecl.features.robust import robust_inputs
from regimecl.features.seasons import seasonal_inputs
from regimecl.market.panel import Panel

LARGEST_INPUT = 4.0


def price_inputs(names: Sequence[str], panel: Panel, horizons: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For every row of the panel, the named inputs [rows, names] and the plain anchor [rows, horizons]."""
    market, peer = ([name for name in names if name.startswith(prefix)] for prefix in (MARKET, PEER))
    own = [name for name in names if name not in market and name not in peer]
    averaged = [name.removeprefix(MARKET) for name in market]
    inputs, anchor = np.empty((len(panel.days), len(names)), np.float32), np.empty((len(panel.days), len(horizons)))

    own_places, market_places, peer_places = ([names.index(name) for name in part] for part in (own, market, peer))
    wanted = {*own, *averaged, *(COMPARED if peer else ())}

    spans = {asset: span for asset, span in enumerate(panel.spans()) if span.stop > span.start}
    to_average, shown = {}, {}
    for asset, span in spans.items():
        bars = Bars.of(panel, span, panel.past("own inputs", asset))
        columns = _own_columns(bars, wanted)
        inputs[span, own_places] = _picked(columns, own)
        anchor[span] = bars.anchor(horizons)
        if market:
            to_average[asset] = _picked(columns, averaged)
        if peer:
            shown[asset] = shown_to_peers(bars, columns)
    if market:
        for span, sums in zip(spans.values(), cross_asset_sums(panel, "market sums", to_average), strict=True):
            inputs[span, market_places] = sums.means
    if peer:
        for (asset, span), sums in zip(spans.items(), cross_asset_sums(panel, "peer sums", shown), strict=True):
            columns = peer_inputs(shown[asset], sums, panel.sound[span], panel.past("peer inputs", asset))
            inputs[span, peer_places] = _picked(columns, peer)
    return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs), anchor


def _own_columns(bars: Bars, wanted: set[str]) -> Columns:
    """At least the `wanted` inputs. The groups that only a base reads come last, and are skipped without one."""
    columns: Columns = {}
    for group in (asset_inputs, seasonal_inputs, robust_inputs, calendar_inputs):
        if not wanted <= columns.keys():
            columns |= group(bars)
    return columns


def _picked(columns: Columns, names: Sequence[str]) -> np.ndarray:
    """[days, names]."""
    if unknown := [name for name in names if name not in columns]:
        raise DataError(f"the model reads the input {unknown[0]!r}, which this release lacks; upgrade regimecl")
    return np.array([columns[name] for name in names]).T
