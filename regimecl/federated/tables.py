"""A run's errors, desk by desk."""

from collections.abc import Mapping, Sequence

import pandas as pd

from regimecl.evaluation.backtesting.run import Run


def desk_table(run: Run, holdings: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A row per desk, model and period (`all` or a named crisis), with the walk-forward QLIKE of the long horizon.

    `qlike`, and its ratios `over_alone` and `over_reference`, are each a mean over the desk's assets.
    """
    loss = f"qlike_{run.headline_horizon}d"
    scores = run.summary(by_asset=True)
    inside = [column for column in scores if column.startswith(f"{loss}_in_")]
    periods = {loss: "all"} | {column: column.removeprefix(f"{loss}_in_") for column in inside}
    desk_of = {asset: desk for desk, assets in holdings.items() for asset in assets}
    qlike = scores[list(periods)].rename(columns=periods).rename_axis(columns="period").stack().unstack("model")
    divisors = {"qlike": 1, "over_alone": qlike["alone"], "over_reference": qlike.get(run.reference, float("nan"))}
    by_asset = pd.DataFrame({name: qlike.div(by, axis=0).stack() for name, by in divisors.items()})
    by_asset = by_asset.dropna(subset="qlike")
    by_asset["desk"] = by_asset.index.get_level_values("asset").map(desk_of)
    groups = by_asset.groupby(["desk", "period", "model"])
    table = groups.mean().assign(assets=groups.size())
    order = pd.MultiIndex.from_product([list(holdings), list(periods.values()), run.models], names=table.index.names)
    table = table.reindex(order[order.isin(table.index)]).reset_index()
    return table.assign(horizon=run.headline_horizon, champion=run.champion, reference=run.reference or "")
