"""Diebold-Mariano tests on the mean loss over assets, and the checks that no one asset made a win.

The mean is taken per day, so that assets which move together do not count as independent evidence.
"""

from itertools import permutations

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.scoring import Scored
from regimecl.evaluation.statistics.comparison import diebold_mariano
from regimecl.io.dtypes import TEXT

_COLUMNS = dict.fromkeys(["model", "against", "kind", "period", "loss"], TEXT)
_COLUMNS |= {"days": int, "difference": float, "statistic": float, "p": float, "result": TEXT}
_COLUMNS |= {"assets": int, "assets_won": int}


def comparisons(run: RunRecord, scored: Scored, counted: np.ndarray) -> pd.DataFrame:
    """Every model against the rivals, and the champion against all, on the days that are `counted`."""
    rows, significance, (days, _) = [], run.settings.validation.significance, pd.factorize(scored.dates, sort=True)
    for (kind, period), places in scored.periods():
        if kind == "regime" or (kind == "crisis" and period not in run.named_crises):
            continue
        inside = places[counted[places]]
        for loss, horizon in loss_horizons(run.horizons).items():
            losses = zip(run.models, scored.losses[loss].take(inside, axis=1), strict=True)
            for (model, own), (rival, other) in permutations(losses, 2):
                if model == run.champion or (kind == "all" and rival in run.rivals):
                    known = ~np.isnan(gaps := own - other)
                    if kind == "all" or known.any():
                        duel = gaps[known], days[inside[known]], scored.assets.codes[inside[known]]
                        rows.append((model, rival, kind, period, loss, *_judged(*duel, horizon, significance)))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _judged(gaps: np.ndarray, days: np.ndarray, assets: np.ndarray, horizon: int, significance: float) -> tuple:
    """The columns from `days` on. `gaps` are a model's losses less its rival's, each of a numbered day and asset."""
    daily, by_asset = _daily_means(gaps, days), np.bincount(assets, gaps)
    statistic, p = diebold_mariano(daily, horizon)
    compared, won = np.count_nonzero(np.bincount(assets)), np.sum(by_asset < 0)
    result = "untested" if np.isnan(p) else "worse" if p < significance and statistic > 0 else "tied"
    if p < significance and statistic < 0 and won > compared / 2:
        others = assets != by_asset.argmin()
        without, doubt = diebold_mariano(_daily_means(gaps[others], days[others]), horizon)
        if compared == 1 or (without < 0 and doubt / 2 < significance):  # one-sided, as the best asset is left out
            result = "better"
    return len(daily), daily.mean() if len(daily) else np.nan, statistic, p, result, compared, won


def _daily_means(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    counts = np.bincount(days)
    return np.bincount(days, values)[counts > 0] / counts[counts > 0]
