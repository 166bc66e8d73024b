"""The validation pack: one pass over the assets, then the tests that compare models."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting import asset_tests
from regimecl.evaluation.backtesting.alignment import AlignedAsset, align
from regimecl.evaluation.backtesting.asset_tests import Columns
from regimecl.evaluation.backtesting.comparisons import Contest, DailyLosses, comparisons
from regimecl.evaluation.backtesting.pooling import PooledBreaches
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.statistics.comparison import confidence_set_pvalues, diebold_mariano
from regimecl.io.dtypes import TEXT


def validate(run: RunRecord) -> dict[str, pd.DataFrame]:
    """The tables that a run keeps under `validation/`."""
    contest, models = Contest(run), np.array(run.models)
    sound, unsound, pooled = DailyLosses(contest), DailyLosses(contest), PooledBreaches(run.models, contest.calendar)
    scores, breaches, histograms = list[Columns](), list[Columns](), list[Columns]()
    tests: list[dict[str, object]] = []
    for asset in align(run):
        losses = asset_tests.daily_losses(asset)
        rows = list(_test_rows(asset, losses, contest))
        counted = not any(row["fault"] for row in rows if row["model"] == run.reference)
        (sound if counted else unsound).add(asset, losses)
        scores.append(_period_scores(asset, losses, contest) | {"counted": counted})
        tests += rows
        pooled.add(asset)
        breaches += asset_tests.dated_breaches(asset, models)
        histograms.append(asset_tests.pit_counts(asset, models, contest.settings.validation.pit_bins))

    scored = _table(scores)
    scored = scored[(scored["days_1d"] > 0) | (scored["kind"] == "all")].reset_index(drop=True)
    # Where the reference fails on every asset there are still figures, but they prove nothing.
    totals, scored = (sound, scored) if sound.counts["qlike_1d"].any() else (unsound, scored.assign(counted=True))
    daily, compared = totals.means(), comparisons(totals, scored, contest)
    if totals is unsound:
        with_reference = (compared["model"] == run.reference) | (compared["against"] == run.reference)
        compared.loc[with_reference, "result"] = "untested"
    return {
        "scores": scored,
        "tests": pd.DataFrame(tests).astype({"zone": TEXT, "fault": TEXT}),
        "pooled": pooled.table(),
        "breaches": _table(breaches),
        "pit_histogram": _table(histograms),
        "daily_losses": _daily_table(daily, totals.counts["qlike_1d"] > 0, contest),
        "comparisons": compared,
        "confidence_set": _confidence_set(daily, contest),
        "latest": _latest(run),
    }


def _table(parts: list[Columns]) -> pd.DataFrame:
    columns = zip(*(np.broadcast_arrays(*part.values()) for part in parts), strict=True)
    table = pd.DataFrame(dict(zip(parts[0], map(np.concatenate, columns), strict=True)))
    return table.astype(dict.fromkeys(table.columns.intersection(["kind", "period", "model", "asset"]), TEXT))


def _period_scores(asset: AlignedAsset, losses: dict[str, np.ndarray], contest: Contest) -> Columns:
    """Mean losses, a row per period and model."""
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
    return {
        "kind": periods["kind"].to_numpy(str).repeat(count),
        "period": periods["period"].to_numpy(str).repeat(count),
        "model": np.tile(contest.models, len(periods)),
        "asset": asset.name,
        "in_sample_days": (np.clip(tuned, first, last) - first).repeat(count),
        **{f"days_{horizon}d": (last - first).repeat(count) for horizon, (first, last) in spans.items()},
        **{loss: means(losses[loss], horizon) for loss, horizon in contest.losses.items()},
        "breach_rate_99": means(asset_tests.breach_counts(asset.horizons[1]), 1),
    }


def _test_rows(asset: AlignedAsset, losses: dict[str, np.ndarray], contest: Contest) -> Iterator[dict[str, object]]:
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


def _daily_table(daily: dict[str, np.ndarray], scored: np.ndarray, contest: Contest) -> pd.DataFrame:
    days = np.tile(contest.calendar[scored], len(contest.models))
    keys = {
        "model": pd.array(contest.models, dtype=TEXT).repeat(scored.sum()),
        "date": days.astype("datetime64[us]"),
        "in_sample": contest.in_sample(days),
    }
    return pd.DataFrame(keys | {loss: values[:, scored].ravel() for loss, values in daily.items()})


def _confidence_set(daily: dict[str, np.ndarray], contest: Contest) -> pd.DataFrame:
    run, settings = contest.run, contest.settings
    table = pd.DataFrame({"model": contest.models})
    for loss, horizon in contest.losses.items():
        entered = np.array([loss in run.supplied.losses(model) and model not in run.ablations for model in run.models])
        p = pd.Series(np.nan, table.index)
        if entered.all() or entered.sum() > 1:
            losses = daily[loss][entered]
            losses = losses[:, ~np.isnan(losses[0])].T
            p[entered] = confidence_set_pvalues(losses, horizon, settings.validation.bootstrap_draws, settings.seed)
        table[f"mcs_{loss}"] = (p >= settings.validation.confidence_set_size).astype("boolean").mask(p.isna())
        table[f"mcs_{loss}_p"] = p
    return table


def _latest(run: RunRecord) -> pd.DataFrame:
    """The forecasts of each asset's last two sessions; of a table under validation, its own last two."""
    forecasts = run.forecasts
    dated = run.prices if run.methods else forecasts[(forecasts["model"] == run.champion) & (forecasts["horizon"] == 1)]
    sessions = dated[["asset", "date"]].groupby("asset", sort=False).tail(2)
    recent = forecasts[forecasts["date"].isin(sessions["date"].unique())]
    return recent.merge(sessions)
