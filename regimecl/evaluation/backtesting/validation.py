"""The validation pack: the tables that a run keeps under `validation/`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.asset_tests import asset_tests, pooled_tests
from regimecl.evaluation.backtesting.comparisons import comparisons
from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.scoring import Figures, Scored, means_by
from regimecl.evaluation.backtesting.summary import Tables, failed_assets
from regimecl.evaluation.statistics.comparison import confidence_set_pvalues
from regimecl.io.dtypes import TEXT


def validate(run: RunRecord) -> Tables:
    scored = Scored(run)
    tests = pd.DataFrame(asset_tests(run, scored)).astype({"zone": TEXT, "fault": TEXT})
    failed = failed_assets(tests, run.reference)
    # Where the reference fails on every asset there are still figures, but they prove nothing.
    all_failed = scored.assets.isin(failed).all()
    left_out = [] if all_failed else failed
    counted = ~scored.assets.isin(left_out)
    compared = comparisons(run, scored, counted)
    compared.loc[compared[["model", "against"]].eq(run.reference).any(axis=1) & all_failed, "result"] = "untested"

    days, calendar = pd.factorize(scored.dates[counted], sort=True)
    daily = {loss: np.array([means_by(days, own[counted]) for own in each]) for loss, each in scored.losses.items()}
    daily_losses = _grid(model=run.models, date=calendar)
    daily_losses["in_sample"] = daily_losses["date"] <= pd.Timestamp(run.settings.tuned_until)
    scores = _scores(run, scored)
    return {
        "scores": scores.assign(counted=~scores["asset"].isin(left_out)),
        "tests": tests,
        "pooled": pd.DataFrame(pooled_tests(run, scored)),
        "breaches": pd.concat(_breaches(run, scored), ignore_index=True).astype({"model": TEXT, "asset": TEXT}),
        "pit_histogram": _pit_histogram(run, scored),
        "daily_losses": daily_losses.assign(**{loss: means.ravel() for loss, means in daily.items()}),
        "comparisons": compared,
        "confidence_set": _confidence_set(run, daily),
        "latest": _latest(run),
    }


def _scores(run: RunRecord, scored: Scored) -> pd.DataFrame:
    """The days, mean losses and breach rate of each model, period and asset."""
    periods = scored.periods
    count = len(scored.spans)
    table = _grid(model=run.models, number=range(len(periods)), asset=scored.spans)
    places = np.hstack([*periods.values()])
    size = len(periods) * count
    groups = np.repeat(range(0, size, count), [*map(len, periods.values())]) + scored.assets.codes[places]
    closed = {f"days_{horizon}d": after["realised_on"].notna().to_numpy() for horizon, after in scored.outcomes.items()}
    for name, flags in ({"in_sample_days": scored.in_sample} | closed).items():
        table[name] = np.tile(np.bincount(groups[flags[places]], minlength=size), len(run.models))
    for name, figures in (scored.losses | {"breach_rate_99": scored.breaches}).items():
        table[name] = np.ravel([means_by(groups, own[places], size) for own in figures])
    table = table.join(pd.DataFrame(list(periods), columns=["kind", "period"]), "number").drop(columns="number")
    return table[(table["days_1d"] > 0) | (table["kind"] == "all")].reset_index(drop=True)


def _grid(**keys: Iterable) -> pd.DataFrame:
    """A row for each combination of the keys. The last runs fastest."""
    return pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)


def _breaches(run: RunRecord, scored: Scored) -> Iterator[pd.DataFrame]:
    for horizon, figures in scored.figures.items():
        models, days = np.nonzero(figures["return"] < -figures["var_99"])
        keys = {"model": np.take(run.models, models), "asset": scored.assets[days], "date": scored.dates[days]}
        after = scored.outcomes[horizon].iloc[days, :2].reset_index(drop=True)
        yield pd.DataFrame(keys).assign(horizon=horizon, **after, var_99=figures["var_99"][models, days])


def _pit_histogram(run: RunRecord, scored: Scored) -> pd.DataFrame:
    edges = np.linspace(0, 1, run.settings.validation.pit_bins + 1)
    pit = scored.figures[1]["pit"]
    counts = np.ravel([np.histogram(own[span], edges)[0] for own in pit for span in scored.spans.values()])
    bars = _grid(model=run.models, asset=scored.spans, low=edges[:-1])
    return bars.assign(high=np.resize(edges[1:], len(bars)), count=counts)


def _confidence_set(run: RunRecord, daily: Figures) -> pd.DataFrame:
    table = _grid(model=run.models)
    rules = run.settings.validation
    for loss, horizon in loss_horizons(run.horizons).items():
        entered = [loss in run.supplied.losses(model) and model not in run.ablations for model in run.models]
        p = pd.Series(np.nan, table.index)
        losses = daily[loss][entered].T
        if all(entered) or sum(entered) > 1:
            losses = losses[~np.isnan(losses[:, 0])]
            p[entered] = confidence_set_pvalues(losses, horizon, rules.bootstrap_draws, run.settings.seed)
        table[f"mcs_{loss}"] = p.astype("Float64") >= rules.confidence_set_size
        table[f"mcs_{loss}_p"] = p
    return table


def _latest(run: RunRecord) -> pd.DataFrame:
    """The forecasts of each asset's last two sessions; of a table under validation, its own last two."""
    dated = run.prices if run.methods else run._rows("forecasts", model=run.champion, horizon=1)
    sessions = dated[["asset", "date"]].groupby("asset", sort=False).tail(2)
    return run.forecasts[run.forecasts["date"].isin(sessions["date"].unique())].merge(sessions)
