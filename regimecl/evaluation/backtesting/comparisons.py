"""Diebold-Mariano tests on the mean loss over assets, and the checks that no one asset made a win.

The mean is taken per day, so that assets which move together do not count as independent evidence.
"""

from itertools import permutations

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.scoring import Scored, means_by
from regimecl.evaluation.statistics.comparison import diebold_mariano
from regimecl.io.dtypes import TEXT

_COLUMNS = dict.fromkeys(["model", "against", "kind", "period", "loss"], TEXT)
_COLUMNS |= {"days": int, "difference": float, "statistic": float, "p": float, "result": TEXT}
_COLUMNS |= {"assets": int, "assets_won": int}


def comparisons(run: RunRecord, scored: Scored, counted: np.ndarray) -> pd.DataFrame:
    """Every model against the rivals, and the champion against all, on the days that are `counted`."""
    rows = []
    significance = run.settings.validation.significance
    numbers, _ = pd.factorize(scored.dates, sort=True)
    for (kind, period), places in scored.periods.items():
        if kind == "regime" or (kind == "crisis" and period not in run.named_crises):
            continue
        inside = places[counted[places]]
        days = numbers[inside]
        assets = scored.assets.codes[inside]
        for loss, horizon in loss_horizons(run.horizons).items():
            losses = zip(run.models, scored.losses[loss].take(inside, axis=1), strict=True)
            for (model, own), (rival, other) in permutations(losses, 2):
                if model == run.champion or (kind == "all" and rival in run.rivals):
                    rows.append(
                        (model, rival, kind, period, loss, *_duel(own - other, days, assets, horizon, significance))
                    )
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table[(table["days"] > 0) | (table["kind"] == "all")].reset_index(drop=True)


def _duel(gaps: np.ndarray, days: np.ndarray, assets: np.ndarray, horizon: int, significance: float) -> tuple:
    """The columns from `days` on. `gaps` are a model's losses less its rival's, each of a numbered day and asset."""
    daily = pd.Series(means_by(days, gaps))
    by_asset = means_by(assets, gaps)
    statistic, p = diebold_mariano(daily.to_numpy(), horizon)
    compared = np.isfinite(by_asset).sum()
    won = np.sum(by_asset < 0)
    result = "untested" if np.isnan(p) else "worse" if p < significance and statistic > 0 else "tied"
    if p < significance and statistic < 0 and won > compared / 2:
        others = assets != np.bincount(assets, np.nan_to_num(gaps)).argmin()
        without, doubt = diebold_mariano(means_by(days[others], gaps[others]), horizon)
        if compared == 1 or (without < 0 and doubt / 2 < significance):  # one-sided, as the best asset is left out
            result = "better"
    return daily.count(), daily.mean(), statistic, p, result, compared, won
