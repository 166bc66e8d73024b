"""Each day's breaches over all assets: how far they come together, and whether their total is right."""

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.alignment import AlignedAsset
from regimecl.evaluation.backtesting.asset_tests import breach_counts, implied_vol
from regimecl.evaluation.statistics import multiple


class PooledBreaches:
    def __init__(self, models: list[str], calendar: np.ndarray) -> None:
        self._models, self._calendar = models, calendar
        self._assets = np.zeros(len(calendar))
        self._breaches, self._bad_days = np.zeros((2, len(models), len(calendar)))

    def add(self, asset: AlignedAsset) -> None:
        scored = asset.horizons[1]
        if len(scored.days):
            days = np.searchsorted(self._calendar, scored.outcomes.closes)
            errors = scored.outcomes.total / implied_vol(scored.figures)
            self._assets[days] += 1
            self._breaches[:, days] += breach_counts(scored)
            self._bad_days[:, days] += errors < np.quantile(errors, multiple.BAD_SHARE, axis=1, keepdims=True)

    def table(self) -> pd.DataFrame:
        """A row per model."""
        rows, forecasts = [], self._assets.sum()
        for model, breaches, bad_days in zip(self._models, self._breaches, self._bad_days, strict=True):
            counted = not np.isnan(breaches).any()
            cluster = max(multiple.cluster_size(hits, self._assets) for hits in [breaches] * counted + [bad_days])
            p = multiple.two_sided(breaches.sum(), forecasts, 0.01, cluster) if forecasts and counted else np.nan
            rows.append((model, cluster, p))
        return pd.DataFrame(rows, columns=["model", "breach_cluster", "pooled_99_p"])
