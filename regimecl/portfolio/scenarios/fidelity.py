"""How closely drawn paths resemble the days that they are meant to be like."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

HISTORY = "history"
MOST_JUDGED_PATHS = 10_000
MOST_MATCHED_DAYS = 2_000
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


def fidelity_table(days: np.ndarray, sources: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row per source of paths [paths, days, assets], judged against history's `days` [days, assets].

    An asset that never moved on those days has no volatility or correlation to match, and is left out.
    """
    moving = days.std(axis=0) > 0
    if not moving.any():
        moving[:] = True
    days = days[:, moving]
    deviation, pairs = days.std(axis=0), _pair_correlations(days)
    scale = np.where(deviation > 0, deviation, 1)
    spacing = _mean_distance(days / scale, days / scale, rank=2)  # the nearest to a day is itself
    rows = []
    for source, paths in sources.items():
        judged = paths[:MOST_JUDGED_PATHS][..., moving]
        drawn = days if source == HISTORY else judged.reshape(-1, days.shape[1])
        nearest = spacing if source == HISTORY else _mean_distance(drawn[:MOST_MATCHED_DAYS] / scale, days / scale)
        with np.errstate(divide="ignore", invalid="ignore"):  # what a few paths leave undefined is NaN
            ratios, drawn_pairs = drawn.std(axis=0) / deviation, _pair_correlations(drawn)
            row = {
                "source": source,
                "volatility": drawn.std(axis=0).mean(),
                "volatility_ratio": ratios.mean(),
                "worst_volatility_ratio": ratios[np.abs(ratios - 1).argmax()],
                "correlation": drawn_pairs.mean(),
                "correlation_error": (drawn_pairs - pairs).abs().mean(),
                "excess_kurtosis": pd.DataFrame(drawn).kurt().median(),
                "path_volatility": pd.Series(judged.sum(axis=1).mean(axis=1)).std(),
                "novelty": round(nearest / spacing, 4),
            }
        rows.append(row)
    return pd.DataFrame(rows)


def _mean_distance(points: np.ndarray, others: np.ndarray, rank: int = 1) -> np.floating:
    """From each of the `points` to the nearest of the `others`, or to the one of that `rank`."""
    chunks, among = torch.tensor(points).double().split(1000), torch.tensor(others).double()
    return torch.cat([torch.cdist(chunk, among).kthvalue(rank).values for chunk in chunks]).numpy().mean()


def _pair_correlations(days: np.ndarray) -> pd.Series:
    with np.errstate(divide="ignore", invalid="ignore"):
        return pd.Series(np.atleast_2d(np.corrcoef(days.T))[np.triu_indices(days.shape[1], 1)])


def fan_table(sources: Mapping[str, np.ndarray], asset: int) -> pd.DataFrame:
    """Quantiles of one asset's simple return since a path began, by `source` and `day`."""
    tables = []
    for source, paths in sources.items():
        if len(paths):
            quantiles = np.quantile(np.expm1(paths[:, :, asset].cumsum(axis=1)), QUANTILES, axis=0)
            columns = {f"q{round(100 * level):02}": row for level, row in zip(QUANTILES, quantiles, strict=True)}
            tables.append(pd.DataFrame({"source": source, "day": np.arange(paths.shape[1]) + 1, **columns}))
    return pd.concat(tables, ignore_index=True)
