"""Diebold-Mariano tests on the mean loss over assets, and the checks that no one asset made a win.

The mean is taken per day, so that assets which move together do not count as independent evidence.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.alignment import AlignedAsset, align
from regimecl.evaluation.backtesting.asset_tests import daily_losses
from regimecl.evaluation.backtesting.periods import loss_horizons, period_bounds
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.statistics.comparison import diebold_mariano
from regimecl.io.dtypes import TEXT

_COLUMNS = dict.fromkeys(["model", "against", "kind", "period", "loss"], TEXT) | {
    "days": "int64",
    "difference": "float64",
    "statistic": "float64",
    "p": "float64",
    "result": TEXT,
    "assets": "int64",
    "assets_won": "int64",
}


class Contest:
    """Who is compared, on what, and over which days."""

    def __init__(self, run: RunRecord) -> None:
        self.run, self.settings, self.models = run, run.settings, run.models
        self.losses, self.periods = loss_horizons(run.horizons), period_bounds(run.regimes, run.crises, run.settings)
        self.calendar = np.sort(run.prices["date"].unique().to_numpy()).astype("datetime64[D]")

    def in_sample(self, days: np.ndarray) -> np.ndarray:
        return days <= np.datetime64(self.settings.tuned_until or "NaT")


class DailyLosses:
    """Each loss, summed over assets, for every model and day."""

    def __init__(self, contest: Contest) -> None:
        self._contest, days = contest, len(contest.calendar)
        self.sums = {loss: np.zeros((len(contest.models), days)) for loss in contest.losses}
        self.counts = {loss: np.zeros(days) for loss in contest.losses}

    def add(self, asset: AlignedAsset, losses: dict[str, np.ndarray]) -> None:
        for loss, horizon in self._contest.losses.items():
            days = np.searchsorted(self._contest.calendar, asset.horizons[horizon].days)
            self.sums[loss][:, days] += losses[loss]
            self.counts[loss][days] += 1

    def means(self, without: AlignedAsset | None = None) -> dict[str, np.ndarray]:
        """NaN on a day with no asset."""
        less = DailyLosses(self._contest)
        if without:
            less.add(without, daily_losses(without))
        counts = {loss: self.counts[loss] - less.counts[loss] for loss in self.counts}
        return {loss: (self.sums[loss] - less.sums[loss]) / np.where(n > 0, n, np.nan) for loss, n in counts.items()}


def comparisons(daily: DailyLosses, scores: pd.DataFrame, contest: Contest) -> pd.DataFrame:
    """Every model against the rivals, and the champion against all, on the assets of `scores` that count."""
    significance, means = contest.settings.validation.significance, daily.means()
    by_period = dict(iter(scores[scores["counted"]].groupby(["kind", "period"])))
    rows: list[tuple[object, ...]] = []
    wins_by_best_asset = defaultdict(list)
    for kind, period, inside, loss, pairs in _matches(contest):
        horizon, scored = contest.losses[loss], by_period.get((kind, period), scores[:0])
        by_asset = scored.pivot(index="asset", columns="model", values=loss).reindex(columns=contest.models)
        asset_days = scored.groupby("asset")[f"days_{horizon}d"].max()[by_asset.index]
        for pair in pairs:
            own, rival = _series(means[loss], inside, pair)
            if kind != "all" and not len(own):
                continue
            statistic, p = diebold_mariano(own, rival, horizon)
            saved = ((by_asset.iloc[:, pair[1]] - by_asset.iloc[:, pair[0]]) * asset_days).dropna()
            result = "untested" if np.isnan(p) else "tied" if p >= significance else "worse"
            if result == "worse" and statistic < 0:
                result = "better" if (saved > 0).sum() > len(saved) / 2 else "tied"
            if result == "better" and len(saved) > 1:
                wins_by_best_asset[saved.idxmax()].append((len(rows), loss, inside, pair))
            figures = len(own), np.mean(own - rival) if len(own) else np.nan, statistic, p, result
            names = (contest.models[place] for place in pair)
            rows.append((*names, kind, period, loss, *figures, len(saved), (saved > 0).sum()))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    # A second pass, as the first keeps no asset's daily losses.
    for asset in align(contest.run, only=wins_by_best_asset):
        means = daily.means(without=asset)
        for row, loss, inside, pair in wins_by_best_asset[asset.name]:
            statistic, p = diebold_mariano(*_series(means[loss], inside, pair), contest.losses[loss])
            if not (statistic < 0 and p / 2 < significance):  # one-sided, as it is the best asset that was left out
                table.loc[row, "result"] = "tied"
    return table


def _matches(contest: Contest) -> Iterator[tuple[str, str, np.ndarray, str, list[tuple[int, int]]]]:
    """Per period and loss: the period's kind, name and days, the loss, and the places of the models that meet."""
    run, periods, models = contest.run, contest.periods, contest.models
    named = (periods["kind"] == "crisis") & periods["period"].isin(run.named_crises)
    for period in periods[named | periods["kind"].isin(["all", "untuned"])].itertuples():
        inside = (contest.calendar >= period.start.to_datetime64()) & (contest.calendar <= period.end.to_datetime64())
        pairs = [
            (models.index(model), models.index(rival))
            for model, rival in product(models, models)
            if model != rival and (model == run.champion or (period.kind == "all" and rival in run.rivals))
        ]
        for loss in contest.losses:
            yield period.kind, period.period, inside, loss, pairs


def _series(means: np.ndarray, inside: np.ndarray, pair: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    scored = inside & ~np.isnan(means[pair[0]] - means[pair[1]])
    return means[pair[0], scored], means[pair[1], scored]
