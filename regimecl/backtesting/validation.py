"""The validation pack: one pass over the assets, then the tests that compare models."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from regimecl.backtesting import asset_tests
from regimecl.backtesting.alignment import AlignedAsset, align
from regimecl.backtesting.periods import loss_horizons, period_bounds
from regimecl.backtesting.record import RunRecord
from regimecl.evaluation.comparison import confidence_set_pvalues, diebold_mariano


class _Contest:
    """Who is compared, on what, and over which days."""

    def __init__(self, run: RunRecord) -> None:
        self.run, self.settings, self.models = run, run.settings, run.models
        self.losses, self.periods = loss_horizons(run.horizons), period_bounds(run.regimes, run.crises, run.settings)
        self.calendar = np.sort(run.prices["date"].unique().to_numpy()).astype("datetime64[D]")

    def in_sample(self, days: np.ndarray) -> np.ndarray:
        return days <= np.datetime64(self.settings.tuned_until or "NaT")


def validate(run: RunRecord) -> dict[str, pd.DataFrame]:
    """The tables that a run keeps under `validation/`."""
    contest, models = _Contest(run), run.models
    sums = {loss: np.zeros((len(models), len(contest.calendar))) for loss in contest.losses}
    counts = {loss: np.zeros(len(contest.calendar)) for loss in contest.losses}
    scores, breaches, histograms = [], [], []
    tests: list[dict[str, object]] = []
    for asset in align(run):
        losses = asset_tests.daily_losses(asset)
        for loss, horizon in contest.losses.items():
            days = np.searchsorted(contest.calendar, asset.horizons[horizon].days)
            sums[loss][:, days] += losses[loss]
            counts[loss][days] += 1
        scores.append(_period_scores(asset, losses, contest))
        tests += _test_rows(asset, losses, contest)
        breaches.append(asset_tests.dated_breaches(asset, models))
        histograms.append(asset_tests.pit_counts(asset, models, contest.settings.validation.pit_bins))

    daily = {loss: sums[loss] / np.where(counts[loss] > 0, counts[loss], np.nan) for loss in sums}
    return {
        "scores": pd.concat(scores, ignore_index=True),
        "tests": pd.DataFrame(tests).astype({"zone": "str"}),
        "breaches": pd.concat(breaches, ignore_index=True),
        "pit_histogram": pd.concat(histograms, ignore_index=True),
        "daily_losses": _daily_table(daily, contest),
        "comparisons": _comparisons(daily, contest),
        "confidence_set": _confidence_set(daily, contest),
        "latest": _latest(run.forecasts, run.prices),
    }


def _period_scores(asset: AlignedAsset, losses: dict[str, np.ndarray], contest: _Contest) -> pd.DataFrame:
    """Mean losses, a row per period and model. Periods in which the asset has no scored day are left out."""
    periods, count = contest.periods, len(contest.models)
    starts, ends = (periods[edge].to_numpy().astype("datetime64[D]") for edge in ("start", "end"))
    spans = {
        horizon: (np.searchsorted(scored.days, starts), np.searchsorted(scored.days, ends, side="right"))
        for horizon, scored in asset.horizons.items()
    }

    def means(values: np.ndarray, horizon: int) -> np.ndarray:
        spanned = (values[:, first:last] for first, last in zip(*spans[horizon], strict=True))
        return np.concatenate([part.mean(axis=1) if part.size else np.full(count, np.nan) for part in spanned])

    first, last = spans[1]
    tuned = contest.in_sample(asset.horizons[1].days).sum()
    columns = {
        "kind": periods["kind"].array.repeat(count),
        "period": periods["period"].array.repeat(count),
        "model": np.tile(contest.models, len(periods)),
        "asset": asset.name,
        "in_sample_days": (np.clip(tuned, first, last) - first).repeat(count),
        **{f"days_{horizon}d": (last - first).repeat(count) for horizon, (first, last) in spans.items()},
        **{loss: means(losses[loss], horizon) for loss, horizon in contest.losses.items()},
        "breach_rate_99": means(asset_tests.breached(asset.horizons[1]), 1),
    }
    table = pd.DataFrame(columns)
    return table[(table["days_1d"] > 0) | (table["kind"] == "all")]


def _test_rows(asset: AlignedAsset, losses: dict[str, np.ndarray], contest: _Contest) -> Iterator[dict[str, object]]:
    for place, model in enumerate(contest.models):
        row: dict[str, object] = {"model": model, "asset": asset.name, "lacking_days": asset.lacking[place]}
        row |= asset_tests.risk_tests(asset, place, contest.settings)
        headline = contest.run.headline_horizon
        row |= asset_tests.behaviour(asset, place, losses[f"qlike_{headline}d"][place], headline)
        for loss, horizon in contest.losses.items():
            result, rival = (np.nan, np.nan), contest.run.reference
            if rival not in (None, model):
                result = diebold_mariano(losses[loss][place], losses[loss][contest.models.index(rival)], horizon)
            row[f"dm_{loss}"], row[f"dm_{loss}_p"] = result
        yield row


def _daily_table(daily: dict[str, np.ndarray], contest: _Contest) -> pd.DataFrame:
    scored = ~np.isnan(daily["qlike_1d"][0])
    days = np.tile(contest.calendar[scored], len(contest.models))
    keys = {
        "model": pd.array(contest.models, dtype="str").repeat(scored.sum()),
        "date": days.astype("datetime64[us]"),
        "in_sample": contest.in_sample(days),
    }
    return pd.DataFrame(keys | {loss: values[:, scored].ravel() for loss, values in daily.items()})


def _comparisons(daily: dict[str, np.ndarray], contest: _Contest) -> pd.DataFrame:
    """Diebold-Mariano tests: every model against the rivals, and the champion against all."""
    models, periods = contest.models, contest.periods
    pairs = [
        (model, rival)
        for model, rival in product(models, models)
        if model != rival and (model == contest.run.champion or rival in contest.run.rivals)
    ]
    named = (periods["kind"] == "crisis") & periods["period"].isin(contest.run.named_crises)
    tested, rows = periods[named | periods["kind"].isin(["all", "untuned"])], []
    for period, (loss, horizon) in product(tested.itertuples(), contest.losses.items()):
        inside = (contest.calendar >= period.start.to_datetime64()) & (contest.calendar <= period.end.to_datetime64())
        losses = dict(zip(models, daily[loss][:, inside & ~np.isnan(daily[loss][0])], strict=True))
        for model, rival in pairs:
            days = len(losses[model])
            if period.kind == "all" or (days and model == contest.run.champion):
                statistic, p = diebold_mariano(losses[model], losses[rival], horizon)
                difference = np.mean(losses[model] - losses[rival]) if days else np.nan
                result = _result(statistic, p, contest.settings.validation.significance)
                rows.append((model, rival, period.kind, period.period, loss, days, difference, statistic, p, result))
    names = dict.fromkeys(["model", "against", "kind", "period", "loss"], "str")
    types = names | {"days": "int64", "difference": "float64", "statistic": "float64", "p": "float64", "result": "str"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _result(statistic: float, p: float, significance: float) -> str:
    if np.isnan(p):
        return "untested"
    return "tied" if p >= significance else "better" if statistic < 0 else "worse"


def _confidence_set(daily: dict[str, np.ndarray], contest: _Contest) -> pd.DataFrame:
    settings = contest.settings
    table = pd.DataFrame({"model": contest.models})
    for loss, horizon in contest.losses.items():
        losses = daily[loss][:, ~np.isnan(daily[loss][0])].T
        p = pd.Series(confidence_set_pvalues(losses, horizon, settings.validation.bootstrap_draws, settings.seed))
        table[f"mcs_{loss}"] = (p >= settings.validation.confidence_set_size).astype("boolean").mask(p.isna())
        table[f"mcs_{loss}_p"] = p
    return table


def _latest(forecasts: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """The forecasts of each asset's last two sessions."""
    sessions = prices[["asset", "date"]].groupby("asset", sort=False).tail(2)
    recent = forecasts[forecasts["date"].isin(sessions["date"].unique())]
    return recent.merge(sessions)
