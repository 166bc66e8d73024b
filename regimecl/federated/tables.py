"""A run's errors, desk by desk."""

from collections.abc import Mapping

import pandas as pd

from regimecl.evaluation.backtesting.run import Run


def desk_table(run: Run, prices: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row per desk, model and period (`all` or a named crisis), with the walk-forward QLIKE of the long horizon.

    `qlike`, and its ratios `over_alone` and `over_reference`, are each a mean over the desk's assets.
    """
    loss = f"qlike_{run.headline_horizon}d"
    scores = run.summary(by_asset=True)
    periods = {loss: "all"} | {name: name.partition("_in_")[2] for name in scores if name.startswith(f"{loss}_in_")}
    desk_of = {asset: desk for desk, own in prices.items() for asset in own["asset"].unique()}
    qlike = scores[list(periods)].rename(columns=periods).rename_axis(columns="period").stack().unstack("model")
    divisors = {"qlike": 1, "over_alone": qlike["alone"], "over_reference": qlike.get(run.reference, float("nan"))}
    by_asset = pd.DataFrame({name: qlike.div(by, axis=0).stack() for name, by in divisors.items()})
    rows = by_asset.dropna(subset="qlike").rename(desk_of, level="asset").rename_axis(index={"asset": "desk"})
    groups = rows.groupby(["desk", "period", "model"])
    table = groups.mean().assign(assets=groups.size())
    order = pd.MultiIndex.from_product([list(prices), list(periods.values()), run.models], names=table.index.names)
    table = table.reindex(order[order.isin(table.index)]).reset_index()
    return table.assign(horizon=run.headline_horizon, champion=run.champion, reference=run.reference or "")
