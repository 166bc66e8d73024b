"""What the net sees of one asset. Every input is scale-free, causal, and 0 when nothing is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regimecl.forecasting.filters import delayed, ewma

SMALLEST_VARIANCE = 1e-12


@dataclass(frozen=True)
class AssetInputs:
    columns: dict[str, np.ndarray]
    anchor: np.ndarray
    """The variance of each horizon that the net corrects, [days, horizons]."""
    shocks: np.ndarray
    """Returns over the volatility expected the day before."""


def asset_inputs(
    days: np.ndarray, returns: np.ndarray, high: np.ndarray, low: np.ndarray, horizons: Sequence[int]
) -> AssetInputs:
    squares = returns**2
    slow = ewma(squares, 250) + SMALLEST_VARIANCE
    fast = ewma(squares * (1 - 0.5 * np.sign(returns)), 12)
    variance = 0.8 * fast + 0.2 * slow
    volatility = np.sqrt(variance)
    shocks = np.clip(returns / np.maximum(delayed(volatility), 0.1 * volatility), -8, 8)

    def relative(other: np.ndarray) -> np.ndarray:
        return np.log(other / variance + 0.05)

    columns = {"one": np.ones(len(days))}
    for life in (1, 3, 8, 21, 63, 250, 1000):
        columns[f"variance {life}"] = relative(ewma(squares, life))
    for life in (2, 6, 20, 80):
        columns[f"deviation {life}"] = relative(np.pi / 2 * ewma(np.abs(returns), life) ** 2)
    for life in (0, 2, 6, 20, 80):
        columns[f"trend {life}"] = ewma(returns, life) / volatility * np.sqrt(1 + 3 * life) / 2
    for life in (4, 20):
        columns[f"downside {life}"] = ewma(-returns * np.abs(returns), life) / (ewma(squares, life) + 0.1 * variance)
    known = np.isfinite(high - low)
    spans = np.where(known, (high - low) ** 2 / np.log(16), 0)
    for life in (0, 2, 8, 30):
        share = ewma(known.astype(float), life)
        columns[f"range {life}"] = share * relative(1.3 * ewma(spans, life) / (share + 1e-9))
    pull = np.array([np.mean(0.985 ** np.arange(horizon)) for horizon in horizons])
    anchor = (variance[:, None] * pull + slow[:, None] * (1 - pull)) * horizons
    return AssetInputs(columns, anchor, shocks)
