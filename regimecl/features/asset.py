"""What the net sees of one asset. Every input is scale-free and causal, and 0 where nothing is known.

Numbers in the inputs' names are half-lives or windows, in sessions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from regimecl.features.filters import delayed, ewma
from regimecl.features.seasons import seasonal_inputs

Columns = dict[str, np.ndarray]

SMALLEST_VARIANCE = 1e-10
PERSISTENCE = 0.985
"""The share of the anchor's gap to its slow level that is left after a session."""
RATIO_FLOOR = 0.2
"""Added to variance ratios under a log, so that a crash does not throw them far outside all that was seen."""


@dataclass(frozen=True)
class AssetInputs:
    columns: Columns
    anchor: np.ndarray
    """The variance of each horizon that the net corrects, [days, horizons]."""


def asset_inputs(
    days: np.ndarray, returns: np.ndarray, high: np.ndarray, low: np.ndarray, horizons: Sequence[int]
) -> AssetInputs:
    """The anchor is a plain asymmetric filter, so an untrained net is already a fair forecaster."""
    squares = returns**2
    falls_count_more = squares * (1 - 0.5 * np.sign(returns))
    slow = ewma(squares, 250) + SMALLEST_VARIANCE
    variance = 0.48 * ewma(falls_count_more, 4) + 0.32 * ewma(squares, 25) + 0.2 * slow
    volatility = np.sqrt(variance)
    shocks = np.clip(returns / np.maximum(delayed(volatility), 0.1 * volatility), -8, 8)

    columns = {"one": np.ones(len(days))} | _sizes(returns, variance) | _directions(returns, volatility)
    columns |= _ranges(squares, high - low, variance) | _leverage(shocks, columns) | seasonal_inputs(days, shocks)
    left = np.array([np.mean(PERSISTENCE ** np.arange(horizon)) for horizon in horizons])
    return AssetInputs(columns, (variance[:, None] * left + slow[:, None] * (1 - left)) * horizons)


def _log_ratio(other: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.log(other / variance + RATIO_FLOOR)


def _sizes(returns: np.ndarray, variance: np.ndarray) -> Columns:
    """Variance at each time scale: from squares, and from absolute returns, which one jump moves less."""
    squares, sizes = returns**2, np.abs(returns)
    plain = {f"variance {life}": ewma(squares, life) for life in (1, 3, 8, 21, 63, 250, 1000)}
    robust = {f"deviation {life}": np.pi / 2 * ewma(sizes, life) ** 2 for life in (2, 6, 20, 80)}
    return {name: _log_ratio(values, variance) for name, values in (plain | robust).items()}


def _directions(returns: np.ndarray, volatility: np.ndarray) -> Columns:
    """Where the price has gone, in volatilities."""
    columns = {
        f"trend {life}": ewma(returns, life) / volatility * np.sqrt(1 + 3 * life) / 2 for life in (0, 2, 6, 20, 80)
    }
    for life in (4, 20):
        total = ewma(returns**2, life) + 0.1 * volatility**2
        columns[f"downside {life}"] = ewma(-returns * np.abs(returns), life) / total
    level = returns.cumsum()
    for window in (20, 250):
        peak = maximum_filter1d(level, window, mode="nearest", origin=(window - 1) // 2)
        columns[f"drawdown {window}"] = (peak - level) / (volatility * np.sqrt(window))
    return columns


def _ranges(squares: np.ndarray, log_range: np.ndarray, variance: np.ndarray) -> Columns:
    """Variance from highs and lows, rescaled to that of the closes, as a range misses the night. Opens are not used."""
    known = log_range > 0
    spans = np.where(known, log_range**2, 0)
    to_variance = (ewma(squares * known, 250) + SMALLEST_VARIANCE) / (ewma(spans, 250) + SMALLEST_VARIANCE)
    daily = np.where(known, to_variance * spans, squares)
    inputs = {("range variance", life): _log_ratio(ewma(daily, life), variance) for life in (0, 2, 8, 30)}
    inputs |= {("range", life): 2 * (ewma(np.sqrt(daily), life) / np.sqrt(variance) - 0.9) for life in (1, 5, 20)}
    return {f"{name} {life}": ewma(known.astype(float), life) * values for (name, life), values in inputs.items()}


def _leverage(shocks: np.ndarray, columns: Columns) -> Columns:
    """How much falls have raised this asset's volatility: it tells a stock from gold without a name for either."""
    evidence = 1 - 0.5 ** (np.arange(len(shocks)) / 250)
    leverage = 20 * evidence * ewma(-delayed(ewma(shocks, 3)) * (np.abs(shocks) - 0.75), 500)
    return {"leverage": leverage} | {f"leveraged trend {life}": leverage * columns[f"trend {life}"] for life in (2, 20)}
