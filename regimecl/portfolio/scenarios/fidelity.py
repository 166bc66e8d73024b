"""How closely drawn paths resemble the days that they are meant to be like."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

HISTORY = "history"
MOST_JUDGED_PATHS = 10_000
MOST_MATCHED_DAYS = 2_000


@np.errstate(divide="ignore", invalid="ignore")  # what a few paths leave undefined is NaN
def fidelity_table(days: np.ndarray, sources: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row per source of paths [paths, days, assets], judged against history's `days` [days, assets].

    An asset that never moved on those days has no volatility or correlation to match, and is left out.
    """
    moving = days.std(axis=0) > 0
    moving |= not moving.any()
    days = days[:, moving]
    deviation = days.std(axis=0)
    pairs = _pair_correlations(days)
    scale = np.where(deviation > 0, deviation, 1)
    spacing = _mean_distance(days / scale, days / scale, rank=2)  # the nearest to a day is itself

    def judge(source: str, paths: np.ndarray) -> dict[str, object]:
        drawn = days if source == HISTORY else paths.reshape(-1, len(scale))
        nearest = spacing if source == HISTORY else _mean_distance(drawn[:MOST_MATCHED_DAYS] / scale, days / scale)
        ratios = drawn.std(axis=0) / deviation
        drawn_pairs = _pair_correlations(drawn)
        return {
            "source": source,
            "volatility": drawn.std(axis=0).mean(),
            "volatility_ratio": ratios.mean(),
            "worst_volatility_ratio": ratios[abs(ratios - 1).argmax()],
            "correlation": drawn_pairs.mean(),
            "correlation_error": abs(drawn_pairs - pairs).mean(),
            "excess_kurtosis": pd.DataFrame(drawn).kurt().median(),
            "path_volatility": pd.Series(paths.sum(axis=1).mean(axis=1)).std(),
            "novelty": round(nearest / spacing, 4),
        }

    return pd.DataFrame(judge(source, paths[:MOST_JUDGED_PATHS, :, moving]) for source, paths in sources.items())


def _mean_distance(points: np.ndarray, others: np.ndarray, rank: int = 1) -> np.floating:
    """From each of the `points` to the nearest of the `others`, or to the one of that `rank`."""
    chunks = torch.tensor(points).double().split(1000)
    among = torch.tensor(others).double()
    return torch.cat([torch.cdist(chunk, among).kthvalue(rank).values for chunk in chunks]).numpy().mean()


def _pair_correlations(days: np.ndarray) -> pd.Series:
    return pd.Series(np.atleast_2d(np.corrcoef(days.T))[np.triu_indices(days.shape[1], 1)])


def fan_table(sources: Mapping[str, np.ndarray], asset: int) -> pd.DataFrame:
    """The 5% and 95% quantiles of one asset's simple return since a path began, by `source` and `day`."""
    rows = []
    for source, paths in sources.items():
        if len(paths):
            percentiles = np.percentile(np.expm1(paths[..., asset].cumsum(axis=1)), [5, 95], axis=0)
            rows += [(source, day, *row) for day, row in enumerate(percentiles.T, start=1)]
    return pd.DataFrame(rows, columns=["source", "day", "q05", "q95"])
