"""The validation pack: the tables that a run keeps under `validation/`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.asset_tests import asset_tests, pooled_tests
from regimecl.evaluation.backtesting.comparisons import comparisons
from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.scoring import WHOLE, Scored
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

    figures = scored.losses | {"breach_rate_99": scored.breaches}
    columns = {(model, name): figures[name][place] for place, model in enumerate(run.models) for name in figures}
    wide = pd.DataFrame(columns)
    scores = _scores(run, scored, wide)
    daily = wide[counted].groupby(pd.Index(scored.dates[counted], name="date")).mean()
    daily_losses = _by_model(run, daily).drop(columns="breach_rate_99")
    daily_losses.insert(2, "in_sample", daily_losses["date"] <= pd.Timestamp(run.settings.tuned_until))
    return {
        "scores": scores.assign(counted=~scores["asset"].isin(left_out)),
        "tests": tests,
        "pooled": pd.DataFrame(pooled_tests(run, scored)),
        "breaches": pd.concat(_breaches(run, scored), ignore_index=True).astype({"model": TEXT, "asset": TEXT}),
        "pit_histogram": _pit_histogram(run, scored),
        "daily_losses": daily_losses,
        "comparisons": compared,
        "confidence_set": _confidence_set(run, daily),
        "latest": _latest(run),
    }


def _scores(run: RunRecord, scored: Scored, wide: pd.DataFrame) -> pd.DataFrame:
    """The mean of each of `wide`'s figures, in a row per model, period and asset."""
    closed = {f"days_{horizon}d": after["realised_on"].notna() for horizon, after in scored.outcomes.items()}
    days = pd.DataFrame({"in_sample_days": scored.in_sample} | closed)
    means, counts, keys = {}, {}, ["kind", "period", "asset"]
    for period, places in scored.periods():
        if len(places) or period == WHOLE:  # the whole run has a row even for an asset without days
            by_asset = {"by": scored.assets[places], "observed": period != WHOLE}
            means[period] = wide.take(places).groupby(**by_asset).mean()
            counts[period] = days.take(places).groupby(**by_asset).sum()
    table = pd.concat(counts, names=keys).reset_index().merge(_by_model(run, pd.concat(means, names=keys)))
    return table.astype({"asset": TEXT})


def _by_model(run: RunRecord, wide: pd.DataFrame) -> pd.DataFrame:
    """From columns by model and figure, rows by model."""
    return pd.concat({model: wide[model] for model in run.models}, names=["model"]).reset_index()


def _breaches(run: RunRecord, scored: Scored) -> Iterator[pd.DataFrame]:
    for horizon, figures in scored.figures.items():
        models, days = np.nonzero(figures["return"] < -figures["var_99"])
        keys = {"model": np.take(run.models, models), "asset": scored.assets[days], "date": scored.dates[days]}
        after = scored.outcomes[horizon].iloc[days, :2].reset_index(drop=True)
        yield pd.DataFrame(keys).assign(horizon=horizon, **after, var_99=figures["var_99"][models, days])


def _pit_histogram(run: RunRecord, scored: Scored) -> pd.DataFrame:
    edges, pit = np.linspace(0, 1, run.settings.validation.pit_bins + 1), scored.figures[1]["pit"]
    counts = np.ravel([np.histogram(own[span], edges)[0] for span in scored.spans.values() for own in pit])
    bars = pd.MultiIndex.from_product([scored.spans, run.models, edges[:-1]], names=["asset", "model", "low"])
    return bars.swaplevel(0, 1).to_frame(index=False).assign(high=np.resize(edges[1:], len(bars)), count=counts)


def _confidence_set(run: RunRecord, daily: pd.DataFrame) -> pd.DataFrame:
    table, rules = pd.DataFrame(index=pd.Index(run.models, name="model")), run.settings.validation
    for loss, horizon in loss_horizons(run.horizons).items():
        entered = [model for model in run.models if loss in run.supplied.losses(model) and model not in run.ablations]
        p = pd.Series(np.nan, table.index)
        if entered == run.models or len(entered) > 1:
            losses = daily.xs(loss, axis=1, level=1)[entered].dropna().to_numpy()
            p[entered] = confidence_set_pvalues(losses, horizon, rules.bootstrap_draws, run.settings.seed)
        table[f"mcs_{loss}"], table[f"mcs_{loss}_p"] = p.astype("Float64") >= rules.confidence_set_size, p
    return table.reset_index()


def _latest(run: RunRecord) -> pd.DataFrame:
    """The forecasts of each asset's last two sessions; of a table under validation, its own last two."""
    dated = run.prices if run.methods else run._rows("forecasts", model=run.champion, horizon=1)
    sessions = dated[["asset", "date"]].groupby("asset", sort=False).tail(2)
    return run.forecasts[run.forecasts["date"].isin(sessions["date"].unique())].merge(sessions)
