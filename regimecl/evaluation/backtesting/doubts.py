"""Reasons to distrust a comparison: a model that fails on an asset, and a result too good to be true."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.summary import Summary, failed_assets
from regimecl.settings import GARCH
from regimecl.wording import listed

BEST_HONEST_RATIO, SMALL_SAMPLE = 0.9, 1.2
"""No honest one-day QLIKE ratio was seen clearly under BEST_HONEST_RATIO - SMALL_SAMPLE / sqrt(forecasts)."""


def fails_everywhere(tests: pd.DataFrame, model: str | None) -> bool:
    scored = tests[(tests["model"] == model) & tests["breach_rate_99"].notna()]
    return len(scored) > 0 and bool(scored["fault"].notna().all())


def fault_notices(run: RunRecord, tests: pd.DataFrame) -> Iterator[str]:
    """The champion is held to the same rule, so that leaving an asset out hides no fault of its own."""
    left_out = "note that the mean losses and comparisons of all models leave such an asset out, if there are others"
    for model, upshot in {run.champion: "do not rely on it there", run.reference: left_out}.items():
        for fault, rows in tests[tests["model"] == model].groupby("fault", sort=False):
            yield f"{model} fails on {listed(rows['asset'], 10)}, with {fault}; check the prices, and {upshot}"


def too_good(summary: Summary) -> Iterator[str]:
    """Of any model, since a leak shows best in the one that leans on it most, which is often HAR."""
    if summary.run.reference != GARCH:
        return
    sound = summary.by_asset.drop(failed_assets(summary.tables["tests"], GARCH), level="asset")
    overall = _suspect(summary.by_model, "forecasts")
    single = _suspect(sound, "days")
    if len(overall) and sound.index.unique("asset").size > 1:
        model = overall.index[0]
        ratio = overall.iloc[0]
        where = "over all assets"
    elif len(single):
        model, asset = single.index[0]
        ratio = single.iloc[0]
        where = f"on {asset}"
    else:
        return
    yield (
        f"Warning: {model}'s 1-day error is {ratio:.2f} of {GARCH}'s {where}, which is too good to be true; about 0.96 "
        "is usual. Look for look-ahead in the highs and lows, in an outside series, between markets that close at "
        f"different times but are grouped as one, or in your own model's dates, and for a fault in {GARCH}'s forecasts."
    )


def _suspect(rows: pd.DataFrame, size: str) -> pd.Series:
    """The ratios that are two standard errors under what is honest, the lowest first. Without `vol`, the VaR's."""
    ratio = rows["qlike_1d_ratio"].fillna(rows["pinball_ratio"])
    error = ((1 - ratio) / rows["dm_qlike_1d"].fillna(rows["dm_pinball"])).abs()
    return ratio[ratio + 2 * error < BEST_HONEST_RATIO - SMALL_SAMPLE / np.sqrt(rows[size])].sort_values()
